package server

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	otelcodes "go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/lagquery/lagquery/internal/tracing"
)

// otelgrpc would miss the calls of HTTP routes and adapters, which never cross the gRPC port, and
// both it and otelhttp allocate for each call while tracing is off.

const traceParentKey, traceStateKey = "traceparent", "tracestate"

// tracerOf gives nil for the provider that does nothing, since even its spans are allocated.
func tracerOf(provider trace.TracerProvider) trace.Tracer {
	if _, off := provider.(noop.TracerProvider); off {
		return nil
	}
	return cmp.Or(provider, otel.GetTracerProvider()).Tracer("github.com/lagquery/lagquery")
}

// withCallersTrace is worth doing while tracing is off too, as it puts trace_id in the log.
func withCallersTrace(ctx context.Context, parent, state []string) context.Context {
	if len(parent) != 1 {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{traceParentKey: parent[0], traceStateKey: strings.Join(state, ",")})
}

// traceCall gives a call its span. One that came over HTTP is inside its request's.
func (g *guard) traceCall(ctx context.Context, method string) (context.Context, *tracing.Call) {
	kind := trace.SpanKindInternal
	if !trace.SpanContextFromContext(ctx).IsValid() {
		kind = trace.SpanKindServer
		if parent := metadata.ValueFromIncomingContext(ctx, traceParentKey); parent != nil {
			ctx = withCallersTrace(ctx, parent, metadata.ValueFromIncomingContext(ctx, traceStateKey))
		}
	}
	if g.tracer == nil {
		return ctx, nil
	}
	return tracing.Start(ctx, g.tracer, method[1:], trace.WithSpanKind(kind), trace.WithAttributes(
		attribute.String("rpc.system.name", "grpc"), attribute.String("rpc.method", method[1:]), attribute.String("lagquery.request_id", requestID(ctx))))
}

// noteOutcome marks only our own failures as errors. The message of a refusal stays out, as it may quote what the caller sent.
func noteOutcome(span trace.Span, caller string, err error) {
	outcome := status.Convert(err)
	span.SetAttributes(attribute.String("rpc.response.status_code", code.Code(outcome.Code()).String()), attribute.String("lagquery.caller", caller))
	switch outcome.Code() {
	case codes.Unknown, codes.DeadlineExceeded, codes.Unimplemented, codes.Internal, codes.Unavailable, codes.DataLoss:
		if !errors.Is(err, errShuttingDown) {
			span.SetStatus(otelcodes.Error, outcome.Message())
		}
	}
}

// traceRequest gives an HTTP request its span, which holds its calls, or shows that it was refused before any.
// Open routes, which are the probes and the page's files, get none. The URL stays out: a query may hold anything.
func (g *guard) traceRequest(w http.ResponseWriter, r *http.Request, rule access, serve func(http.ResponseWriter, *http.Request, access)) {
	if parent := r.Header["Traceparent"]; parent != nil {
		r = r.WithContext(withCallersTrace(r.Context(), parent, r.Header["Tracestate"]))
	}
	if g.tracer == nil || rule == open {
		serve(w, r, rule)
		return
	}
	ctx, span := g.tracer.Start(r.Context(), "HTTP", trace.WithSpanKind(trace.SpanKindServer),
		trace.WithAttributes(attribute.String("lagquery.request_id", requestID(r.Context()))))
	defer span.End()
	answered := &statusRecorder{ResponseWriter: w, status: http.StatusOK}
	serve(answered, r.WithContext(ctx), rule)
	span.SetAttributes(attribute.Int("http.response.status_code", answered.status))
	if answered.status >= http.StatusInternalServerError {
		span.SetStatus(otelcodes.Error, "")
	}
}

// noteRoute names a request's span, once it has been let in and routed.
func noteRoute(r *http.Request, route string) {
	if span := trace.SpanFromContext(r.Context()); span.IsRecording() {
		span.SetName(r.Method + " " + route)
		span.SetAttributes(attribute.String("http.request.method", r.Method), attribute.String("http.route", route))
	}
}

type statusRecorder struct {
	http.ResponseWriter
	status int
}

func (s *statusRecorder) WriteHeader(status int) {
	s.status = status
	s.ResponseWriter.WriteHeader(status)
}

// Unwrap lets http.ResponseController flush, and set deadlines.
func (s *statusRecorder) Unwrap() http.ResponseWriter { return s.ResponseWriter }
