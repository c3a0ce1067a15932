package service_test

import (
	"context"
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// partlyListed is a cluster that cannot list one of the group's topics.
type partlyListed struct{ *world }

func (k partlyListed) Snapshot(ctx context.Context, q lag.Query) (*lag.Snapshot, error) {
	s, err := k.world.Snapshot(ctx, q)
	s.Unlisted = []lag.UnlistedTopic{{Topic: "payments", Fault: lag.Fault{Status: lagv1.PartitionStatus_PARTITION_STATUS_UNAVAILABLE, Detail: "no metadata"}}}
	return s, err
}

func TestATopicThatCannotBeListedLeavesAGroupThatKeepsUpUnjudged(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.steady(func() {})
		r.through(partlyListed{r.world})
		answer := r.expectOutcome(unknown)
		if r.expectText(answer.Summary, "topic payments: no metadata"); answer.ProduceRate != nil || answer.ConsumeRate != nil {
			r.Errorf("the rates of part of the group are given as the whole's: %v", answer)
		}
		r.expectHealth(cannotTell)
	})
}

func TestMembersThatWereWatchedForLongerThanARunAreSurelyMissed(t *testing.T) {
	for watched, want := range map[time.Duration]lagv1.Confidence{
		30 * second: lagv1.Confidence_CONFIDENCE_LIKELY, 3 * minute: lagv1.Confidence_CONFIDENCE_CONFIRMED,
	} {
		once(t, func(r *run) {
			r.steady(func() {})
			r.keepAsking(healthy, int(watched/(15*second)), 15*second)
			r.change(func() { r.members = nil })
			r.pass(15 * second)
			if answer := r.expectFirst(isStalled, lagv1.Cause_CAUSE_NO_MEMBERS); answer.Confidence != want {
				r.Errorf("watched for %v, it is %v: %s", watched, answer.Confidence, answer.Summary)
			}
		})
	}
}

// Kafka Streams deletes a repartition topic's records up to a commit, in steps that outrun the consumer for a moment.
func TestRecordsDeletedUpToACommitAreNoThreatOfLoss(t *testing.T) {
	for _, purged := range []bool{true, false} {
		once(t, func(r *run) {
			r.topic(100)
			r.join(50, second, 0)
			r.pass(minute)
			l := r.logs[0]
			r.explain()
			for behind := 30; behind > 0; behind -= 10 {
				r.pass(3*second, func() {
					if l.start = l.commits[len(l.commits)-1-behind/3].Offset.Value; !purged {
						l.start--
					}
				})
			}
			if answer := r.expectOutcome(lagv1.Outcome_OUTCOME_NEVER); purged != (answer.SecondsUntilLoss == nil) {
				r.Errorf("purged is %t, and loss comes in %vs", purged, answer.GetSecondsUntilLoss())
			}
		})
	}
}
