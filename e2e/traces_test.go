package e2e

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
)

// tracedServer gives stop to the test, since that is when the last spans are sent.
func tracedServer(t *testing.T, brokers, variables []string, flags ...string) (_ *server, stop func()) {
	t.Helper()
	s, err := startServerWith(t.Context(), brokers, variables, flags...)
	must(t, err)
	stop = sync.OnceFunc(func() {
		if err := s.stop(context.WithoutCancel(t.Context())); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(stop)
	return s, stop
}

func brokerOf(span *tracepb.Span) string {
	return attributeOf(span.GetAttributes(), "server.address") + ":" + attributeOf(span.GetAttributes(), "server.port")
}

func TestEachCallersTraceHasTheKafkaRequestsThatItShared(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"grpc", "http/protobuf"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			collector := startCollector(t, protocol)
			server, stop := tracedServer(t, sharedCluster.Brokers,
				append(collector.variables, "OTEL_SERVICE_NAME=lag", "OTEL_RESOURCE_ATTRIBUTES=team=data"), patientWithKafka)
			s := scenarioOn(t, sharedCluster, server)
			s.createTopic(2)
			s.write(10, 10)
			s.commit(stage.Offsets{0: 3, 1: 10})

			second := durationpb.New(time.Second)
			calls := map[string]func(context.Context) (any, error){
				"GetGroupLag": func(ctx context.Context) (any, error) {
					return server.GetGroupLag(ctx, &lagv1.GetGroupLagRequest{Group: s.group})
				},
				"CheckCaughtUp": func(ctx context.Context) (any, error) {
					return server.CheckCaughtUp(ctx, &lagv1.CheckCaughtUpRequest{Group: s.group, Wait: second})
				},
				"ExplainStall": func(ctx context.Context) (any, error) {
					return server.ExplainStall(ctx, &lagv1.ExplainStallRequest{Group: s.group, Window: second})
				},
				"WatchGroupLag": func(ctx context.Context) (any, error) {
					ctx, cancel := context.WithCancel(ctx)
					defer cancel()
					stream, err := server.WatchGroupLag(ctx, &lagv1.WatchGroupLagRequest{Group: s.group, MaxAge: durationpb.New(0)})
					if err != nil {
						return nil, err
					}
					return stream.Recv()
				},
			}
			var asked []string
			var callers sync.WaitGroup
			for range 5 {
				for name, call := range calls {
					asked = append(asked, name)
					ctx := inTrace(t.Context(), len(asked))
					callers.Go(func() {
						if _, err := call(ctx); err != nil {
							t.Errorf("%s: %v", name, err)
						}
					})
				}
			}
			callers.Wait()
			stop()

			traces, sender := collector.traces()
			if len(traces) != len(asked) || attributeOf(sender, "service.name") != "lag" || attributeOf(sender, "team") != "data" {
				t.Fatalf("%d traces from %v, want the %d of the callers and none of the background", len(traces), sender, len(asked))
			}
			var watched int
			for i, name := range asked {
				spans := traces[traceID(i+1)]
				call := spans[len(spans)-1]
				if call.GetName() != "lagquery.v1.LagService/"+name || attributeOf(call.GetAttributes(), "messaging.consumer.group.name") != s.group {
					t.Fatalf("the trace of %s ends with %v", name, call)
				}
				want := []string{"kafka OffsetFetch", "kafka ListOffsets"}
				if name == "WatchGroupLag" { // it may have joined a read that was all but done
					want, watched = nil, watched+len(spans)-1
				}
				for _, request := range want {
					if !slices.ContainsFunc(spans, func(span *tracepb.Span) bool {
						return span.GetName() == request && bytes.Equal(span.GetParentSpanId(), call.GetSpanId()) && slices.Contains(sharedCluster.Brokers, brokerOf(span))
					}) {
						t.Errorf("the %d spans of %s lack %s", len(spans), name, request)
					}
				}
			}
			if watched == 0 {
				t.Error("no stream's trace has a request")
			}
		})
	}
}

func TestASilentCollectorHoldsUpNeitherCallsNorTheExit(t *testing.T) {
	t.Parallel()
	reached, over := make(chan struct{}), make(chan struct{})
	note := sync.OnceFunc(func() { close(reached) })
	silent := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { note(); <-over }))
	defer silent.Close()
	defer close(over)
	// Its patience with the collector is longer than the test's with it, and its queue soon overflows.
	server, stop := tracedServer(t, sharedCluster.Brokers, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + silent.URL, "OTEL_BSP_SCHEDULE_DELAY=1",
		"OTEL_EXPORTER_OTLP_TIMEOUT=3600000", "OTEL_BSP_EXPORT_TIMEOUT=3600000", "OTEL_BSP_MAX_QUEUE_SIZE=4"}, patientWithKafka)
	for i := range 20 {
		if status, body := server.get(t, "/v1/clusters"); status != http.StatusOK || !strings.Contains(string(body), "reachable") {
			t.Fatalf("%d %s", status, body)
		}
		if i == 0 {
			select {
			case <-reached:
			case <-time.After(patience):
				t.Fatal("the collector was sent nothing")
			}
		}
	}
	stop()
}
