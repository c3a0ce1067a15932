package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/lagquery/lagquery/cmd/lagquery/terminal"
	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/authz"
	"github.com/lagquery/lagquery/internal/settings"
)

var resetUsage = map[protoreflect.Name]string{
	"cluster":    fieldUsage["cluster"],
	"topics":     "every partition of these `topics`, with commas between",
	"all_topics": "every partition on which the group has a commit",
	"execute":    "make the change; without this it is a dry run",
	"force":      "reset a group that only commits, which may be running without members",
}

func newResetCommand() *cobra.Command {
	request, to := &lagv1.ResetOffsetsRequest{}, &resetTarget{}
	cmd := &cobra.Command{
		Use:   "reset GROUP",
		Short: "Move the commits of a stopped group",
		Long:  "Move the commits of a stopped group. It is a dry run without --execute.\n\nA server needs an admin token, and allow_reset on the cluster.",
		Example: "  lagquery reset orders-service --all-topics --to-time 2026-03-01T09:00:00Z\n" +
			"  lagquery reset orders-service --to-offsets orders/1=4501 --execute",
		Args: oneGroup,
		PreRunE: func(cmd *cobra.Command, args []string) error {
			request.Group = args[0]
			return errors.Join(to.fill(request), settings.CheckOneDestination(cmd.Flags()))
		},
	}
	to.addFlags(cmd.Flags())
	addFieldFlags(cmd.Flags(), request, resetUsage)
	return asClient(cmd, func(ctx context.Context, c client, out output) error {
		return reset(ctx, c, request, out, settings.DestinationArgs(cmd.Flags()))
	})
}

func reset(ctx context.Context, c client, request *lagv1.ResetOffsetsRequest, out output, connection []string) error {
	// This caller counts only without a server, where Kafka judges the operator's own credentials.
	ctx, cancel := context.WithTimeout(authz.With(ctx, authz.Unrestricted("command line", authz.Admin)), answerTime)
	defer cancel()
	answer, err := c.ResetOffsets(ctx, request)
	if err != nil && request.GetExecute() && !isMistake(err) && reasonOf(err) == "" {
		return exit{exitFailure, status.Convert(err).Message() + ". If the request arrived, the reset may have been made: the server's log then has the previous offsets"}
	}
	if err != nil {
		return callFailed(err, exitFailure)
	}
	err = out.write(answer, func(s terminal.Screen) { s.Reset(request, answer) })
	if undo := undoArgs(request, answer); undo != nil {
		w := out.stdout
		if out.format == jsonOutput || err != nil {
			w = out.stderr
		}
		fmt.Fprintf(w, "\nTo undo it:\n%s\n", terminal.ShellCommand(append(append([]string{os.Args[0], "reset"}, connection...), undo...)))
	}
	switch {
	case err != nil:
		return runFailure{err}
	case request.GetExecute() && !answer.GetExecuted():
		return exit{exitFailure, "not every change took"}
	default:
		return nil
	}
}
