package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/testkafka"
	"github.com/lagquery/lagquery/internal/wiretap"
)

// httpClient uses no proxy, and keeps no connection.
var httpClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}

// get returns the status line and the body without spaces, or else the error.
func get(address, path string) string {
	response, err := httpClient.Get("http://" + address + path)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("HTTP %d %s", response.StatusCode, strings.ReplaceAll(string(body), " ", ""))
}

func wantHTTP(t *testing.T, address, path string, parts ...string) {
	t.Helper()
	got := get(address, path)
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%s gave %.500s, want %s", path, got, part)
		}
	}
}

// startBinary gives the service time enough to outwait any broker that a test holds up.
func (r *fakeRig) startBinary(ctx context.Context) (process *testkafka.Process, httpAddr string, conn *grpc.ClientConn) {
	const source = "../../cmd/lagquery"
	_, err := os.ReadDir(source) // tells the test cache of sources that are not imported
	must(r.t, err)
	binary := filepath.Join(r.t.TempDir(), "lagquery")
	if output, err := exec.CommandContext(r.t.Context(), "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, source).CombinedOutput(); err != nil {
		r.t.Fatalf("%v\n%s", err, output)
	}
	process, err = testkafka.StartProcess(exec.Command(binary, "serve", "--kafka-timeout=1m", "--shutdown-delay=0s",
		"--http-addr=127.0.0.1:0", "--grpc-addr=127.0.0.1:0", "--brokers="+strings.Join(r.kafka.Brokers, ",")))
	must(r.t, err)
	r.t.Cleanup(process.Kill)
	line, err := process.AwaitLine(ctx, `"msg":"listening"`)
	must(r.t, err)
	var addresses struct{ HTTP, GRPC string }
	must(r.t, json.Unmarshal([]byte(line), &addresses))
	conn, err = grpc.NewClient(addresses.GRPC, grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	return process, addresses.HTTP, conn
}

// awaitCall starts a call, and returns once it has reached Kafka.
func (r *fakeRig) awaitCall(ctx context.Context, calls *sync.WaitGroup, g *group, call func()) {
	reads := r.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetFetch}, Group: g.name, Observe: true, Count: -1})
	calls.Go(call)
	must(r.t, reads.Wait(ctx, 1))
}

func TestSIGTERMDropsReadinessFinishesShortCallsAndReleasesGates(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	r := onLoopback(t)
	overGRPC, overHTTP := r.placeGroup("grpc", true, 1, 2), r.placeGroup("http", true, 1, 2)
	short := r.placeGroup("short", true, 1, faulty)
	process, httpAddr, conn := r.startBinary(ctx)
	api := lagv1.NewLagServiceClient(conn)
	wantHTTP(t, httpAddr, "/readyz", "HTTP 200")
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	health, err := healthpb.NewHealthClient(conn).Watch(watching, &healthpb.HealthCheckRequest{})
	must(t, err)
	wantHealth(t, health, healthpb.HealthCheckResponse_SERVING)

	var gates, calls sync.WaitGroup
	r.network.Broker(faulty).SetFault(wiretap.Silent)
	r.awaitCall(ctx, &gates, overGRPC, func() {
		answer, err := api.CheckCaughtUp(ctx, &lagv1.CheckCaughtUpRequest{Group: overGRPC.name, Wait: durationpb.New(10 * time.Minute)})
		if answer.GetVerdict() != lagv1.Verdict_VERDICT_UNKNOWN || answer.GetCaughtUp() || !strings.Contains(answer.GetSummary(), "shutting down") {
			t.Errorf("the gate answered %v, %v", answer, err)
		}
	})
	r.awaitCall(ctx, &gates, overHTTP, func() {
		wantHTTP(t, httpAddr, "/v1/gate?wait=10m&group="+overHTTP.name, "HTTP 412", `"verdict":"VERDICT_UNKNOWN"`)
	})
	r.awaitCall(ctx, &calls, short, func() {
		if got, why := truth(short.since()()).judgeLag(api.GetGroupLag(ctx, &lagv1.GetGroupLagRequest{Group: short.name})); got != right {
			t.Errorf("the short call's answer is %v: %s", got, why)
		}
	})

	calls.Go(func() {
		if err := process.Stop(ctx, syscall.SIGTERM); err != nil {
			t.Error(err)
		}
	})
	wantHealth(t, health, healthpb.HealthCheckResponse_NOT_SERVING)
	stopWatching()
	if got := get(httpAddr, "/readyz"); strings.HasPrefix(got, "HTTP 200") {
		t.Errorf("/readyz still gives %s", got)
	}
	gates.Wait()
	r.network.Broker(faulty).SetFault(wiretap.None)
	calls.Wait()
}

func wantHealth(t *testing.T, health healthpb.Health_WatchClient, want healthpb.HealthCheckResponse_ServingStatus) {
	t.Helper()
	if got, err := health.Recv(); got.GetStatus() != want {
		t.Errorf("health is %v, %v; want %v", got, err, want)
	}
}
