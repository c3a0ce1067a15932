package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/internal/testkafka"
	"github.com/lagquery/lagquery/server"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func command(t *testing.T, args ...string) (code int, stdout, stderr string) {
	var out, errOut strings.Builder
	return run(t.Context(), args, &out, &errOut), out.String(), errOut.String()
}

func wantExit(t *testing.T, code int, phrase string, args ...string) {
	t.Helper()
	if got, stdout, stderr := command(t, args...); got != code || !strings.Contains(stdout+stderr, phrase) {
		t.Errorf("%q: exit %d with %q, want %d with %q", args, got, stdout+stderr, code, phrase)
	}
}

type stubAPI struct {
	lagv1.UnimplementedLagServiceServer
	gate func(context.Context, *lagv1.CheckCaughtUpRequest) (*lagv1.CheckCaughtUpResponse, error)
}

func (stubAPI) GetGroupLag(_ context.Context, req *lagv1.GetGroupLagRequest) (*lagv1.GroupLag, error) {
	if req.GetCluster() != "" {
		return nil, status.Error(codes.Internal, req.GetCluster())
	}
	return &lagv1.GroupLag{Group: req.GetGroup(), MinLag: new(int64(0))}, nil
}

func (stubAPI) GetLagHistory(_ context.Context, req *lagv1.GetLagHistoryRequest) (*lagv1.GetLagHistoryResponse, error) {
	return &lagv1.GetLagHistoryResponse{Summary: fmt.Sprint(req.GetSince().AsDuration(), req.GetEnd().AsTime(), req.GetPartitions())}, nil
}

func (s stubAPI) CheckCaughtUp(ctx context.Context, req *lagv1.CheckCaughtUpRequest) (*lagv1.CheckCaughtUpResponse, error) {
	return s.gate(ctx, req)
}

func serveStub(t *testing.T, grpcAddr string, api stubAPI) (srv *server.Server, stop func()) {
	t.Helper()
	cfg := server.Config{HTTPAddr: "127.0.0.1:0", GRPCAddr: grpcAddr, ShutdownGrace: time.Millisecond, Logger: slog.New(slog.DiscardHandler)}
	srv, err := server.Listen(cfg, api)
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { _ = srv.Serve(ctx) })
	t.Cleanup(serving.Wait)
	return srv, func() { cancel(); serving.Wait() }
}

func TestEveryRequestFieldHasAFlag(t *testing.T) {
	for cmd, request := range map[*cobra.Command]proto.Message{
		newLagCommand(): &lagv1.GetGroupLagRequest{}, newETACommand(): &lagv1.EstimateCatchUpRequest{},
		newExplainCommand(): &lagv1.ExplainStallRequest{}, newWaitCommand(): &lagv1.CheckCaughtUpRequest{},
		newHistoryCommand(): &lagv1.GetLagHistoryRequest{}, newSizeCommand(): &lagv1.RecommendConsumersRequest{},
	} {
		fields := request.ProtoReflect().Descriptor().Fields()
		for i := range fields.Len() {
			name := fields.Get(i).TextName()
			if cmd.Flags().Lookup(flagName(name)) == nil && !slices.Contains([]string{"group", "wait", "soft"}, name) {
				t.Errorf("%s has no flag for %s: add it to fieldUsage", cmd.Name(), name)
			}
		}
	}
}

func TestFlagsAndTheTokenReachTheServer(t *testing.T) {
	want := &lagv1.CheckCaughtUpRequest{
		Group: "g", Topics: []string{"a,b", "c"}, MaxPending: new(int64(0)), AllowExpired: true,
		MaxTimeLag: durationpb.New(time.Minute), Wait: durationpb.New(0),
	}
	srv, _ := serveStub(t, "127.0.0.1:0", stubAPI{gate: func(ctx context.Context, req *lagv1.CheckCaughtUpRequest) (*lagv1.CheckCaughtUpResponse, error) {
		if diff := cmp.Diff(want, req, protocmp.Transform()); diff != "" {
			t.Error(diff)
		}
		return &lagv1.CheckCaughtUpResponse{CaughtUp: slices.Equal(metadata.ValueFromIncomingContext(ctx, "authorization"), []string{"Bearer abc"})}, nil
	}})
	t.Setenv("LAGQUERY_SERVER", srv.GRPCAddr())
	wantExit(t, 0, "", "wait", "g", "--token-file", writeFile(t, "abc\r\n"), "--timeout=0s",
		"--topics=a,b", "--topics=c", "--max-pending=0", "--allow-expired", "--max-time-lag=1m")
}

