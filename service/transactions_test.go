package service_test

import (
	"fmt"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// These stage a read_committed consumer behind a sink that keeps each transaction open until its next checkpoint.

func (r *run) behindTransactions(each time.Duration, capacity float64) {
	r.commitLog = true
	r.topic(10, 10, 10)
	r.poller(capacity, 5*second, 0, 1, 2)
	r.transact(each, r.logs)
}

// expectIdleOnTime holds the estimate against when the consumer has read all that it may.
func (r *run) expectIdleOnTime() {
	r.Helper()
	answer, c := r.expectOutcome(catchingUp), r.members[0]
	c.firstIdle = time.Time{}
	for range 1000 {
		r.skip(second)
	}
	r.expectNear("the time", answer.EtaSeconds, c.firstIdle.Sub(answer.ObservedAt.AsTime()).Seconds(), 0.15)
}

func TestAConsumerThatClearsEachTransactionInTimeIsHealthy(t *testing.T) {
	for _, each := range []time.Duration{10 * second, 30 * second, minute} {
		for _, capacity := range []float64{45, 90} {
			for phase := time.Duration(0); phase < each; phase += each / 7 {
				t.Run(fmt.Sprint(each, ",", capacity, ",", phase.Round(second)), func(t *testing.T) {
					once(t, func(r *run) {
						r.behindTransactions(each, capacity)
						r.skip(10*minute + phase)
						if answer := r.explain(); answer.Health != healthy {
							r.Error(answer.Summary)
						}
					})
				})
			}
		}
	}
}

func TestTransactionsHideNeitherADeficitNorAHang(t *testing.T) {
	once(t, func(r *run) {
		r.behindTransactions(minute, 20)
		r.skip(10 * minute)
		r.expectFirst(fallingBehind, lagv1.Cause_CAUSE_UNDER_CAPACITY)
	})
	once(t, func(r *run) {
		r.behindTransactions(minute, 90)
		r.skip(10*minute, func() { r.hang(0, 1, 2) })
		r.skip(3*minute + 20*second)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_COMMITS_STOPPED)
	})
}

func TestABulkLoadBesideLongTransactionsIsABacklog(t *testing.T) {
	once(t, func(r *run) {
		r.behindTransactions(30*second, 300)
		r.skip(10*minute + 25*second)
		r.bulkLoad(20_000, 20_000, 20_000)
		r.pass(25 * second)
		r.expectIdleOnTime()
	})
}

func TestTheTimeEndsAtTheLastStableOffset(t *testing.T) {
	once(t, func(r *run) {
		r.behindTransactions(minute, 40)
		r.skip(5*minute, func() { r.hang(0, 1, 2) })
		r.skip(3*minute, func() { r.logs[0].hung, r.logs[1].hung, r.logs[2].hung = false, false, false })
		r.skip(2*minute + 55*second)
		r.expectIdleOnTime()
	})
}

func TestSkippingAnAbortedTransactionIsNoSpeed(t *testing.T) {
	for _, after := range []time.Duration{5 * second, 7 * second} {
		atEveryPhase(t, func(r *run) {
			r.topic(5)
			r.backlog(24_000, 10*minute)
			r.join(20, 2*second, 0)
			r.watch(minute, func() { r.logs[0].position += 20_000 })
			r.pass(after)
			answer := r.estimate(&lagv1.EstimateCatchUpRequest{Window: durationpb.New(0)})
			r.expectNear("the speed", answer.ConsumeRate, 20, 0.1)
			r.expectNear("the time", answer.EtaSeconds, r.untilDrained(time.Hour).Value, 0.1)
		})
	}
}

func TestAGateBehindEndlessTransactionsNamesARuleThatPasses(t *testing.T) {
	once(t, func(r *run) {
		r.behindTransactions(minute, 60)
		r.skip(10*minute + 45*second)
		r.expectVerdict(waiting(8*second), lagv1.Verdict_VERDICT_BEHIND, "fixed_end")
		request := waiting(2 * minute)
		request.FixedEnd = true
		r.expectVerdict(request, lagv1.Verdict_VERDICT_CAUGHT_UP)
	})
}

func TestASpeedUpIsNotTakenForASkip(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(50)
		r.backlog(100_000, 30*minute)
		c := r.poller(30, 30*second, 0)
		r.watch(5*minute, func() { c.capacity, c.nextCommit = 300, r.now.Add(20*second) })
		r.skip(25 * second)
		r.forbidAlarm(r.explain())
	})
}

func TestOneOpenTransactionExcusesNoFault(t *testing.T) {
	open := func(r *run) func() {
		return func() { r.logs[0].openAt, r.logs[0].openedAt = lag.Some(r.logs[0].end), r.now }
	}
	atEveryPhase(t, func(r *run) {
		r.topic(100)
		r.poller(50, second, 0)
		r.skip(100*second, open(r))
		r.skip(2 * second)
		r.expectFirst(fallingBehind, lagv1.Cause_CAUSE_UNDER_CAPACITY)
	})
	atEveryPhase(t, func(r *run) {
		r.topic(10, 10)
		r.joinEach(100, 5*second)
		r.skip(10*minute, func() { r.hang(1) })
		r.skip(127*second, open(r))
		r.skip(3 * second)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_MEMBER_STUCK)
	})
}

func TestAYoungGroupsPartitionThatAwaitsItsTurnAtATransactionIsNotStuck(t *testing.T) {
	for age := 2 * minute; age < 150*second; age += second {
		once(t, func(r *run) {
			r.behindTransactions(minute, 45)
			for _, l := range r.logs {
				l.poisson = true
			}
			r.members[0].fetchLimit = 5000
			r.rebalanced()
			r.skip(age / 2)
			r.skip(age / 2)
			r.forbidAlarm(r.explain())
		})
	}
}
