package server

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"go.opentelemetry.io/otel"
	otelcodes "go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/server/slack"
)

const (
	callersTrace, callersSpan = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	traceParent               = "00-" + callersTrace + "-" + callersSpan + "-01"
)

type recordedSpans struct{ *tracetest.SpanRecorder }

func recordSpans() (trace.TracerProvider, recordedSpans) {
	spans := tracetest.NewSpanRecorder()
	return sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)), recordedSpans{spans}
}

// take gives the spans that have ended since it was last called.
func (r recordedSpans) take() []sdktrace.ReadOnlySpan {
	synctest.Wait()
	defer r.Reset()
	return r.Ended()
}

// wantChain holds that each named span is a child of the one before, and the first of the caller's.
func (r recordedSpans) wantChain(t *testing.T, names ...string) {
	t.Helper()
	spans, parent := r.take(), callersSpan
	for _, name := range names {
		i := slices.IndexFunc(spans, func(s sdktrace.ReadOnlySpan) bool {
			return s.Name() == name && s.Parent().SpanID().String() == parent && s.SpanContext().TraceID().String() == callersTrace
		})
		if i < 0 {
			t.Errorf("the caller's trace lacks %s, of %q", name, names)
			return
		}
		parent = spans[i].SpanContext().SpanID().String()
	}
}

// This server is given no provider, and so uses that of the program.
func TestEveryWayInJoinsTheCallersTrace(t *testing.T) {
	provider, spans := recordSpans()
	otel.SetTracerProvider(provider)
	defer otel.SetTracerProvider(noop.NewTracerProvider())
	synctest.Test(t, func(t *testing.T) {
		h := startGuarded(t).with("Traceparent", traceParent)
		routes, err := apiRoutes()
		must(t, err)
		for _, method := range everyRPC() {
			rpc := fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name())
			overGRPC(h.conn, rpc, method)(h, "scoped", ours, ours)
			spans.wantChain(t, rpc[1:])
		}
		for _, route := range routes {
			overHTTP(route)(h.with("Content-Type", "application/json"), "scoped", ours, ours)
			spans.wantChain(t, route.method+" "+route.path, route.rpc[1:])
		}

		const api = "lagquery.v1.LagService/"
		ownCredentials["/hooks/flagger"](h, "scoped", ours, ours)
		spans.wantChain(t, "POST /hooks/flagger", api+"CheckCaughtUp")
		ownCredentials[slack.Path](h, "scoped", ours, ours)
		spans.wantChain(t, "POST "+slack.Path, api+"GetGroupLag")
		h.withToken("scoped").get("/metrics")
		spans.wantChain(t, "GET /metrics", api+"ListGroups")
		h.withToken("scoped").with("Content-Type", "application/json").with("Accept", "application/json, text/event-stream").
			raw(http.MethodPost, "/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"list_clusters"}}`)
		spans.wantChain(t, "POST /mcp", api+"ListClusters")
		h.get("/v1/clusters").wantError(t, http.StatusUnauthorized, "NO_CREDENTIALS")
		spans.wantChain(t, "HTTP")
	})
}

func TestProbesAndUnsampledCallsMakeNoSpans(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider, spans := recordSpans()
		plain := start(t, Config{Traces: provider}, echoGroup)
		h := plain.with("Traceparent", traceParent)
		h.get("/healthz")
		h.get("/readyz")
		_, err := healthpb.NewHealthClient(h.conn).Check(h.ctx(), &healthpb.HealthCheckRequest{})
		must(t, err)
		plain.with("Traceparent", strings.TrimSuffix(traceParent, "1")+"0").get("/v1/groups/g/lag")
		if got := spans.take(); len(got) > 0 {
			t.Errorf("there is a span %s", got[0].Name())
		}

		plain.with("Traceparent", "garbled").get("/v1/groups/g/lag")
		if got := spans.take(); len(got) != 2 || got[1].Parent().IsValid() {
			t.Errorf("a garbled traceparent gave %d spans, want two in a new trace", len(got))
		}
	})
}

func TestOnlyTheServersOwnFailuresAreErrorsInATrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		provider, spans := recordSpans()
		h := start(t, Config{Traces: provider}, func(_ context.Context, request *lagv1.GetGroupLagRequest) (*lagv1.GroupLag, error) {
			if request.GetGroup() == "g" {
				return nil, status.Error(codes.Unavailable, "no broker answers")
			}
			return nil, status.Error(codes.InvalidArgument, "no topic is called "+request.GetTopics()[0])
		})
		h.get("/v1/groups/g/lag")
		if got := spans.take(); got[0].Status().Description != "no broker answers" || got[1].Status().Code != otelcodes.Error {
			t.Errorf("the call has %v and its request %v, want errors", got[0].Status(), got[1].Status())
		}
		h.get("/v1/groups/other/lag?topics=hunter2")
		h.get("/v1/groups/other/lag?access_token=hunter2")
		h.withToken("hunter2").send("hunter2", "/hunter2", nil)
		for _, span := range spans.take() {
			if text := fmt.Sprint(span.Name(), span.Status(), span.Attributes()); strings.Contains(text, "hunter2") || span.Status().Code == otelcodes.Error {
				t.Errorf("a refusal's span is %s", text)
			}
		}
	})
}

func TestTheLogHasTheCallersTraceIDEvenWithTracingOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plain := start(t, Config{Traces: noop.NewTracerProvider()}, echoGroup)
		h := plain.with("Traceparent", traceParent)
		h.get("/v1/groups/g/lag")
		h.get("/v1/groups/g/lag?unknown=1")
		_, err := h.api.GetGroupLag(h.ctx(), &lagv1.GetGroupLagRequest{Group: "g"})
		must(t, err)
		plain.get("/v1/groups/g/lag")
		if log := h.log.String(); strings.Count(log, `"trace_id":"`+callersTrace+`"`) != 3 || strings.Count(log, "trace_id") != 3 {
			t.Errorf("want the id on three lines of four:\n%s", log)
		}
	})
}
