package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/lagquery/lagquery/e2e/internal/trial"
	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
)

// wantGates asks over HTTP, and returns the groups in the answer.
func (s *scenario) wantGates(query string, wantStatus int, verdict lagv1.Verdict, mentions ...string) (groups []string) {
	s.t.Helper()
	statusCode, body := s.api.get(s.t, "/v1/gates?"+query)
	answer := &lagv1.CheckGroupsCaughtUpResponse{}
	if err := protojson.Unmarshal(body, answer); err != nil || statusCode != wantStatus || answer.GetVerdict() != verdict {
		s.t.Errorf("gates?%s gave %d %s, want %d and %v", query, statusCode, body, wantStatus, verdict)
	}
	wantMention(s.t, answer.GetSummary(), mentions...)
	for _, g := range answer.GetGroups() {
		groups = append(groups, g.GetGroup())
	}
	return groups
}

// It is not parallel, as its writers would disturb the tests that measure rates.
func TestNoBarrierOrPipelineGatePassesEarlyUnderConcurrentWriters(t *testing.T) {
	s := scenarioOn(t, sharedCluster, sharedServer)
	plan := trial.Plan{Name: s.group + "-trial", Seed: 1, Barriers: 30, InOrder: 10}
	results, err := trial.Run(s.ctx(), s.cluster.Brokers, s.api, plan)
	must(t, err)
	if len(results.Barriers.Delays) != plan.Barriers || len(results.InOrder.Delays) != plan.InOrder {
		t.Errorf("not every gate said yes after its commit: %+v", results)
	}
}

// It is not parallel, because other tests hide their groups with ACLs, and any such group may read the topic.
func TestOneGateJudgesGroupsByNameGlobOrTopic(t *testing.T) {
	s := scenarioOn(t, sharedCluster, sharedServer)
	s.createTopic(2)
	s.write(10, 10)
	var groups []string
	for i := range 6 {
		groups = append(groups, fmt.Sprintf("%s-reader-%d", s.group, i))
		s.withGroup(groups[i]).commit(stage.Offsets{0: 10, 1: 10})
	}
	late, all := s.withGroup(groups[4]), "groups="+s.group+"-reader-*"
	late.commit(stage.Offsets{1: 7})
	wantEqual(t, "groups", s.wantGates(all+"&wait=0s", http.StatusPreconditionFailed, lagv1.Verdict_VERDICT_BEHIND, "1 of 6", late.group, "3 records"), groups)
	s.wantGates(all+"&wait=0s&soft=true", http.StatusOK, lagv1.Verdict_VERDICT_BEHIND)
	s.wantGates(all+"&max_pending=3", http.StatusOK, lagv1.Verdict_VERDICT_CAUGHT_UP)
	s.wantGates("groups="+groups[0]+","+groups[1], http.StatusOK, lagv1.Verdict_VERDICT_CAUGHT_UP, "All 2 groups")
	s.wantGates("wait=0s&groups="+groups[0]+"&groups=none-*", http.StatusPreconditionFailed, lagv1.Verdict_VERDICT_UNKNOWN, "no group matches none-*")
	s.wantGates("wait=0s&groups="+groups[0]+"&groups=nobody", http.StatusPreconditionFailed, lagv1.Verdict_VERDICT_UNKNOWN, `"nobody" does not exist`)
	wantError(t, s.api.getError(t, "/v1/gates?"+all+"&topics=no-such-topic", http.StatusNotFound), codes.NotFound, "TOPIC_NOT_FOUND")

	late.commit(stage.Offsets{1: 10})
	other := late.withNewTopic("other", 1)
	other.write(5)
	other.commit(stage.Offsets{0: 0})
	// On a shared cluster other tests' groups may be rebalancing, and must each be seen not to read the topic.
	wantEqual(t, "readers", s.wantGates("wait=80s&topic="+s.topic, http.StatusOK, lagv1.Verdict_VERDICT_CAUGHT_UP), groups)
	s.wantGates(all+"&wait=0s", http.StatusPreconditionFailed, lagv1.Verdict_VERDICT_BEHIND, other.topic)
}

func TestAPipelineWaitsForAnOpenTransactionAndNotForItsMarker(t *testing.T) {
	first := newScenario(t, 1)
	first.write(5)
	first.commit(stage.Offsets{0: 5})
	second := first.withGroup(first.group+"-second").withNewTopic("middle", 1)
	second.commit(stage.Offsets{0: 0})
	writer, err := first.stage.NewTransactor(first.group)
	must(t, err)
	defer writer.Close()
	must(t, writer.Append(first.ctx(), stage.Batch{Topic: second.topic, Count: 5}))

	both, record := "in_order=true&groups="+first.group+","+second.group, "records="+second.topic+"/0@4"
	first.wantGates(both+"&wait=1s", http.StatusPreconditionFailed, lagv1.Verdict_VERDICT_BEHIND, "stage 2 of 2", "open transaction")
	second.wantBehind(record+"&wait=0s", "open transaction")
	must(t, writer.End(first.ctx(), kgo.TryCommit))
	second.commit(stage.Offsets{0: 5})
	first.wantGates(both+"&wait=60s", http.StatusOK, lagv1.Verdict_VERDICT_CAUGHT_UP, "has drained")
	second.wantPass(record)

	must(t, writer.Append(first.ctx(), stage.Batch{Topic: second.topic, Count: 20}))
	must(t, writer.End(first.ctx(), kgo.TryAbort))
	first.wantGates(both+"&wait=60s", http.StatusOK, lagv1.Verdict_VERDICT_CAUGHT_UP)
	second.wantBehind("wait=0s&records="+second.topic+"/0@10", "aborted")
}
