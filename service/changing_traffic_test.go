package service_test

import (
	"math"
	"strings"
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service"
	"github.com/lagquery/lagquery/service/lag"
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
		estimate := r.expectOutcome(lagv1.Outcome_OUTCOME_UNKNOWN)
		if r.expectText(estimate.Summary, "unless it delays them on purpose it will catch up in about 1m 2"); estimate.Partitions[0].Outcome != estimate.Outcome {
			r.Errorf("its partition is %v", estimate.Partitions[0].Outcome)
		}
		if len(estimate.Projection) > 0 {
			r.Errorf("it projects one of the two readings: %v", estimate.Projection)
		}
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

func TestBesideAHeldDistanceTheSlowerPartitionDecides(t *testing.T) {
	for _, c := range []struct {
		rate, capacity float64
		want           string
	}{{64, 40, "it is falling behind"}, {40, 48, "it will catch up in about 6m"}} {
		once(t, func(r *run) {
			r.commitLog = true
			r.topic(40, 40)
			r.backlog(4000, 100*second)
			r.join(40, second, 0)
			r.join(c.capacity, second, 1)
			r.pass(minute, func() { r.logs[0].rate, r.logs[1].rate = 12, c.rate })
			r.pass(40 * second)
			answer := r.estimate(&lagv1.EstimateCatchUpRequest{})
			if r.expectText(answer.Summary, c.want); c.rate > 40 && answer.Bottleneck.Partition != 1 {
				r.Errorf("the bottleneck is %v", answer.Bottleneck)
			}
		})
	}
}

func TestChanceIsNoChangeInTheTrafficBehindADelay(t *testing.T) {
	for seed := range uint64(25) {
		simulate(t, seed, service.Config{}, func(r *run) {
			r.commitLog = true
			r.topic(1)
			r.logs[0].delay, r.logs[0].poisson = 2*minute, true
			r.poller(1000, 5*second, 0)
			r.pass(10 * minute)
			r.expectOutcome(lagv1.Outcome_OUTCOME_NEVER)
		})
	}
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

func TestAPauseBetweenLateBatchesIsNoEndOfTheTraffic(t *testing.T) {
	for _, late := range []time.Duration{8 * second, time.Hour} {
		for phase := time.Duration(0); phase < 10*second; phase += second {
			once(t, func(r *run) {
				r.commitLog = true
				r.topic(20)
				r.logs[0].batchEvery, r.logs[0].backdate = 10*second, late
				r.backlog(12_000, 10*minute)
				r.join(15, 5*second, 0)
				r.pass(5*minute + phase + 300*time.Millisecond)
				if answer := r.estimate(&lagv1.EstimateCatchUpRequest{}); answer.Outcome == catchingUp {
					r.Errorf("%v late, at phase %v: %s", late, phase, answer.Summary)
				}
			})
		}
	}
}

func TestTheRangeAllowsThatAProducerHasOnlyPaused(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(20)
		r.backlog(6000, 5*minute)
		r.join(45, second, 0)
		r.pass(minute, func() { r.logs[0].rate = 0 })
		r.pass(45 * second)
		answer := r.expectOutcome(catchingUp)
		r.change(func() { r.logs[0].rate = 20 })
		if truth := r.untilDrained(time.Hour).Or(math.Inf(1)); answer.GetEtaHighSeconds() < truth {
			r.Errorf("it took %.0f s: %s", truth, answer.Summary)
		}
	})
}

func TestATimeThatRestsOnAShortSilenceSaysSo(t *testing.T) {
	for capacity, doubtful := range map[float64]bool{15: true, 25: false} {
		once(t, func(r *run) {
			r.commitLog = true
			r.topic(20, 20, 20)
			r.backlog(12_000, 10*minute)
			r.joinEach(capacity, second)
			r.pass(4*minute, r.stopTraffic)
			r.pass(45 * second)
			if summary := r.expectOutcome(catchingUp).Summary; strings.Contains(summary, "only paused") != doubtful {
				r.Errorf("at a capacity of %v: %s", capacity, summary)
			}
		})
	}
}

func TestAnOutageIsNoBurstOnceItsProducerHasStopped(t *testing.T) {
	for over, burst := range map[time.Duration]bool{10 * minute: false, 20 * second: true} {
		once(t, func(r *run) {
			r.commitLog = true
			r.topic(0)
			r.backlog(12_000, over)
			r.join(45, second, 0)
			r.pass(90 * second)
			answer := r.expectHealth(lagv1.Health_HEALTH_RECOVERING)
			if strings.Contains(answer.Summary, "burst") != burst {
				r.Errorf("over %v: %s", over, answer.Summary)
			}
		})
	}
}

func TestAHangJustAfterTheOnlyCommitSeenIsNotHealthy(t *testing.T) {
	once(t, func(r *run) {
		r.topic(20)
		c := r.join(100, 5*second, 0)
		r.pass(5 * minute)
		r.pass(c.nextCommit.Sub(r.now) - second)
		r.meanwhile(second/2, func() { r.hang(0) })
		r.explain()
		r.pass(20 * second)
		r.expectHealth(cannotTell)
	})
}

func TestAHangInADrainCountsTheBacklogsThatAreNotYetCalledStalled(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(5, 5, 5)
		r.logs[1].append(1500, r.now)
		r.logs[2].append(1500, r.now)
		r.join(15, second, 0, 1, 2).perPartition = true
		r.pass(50*second, func() { r.hang(0, 1, 2) })
		r.pass(50 * second)
		answer := r.expectFirst(isStalled, lagv1.Cause_CAUSE_COMMITS_STOPPED)
		r.expectText(answer.Summary, "with 2,")
	})
}

func TestABurstAfterADrainIsNoOrdinaryLag(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(1)
		r.backlog(60_000, 10*minute)
		c := r.join(200, minute, 0)
		r.pass(6 * minute)
		r.pass(c.nextCommit.Sub(r.now)+second, func() { r.hang(0); r.logs[0].append(10_000, r.now) })
		r.pass(2 * second)
		r.expectOutcome(lagv1.Outcome_OUTCOME_UNKNOWN)
	})
}

func TestAMemberThatCannotBeJudgedIsNotSaidToKeepUp(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(50)
		r.addTopic("payments", 50)
		r.backlog(5000, 50*second)
		r.join(30, second, 0)
		r.join(10, 3*minute, 1).nextCommit = r.now.Add(3 * minute)
		r.logs[1].committed = lag.Maybe[int64]{}
		r.rebalanced()
		r.pass(25 * second)
		r.expectFirst(fallingBehind, lagv1.Cause_CAUSE_UNDER_CAPACITY)
	})
}

func TestAnEstimateDuringARebalanceSaysWhoseSpeedItTakes(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(10)
		r.backlog(4000, 400*second)
		r.join(16, 30*second, 0)
		r.pass(3*minute, func() { r.state = lagv1.GroupState_GROUP_STATE_REBALANCING })
		r.expectText(r.expectOutcome(catchingUp).Summary, "its speed before the rebalance")
	})
}
