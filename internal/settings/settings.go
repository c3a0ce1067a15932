// Package settings reads what an operator sets in flags, LAGQUERY_* variables and the settings file.
// Each mistake is an error that names its place and its fix, and never a secret.
package settings

import (
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/lagquery/lagquery/kafkaclient"
)

// Settings is everything that an operator can set. A zero limit takes its package's default.
type Settings struct {
	Clusters         []Cluster
	HTTPAddr         string
	GRPCAddr         string
	ShutdownDelay    time.Duration
	Anonymous        bool
	MCP              bool
	LogLevel         slog.Level
	KafkaTimeout     time.Duration
	KafkaClientID    string
	ReadLimits       kafkaclient.BudgetLimits
	Linger           time.Duration
	MaxWatchedGroups int
	ShowKeys         bool
	Access           Access
	Monitoring       Monitoring
	// Warnings name likely mistakes that do not stop start-up.
	Warnings []string
}

// Load reads the settings that a command has flags for. Flags beat variables, which beat the file.
// With an error, only the warnings count: one may be its cause.
func Load(flags *pflag.FlagSet) (Settings, error) {
	if err := CheckVariables(os.Environ()); err != nil {
		return Settings{}, err
	}
	from, err := bindSources(flags)
	if err != nil {
		return Settings{}, err
	}
	s, err := from.readFile()
	s.Warnings = slices.Concat(from.warnings, s.Warnings)
	if err != nil {
		return s, err
	}
	if from.replacesClusters() {
		s.Warnings = append(s.Warnings, from.warnOfReplaced(s.Clusters)...)
		c, err := from.defaultCluster()
		if s.Clusters, s.Warnings = []Cluster{c}, append(s.Warnings, c.warnings...); err != nil {
			return s, err
		}
	}
	return s, from.applyOptions(&s)
}
