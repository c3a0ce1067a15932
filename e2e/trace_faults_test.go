//go:build !realkafka

package e2e

import (
	"slices"
	"testing"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

func TestATraceNamesTheBrokerThatKeptACallWaiting(t *testing.T) {
	s := spreadOverBrokers(t)
	collector := startCollector(t, "grpc")
	server, stop := tracedServer(t, s.cluster.Brokers, collector.variables, "--kafka-timeout=2s")
	s.breakBroker(nil)
	_, err := server.GetGroupLag(inTrace(t.Context(), 1), &lagv1.GetGroupLagRequest{Group: s.group})
	must(t, err)
	stop()

	traces, _ := collector.traces()
	if spans := traces[traceID(1)]; !slices.ContainsFunc(spans, func(span *tracepb.Span) bool {
		return span.GetName() == "kafka ListOffsets" && brokerOf(span) == s.cluster.Brokers[faulty] && span.GetStatus().GetMessage() == "no answer in time"
	}) {
		t.Errorf("no span blames %s: %v", s.cluster.Brokers[faulty], spans)
	}
}
