package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/lagquery/lagquery/cmd/lagquery/terminal"
	"github.com/lagquery/lagquery/internal/settings"
)

func printWarnings(stderr io.Writer, warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintln(stderr, "lagquery: warning:", terminal.Harmless(warning))
	}
}

// loadForServing logs its warnings, as a server's stderr has only JSON lines.
func loadForServing(cmd *cobra.Command) (settings.Settings, error) {
	s, err := settings.Load(cmd.Flags())
	log := newLogger(cmd.ErrOrStderr(), s.LogLevel)
	for _, warning := range s.Warnings {
		log.Warn("a setting is likely a mistake", "detail", warning)
	}
	return s, err
}
