package service_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// These stage trouble in Kafka itself, which is not the consumers' doing.

// outage stops the consumer and fails every read for a while, during which callers keep asking.
func (r *run) outage(lasts time.Duration) {
	r.explain()
	r.pass(0, func() {
		r.hang(0)
		r.fail = lag.Errorf(lag.KafkaUnavailable, "no broker answered")
	})
	for range lasts / (10 * second) {
		r.skip(10 * second)
		if _, err := r.api.ExplainStall(r.Context(), &lagv1.ExplainStallRequest{Group: "g", Window: durationpb.New(0)}); err == nil {
			r.Fatal("it answered during the outage")
		}
	}
	r.pass(second, func() { r.fail = nil })
}

func TestAnOutageOfKafkaIsNotChargedToTheConsumer(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(20)
		r.poller(200, 5*second, 0)
		r.skip(5 * minute)
		r.outage(3 * minute)
		r.outage(40 * second)
		r.forbidAlarm(r.explain())
		// One that never comes back has no such excuse for long.
		r.watch(2 * minute)
		r.expectHealth(isStalled)
	})
}

func TestAnOutageDoesNotHideAnEarlierStall(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(20)
		r.poller(200, 5*second, 0)
		r.skip(5*minute, func() { r.hang(0) })
		r.watch(3 * minute)
		r.outage(3 * minute)
		r.expectHealth(isStalled)
	})
}

func TestAStallWhileBrokersAreDownPointsToThemFirst(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(20)
		r.poller(200, 5*second, 0)
		r.skip(5*minute, func() { r.hang(0); r.brokersDown = []int32{2, 3} })
		r.skip(3 * minute)
		answer := r.expectHealth(isStalled)
		r.expectText(answer.Summary, "unless Kafka itself refuses its commits", "Brokers 2 and 3 are down.")
		if first := answer.Findings[0]; answer.Confidence != likely || !strings.HasPrefix(first.Advice, "First check that all brokers") {
			r.Errorf("%v: %s", answer.Confidence, first.Advice)
		}
		r.pass(0, func() { r.brokersDown = nil })
		r.pass(second)
		r.expectText(r.explain().Summary, "unless Kafka itself refuses its commits")
	})
}

func TestAStoppedGroupsSummaryCountsFromItsLastCommit(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(20, 20)
		r.poller(200, second, 0, 1)
		r.skip(5*minute, func() { r.hang(0) })
		r.skip(30*second, func() { r.hang(1) })
		r.skip(100 * second)
		r.expectText(r.expectHealth(isStalled, lagv1.Cause_CAUSE_COMMITS_STOPPED).Summary, "No commit has moved for at least 1m 4")
	})
}

func TestBrokersThatAreDownDoNotExcuseAStallBesideCommitsThatLand(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(20, 20)
		r.joinEach(200, 5*second)
		r.skip(5*minute, func() { r.hang(0); r.brokersDown = []int32{2} })
		r.skip(3 * minute)
		if answer := r.expectHealth(isStalled); answer.Confidence != confirmed {
			r.Error(answer.Summary)
		}
	})
}

func TestKafkaIsSeldomTriedWhileItIsAwayAndNobodyAsks(t *testing.T) {
	once(t, func(r *run) {
		r.topic(20)
		r.poller(200, 5*second, 0)
		r.outage(10 * second)
		r.pass(0, func() { r.fail = lag.Errorf(lag.KafkaUnavailable, "no broker answered") })
		if tries := r.snapshotsDuring(func() { r.skip(10 * minute) }); tries > 15 {
			r.Errorf("it was tried %d times", tries)
		}
	})
}

// cutOff is a broker that lost the controller when the group was caught up, and that no other can be asked about until a time.
type cutOff struct {
	*world
	until time.Time
}

func (k cutOff) Snapshot(ctx context.Context, q lag.Query) (*lag.Snapshot, error) {
	s, err := k.world.Snapshot(ctx, q)
	if s.Unconfirmed = time.Now().Before(k.until); s.Unconfirmed {
		p := &s.Partitions[0]
		p.Log.Value.Stable, p.Log.Value.End = p.Committed.Value, p.Committed.Value
	}
	return s, err
}

func (k cutOff) Survey(ctx context.Context, _ lag.SurveyQuery) (lag.Survey, error) {
	s, err := k.Snapshot(ctx, lag.Query{Group: "g"})
	return lag.Survey{Groups: []*lag.Snapshot{s}}, err
}

