package tracing

import (
	"context"
	"net"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
)

// Request is one exchange with a broker or a Prometheus. Nothing that was sent or received is kept.
type Request struct {
	waiter                *Shared
	system, name, address string
	began                 time.Time
}

// Outcome is how a request ended. Its zero value is a success.
type Outcome struct {
	// Failure must be fit to show to any caller.
	Failure string
	// ErrorCode is Kafka's, if the response has one.
	ErrorCode int16
	// Abandoned means that the caller stopped waiting before the response came.
	Abandoned bool
}

// Begin times a request, such as kafka's ListOffsets to host:port. It gives nil if no trace can want it.
func Begin(ctx context.Context, system, name, address string) *Request {
	waiter := waiterOf(ctx)
	if waiter == nil {
		return nil
	}
	r := &Request{waiter: waiter, system: system, name: name, address: address, began: time.Now()}
	waiter.begin(r)
	return r
}

// End must come before the response is handed to those who wait for it.
func (r *Request) End(how Outcome) {
	if r != nil {
		r.waiter.end(r, how)
	}
}

func (r *Request) attributes(how Outcome) []attribute.KeyValue {
	all := append(make([]attribute.KeyValue, 0, 6), attribute.String("rpc.system.name", r.system), attribute.String("rpc.method", r.name))
	if host, port, err := net.SplitHostPort(r.address); err == nil {
		number, _ := strconv.Atoi(port)
		all = append(all, attribute.String("server.address", host), attribute.Int("server.port", number))
	} else {
		all = append(all, attribute.String("server.address", r.address))
	}
	if how.ErrorCode != 0 {
		all = append(all, attribute.Int("kafka.error_code", int(how.ErrorCode)))
	}
	if how.Abandoned {
		all = append(all, attribute.Bool("lagquery.abandoned", true))
	}
	return all
}
