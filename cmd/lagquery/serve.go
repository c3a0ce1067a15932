package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/lagquery/lagquery/server"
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
			s, err := loadSettings(cmd.Flags())
			if err != nil {
				return err
			}
			return serve(cmd.Context(), s, cmd.ErrOrStderr(), func(*server.Server) {})
		},
	}
	addClusterFlags(cmd.Flags())
	addOptionFlags(cmd.Flags())
	return cmd
}

// serve runs until ctx ends. It calls listening once both addresses are bound.
func serve(ctx context.Context, s settings, stderr io.Writer, listening func(*server.Server)) error {
	log := newLogger(stderr, s.LogLevel)
	slog.SetDefault(log)

	api, closeService, err := newService(s)
	if err != nil {
		return err
	}
	defer closeService()

	cfg := server.Config{HTTPAddr: s.HTTPAddr, GRPCAddr: s.GRPCAddr, Anonymous: s.Anonymous, Drain: api.Drain, Logger: log}
	srv, err := server.Listen(cfg, api)
	if err != nil {
		return explainListenError(err)
	}
	announce(stderr, srv.HTTPAddr(), srv.GRPCAddr())
	listening(srv)
	if err := srv.Serve(ctx); err != nil {
		return runFailure{err}
	}
	return nil
}

func newService(s settings) (api *service.Service, closeAll func(), err error) {
	if len(s.Clusters) == 0 {
		return nil, nil, errors.New("no Kafka cluster is set: give --brokers HOST:PORT, or --config with a file that lists clusters")
	}
	clusters, closeClients, err := newClients(s)
	if err != nil {
		return nil, nil, err
	}
	api, err = service.New(service.Config{Clusters: clusters, Linger: s.Linger, MaxWatchedGroups: s.MaxWatchedGroups})
	if err != nil {
		closeClients()
		return nil, nil, err
	}
	return api, func() { api.Close(); closeClients() }, nil
}

func explainListenError(err error) error {
	if errors.Is(err, server.ErrNotLoopback) {
		return fmt.Errorf("%w: to let anyone who can reach it read every group's lag, set anonymous: true (or --anonymous, or LAGQUERY_ANONYMOUS=true)", err)
	}
	return runFailure{fmt.Errorf("%w: choose another with --http-addr or --grpc-addr", err)}
}
