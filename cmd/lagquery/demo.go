package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lagquery/lagquery/internal/demo"
	"github.com/lagquery/lagquery/internal/settings"
	"github.com/lagquery/lagquery/server"
)

func newDemoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Serve an embedded Kafka cluster with live groups to ask about",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := loadForServing(cmd)
			if err != nil {
				return err
			}
			return runDemo(cmd, s)
		},
	}
	settings.AddOptionFlags(cmd.Flags())
	delay := cmd.Flags().Lookup("shutdown-delay") // no load balancer stands before a demo
	delay.DefValue = "0s"
	_ = delay.Value.Set(delay.DefValue) // it takes any text
	return cmd
}

func runDemo(cmd *cobra.Command, s settings.Settings) error {
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	d, err := demo.Start(ctx)
	if errors.Is(err, context.Canceled) {
		return nil // interrupted while starting
	}
	if err != nil {
		return runFailure{err}
	}
	go func() {
		<-d.Done()
		stop()
	}()

	s.Clusters = []settings.Cluster{{Name: "demo", Brokers: d.Brokers(), Origin: "the demo cluster"}}
	s.Monitoring.Lag.Groups = []string{"*"}
	err = serve(ctx, s, cmd.ErrOrStderr(), func(srv *server.Server) {
		fmt.Fprint(cmd.OutOrStdout(), demo.Guide(srv.HTTPAddr()))
	})
	if failure := d.Close(); failure != nil {
		return runFailure{failure}
	}
	return err
}
