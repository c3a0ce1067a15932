package settings

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"github.com/spf13/viper"
)

const (
	envPrefix  = "LAGQUERY"
	configKey  = "config"
	brokersKey = "brokers"
)

func flagName(key string) string        { return strings.ReplaceAll(key, "_", "-") }
func keyOfFlag(flag *pflag.Flag) string { return strings.ReplaceAll(flag.Name, "-", "_") }
func envName(key string) string         { return envPrefix + "_" + strings.ToUpper(key) }

// sources is the flags, variables and file of one command, in that order of precedence.
type sources struct {
	flags    *pflag.FlagSet
	values   *viper.Viper
	warnings []string
}

// bindSources reads only the variables that the command has flags for.
func bindSources(flags *pflag.FlagSet) (sources, error) {
	values := viper.New()
	var err error
	flags.VisitAll(func(flag *pflag.Flag) {
		key := keyOfFlag(flag)
		err = errors.Join(err, values.BindPFlag(key, flag), values.BindEnv(key, envName(key)))
	})
	from := sources{flags: flags, values: values, warnings: miscasedVariables(os.Environ())}
	from.cleanValues()
	return from, err
}

// readFile returns the settings that only a file can hold, and adds the rest to the sources.
func (from sources) readFile() (Settings, error) {
	if !from.values.IsSet(configKey) {
		return Settings{}, nil
	}
	text, err := os.ReadFile(from.values.GetString(configKey))
	if err != nil {
		return Settings{}, fmt.Errorf("%s: %w", from.origin(configKey), err)
	}
	file, err := parseSettingsFile(from.values.GetString(configKey), text)
	if err != nil {
		return Settings{Warnings: file.warnings}, explainPasted(err, text)
	}
	return Settings{Warnings: file.warnings, Clusters: file.clusters, Access: file.access, Monitoring: file.monitoring}, from.values.MergeConfigMap(file.values)
}

func (from sources) applyOptions(s *Settings) error {
	for _, o := range options {
		if from.flags.Lookup(flagName(o.key)) == nil || !from.values.IsSet(o.key) && o.fallback == "" {
			continue
		}
		if err := o.parse(s, from.values.GetString(o.key)); err != nil {
			return fmt.Errorf("%s: %w", from.origin(o.key), err)
		}
	}
	return nil
}

func (from sources) flagged(key string) bool { return from.flags.Changed(flagName(key)) }

// origin names the flag or variable that set a key. The file's values were checked as it was read.
func (from sources) origin(key string) string {
	if from.flagged(key) {
		return "--" + flagName(key)
	}
	return envName(key)
}
