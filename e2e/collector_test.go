package e2e

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
)

// collector takes OTLP over one protocol, from senders who have its key.
type collector struct {
	collectorpb.UnimplementedTraceServiceServer
	// variables send a server's traces here.
	variables []string

	mu       sync.Mutex
	received []*tracepb.ResourceSpans
}

func startCollector(t *testing.T, protocol string) *collector {
	c := &collector{}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	c.variables = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + listener.Addr().String(), "OTEL_EXPORTER_OTLP_PROTOCOL=" + protocol,
		"OTEL_EXPORTER_OTLP_HEADERS=x-key=open%20sesame", "OTEL_BSP_MAX_QUEUE_SIZE=20000"}
	if protocol == "grpc" {
		s := grpc.NewServer()
		collectorpb.RegisterTraceServiceServer(s, c)
		go func() { _ = s.Serve(listener) }()
		t.Cleanup(s.Stop)
		return c
	}
	s := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var request collectorpb.ExportTraceServiceRequest
		if body, err := io.ReadAll(r.Body); err == nil && r.URL.Path == "/v1/traces" && proto.Unmarshal(body, &request) == nil {
			c.keep(r.Header.Values("X-Key"), &request)
		}
	})}}
	s.Start()
	t.Cleanup(s.Close)
	return c
}

func (c *collector) Export(ctx context.Context, request *collectorpb.ExportTraceServiceRequest) (*collectorpb.ExportTraceServiceResponse, error) {
	c.keep(metadata.ValueFromIncomingContext(ctx, "x-key"), request)
	return &collectorpb.ExportTraceServiceResponse{}, nil
}

func (c *collector) keep(key []string, request *collectorpb.ExportTraceServiceRequest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if slices.Equal(key, []string{"open sesame"}) {
		c.received = append(c.received, request.GetResourceSpans()...)
	}
}

// traces gives the spans by trace id, and the attributes of their sender.
func (c *collector) traces() (byID map[string][]*tracepb.Span, sender []*commonpb.KeyValue) {
	c.mu.Lock()
	defer c.mu.Unlock()
	byID = map[string][]*tracepb.Span{}
	for _, batch := range c.received {
		sender = batch.GetResource().GetAttributes()
		for _, scope := range batch.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				id := hex.EncodeToString(span.GetTraceId())
				byID[id] = append(byID[id], span)
			}
		}
	}
	return byID, sender
}

func attributeOf(all []*commonpb.KeyValue, key string) string {
	for _, pair := range all {
		if pair.GetKey() != key {
			continue
		}
		switch value := pair.GetValue().GetValue().(type) {
		case *commonpb.AnyValue_IntValue:
			return fmt.Sprint(value.IntValue)
		case *commonpb.AnyValue_BoolValue:
			return fmt.Sprint(value.BoolValue)
		default:
			return pair.GetValue().GetStringValue()
		}
	}
	return ""
}

func traceID(number int) string { return fmt.Sprintf("%032x", number) }

func inTrace(ctx context.Context, number int) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "traceparent", "00-"+traceID(number)+"-00f067aa0ba902b7-01")
}
