//go:build realkafka

package e2e

import (
	"slices"
	"testing"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
)

// Nothing is pending, so the only records to fetch are the latest commits. That read outlasts its callers.
func TestAGatesTraceHasItsReadOfTheCommitLog(t *testing.T) {
	t.Parallel()
	collector := startCollector(t, "grpc")
	server, stop := tracedServer(t, sharedCluster.Brokers, collector.variables, patientWithKafka)
	s := scenarioOn(t, sharedCluster, server)
	s.createTopic(1)
	s.write(10)
	s.commit(stage.Offsets{0: 10})
	_, err := server.CheckCaughtUp(inTrace(t.Context(), 1), &lagv1.CheckCaughtUpRequest{Group: s.group})
	must(t, err)
	stop()

	// On a busy machine the gate may give that read up before it comes to a Fetch.
	traces, _ := collector.traces()
	if spans := traces[traceID(1)]; !slices.ContainsFunc(spans, func(span *tracepb.Span) bool {
		return span.GetName() == "kafka Fetch" || attributeOf(span.GetAttributes(), "lagquery.abandoned") == "true"
	}) {
		t.Errorf("no span is of that read: %v", spans)
	}
}
