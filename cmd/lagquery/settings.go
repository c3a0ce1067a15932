package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"
)

const (
	envPrefix  = "LAGQUERY"
	configKey  = "config"
	brokersKey = "brokers"
)

func flagName(key string) string { return strings.ReplaceAll(key, "_", "-") }
func envName(key string) string  { return envPrefix + "_" + strings.ToUpper(key) }

func addOptionFlags(flags *pflag.FlagSet) {
	for _, o := range options {
		o.addFlag(flags)
	}
}

func (o option) addFlag(flags *pflag.FlagSet) {
	if o.isSwitch {
		flags.Bool(flagName(o.key), false, o.usage)
	} else {
		flags.String(flagName(o.key), o.fallback, o.usage)
	}
}

// sources is the flags, variables and file of one command, in that order of precedence.
type sources struct {
	flags  *pflag.FlagSet
	values *viper.Viper
}

func loadSettings(flags *pflag.FlagSet) (settings, error) {
	if err := checkVariables(os.Environ()); err != nil {
		return settings{}, err
	}
	from, err := bindSources(flags)
	if err != nil {
		return settings{}, err
	}
	s, err := from.readFile()
	if err != nil {
		return settings{}, err
	}
	if s.Clusters, err = from.overrideClusters(s.Clusters); err != nil {
		return settings{}, err
	}
	return s, from.applyOptions(&s)
}

// bindSources reads only the variables that the command has flags for.
func bindSources(flags *pflag.FlagSet) (sources, error) {
	values := viper.New()
	var err error
	flags.VisitAll(func(flag *pflag.Flag) {
		key := strings.ReplaceAll(flag.Name, "-", "_")
		err = errors.Join(err, values.BindPFlag(key, flag), values.BindEnv(key, envName(key)))
	})
	return sources{flags: flags, values: values}, err
}

// readFile returns the settings that only a file can hold, and adds the rest to the sources.
func (from sources) readFile() (settings, error) {
	if !from.values.IsSet(configKey) {
		return settings{}, nil
	}
	text, err := os.ReadFile(from.values.GetString(configKey))
	if err != nil {
		return settings{}, fmt.Errorf("%s: %w", from.origin(configKey), err)
	}
	file, err := parseSettingsFile(from.values.GetString(configKey), text)
	if err != nil {
		return settings{}, err
	}
	return settings{Clusters: file.clusters, Access: file.access, Monitoring: file.monitoring}, from.values.MergeConfigMap(file.values)
}

func (from sources) applyOptions(s *settings) error {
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

// notOurs matches the tests' variables, and those that Kubernetes injects for a Service named
// lagquery or lagquery-something. LAGQUERY_HTTP_PORT=8080 is a mistake, and does not match.
var notOurs = regexp.MustCompile(`^LAGQUERY_(TEST_|PORT|SERVICE_|\w+_SERVICE_(HOST|PORT)|\w+_PORT_\d+_(TCP|UDP|SCTP)|\w+_PORT=(tcp|udp|sctp)://)`)

func checkVariables(environ []string) error {
	known := []string{envName(configKey), envName(brokersKey), envName(propertiesKey), envName(serverKey)}
	for _, key := range serverOnlyKeys {
		known = append(known, envName(key))
	}
	for _, o := range options {
		known = append(known, envName(o.key))
	}
	for _, entry := range environ {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, envPrefix+"_") && !slices.Contains(known, name) && !notOurs.MatchString(entry) {
			return fmt.Errorf("unknown variable %q: %s", name, suggest(name, known))
		}
	}
	return nil
}

// suggest names the known name that was probably meant, or else all of them.
func suggest(name string, known []string) string {
	distance := func(other string) int {
		return levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(other))
	}
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) <= 2 {
		return "did you mean " + nearest + "?"
	}
	return "remove it, or use one of " + strings.Join(known, ", ")
}
