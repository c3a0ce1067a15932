package main

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/internal/testkafka"
	"github.com/lagquery/lagquery/kafkaclient"
	"github.com/lagquery/lagquery/server"
	"github.com/lagquery/lagquery/service"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func serve(t *testing.T, brokers []string) (address string) {
	client, err := kafkaclient.New(kafkaclient.Config{Brokers: brokers})
	must(t, err)
	t.Cleanup(client.Close)
	api, err := service.New(service.Config{Clusters: []service.Cluster{{Name: "example", Kafka: client}}})
	must(t, err)
	t.Cleanup(api.Close)
	srv, err := server.Listen(server.Config{HTTPAddr: "127.0.0.1:0", GRPCAddr: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)}, api)
	must(t, err)
	stopped := make(chan error)
	go func() { stopped <- srv.Serve(t.Context()) }()
	t.Cleanup(func() { must(t, <-stopped) })
	return srv.GRPCAddr()
}

func TestItSucceedsOnlyForACaughtUpGroup(t *testing.T) {
	cluster, err := testkafka.StartFake()
	must(t, err)
	t.Cleanup(cluster.Close)
	kafka, err := stage.New(cluster.Brokers)
	must(t, err)
	t.Cleanup(kafka.Close)
	must(t, kafka.CreateTopic(t.Context(), "orders", 1))
	must(t, kafka.Append(t.Context(), stage.Batch{Topic: "orders", Count: 10}))
	address := serve(t, cluster.Brokers)

	for commit, want := range map[int64]string{10: "lag: 0\n", 3: "lag: 7\n", 99: "lag unknown: "} {
		must(t, kafka.Commit(t.Context(), "readers", "orders", stage.Offsets{0: commit}))
		var out strings.Builder
		err := run(t.Context(), options{server: address, group: "readers"}, &out)
		if !strings.HasPrefix(out.String(), want) || (err == nil) != (commit == 10) {
			t.Errorf("at commit %d: want %q, got %q, %v", commit, want, out.String(), err)
		}
	}
}
