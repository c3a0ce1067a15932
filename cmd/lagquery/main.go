// Command lagquery answers questions about Kafka consumer groups, over gRPC and HTTP.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	redirectGRPCLog(os.Stderr)
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// run returns the exit code.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(stderr, "lagquery:", err)
	if _, ok := errors.AsType[runFailure](err); ok {
		return exitFailure
	}
	return exitUsage
}

// runFailure marks an error that is not the fault of the command line or the settings.
// Cobra's own errors have no type, so it is the usage errors that go unmarked.
type runFailure struct{ error }

func (f runFailure) Unwrap() error { return f.error }

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "lagquery",
		Short:         "How far behind a Kafka consumer group is, when it will catch up, and why it is stalled",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w: see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(newServeCommand(), newDemoCommand(), newVersionCommand())
	return root
}