func TestNoAnswerReassuresOnTheWordOfAnUnconfirmedBroker(t *testing.T) {
	once(t, func(r *run) {
		const why = "no other broker answered"
		r.topic(20)
		r.poller(200, 5*second, 0)
		r.skip(minute, func() { r.hang(0) })
		r.skip(10 * minute)
		kafka := cutOff{r.world, time.Now().Add(time.Hour)}
		r.through(kafka)
		r.expectText(r.expectHealth(lagv1.Health_HEALTH_UNKNOWN).Summary, why)
		estimate := r.expectOutcome(lagv1.Outcome_OUTCOME_UNKNOWN)
		if r.expectText(estimate.Summary, why); estimate.TotalPending != nil || estimate.Partitions[0].Outcome != estimate.Outcome || estimate.Partitions[0].EtaSeconds != nil {
			r.Errorf("the estimate has figures: %v", estimate)
		}
		got, err := r.api.GetGroupLag(r.Context(), &lagv1.GetGroupLagRequest{Group: "g"})
		r.checkAnswer(got, err)
		if r.expectText(got.Summary, "is unknown", why); got.Complete || got.TotalLag != nil || got.MaxTimeLagSeconds != nil || got.Topics[0].Lag != nil || got.Members[0].Lag != nil {
			r.Errorf("the lag has totals: %v", got)
		}
		if sized := r.size(&sizeRequest{ConsumerRate: new(200.0)}); sized.Reason != lagv1.SizingReason_SIZING_REASON_UNKNOWN {
			r.Errorf("the count of consumers is %v: %s", sized.Reason, sized.Summary)
		}
		if listed := r.listFor(0)[0]; listed.Concern != lagv1.Concern_CONCERN_UNKNOWN {
			r.Errorf("a list says %v: %s", listed.Concern, listed.Summary)
		}
		s, _ := kafka.Snapshot(r.Context(), lag.Query{Group: "g"})
		if alert := (lag.Thresholds{MaxPending: lag.Some[int64](10)}).Judge(s, "", false); alert.Firing != nil {
			r.Errorf("the alert is decided: %v", alert)
		}
	})
}

func TestNoGateGoesByABrokerThatCouldNotBeConfirmed(t *testing.T) {
	for _, fixedEnd := range []bool{false, true} {
		once(t, func(r *run) {
			r.topic(20)
			r.poller(200, 5*second, 0)
			r.skip(minute, func() { r.hang(0) })
			r.skip(minute)
			r.through(cutOff{r.world, time.Now().Add(5 * second)})
			got, err := r.api.GetGroupLag(r.Context(), &lagv1.GetGroupLagRequest{Group: "g"})
			if r.checkAnswer(got, err); len(got.Warnings) != 1 || got.Warnings[0].Code != lag.WarnBrokerUnconfirmed {
				r.Errorf("the lag comes with the warnings %v", got.Warnings)
			}
			for _, c := range []struct {
				wait time.Duration
				want lagv1.Verdict
			}{{second, lagv1.Verdict_VERDICT_UNKNOWN}, {30 * second, lagv1.Verdict_VERDICT_BEHIND}} {
				if answer := r.gate(&lagv1.CheckCaughtUpRequest{FixedEnd: fixedEnd, Wait: durationpb.New(c.wait)}); answer.Verdict != c.want {
					r.Errorf("after %v, it is %v: %s", c.wait, answer.Verdict, answer.Summary)
				}
			}
		})
	}
}

// unstable has commits that an open transaction holds.
type unstable struct{ *world }

func (k unstable) Facts(ctx context.Context, q lag.FactsQuery) lag.Facts {
	facts := k.world.Facts(ctx, q)
	if q.Stalled == "g" {
		facts.Unstable = lag.Map(k.logs, (*log).name)
	}
	return facts
}

func TestMembersThatCannotFetchTheirOffsetsAreNotBlamed(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.through(unstable{r.world})
		r.steady(func() {})
		r.forbidAlarm(r.explain())
		r.pass(0, func() { r.hang(0, 1, 2, 3) })
		r.skip(3 * minute)
		if answer := r.expectCause(lagv1.Cause_CAUSE_OPEN_TRANSACTION, "holds the group's next commit", "kafka-transactions.sh"); len(answer.Findings) > 1 {
			r.Errorf("found %v", causes(answer))
		}
	})
}

func TestAGroupsOwnTransactionsDoNotHideAStuckPartition(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.through(unstable{r.world})
		r.steady(func() { r.hang(1) })
		r.skip(3 * minute)
		r.expectCause(lagv1.Cause_CAUSE_PARTITION_STUCK)
	})
}

func TestJoinsThatWereRetriedDuringAnOutageAreNoLoop(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		retry := func(times int) {
			for range times {
				r.pass(5*second, func() { r.members[0].id += "+"; r.rebalanced() })
				r.glance()
			}
		}
		r.steady(func() { r.hang(0, 1, 2, 3); r.brokersDown = []int32{2, 3} })
		retry(20)
		if answer := r.glance(); answer.Confidence == confirmed {
			r.Error(answer.Summary)
		}
		r.pass(0, func() {
			r.brokersDown = nil
			for _, l := range r.logs {
				l.hung = false
				l.seek(l.end, r.now)
			}
		})
		r.pass(5 * second)
		r.forbidAlarm(r.glance())
		retry(10) // one that goes on is found again
		r.expectCause(lagv1.Cause_CAUSE_REBALANCE_LOOP)
	})
}
