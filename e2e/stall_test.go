package e2e

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
)

// firstFinding returns the root cause.
func firstFinding(t *testing.T, answer *lagv1.ExplainStallResponse) *lagv1.Finding {
	t.Helper()
	if len(answer.GetFindings()) == 0 {
		t.Fatal("the answer has no finding")
	}
	first := answer.GetFindings()[0]
	if first.GetSummary() == "" || first.GetAdvice() == "" {
		t.Errorf("%v lacks a summary or advice", first.GetCause())
	}
	return first
}

// impatient calls it a stall after a wait that fits in the default window.
func impatient() *lagv1.ExplainStallRequest {
	return &lagv1.ExplainStallRequest{StallAfter: durationpb.New(5 * time.Second)}
}

func TestMoreConsumersDoNotHelpAHotPartition(t *testing.T) {
	s := hotPartition(t)
	got := s.explain(&lagv1.ExplainStallRequest{})
	wantFields(t, got, `health: HEALTH_FALLING_BEHIND, more_consumers_help: false`)
	wantFields(t, firstFinding(t, got), `cause: CAUSE_HOT_PARTITION, partitions: [{topic: %q, partition: 0}]`, s.topic)
}

func TestMoreConsumersHelpWhenEveryPartitionFallsBehind(t *testing.T) {
	s := newScenario(t, 6)
	s.join(2, stage.Consumer{Capacity: 150, CommitEvery: 2 * time.Second})
	s.write(2_000, 2_000, 2_000, 2_000, 2_000, 2_000)
	s.produce(100, 100, 100, 100, 100, 100)
	s.awaitCommits()
	got := s.explain(&lagv1.ExplainStallRequest{})
	wantFields(t, got, `health: HEALTH_FALLING_BEHIND, more_consumers_help: true`)
	wantFields(t, firstFinding(t, got), `cause: CAUSE_UNDER_CAPACITY`)
	wantMention(t, got.GetScalingAdvice(), "6")
}

func TestLagBetweenCommitsIsHarmless(t *testing.T) {
	atEveryPhase(t, func(s *scenario) {
		wantFields(s.t, s.explain(&lagv1.ExplainStallRequest{}),
			`health: HEALTH_HEALTHY, findings: [{cause: CAUSE_COMMIT_INTERVAL, severity: SEVERITY_INFO}]`)
	})
}

func TestAnIdleGroupAtTheEndIsHealthy(t *testing.T) {
	s := newScenario(t, 1)
	must(t, s.stage.Append(s.ctx(), stage.Batch{Topic: s.topic, Count: 100, Timestamp: time.Now().Add(-5 * time.Hour)}))
	s.commit(stage.Offsets{0: 100})
	wantFields(t, s.explain(impatient()), `health: HEALTH_HEALTHY, findings: []`)

	s.join(1, neverCommits)
	wantFields(t, s.explain(impatient()), `health: HEALTH_HEALTHY, findings: []`)
	wantFields(t, s.estimate(), `outcome: OUTCOME_CAUGHT_UP, eta_seconds: 0`)
}

func TestOneFrozenCommitAmongMovingOnesIsAStuckPartition(t *testing.T) {
	s := newScenario(t, 3)
	s.join(1, stage.Consumer{Capacity: 5_000, CommitEvery: time.Second, Hang: &stage.Position{Topic: s.topic, Partition: 1, Offset: 37}})
	s.produce(50, 50, 50)
	s.await("the consumer to hang", func() bool { return s.commits()[1] == 37 })
	got := s.explain(&lagv1.ExplainStallRequest{})
	wantFields(t, got, `health: HEALTH_STALLED, confidence: CONFIDENCE_LIKELY, more_consumers_help: false`)
	wantFields(t, s.explain(impatient()), `health: HEALTH_STALLED, confidence: CONFIDENCE_CONFIRMED`)
	stuck := firstFinding(t, got)
	wantFields(t, stuck, `cause: CAUSE_PARTITION_STUCK, partitions: [{partition: 1}], member_ids: [%q]`, s.ownerOf(1))
	wantMention(t, stuck.GetSummary(), "offset 37")
}

func TestMembersThatNoLongerCommitAreStalled(t *testing.T) {
	s := newScenario(t, 2)
	s.write(100, 100)
	s.commit(stage.Offsets{0: 10, 1: 20})
	s.join(2, neverCommits)
	got := s.explain(impatient())
	wantFields(t, got, `health: HEALTH_STALLED`)
	wantFields(t, firstFinding(t, got), `cause: CAUSE_COMMITS_STOPPED`)
}

func TestAGroupWhoseMembersLeftIsStalled(t *testing.T) {
	s := newScenario(t, 1)
	s.write(10)
	leave := s.join(1, stage.Consumer{Capacity: 5_000, CommitEvery: 200 * time.Millisecond})
	s.await("the records to be committed", func() bool { return s.backlog() == 0 })
	leave()
	s.awaitState("Empty")
	s.write(500)
	got := s.explain(impatient())
	wantFields(t, got, `health: HEALTH_STALLED, confidence: CONFIDENCE_CONFIRMED`)
	wantFields(t, firstFinding(t, got), `cause: CAUSE_NO_MEMBERS`)
}
