package service_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service"
)

// twoCosts stages one loop that finishes a partition's backlog before the next. It handles 200 orders
// a second, or 6 invoices, and the traffic takes less than half of its time.
func (r *run) twoCosts(invoices float64, order ...int) {
	r.commitLog = true
	r.topic(10, 10)
	r.addTopic("payments", invoices/2, invoices/2)
	r.logs[2].cost, r.logs[3].cost = 33, 33
	r.pass(150 * second)
	r.change(func() {
		c := r.poller(200, second, order...)
		c.fetchLimit, c.pollLimit, c.turn = 10_000, 20, len(c.logs)-1
	})
}

func TestALoopOverTopicsOfUnlikeCostIsJudgedByItsWork(t *testing.T) {
	for _, order := range [][]int{{0, 1, 2, 3}, {0, 2, 1, 3}, {2, 0, 1, 3}} {
		once(t, func(r *run) {
			r.twoCosts(2, order...)
			r.pass(50 * second)
			r.expectHealth(lagv1.Health_HEALTH_RECOVERING)
			r.expectTrueEstimate(0.1)
		})
	}
}

func TestASlowTopicIsNoDeficitBeforeTheOtherHasHadItsTurn(t *testing.T) {
	once(t, func(r *run) {
		r.twoCosts(2, 2, 3, 0, 1)
		r.pass(20 * second)
		r.expectText(r.expectOutcome(unknown).Summary, "hardly been seen at work on orders/0")
	})
}

func TestALoopThatItsCostlyTopicOverloadsFallsBehind(t *testing.T) {
	once(t, func(r *run) {
		r.twoCosts(8, 0, 1, 2, 3)
		r.pass(90 * second)
		r.expectOutcome(lagv1.Outcome_OUTCOME_NEVER)
	})
}

// inLongTurns stages one loop over two topics of the same cost, whose speed changes after a while.
func (r *run) inLongTurns(traffic float64, fetch int64, before, after float64, when time.Duration) {
	r.commitLog = true
	r.topic(traffic)
	r.addTopic("payments", traffic)
	r.pass(20 * minute)
	r.change(func() {
		c := r.poller(before, second, 0, 1)
		c.fetchLimit, c.pollLimit = fetch, 20
		r.after(when, func() { c.capacity = after })
	})
}

func TestAChangeOfSpeedIsNoDifferenceBetweenTopics(t *testing.T) {
	once(t, func(r *run) {
		r.inLongTurns(30, 15_000, 300, 40, 100*second)
		r.pass(5 * minute)
		if answer := r.estimate(&lagv1.EstimateCatchUpRequest{}); answer.Outcome == catchingUp {
			r.Errorf("it is too slow, and yet: %s", answer.Summary)
		}
	})
	once(t, func(r *run) {
		r.inLongTurns(40, 4000, 20, 120, 200*second)
		r.pass(215 * second)
		r.forbidAlarm(r.explain())
	})
}

func TestALoopOfUnlikeCostsReportsItsSpeedInRecords(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(0)
		r.addTopic("payments", 0)
		r.backlog(2000, 10*second)
		r.logs[0].rate, r.logs[1].cost = 0.1, 33
		c := r.poller(200, second, 1, 0)
		c.fetchLimit, c.pollLimit = 10_000, 20
		r.pass(minute)
		r.expectNear("consume_rate", r.estimate(&lagv1.EstimateCatchUpRequest{}).ConsumeRate, 6.1, 0.05)
		r.expectText(r.estimate(&lagv1.EstimateCatchUpRequest{Consumers: new(int32(2))}).WhatIf.Summary, "no one speed")
		r.expectNear("the time at 100/s", r.estimate(&lagv1.EstimateCatchUpRequest{ConsumeRate: new(100.0)}).WhatIf.EtaSeconds, 17, 0.1)
	})
}

