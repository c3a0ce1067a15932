package promclient

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/lagquery/lagquery/internal/tracing"
)

func TestAQueryIsInTheCallersTraceWithoutItsPassword(t *testing.T) {
	spans := tracetest.NewSpanRecorder()
	ctx, call := tracing.Start(t.Context(), sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)).Tracer(""), "call")
	prometheus := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Traceparent"); !strings.Contains(got, trace.SpanContextFromContext(ctx).TraceID().String()) {
			t.Errorf("Prometheus got the traceparent %q", got)
		}
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"status":"error","errorType":"bad_data","error":"hunter2 is wrong"}`)
	})
	_, _ = ask(ctx, clientOf(t, strings.Replace(prometheus.URL, "//", "//reader:hunter2@", 1), ""))
	call.End()
	var shown string
	for _, span := range spans.Ended() {
		shown += fmt.Sprintln(span.Name(), span.Status().Description, span.Attributes())
	}
	if !strings.Contains(shown, "prometheus query_range bad_data: *** is wrong") || strings.Contains(shown, "hunter2") {
		t.Errorf("the trace has:\n%s", shown)
	}
}
