package main

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/lagquery/lagquery/internal/settings"
)

// ignoredIfEmpty are the flags for which an unset shell variable is no error, and changes whom or what a command asks.
var ignoredIfEmpty = []string{"cluster", "topic", "kafka-properties"}

// checkArguments finds what a shell or a script has passed on by mistake.
func checkArguments(cmd *cobra.Command, args []string) error {
	if i := slices.IndexFunc(args, func(arg string) bool { return !utf8.ValidString(arg) }); i >= 0 {
		return fmt.Errorf("the argument %q is not valid UTF-8", args[i])
	}
	warnings := settings.WarnOfArguments(args)
	for _, name := range ignoredIfEmpty {
		if flag := cmd.Flag(name); flag != nil && flag.Changed && flag.Value.String() == "" {
			warnings = append(warnings, "--"+name+" is empty, so it names nothing: check the variable that should fill it")
		}
	}
	printWarnings(cmd.ErrOrStderr(), warnings)
	return nil
}

func oneGroup(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("give one consumer group, not %d: see %s --help", len(args), cmd.CommandPath())
	}
	return nil
}
