// Package tracing puts each request to Kafka or Prometheus in the trace of every call that waited for it.
//
// Callers share requests, so a request cannot be one span with one parent. It is timed once, and reported
// through each Shared to the calls above, which write a span each. Work that nobody waits for makes none.
package tracing

import (
	"context"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
)

const (
	// A gate or a stream makes requests for as long as it lasts, so a call shows only the first of each
	// name. One limit for all would let its polling crowd out the rare requests at its end.
	maxOfAName = 100
	// maxNotable more are shown if they failed or were slow.
	maxNotable  = 100
	slowRequest = time.Second
)

// inUse is set by the first call that a provider gives a span. Until then, each hook costs one load.
var inUse atomic.Bool

// Call writes the requests of one call as children of its span. A nil Call is one that is not sampled.
type Call struct {
	waiter Shared
	tracer trace.Tracer
	span   trace.Span
	// The waiter's lock guards these.
	shown                 map[string]int
	all, notable, omitted int
}

// Start gives a call its span.
func Start(ctx context.Context, tracer trace.Tracer, name string, options ...trace.SpanStartOption) (context.Context, *Call) {
	ctx, span := tracer.Start(ctx, name, options...)
	if own := span.SpanContext(); own.IsValid() && !own.IsRemote() { // a provider that does nothing hands back the caller's
		inUse.Store(true)
	}
	if !span.IsRecording() {
		return ctx, nil
	}
	call := &Call{tracer: tracer, span: span, shown: map[string]int{}}
	call.waiter.call = call
	return call.waiter.Attach(ctx), call
}

// End ends the span, after those of any requests that are still out.
func (c *Call) End() {
	if c == nil {
		return
	}
	c.waiter.mu.Lock()
	defer c.waiter.mu.Unlock()
	for r := range c.waiter.open {
		c.write(r, Outcome{Abandoned: true})
	}
	c.waiter.call, c.waiter.open = nil, nil
	c.span.SetAttributes(attribute.Int("lagquery.requests", c.all))
	if c.omitted > 0 {
		c.span.SetAttributes(attribute.Int("lagquery.requests_omitted", c.omitted))
	}
	c.span.End()
}

func (c *Call) write(r *Request, how Outcome) {
	switch c.all++; {
	case c.shown[r.name] < maxOfAName:
		c.shown[r.name]++
	case c.notable < maxNotable && (how.Failure != "" || time.Since(r.began) >= slowRequest):
		c.notable++
	default:
		c.omitted++
		return
	}
	_, span := c.tracer.Start(trace.ContextWithSpan(context.Background(), c.span), r.system+" "+r.name,
		trace.WithSpanKind(trace.SpanKindClient), trace.WithTimestamp(r.began), trace.WithAttributes(r.attributes(how)...))
	if how.Failure != "" {
		span.SetStatus(codes.Error, how.Failure)
	}
	span.End()
}

// About names the group that a call asks about.
func About(ctx context.Context, cluster, group string) {
	if waiterOf(ctx) != nil {
		trace.SpanFromContext(ctx).SetAttributes(attribute.String("lagquery.cluster", cluster), attribute.String("messaging.consumer.group.name", group))
	}
}
