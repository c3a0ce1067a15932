package service_test

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service"
)

// workers stages one member with a thread for each partition, as sarama has.
func (r *run) workers(client string, speed float64, rates ...float64) *consumer {
	r.topic(rates...)
	c := r.join(speed, second)
	c.client, c.perPartition, c.logs = client, true, r.logs
	return c
}

func TestAWorkerGetsNoTimeFromSiblingsThatDrain(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.workers("sarama", 10, 13, 2, 2, 2)
		r.backlog(2000, 3*minute)
		r.watch(minute)
		r.expectOutcome(never)
		r.expectFirst(fallingBehind, lagv1.Cause_CAUSE_HOT_PARTITION)
	})
}

func TestARecoveryThatRestsOnAGuessIsNotConfirmed(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.workers("orders-consumer-7d9f", 1000, 1300, 200, 200, 200)
		r.backlog(200_000, 3*minute)
		r.watch(minute)
		if answer := r.explain(); answer.Confidence == lagv1.Confidence_CONFIDENCE_CONFIRMED || !strings.Contains(answer.Summary, "may take far longer. For now orders/0 falls behind") {
			r.Errorf("it catches up only if it is one loop: %v", answer)
		}
	})
}

func TestMoreConsumersAreNotPromisedToSpeedUpWorkers(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.workers("sarama", 10, 2, 1, 1, 1)
		r.backlog(2000, 15*minute)
		r.watch(minute)
		r.expectText(r.estimate(&lagv1.EstimateCatchUpRequest{Target: durationpb.New(2 * minute)}).WhatIf.Summary, "a thread of its own already")
		answer, help := r.estimate(&lagv1.EstimateCatchUpRequest{Consumers: new(int32(4))}).WhatIf, r.explain().MoreConsumersHelp
		if truth := r.untilDrained(hour).Value; answer.GetEtaHighSeconds() < truth || help != nil {
			r.Errorf("it takes %.0fs with any number of consumers: %s", truth, answer.Summary)
		}
	})
}

// kafka-go feeds one loop from all its partitions, a record at a time.
func TestALoopOfSmallTurnsIsNotTakenForWorkers(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(13, 2, 2, 2)
		r.join(40, second, 0, 1, 2, 3).fetch = 1
		r.backlog(2000, 3*minute)
		r.watch(minute)
		r.expectHelp(r.explain(), true)
		r.expectTrueEstimate(0.1)
	})
}

func TestALoopInOrderOfArrivalIsNotTakenForWorkers(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(8, 3, 3, 3)
		r.join(12, second, 0, 1, 2, 3).oldestFirst = true
		r.watch(3 * minute)
		r.expectHelp(r.explain(), true)
	})
}

func TestALateWorkersCommitIsNoConfirmedStall(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		c := r.workers("app", 100, 5)
		r.watch(minute, func() { r.logs[0].rate = 0 })
		r.watch(5*second, func() {
			c.nextCommit = r.now.Add(day)
			r.logs[0].commit(r.logs[0].end-5, r.now)
			r.after(second, func() { r.logs[0].commit(r.logs[0].end-3, r.now) })
		})
		r.watch(4 * minute)
		r.expectText(r.explain().Summary, "probably stalled", "late worker's commit")
	})
}

func TestAReplayThatHangsIsNoLateWorkersDoing(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(1)
		r.poller(100, 5*second, 0)
		r.watch(5*minute, func() { r.logs[0].rate = 0 })
		r.watch(minute, r.stop)
		r.watch(minute, func() { r.logs[0].seek(r.logs[0].end-30, r.now) })
		r.watch(minute, func() { r.hang(0); r.poller(100, 5*second, 0).id = "new"; r.rebalanced() })
		r.watch(5 * minute)
		r.expectText(r.explain().Summary, "is stalled")
	})
}