func TestABurstBesideOrdinaryTrafficIsNamedLateInItsDrain(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(10)
		r.join(100, second, 0)
		r.pass(3*minute, func() { r.logs[0].rate = 250 })
		r.pass(minute, func() { r.logs[0].rate = 10 })
		r.pass(50 * second)
		r.expectHealth(lagv1.Health_HEALTH_RECOVERING, lagv1.Cause_CAUSE_BURST)
	})
}

func TestATimeSaysWhichTopicItDidNotMeasure(t *testing.T) {
	once(t, func(r *run) {
		r.twoCosts(2, 0, 1, 2, 3)
		r.change(func() { r.members[0].capacity = 60 })
		r.pass(20 * second)
		r.expectText(r.expectOutcome(catchingUp).Summary, "hardly been seen at work on payments/0")
	})
}

func TestAPartitionThatSticksDuringADrainIsNotExcusedByItsWaitForATurn(t *testing.T) {
	// Its turn begins after 51 s, so it commits once or several times before it sticks.
	for sticksAfter, sticks := range map[time.Duration]bool{54 * second: true, 65 * second: true, 60 * second: false} {
		once(t, func(r *run) {
			r.commitLog = true
			r.topic(each(4, 5)...)
			r.change(func() { r.logs[2].commit(0, r.now) })
			r.pass(4 * minute)
			r.change(func() {
				c := r.poller(70, 5*second, 0, 1, 3, 2)
				c.fetchLimit, c.pollLimit, c.turn = 1200, 20, len(c.logs)-1
			})
			r.pass(sticksAfter, func() { r.logs[2].hung = sticks })
			r.pass(140*second - sticksAfter)
			if sticks {
				r.expectFirst(isStalled, lagv1.Cause_CAUSE_PARTITION_STUCK)
			} else {
				r.expectNoAlarm()
			}
		})
	}
}

// A few workers take the partitions of one fetch in any order, and commit as they go.
func TestAPartitionThatAwaitsAWorkerIsNotPassedOver(t *testing.T) {
	const partitions, workers, speed = 24, 3, 16
	for seed := range uint64(6) {
		simulate(t, seed, service.Config{}, func(r *run) {
			r.commitLog = true
			r.topic(each(partitions, 1)...)
			r.backlog(150, 150*second)
			r.join(0, time.Hour, r.random.Perm(partitions)...)
			r.rebalanced()
			var queue []int
			for worker := range workers {
				var held *log
				r.repeat(second+time.Duration(worker)*70*time.Millisecond, func() {
					if !slices.ContainsFunc(r.logs, func(l *log) bool { return l.inHand() > 0 }) {
						queue = r.random.Perm(partitions)
						for _, l := range r.logs {
							l.fetched = l.end
						}
					}
					if (held == nil || held.inHand() == 0) && len(queue) > 0 {
						held, queue = r.logs[queue[0]], queue[1:]
					}
					if held != nil && held.inHand() > 0 {
						held.advance(min(speed, held.inHand()))
						held.commit(int64(held.position), r.now)
					}
				})
			}
			for range 25 {
				r.pass(5 * second)
				r.forbidAlarm(r.explain())
			}
		})
	}
}

func TestAWorkerThatGoesOnAloneShowsThatItsSiblingsHaveTheirOwn(t *testing.T) {
	for after := 35 * second; after < 55*second; after += 6 * second {
		once(t, func(r *run) {
			r.commitLog = true
			r.topic(65, 25, 25)
			r.pass(85 * second)
			r.change(func() {
				c := r.poller(100, second, 0, 1, 2)
				c.perPartition, c.lockstep, c.fetchLimit = true, true, 100_000
			})
			r.pass(after)
			r.expectTrueEstimate(0.1)
		})
	}
}

func TestABurstIsClearedAtItsLoopsSpeedWhicheverPartitionIsLeft(t *testing.T) {
	for after := 60 * second; after < 130*second; after += 20 * second {
		once(t, func(r *run) {
			r.commitLog = true
			r.topic(0, 0, 0)
			r.backlog(1400, 10*second)
			c := r.poller(27, second, 0, 1, 2)
			c.fetchLimit, c.pollLimit, c.turn = 10_000, 20, len(c.logs)-1
			r.pass(after + time.Millisecond)
			if summary := r.expectHealth(lagv1.Health_HEALTH_RECOVERING).Summary; !strings.Contains(summary, "0/s in, 27/s out") {
				r.Errorf("after %v: %s", after, summary)
			}
		})
	}
}

