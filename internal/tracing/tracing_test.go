package tracing

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
)

// caller is one call with a recorder of its own.
type caller struct {
	*Call
	ctx   context.Context
	spans *tracetest.SpanRecorder
}

func newCaller(ctx context.Context) caller {
	spans := tracetest.NewSpanRecorder()
	ctx, call := Start(ctx, sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)).Tracer(""), "call")
	return caller{call, ctx, spans}
}

// want ends the call, and compares its children, each as its name and how it ended.
func (c caller) want(t *testing.T, want ...string) {
	t.Helper()
	c.End()
	var got []string
	for _, span := range c.spans.Ended() {
		if span.Parent().SpanID() != c.span.SpanContext().SpanID() {
			continue
		}
		text := span.Name()
		if slices.Contains(span.Attributes(), attribute.Bool("lagquery.abandoned", true)) {
			text += ", abandoned"
		}
		if failure := span.Status().Description; failure != "" {
			text += ": " + failure
		}
		got = append(got, text)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the trace has %q, want %q", got, want)
	}
}

func begin(ctx context.Context, name string) *Request {
	return Begin(ctx, "kafka", name, "broker:9092")
}

func TestEachCallerSeesTheSharedRequestsThatItWaitedFor(t *testing.T) {
	early, late := newCaller(t.Context()), newCaller(t.Context())
	var loop Shared
	work := loop.Attach(context.Background())

	loop.Join(early.ctx)
	begin(work, "First").End(Outcome{})
	second := begin(work, "Second")
	loop.Join(late.ctx)
	second.End(Outcome{Failure: "refused"})
	third := begin(work, "Third")
	loop.Leave(early.ctx)
	third.End(Outcome{})
	loop.Leave(late.ctx)
	begin(work, "ForNobody").End(Outcome{})

	early.want(t, "kafka First", "kafka Second: refused", "kafka Third, abandoned")
	late.want(t, "kafka Second: refused", "kafka Third")
	if len(loop.open)+len(loop.joined) > 0 {
		t.Errorf("the loop still holds %d requests and %d callers", len(loop.open), len(loop.joined))
	}
}

func TestACallerWhoRunsOutOfTimeSeesTheRequestThatHung(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		c := newCaller(ctx)
		var loop, flight Shared
		loop.Join(c.ctx)
		flight.Join(loop.Attach(context.Background()))
		hung := begin(flight.Attach(context.Background()), "ListOffsets")
		<-ctx.Done()
		loop.Leave(c.ctx)
		hung.End(Outcome{})

		c.want(t, "kafka ListOffsets, abandoned: no answer in time")
		if span := c.spans.Ended()[0]; span.EndTime().Sub(span.StartTime()) != 3*time.Second {
			t.Errorf("it lasted %v, want 3s", span.EndTime().Sub(span.StartTime()))
		}
	})
}

func TestARequestAwaitedInSeveralWaysShowsOnce(t *testing.T) {
	c := newCaller(t.Context())
	var one, other, flight Shared
	for _, reading := range []*Shared{&one, &one, &other} {
		reading.Join(c.ctx)
		flight.Join(reading.Attach(context.Background()))
	}
	request := begin(flight.Attach(context.Background()), "OffsetFetch")
	one.Leave(c.ctx)
	other.Leave(c.ctx)
	request.End(Outcome{})
	c.want(t, "kafka OffsetFetch")
}

func TestWorkThatOutlastsItsCallAddsNothingAfterIt(t *testing.T) {
	c := newCaller(t.Context())
	detached := Carry(context.Background(), c.ctx)
	slow := begin(detached, "Fetch")
	c.want(t, "kafka Fetch, abandoned")
	slow.End(Outcome{})
	begin(detached, "Fetch").End(Outcome{})
	if got := len(c.spans.Ended()); got != 2 {
		t.Errorf("%d spans, want the call's and one request's", got)
	}
}

func TestALongCallKeepsRoomForWhatIsRareOrWentWrong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCaller(t.Context())
		for range maxOfAName + 7 {
			begin(c.ctx, "ListOffsets").End(Outcome{})
		}
		slow := begin(c.ctx, "ListOffsets")
		time.Sleep(slowRequest)
		slow.End(Outcome{})
		for range maxNotable + 2 {
			begin(c.ctx, "ListOffsets").End(Outcome{Failure: "refused"})
		}
		begin(c.ctx, "DescribeProducers").End(Outcome{})
		c.want(t, slices.Concat(slices.Repeat([]string{"kafka ListOffsets"}, maxOfAName+1),
			slices.Repeat([]string{"kafka ListOffsets: refused"}, maxNotable-1), []string{"kafka DescribeProducers"})...)
		spans := c.spans.Ended()
		if got := spans[len(spans)-1].Attributes(); !slices.Contains(got, attribute.Int("lagquery.requests_omitted", 10)) {
			t.Errorf("the call has %v, want 10 requests omitted", got)
		}
	})
}

func TestHooksAllocateNothingWhileTracingIsOff(t *testing.T) {
	defer inUse.Store(inUse.Swap(false))
	var flight Shared
	ctx := t.Context()
	if got := testing.AllocsPerRun(100, func() {
		About(ctx, "prod", "orders")
		flight.Join(ctx)
		begin(Carry(flight.Attach(ctx), ctx), "Metadata").End(Outcome{})
		flight.Leave(ctx)
	}); got != 0 {
		t.Errorf("%v allocations, want none", got)
	}
}