func TestSpansTakeDaysAndSpacesAndTimesNeedAZone(t *testing.T) {
	srv, _ := serveStub(t, "127.0.0.1:0", stubAPI{})
	at := "--server=" + srv.GRPCAddr()
	wantExit(t, 0, "168h0m0s 2026-03-01 08:00:00 +0000 UTC [a/0 a/1]", "history", "g", at, "--since=7d", "--end=2026-03-01T09:00:00+01:00", "--partitions=a/0", "--partitions=a/1")
	wantExit(t, 0, `"summary":"1h30m0s`, "history", "g", at, "--since=1h 30m", "-o", "json")
	wantExit(t, exitUsage, "is -25h0m0s", "wait", "g", at, "--timeout=-1d 1h")
	wantExit(t, exitUsage, "with its zone", "history", "g", at, "--start=2026-03-01T09:00:00")
	wantExit(t, exitUsage, "must be a number", "eta", "g", at, "--consume-rate=fast")
}

func TestJSONOutputIsTheHTTPBody(t *testing.T) {
	srv, _ := serveStub(t, "127.0.0.1:0", stubAPI{})
	resp, err := http.Get("http://" + srv.HTTPAddr() + "/v1/lag?group=a%E2%80%AEb")
	must(t, err)
	defer resp.Body.Close()
	want, err := io.ReadAll(resp.Body)
	must(t, err)
	if code, got, _ := command(t, "lag", "a\u202eb", "--server", srv.GRPCAddr(), "-o", "json"); code != 0 || got != string(want) {
		t.Errorf("exit %d with %s, want %s", code, got, want)
	}
}

func TestMistakesAndFailuresAreNamed(t *testing.T) {
	srv, _ := serveStub(t, "127.0.0.1:0", stubAPI{})
	at := "--server=" + srv.GRPCAddr()
	wantExit(t, exitUsage, "one consumer group", "lag", at)
	wantExit(t, exitUsage, "UTF-8", "lag", "\xff", at)
	wantExit(t, exitUsage, "UTF-8", "wait", "g", "\xff", at)
	wantExit(t, exitUsage, "UTF-8", "groups", "\xff", at)
	wantExit(t, exitUsage, "UTF-8", "wait", "g", "--cluster=\xff", "--timeout=0s", at)
	wantExit(t, exitUsage, "false would be taken for a group", "wait", "g", "--allow-uncommitted", "false", "--timeout=0s", at)
	wantExit(t, exitUsage, "false would be taken for a group", "wait", "--topic=t", "--allow-expired", "false", "--timeout=0s", at)
	wantExit(t, exitUsage, "table or json", "lag", "g", at, "-o", "yaml")
	wantExit(t, exitUsage, "given twice", "wait", "g", at, "--max-pending=1", "--max-pending=99")
	wantExit(t, exitUsage, "with a unit", "eta", "g", at, "--window=30")
	wantExit(t, exitUsage, "negative", "wait", "g", at, "--timeout=-1s")
	wantExit(t, exitUsage, "both set", "lag", "g", at, "--brokers", silentAddress(t))
	wantExit(t, exitUsage, "is for a server", "lag", "g", "--token-file=x", "--brokers", silentAddress(t))
	wantExit(t, exitUsage, "its own setting", "explain", "g", at, "--show-keys")
	wantExit(t, exitUsage, "not an address", "lag", "g", "--server=http://"+srv.HTTPAddr())
	wantExit(t, exitUsage, "one line", "lag", "g", at, "--token-file", writeFile(t, "\n"))
	wantExit(t, exitFailure, "its gRPC port", "lag", "g", "--server", srv.HTTPAddr())
	wantExit(t, exitFailure, `a\x1b[2J\nb`, "lag", "g", at, "--cluster", "a\x1b[2J\nb")
}