func TestAFewSlowSecondsAfterMinutesAtTheEndAreNoDeficit(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(15)
		c := r.join(100, second, 0)
		r.pass(3*minute, func() { c.capacity = 3 })
		r.pass(3 * second)
		r.forbidAlarm(r.explain())
		r.pass(10 * second)
		r.expectFirst(fallingBehind, lagv1.Cause_CAUSE_UNDER_CAPACITY)
	})
}

func TestAHandfulOfSlowRecordsIsNoDeficit(t *testing.T) {
	for seed := range uint64(100) {
		simulate(t, seed, service.Config{}, func(r *run) {
			r.commitLog = true
			r.topic(0.05, 0.05)
			r.logs[0].poisson, r.logs[1].poisson = true, true
			c := r.poller(0.15, second, 0, 1)
			c.style, c.fetchLimit = afterBatch, 1
			for range 6 {
				r.pass(20 * second)
				if answer := r.explain(); answer.Health == fallingBehind {
					r.Errorf("seed %d: %s", seed, answer.Summary)
				}
			}
		})
	}
}

func TestADelayDoesNotHideOneStuckPartitionOfTwo(t *testing.T) {
	for _, delay := range []time.Duration{30 * second, 75 * second, 3 * minute} {
		for _, stuckFor := range []time.Duration{130 * second, 4 * minute} {
			once(t, func(r *run) {
				r.topic(4, 4, 4, 4)
				r.commitLog = true
				for _, l := range r.logs {
					l.delay = delay
				}
				r.poller(1000, 2*second, 0, 1)
				r.poller(1000, 2*second, 2, 3)
				r.skip(10*minute, func() { r.hang(1) })
				r.skip(stuckFor)
				r.expectFirst(isStalled, lagv1.Cause_CAUSE_PARTITION_STUCK)
			})
		}
	}
}

func TestSiblingsThatPauseHaveNotStoppedWithAStuckPartition(t *testing.T) {
	fewSeeds(t, func(r *run) {
		r.commitLog = true
		r.topic(each(4, 10)...)
		for _, l := range r.logs {
			l.backdate = time.Hour // so that only their commits show the siblings at work
		}
		r.join(100, second, 0, 1, 2, 3)
		r.skip(3*minute, func() { r.hang(0) })
		r.skip(10*minute, func() { r.hang(1, 2, 3) })
		r.skip(8 * second)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_PARTITION_STUCK)
	})
}

func TestAMemberThatHangsEarlyInATurnIsStuckOnAllItsPartitions(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(each(4, 1.25)...)
		r.backlog(1000, 13*minute)
		for m := range 2 {
			c := r.poller(12.5, 5*second, m, m+2)
			c.fetch, c.fetchLimit, c.pollLimit = 1000, 1000, 10
		}
		r.rebalanced()
		r.glance()
		r.pass(88*second, func() { r.hang(0, 2) })
		r.pass(50 * second)
		for range 3 {
			if found := r.expectFirst(isStalled, lagv1.Cause_CAUSE_MEMBER_STUCK).Findings[0]; len(found.Partitions) != 2 {
				r.Errorf("want both of its partitions: %s", found.Summary)
			}
			r.pass(30 * second)
		}
	})
}

func TestAnOwnerWithNoCommitBesidePeersThatCommitIsSuspectedFirst(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.newGroupOn(2, 5, 100)
		r.joinEach(50, 5*second)
		r.hang(0)
		r.watch(4 * minute)
		if advice := r.expectFirst(isStalled, lagv1.Cause_CAUSE_NO_COMMIT).Findings[0].Advice; !strings.HasPrefix(advice, "Other members commit") {
			r.Error(advice)
		}
	})
}
