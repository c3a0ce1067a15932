// Command lagquery answers questions about Kafka consumer groups, over gRPC and HTTP.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lagquery/lagquery/cmd/lagquery/terminal"
)

func main() {
	ctx := untilSignal()
	redirectGRPCLog(os.Stderr)
	paceCollector()
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// run returns the exit code.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := newRootCommand()
	wrapFlagHelp(root, terminal.Detect(stdout).Columns)
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if err.Error() != "" {
		fmt.Fprintln(stderr, "lagquery:", errorText(err))
	}
	if note := terminal.FlagsNote(err.Error(), flagsByField(cmd.Flags())); note != "" {
		fmt.Fprintln(stderr, "lagquery:", note)
	}
	return exitCode(err)
}

// errorText lets only our own errors, such as a list of suggested commands, take several lines.
func errorText(err error) string {
	if _, fromCall := errors.AsType[exit](err); fromCall {
		return terminal.Harmless(err.Error())
	}
	lines := strings.Split(strings.ReplaceAll(err.Error(), "\t", "  "), "\n")
	for i, line := range lines {
		lines[i] = terminal.Harmless(line)
	}
	return strings.Join(lines, "\n")
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:               "lagquery",
		Short:             "How far behind a Kafka consumer group is, when it will catch up, and why it is stalled",
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: checkArguments,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w: see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(
		newLagCommand(), newETACommand(), newExplainCommand(), newHistoryCommand(), newSizeCommand(), newWaitCommand(), newGroupsCommand(), newResetCommand(),
		newServeCommand(), newCheckCommand(), newDemoCommand(), newVersionCommand(),
	)
	return root
}

// wrapFlagHelp wraps nothing when columns is 0.
func wrapFlagHelp(root *cobra.Command, columns int) {
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages ", fmt.Sprintf(".FlagUsagesWrapped %d ", columns)))
}
