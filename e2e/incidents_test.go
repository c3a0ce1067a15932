package e2e

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
)

func causes(answer *lagv1.ExplainStallResponse) (found []lagv1.Cause) {
	for _, f := range answer.GetFindings() {
		found = append(found, f.GetCause())
	}
	return found
}

func evidenceOf(t *testing.T, finding *lagv1.Finding, name string) *lagv1.Evidence {
	t.Helper()
	i := slices.IndexFunc(finding.GetEvidence(), func(e *lagv1.Evidence) bool { return e.GetName() == name })
	if i < 0 {
		t.Fatalf("no %s in %s", name, brief(finding))
	}
	return finding.GetEvidence()[i]
}

// commitSteadily has the group, which has no members, get through that many offsets a second on partition 0.
func (s *scenario) commitSteadily(rate float64, every time.Duration) {
	began := time.Now()
	s.commit(stage.Offsets{0: 0})
	s.background(func(ctx context.Context) (err error) {
		for ticks := time.Tick(every); err == nil; {
			select {
			case <-ticks:
				err = s.stage.Commit(ctx, s.group, s.topic, stage.Offsets{0: int64(rate * time.Since(began).Seconds())})
			case <-ctx.Done():
				return nil
			}
		}
		return unlessEnded(ctx, err)
	})
}

func TestAGroupThatCommitsWithoutMembersIsNotAbandoned(t *testing.T) {
	t.Parallel()
	for every, health := range map[time.Duration]string{time.Second: "HEALTH_RECOVERING", time.Minute: "HEALTH_UNKNOWN"} {
		t.Run(fmt.Sprint("commits every ", every), func(t *testing.T) {
			s := newScenario(t, 1)
			s.writeAt(ago(30*time.Second), 20_000)
			s.commitSteadily(100, every)
			got := s.explain(&lagv1.ExplainStallRequest{Window: durationpb.New(8 * time.Second)})
			wantFields(t, got, `health: %s`, health)
			if slices.Contains(causes(got), lagv1.Cause_CAUSE_NO_MEMBERS) {
				t.Error("the group is said to have been abandoned")
			}
		})
	}
}

func TestAYoungTransactionOfOldRecordsIsNoStallAtAGlance(t *testing.T) {
	s := newScenario(t, 1)
	s.write(10)
	s.commit(stage.Offsets{0: 10})
	s.join(1, neverCommits)
	s.transactor("writer").writeAt(ago(day), 5)
	wantFields(t, s.explain(&lagv1.ExplainStallRequest{Window: durationpb.New(0)}), `health: HEALTH_HEALTHY`)
}

func TestALongTransactionIsNamedAndNotTakenForAStuckPartition(t *testing.T) {
	s := newScenario(t, 1)
	s.write(10)
	s.commit(stage.Offsets{0: 10})
	s.join(1, neverCommits)
	began := time.Now()
	s.transactor("writer").write(5)
	s.write(100)
	got := s.explain(impatient())
	wantFields(t, got, `health: HEALTH_STALLED, more_consumers_help: false, findings: [{cause: CAUSE_OPEN_TRANSACTION}]`)

	var partitions kadm.TopicsSet
	partitions.Add(s.topic, 0)
	described, err := s.stage.Admin().DescribeProducers(s.ctx(), partitions)
	must(t, err)
	producers := described.SortedProducers()
	writer := producers[slices.IndexFunc(producers, func(p kadm.DescribedProducer) bool { return p.CurrentTxnStartOffset == 10 })]
	finding := firstFinding(t, got)
	wantEqual(t, "producer", evidenceOf(t, finding, "producer_id").GetText(), fmt.Sprint(writer.ProducerID))
	wantEqual(t, "transactional id", evidenceOf(t, finding, "transactional_id").GetText(), s.topic+"-writer")
	if age := evidenceOf(t, finding, "transaction_age").GetNumber(); age < 4 || age > time.Since(began).Seconds() {
		t.Errorf("the transaction's age is %.1f s, %v after it began", age, time.Since(began))
	}
}