func TestWaitSurvivesAServerRestart(t *testing.T) {
	waiting := make(chan struct{})
	first, stop := serveStub(t, "127.0.0.1:0", stubAPI{gate: func(ctx context.Context, _ *lagv1.CheckCaughtUpRequest) (*lagv1.CheckCaughtUpResponse, error) {
		close(waiting)
		<-ctx.Done()
		return nil, ctx.Err()
	}})
	var command sync.WaitGroup
	command.Go(func() { wantExit(t, 0, "retrying", "wait", "g", "--server", first.GRPCAddr(), "--timeout=1m") })
	<-waiting
	stop()
	serveStub(t, first.GRPCAddr(), stubAPI{gate: func(context.Context, *lagv1.CheckCaughtUpRequest) (*lagv1.CheckCaughtUpResponse, error) {
		return &lagv1.CheckCaughtUpResponse{CaughtUp: true}, nil
	}})
	command.Wait()
}

func TestCommandsAskKafkaWithoutAServer(t *testing.T) {
	cluster, err := testkafka.StartFake()
	must(t, err)
	defer cluster.Close()
	kafka, err := stage.New(cluster.Brokers)
	must(t, err)
	defer kafka.Close()
	must(t, kafka.CreateTopic(t.Context(), "orders", 1))
	must(t, kafka.Append(t.Context(), stage.Batch{Topic: "orders", Count: 1300, Timestamp: time.Now().Add(-time.Hour)}))
	must(t, kafka.Commit(t.Context(), "late", "orders", stage.Offsets{0: 100}))
	must(t, kafka.Commit(t.Context(), "done", "orders", stage.Offsets{0: 1300}))

	t.Setenv("LAGQUERY_SERVER", silentAddress(t)) // a flag beats it
	brokers := "--brokers=" + cluster.Brokers[0]
	config := "--config=" + writeFile(t, "clusters: [{name: prod, brokers: '"+cluster.Brokers[0]+"'}]\nhttp_addr: 127.0.0.1:0\n")
	wantExit(t, 0, "1,300  1,200", "lag", "late", brokers)
	wantExit(t, 0, "cluster prod", "lag", "late", config)
	wantExit(t, 0, "1,200", "eta", "late", brokers, "--window=0s")
	wantExit(t, 0, "NO_MEMBERS", "explain", "late", brokers, "--window=0s")
	wantExit(t, 0, "CAUGHT UP", "wait", "done", brokers)
	wantExit(t, exitBehind, "orders/0", "wait", "late", brokers, "--timeout=0s")
	wantExit(t, 0, "has committed past orders/0@0", "wait", "done", brokers, "--records=orders/0@0")
	wantExit(t, exitUsage, "TOPIC/PARTITION@OFFSET", "wait", "done", brokers, "--records=orders")
	wantExit(t, exitUsage, "one group's name", "wait", "done", "late", brokers, "--records=orders/0@0")
	wantExit(t, exitBehind, "1 of 2 groups: late", "wait", "done", "late", brokers, "--timeout=0s", "--fixed-end")
	wantExit(t, 0, "All 2 groups", "wait", "--topic=orders", brokers, "--max-pending=1200")
	wantExit(t, exitBehind, "stage 2 of 2", "wait", "--in-order", "done", "late", brokers, "--timeout=0s")
	wantExit(t, exitCannotTell, "no group matches no*", "wait", "no*", brokers, "--timeout=0s")
	wantExit(t, exitUsage, "or --topic", "wait", brokers)
	wantExit(t, exitUsage, "max_pending", "wait", "done", brokers, "--max-pending=-1")
	wantExit(t, exitCannotTell, "does not exist", "wait", "nobody", brokers, "--timeout=0s")
}
