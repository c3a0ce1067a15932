package service_test

import (
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// holdsItsDistance stages a consumer with exactly enough capacity for 40 records a second, which began 100 s behind.
func (r *run) holdsItsDistance() {
	r.commitLog = true
	r.topic(40)
	r.backlog(4000, 100*second)
	r.join(40, second, 0)
}

func TestAHeldDistanceIsNoSureNeverOnceTrafficHasFallen(t *testing.T) {
	once(t, func(r *run) {
		r.holdsItsDistance()
		r.pass(minute, func() { r.logs[0].rate = 12 })
		r.pass(minute)
		r.expectText(r.expectOutcome(lagv1.Outcome_OUTCOME_UNKNOWN).Summary, "unless it delays records on purpose it will catch up in about 1m 2")
		if answer := r.expectFirst(isBehind, lagv1.Cause_CAUSE_STEADY_DELAY); answer.Confidence != lagv1.Confidence_CONFIDENCE_LIKELY {
			r.Errorf("%v: %s", answer.Confidence, answer.Summary)
		}
	})
}

func TestAHeldDistanceMayBeADeficitOnceTrafficHasRisen(t *testing.T) {
	once(t, func(r *run) {
		r.holdsItsDistance()
		r.pass(minute, func() { r.logs[0].rate = 64 })
		r.pass(minute)
		r.expectText(r.expectOutcome(lagv1.Outcome_OUTCOME_NEVER).Summary, "so far", "it is falling behind")
		r.pass(2 * minute)
		r.expectFirst(fallingBehind, lagv1.Cause_CAUSE_UNDER_CAPACITY)
	})
}

func TestAHeldDistanceIsNoNeverJustAfterItsProducerStops(t *testing.T) {
	for after := 10 * second; after < 50*second; after += 6 * second {
		once(t, func(r *run) {
			r.holdsItsDistance()
			r.pass(minute, func() { r.logs[0].rate = 0 })
			r.pass(after)
			if answer := r.estimate(&lagv1.EstimateCatchUpRequest{}); answer.Outcome == lagv1.Outcome_OUTCOME_NEVER {
				r.Errorf("after %v: %s", after, answer.Summary)
			}
		})
	}
}

func TestAGroupThatSlowlyGainsAsTrafficFallsIsNotTakenForADelay(t *testing.T) {
	once(t, func(r *run) {
		r.holdsItsDistance()
		r.members[0].capacity = 43
		r.pass(minute, func() { r.logs[0].rate = 25 })
		r.pass(50 * second)
		r.expectTrueEstimate(0.1)
	})
}

func TestADelayShowsHoweverLongItsHistory(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(20)
		r.logs[0].delay = 20 * second
		r.poller(1000, 100*time.Millisecond, 0)
		r.pass(40 * minute)
		r.expectFirst(isBehind, lagv1.Cause_CAUSE_STEADY_DELAY)
	})
}

func TestTimestampsThatAreMinutesLateMakeNoBacklog(t *testing.T) {
	for _, late := range []time.Duration{30 * second, minute, 2 * minute} {
		for after := time.Duration(0); after < 10*second; after += 1300 * time.Millisecond {
			once(t, func(r *run) {
				r.commitLog = true
				r.topic(each(4, 1)...)
				for _, l := range r.logs {
					l.backdate, l.poisson = late, true
				}
				r.join(100, 10*second, 0, 1, 2, 3)
				r.pass(5*minute + after)
				r.expectHealth(healthy)
			})
		}
	}
}

func TestAnEstimateDuringARebalanceSaysWhoseSpeedItTakes(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(10)
		r.backlog(4000, 400*second)
		r.join(16, 30*second, 0)
		r.pass(3*minute, func() { r.state = lagv1.GroupState_GROUP_STATE_REBALANCING })
		r.expectText(r.expectOutcome(catchingUp).Summary, "the speed that it had before the rebalance")
	})
}
