package main

import (
	"bytes"
	"context"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/lagquery/lagquery/cmd/lagquery/terminal"
	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/settings"
	"github.com/lagquery/lagquery/server"
)

// answerTime is how long a call may take beyond the window that it asked for.
const answerTime = time.Minute

func newETACommand() *cobra.Command {
	request := &lagv1.EstimateCatchUpRequest{}
	return newQuestion(&cobra.Command{
		Use:     "eta GROUP",
		Short:   "Estimate when a group will catch up",
		Example: "  lagquery eta search-indexer\n  lagquery eta search-indexer --target 10m\n  lagquery eta payments-service --pause 4h",
	}, request, &request.Group, func(ctx context.Context, c client, out output) error {
		return askOnce(ctx, request.GetWindow().AsDuration(), c.EstimateCatchUp, request, out, terminal.Screen.Estimate)
	})
}

func newExplainCommand() *cobra.Command {
	request := &lagv1.ExplainStallRequest{}
	return newQuestion(&cobra.Command{
		Use:     "explain GROUP",
		Short:   "Explain why a group is stalled or falling behind",
		Example: "  lagquery explain email-sender",
	}, request, &request.Group, func(ctx context.Context, c client, out output) error {
		return askOnce(ctx, request.GetWindow().AsDuration(), c.ExplainStall, request, out, terminal.Screen.Diagnosis)
	})
}

func newHistoryCommand() *cobra.Command {
	request := &lagv1.GetLagHistoryRequest{}
	return newQuestion(&cobra.Command{
		Use:     "history GROUP",
		Short:   "Chart how a group's lag has moved, and what happened to the group",
		Example: "  lagquery history search-indexer --since 6h\n  lagquery history search-indexer --since 7d --partitions products/0",
	}, request, &request.Group, func(ctx context.Context, c client, out output) error {
		return askOnce(ctx, 0, c.GetLagHistory, request, out, terminal.Screen.History)
	})
}

func newSizeCommand() *cobra.Command {
	request := &lagv1.RecommendConsumersRequest{}
	cmd := newQuestion(&cobra.Command{
		Use:     "size GROUP",
		Short:   "Say how many consumers a group should run",
		Example: "  lagquery size image-resizer\n  lagquery size payments-service --consumer-rate 500",
	}, request, &request.Group, func(ctx context.Context, c client, out output) error {
		return askOnce(ctx, 0, c.RecommendConsumers, request, out, terminal.Screen.Size)
	})
	cmd.Flag("target").Usage = "clear a backlog in this `duration` (default 10m)"
	return cmd
}

// newQuestion completes a command about one group: it fills the request, connects, and calls ask.
func newQuestion(cmd *cobra.Command, request proto.Message, group *string, ask func(context.Context, client, output) error) *cobra.Command {
	addFieldFlags(cmd.Flags(), request, fieldUsage)
	cmd.Args = oneGroup
	return asClient(cmd, func(ctx context.Context, c client, out output) error {
		*group = cmd.Flags().Arg(0)
		return ask(ctx, c, out)
	})
}

// asClient has a command connect, to a server or to Kafka, and call ask.
func asClient(cmd *cobra.Command, ask func(context.Context, client, output) error) *cobra.Command {
	format := tableOutput
	cmd.Flags().SortFlags = false
	cmd.Flags().VarP(&format, "output", "o", "table, or json as the HTTP API writes it")
	settings.AddDestinationFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := settings.CheckVariables(os.Environ()); err != nil {
			return err
		}
		c, closeClient, err := connect(cmd.Flags(), cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		defer closeClient()
		return ask(cmd.Context(), c, output{format, cmd.OutOrStdout(), cmd.ErrOrStderr(), flagsByField(cmd.Flags())})
	}
	return cmd
}

func askOnce[Request any, Answer proto.Message](
	ctx context.Context, window time.Duration, call func(context.Context, Request) (Answer, error), request Request,
	out output, show func(terminal.Screen, Answer),
) error {
	// A window that is out of range is the service's to refuse, so it must not spoil the deadline.
	ctx, cancel := context.WithTimeout(ctx, min(max(window, 0), time.Hour)+answerTime)
	defer cancel()
	answer, err := call(ctx, request)
	if err != nil {
		return callFailed(err, exitFailure)
	}
	if err := out.write(answer, func(s terminal.Screen) { show(s, answer) }); err != nil {
		return runFailure{err}
	}
	return nil
}

type output struct {
	format         outputFormat
	stdout, stderr io.Writer
	// flags are the command's, by the API parameter that each sets.
	flags map[string]string
}

func (o output) write(answer proto.Message, show func(terminal.Screen)) error {
	if o.format == jsonOutput {
		text, err := server.JSON(answer)
		if err == nil {
			_, err = o.stdout.Write(text)
		}
		return err
	}
	var shown bytes.Buffer
	screen := terminal.Detect(o.stdout)
	screen.Out = &shown
	show(screen)
	screen.Note(terminal.FlagsNote(shown.String(), o.flags))
	_, err := shown.WriteTo(o.stdout)
	return err
}
