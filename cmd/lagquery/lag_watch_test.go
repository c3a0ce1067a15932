package main

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/internal/testkafka"
	"github.com/lagquery/lagquery/server"
)

// watching runs lag --watch. Its lines are those of stdout and stderr, and interrupt gives its exit code.
func watching(t *testing.T, args ...string) (lines *bufio.Scanner, interrupt func() int) {
	ctx, cancel := context.WithCancel(t.Context())
	from, to := io.Pipe()
	code := make(chan int, 1)
	go func() {
		defer to.Close()
		code <- run(ctx, append([]string{"lag", "--watch", "--interval=250ms"}, args...), to, to)
	}()
	interrupt = sync.OnceValue(func() int {
		cancel()
		_, _ = io.Copy(io.Discard, from)
		return <-code
	})
	t.Cleanup(func() { interrupt() })
	return bufio.NewScanner(from), interrupt
}

// echoingStream answers once, with its name, the token and the request, and then ends as told.
type echoingStream struct {
	lagv1.UnimplementedLagServiceServer
	name string
	end  error
}

func (s echoingStream) WatchGroupLag(request *lagv1.WatchGroupLagRequest, stream lagv1.LagService_WatchGroupLagServer) error {
	sent := strings.Join(strings.Fields(protojson.Format(request)), "")
	token := strings.Join(metadata.ValueFromIncomingContext(stream.Context(), "authorization"), "")
	if err := stream.Send(&lagv1.GroupLag{Summary: s.name + " " + token + " " + sent}); err == nil && s.end == nil {
		<-stream.Context().Done()
	}
	return s.end
}

func serveStream(t *testing.T, grpcAddr string, api lagv1.LagServiceServer) (address string, stop func()) {
	srv, err := server.Listen(server.Config{HTTPAddr: "127.0.0.1:0", GRPCAddr: grpcAddr, Logger: slog.New(slog.DiscardHandler)}, api)
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { _ = srv.Serve(ctx) })
	t.Cleanup(serving.Wait)
	return srv.GRPCAddr(), func() { cancel(); serving.Wait() }
}

func TestWatchSendsItsFlagsAndSurvivesARestartButNotARefusal(t *testing.T) {
	address, stop := serveStream(t, "127.0.0.1:0", echoingStream{name: "first"})
	lines, interrupt := watching(t, "g", "--server", address, "--token-file", writeFile(t, "abc"),
		"--cluster=c", "--topics=a", "--exclude-topics=b", "--offsets-only", "--limit=3", "--max-age=1s")
	want := `{"cluster":"c","group":"g","topics":["a"],"excludeTopics":["b"],"offsetsOnly":true,"limit":3,"maxAge":"1s","interval":"0.250s"}`
	if got := awaitLine(t, lines, "first Bearer abc (.*)"); got != want {
		t.Errorf("the request is %s", got)
	}
	stop()
	awaitLine(t, lines, "unknown now; retrying: (the server is shutting down)")
	serveStream(t, address, echoingStream{name: "second", end: status.Error(codes.Unauthenticated, "revoked")})
	awaitLine(t, lines, "(second)")
	if awaitLine(t, lines, "lagquery: (revoked)"); interrupt() != exitUsage {
		t.Errorf("exit %d", interrupt())
	}
}

func TestWatchWritesOneLineAnAnswerThoughItNamesAParameter(t *testing.T) {
	address, _ := serveStream(t, "127.0.0.1:0", echoingStream{name: "max_age", end: status.Error(codes.Unauthenticated, "revoked")})
	if _, stdout, _ := command(t, "lag", "g", "--watch", "--server", address); strings.Count(stdout, "\n") != 1 {
		t.Errorf("got %q", stdout)
	}
}

func TestWatchPollsAServerThatHasNoStream(t *testing.T) {
	srv, _ := serveStub(t, "127.0.0.1:0", stubAPI{})
	lines, interrupt := watching(t, "g", "--server", srv.GRPCAddr(), "-o", "json")
	for range 2 {
		awaitLine(t, lines, `^\{.*"group":"(g)".*\}$`)
	}
	if code := interrupt(); code != 0 {
		t.Errorf("exit %d", code)
	}
}

func TestWatchFollowsKafkaWithoutAServer(t *testing.T) {
	cluster, err := testkafka.StartFake()
	must(t, err)
	closeCluster := sync.OnceFunc(cluster.Close)
	defer closeCluster()
	kafka, err := stage.New(cluster.Brokers)
	must(t, err)
	defer kafka.Close()
	must(t, kafka.CreateTopic(t.Context(), "orders", 1))
	must(t, kafka.Append(t.Context(), stage.Batch{Topic: "orders", Count: 300}))
	must(t, kafka.Commit(t.Context(), "g", "orders", stage.Offsets{0: 100}))
	brokers := "--brokers=" + cluster.Brokers[0]
	wantExit(t, exitUsage, "does not exist", "lag", "nobody", "--watch", brokers)

	lines, _ := watching(t, "g", brokers, "--kafka-timeout=2s")
	awaitLine(t, lines, "is (200) behind")
	must(t, kafka.Commit(t.Context(), "g", "orders", stage.Offsets{0: 250}))
	awaitLine(t, lines, "is (50) behind")
	closeCluster()
	awaitLine(t, lines, `Z The lag of g is (unknown)`)
}

func TestWatchNamesItsMistakes(t *testing.T) {
	nobody := "--server=" + silentAddress(t)
	wantExit(t, exitUsage, "needs --watch", "lag", "g", nobody, "--interval=1s")
	wantExit(t, exitUsage, "250ms at least", "lag", "g", nobody, "--watch", "--interval=10ms")
	wantExit(t, exitFailure, "cannot reach a server", "lag", "g", nobody, "--watch")
}
