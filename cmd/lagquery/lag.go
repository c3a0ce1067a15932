package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/lagquery/lagquery/cmd/lagquery/terminal"
	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

func newLagCommand() *cobra.Command {
	request := &lagv1.GetGroupLagRequest{}
	cmd := &cobra.Command{
		Use:     "lag GROUP",
		Short:   "Show how far behind a group is",
		Example: "  lagquery lag orders-service\n  lagquery lag search-indexer --watch\n  lagquery lag orders-service --brokers localhost:9092 -o json",
	}
	watch, interval := cmd.Flags().BoolP("watch", "w", false, "show it again at each interval, until interrupted"), 2*time.Second
	cmd.Flags().Var((*spanFlag)(&interval), "interval", "with --watch: the time between answers, 250ms at least")
	return newQuestion(cmd, request, &request.Group, func(ctx context.Context, c client, out output) error {
		switch {
		case *watch:
			return watchLag(ctx, c, request, interval, out)
		case cmd.Flags().Changed("interval"):
			return errors.New("--interval needs --watch")
		default:
			return askOnce(ctx, 0, c.GetGroupLag, request, out, func(s terminal.Screen, answer *lagv1.GroupLag) { s.Lag(request, answer) })
		}
	})
}