func TestABurstThatIsDrainingIsHarmless(t *testing.T) {
	s := newScenario(t, 1)
	s.join(1, stage.Consumer{Capacity: 20, CommitEvery: time.Second})
	s.write(1_200)
	s.awaitCommits()
	got := s.explain(&lagv1.ExplainStallRequest{})
	wantFields(t, got, `health: HEALTH_RECOVERING`)
	wantFields(t, firstFinding(t, got), `cause: CAUSE_BURST`)
}

func TestAHotPartitionAndAnOpenTransactionAreBothFound(t *testing.T) {
	s := newScenario(t, 3)
	s.write(10, 0, 5_000)
	s.transactor("writer").write(5)
	// It stops where a read_committed consumer would.
	s.join(3, stage.Consumer{Capacity: 200, CommitEvery: time.Second, Hang: &stage.Position{Topic: s.topic, Offset: 10}})
	s.produce(20, 20, 400)
	s.await("commits", func() bool { commits := s.commits(); return commits[0] == 10 && commits[1] > 0 && commits[2] > 0 })
	found := causes(s.explain(impatient()))
	if !slices.Contains(found, lagv1.Cause_CAUSE_OPEN_TRANSACTION) || !slices.Contains(found, lagv1.Cause_CAUSE_HOT_PARTITION) {
		t.Errorf("found %v", found)
	}
}

func TestAHotPartitionsTopKeyIsGivenOnlyAsAHash(t *testing.T) {
	s := hotPartition(t)
	got := s.explain(&lagv1.ExplainStallRequest{})
	hot, hash := firstFinding(t, got), sha256.Sum256([]byte("big-customer"))
	wantNear(t, "the top key's share", new(evidenceOf(t, hot, "top_key_share").GetNumber()), 0.8, 0.05)
	wantEqual(t, "the top key", evidenceOf(t, hot, "top_key").GetText(), fmt.Sprintf("sha256:%x", hash[:8]))
	if strings.Contains(brief(got), "big-customer") {
		t.Error("the answer shows the key")
	}
}

func TestConsumersBeyondThePartitionsWouldBeIdle(t *testing.T) {
	s := newScenario(t, 3)
	s.write(10_000, 10_000, 10_000)
	s.join(3, stage.Consumer{Capacity: 50, CommitEvery: time.Second})
	s.awaitCommits()
	got, err := s.api.EstimateCatchUp(s.ctx(), &lagv1.EstimateCatchUpRequest{Group: s.group, Consumers: new(int32(6))})
	must(t, err)
	wantFields(t, got, `outcome: OUTCOME_CATCHING_UP, what_if: {idle_consumers: 3}`)
	wantNear(t, "the time with six", got.GetWhatIf().EtaSeconds, got.GetEtaSeconds(), 0.01)
}

func TestBackdatedRecordsArriveAtTheirRealRate(t *testing.T) {
	s := newScenario(t, 1)
	s.writeAt(ago(365*day), 20_000)
	s.background(func(ctx context.Context) (err error) {
		began, sent := time.Now(), 0
		for ticks := time.Tick(50 * time.Millisecond); err == nil && ctx.Err() == nil; <-ticks {
			due := int(200*time.Since(began).Seconds()) - sent
			err = s.stage.Append(ctx, stage.Batch{Topic: s.topic, Count: due, Timestamp: ago(365 * day)})
			sent += due
		}
		return unlessEnded(ctx, err)
	})
	s.join(1, stage.Consumer{Capacity: 100, CommitEvery: time.Second})
	s.awaitCommits()
	got := s.estimate()
	wantFields(t, got, `outcome: OUTCOME_NEVER`)
	wantNear(t, "produce_rate", got.ProduceRate, 200, rateTolerance)
}
