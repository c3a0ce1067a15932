package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/spf13/cobra"

	"github.com/lagquery/lagquery/internal/settings"
	"github.com/lagquery/lagquery/internal/tracing/otlp"
	"github.com/lagquery/lagquery/server"
	"github.com/lagquery/lagquery/server/metrics"
	"github.com/lagquery/lagquery/service"
)

func newServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "serve",
		Short:   "Serve the API over gRPC and HTTP",
		Long:    "Serve the API over gRPC and HTTP.\n\nFlags beat LAGQUERY_* variables (--http-addr is LAGQUERY_HTTP_ADDR), which beat the file.",
		Example: "  lagquery serve --brokers localhost:9092\n  lagquery serve --config lagquery.yaml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := loadForServing(cmd)
			if err != nil {
				return err
			}
			return serve(cmd.Context(), s, cmd.ErrOrStderr(), func(*server.Server) {})
		},
	}
	settings.AddClusterFlags(cmd.Flags())
	settings.AddOptionFlags(cmd.Flags())
	return cmd
}

// serve runs until ctx ends. It calls listening once both addresses are bound.
func serve(ctx context.Context, s settings.Settings, stderr io.Writer, listening func(*server.Server)) error {
	log := server.LogRequestIDs(newLogger(stderr, s.LogLevel))
	slog.SetDefault(log)
	if err := s.CheckForServing(); err != nil {
		return err
	}

	traces, flushTraces, err := otlp.Start(currentVersion(), log)
	if err != nil {
		return err
	}
	defer flushTraces()

	limitMemory(log, memlimit.FromCgroup)
	counters := metrics.New()
	api, closeService, err := newService(s, counters)
	if err != nil {
		return err
	}
	defer closeService()
	counters.Add(metrics.WatchedGroups(api.WatchedGroups))

	srv, err := server.Listen(server.Config{
		HTTPAddr: s.HTTPAddr, GRPCAddr: s.GRPCAddr,
		TLS: s.Access.TLS, Auth: s.Access.Auth, Anonymous: s.Anonymous, Limits: s.Access.Limits, CORSOrigins: s.Access.CORSOrigins, FrameOrigins: s.Access.FrameOrigins,
		Offsets: api, Metrics: counters, Traces: traces, ExportedLag: s.Monitoring.Exported(), Slack: s.Access.Slack, MCP: s.MCP, Drain: api.Drain, Logger: log,
	}, api)
	if err != nil {
		return explainListenError(err)
	}
	announce(stderr, srv.HTTPAddr(), srv.GRPCAddr())
	listening(srv)
	if err := serveUntil(ctx, srv, s.ShutdownDelay); err != nil {
		return runFailure{err}
	}
	return nil
}

func newService(s settings.Settings, counters *metrics.Metrics) (api *service.Service, closeAll func(), err error) {
	if len(s.Clusters) == 0 {
		return nil, nil, settings.ErrNoCluster
	}
	clusters, closeClients, err := newClients(s, counters)
	if err != nil {
		return nil, nil, err
	}
	api, err = service.New(service.Config{Clusters: clusters, Alerts: s.Monitoring.Alerts, Linger: s.Linger, MaxWatchedGroups: s.MaxWatchedGroups})
	if err != nil {
		closeClients()
		return nil, nil, err
	}
	return api, func() { api.Close(); closeClients() }, nil
}

func explainListenError(err error) error {
	if _, fromPort := errors.AsType[*net.OpError](err); fromPort {
		return runFailure{fmt.Errorf("%w: choose another with --http-addr or --grpc-addr", err)}
	}
	return err
}