func TestRebalancesThatRestartALoopsTurnsAreNoStall(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(each(9, 2)...)
		r.backlog(3000, 20*minute)
		c := r.poller(20, 5*second, 0, 1, 2)
		for i := range 6 {
			r.poller(20, 5*second, 3+i)
		}
		r.rebalanced()
		r.watch(2 * minute)
		for i := range 6 {
			r.skip(30*second, func() {
				r.members[1+i].id, c.turn, c.left = fmt.Sprint("new", i), 2, 0
				for _, l := range c.logs {
					l.fetched = int64(l.position)
				}
				r.rebalanced()
			})
			if answer := r.glance(); answer.Health == isStalled {
				r.Fatal(answer.Summary)
			}
		}
	})
}

// sarama ends its session when a handler returns an error, and joins again under the same id.
func TestARecordThatEndsEachSessionIsNamed(t *testing.T) {
	once(t, func(r *run) {
		c := r.workers("sarama", 100, 2, 2, 2)
		r.commitLog, r.logs[1].poisson, r.logs[2].poisson = true, true, true
		c.style, c.every, c.stale = atCheckpoint, 6*second, 4*second // its commits trail the pauses
		r.skip(minute, func() {
			r.rebalanced()
			r.hang(0)
			r.every(6*second, r.rebalanced)
		})
		r.skip(4*minute + second)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_PARTITION_STUCK)
	})
}

func TestANewOwnerThatHangsOnABacklogIsConfirmedAtStallAfter(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(100)
		r.poller(1000, 5*second, 0)
		r.watch(2*minute, r.stop)
		r.watch(minute, func() {
			r.poller(1000, 5*second, 0).pausedUntil = r.now.Add(day)
			r.members[0].nextCommit = r.now.Add(day)
			r.rebalanced()
		})
		r.watch(150 * second)
		r.expectText(r.explain().Summary, "is stalled")
	})
}

func TestOnePollOfAWholeBurstIsNoConfirmedStall(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(3)
		c := r.poller(25, 5*second, 0)
		c.style, c.fetchLimit, c.pollLimit = betweenPolls, 100_000, 100_000
		r.watch(2*minute, func() { r.logs[0].append(6000, r.now) })
		r.watch(3 * minute)
		r.expectText(r.explain().Summary, "probably stalled", "one long batch")
		r.watch(0, func() { r.hang(0) })
		r.watch(11 * minute)
		r.expectText(r.explain().Summary, "is stalled")
	})
}

func TestAHangAfterAResetIsNotOneLongPoll(t *testing.T) {
	once(t, func(r *run) {
		r.topic(each(3, 20)...)
		r.deal(1, 200)
		r.watch(5*minute, func() {
			for _, l := range r.logs {
				l.seek(l.end-1000, r.now)
				l.hung = true
			}
		})
		r.watch(6 * minute)
		r.expectText(r.explain().Summary, "is stalled")
	})
}

func TestAWorkerThatOnlyHoldsItsOwnGetsNoTimeFromSiblingsThatDrain(t *testing.T) {
	for _, hot := range []float64{10, 10.2} {
		atEveryPhase(t, func(r *run) {
			r.workers("sarama", 10, hot, 2, 2, 2)
			r.backlog(2000, 3*minute)
			r.watch(minute)
			if answer := r.estimate(&lagv1.EstimateCatchUpRequest{}); answer.EtaSeconds != nil {
				r.Errorf("at %v/s it never catches up: %s", hot, answer.Summary)
			}
		})
	}
}

func TestALoopWhoseSpeedOnlyWaversIsNotSaidToHaveThreads(t *testing.T) {
	for seed := range uint64(24) {
		simulate(t, seed, service.Config{}, func(r *run) {
			r.commitLog, r.jitter = true, 0.03
			r.topic(8, 8)
			r.join(10, second, 0, 1).oldestFirst = true
			r.skip(2 * minute)
			for range 5 {
				r.skip(17 * second)
				if answer := r.glance(); strings.Contains(answer.ScalingAdvice, "thread") {
					r.Fatal(answer.ScalingAdvice)
				}
			}
		})
	}
}
