// Package settings reads what an operator sets in flags, LAGQUERY_* variables and the settings file.
// Each mistake is an error that names its place and its fix, and never a secret.
package settings

import (
	"log/slog"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/lagquery/lagquery/kafkaclient"
)

// Settings is everything that an operator can set. A zero limit takes its package's default.
type Settings struct {
	Clusters         []Cluster
	HTTPAddr         string
	GRPCAddr         string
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
}

// Load reads the settings that a command has flags for. Flags beat variables, which beat the file.
func Load(flags *pflag.FlagSet) (Settings, error) {
	if err := CheckVariables(os.Environ()); err != nil {
		return Settings{}, err
	}
	from, err := bindSources(flags)
	if err != nil {
		return Settings{}, err
	}
	s, err := from.readFile()
	if err != nil {
		return Settings{}, err
	}
	if s.Clusters, err = from.overrideClusters(s.Clusters); err != nil {
		return Settings{}, err
	}
	return s, from.applyOptions(&s)
}
