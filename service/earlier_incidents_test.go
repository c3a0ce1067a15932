package service_test

import (
	"fmt"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// These groups have a past, which must neither excuse nor accuse them now.

// skip is pass in long strides, for hours in which nobody watches.
func (r *run) skip(d time.Duration, changes ...func()) {
	time.Sleep(d)
	r.mu.Lock()
	r.runUntil(time.Now(), 250*time.Millisecond)
	r.mu.Unlock()
	r.pass(0, changes...)
}

// start replaces the members by one that reads the first partition.
func (r *run) start(every time.Duration) func() {
	return func() {
		r.members = nil
		r.join(5000, every, 0).id = fmt.Sprint("pod", len(r.rebalances))
		r.rebalanced()
	}
}

func (r *run) stop() { r.members = nil; r.rebalanced() }

// withLog stages one partition whose traffic is uneven, as a timer's equal steps would pass for commits by count.
func withLog(t *testing.T, scenario func(*run)) {
	t.Helper()
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(20)
		r.logs[0].poisson = true
		scenario(r)
	})
}

func TestAServiceThatWasBrieflyDownIsNoPeriodicJob(t *testing.T) {
	for outages := 1; outages <= 2; outages++ {
		withLog(t, func(r *run) {
			r.change(r.start(5 * second))
			for range outages {
				r.skip(time.Hour, r.stop)
				r.skip(2*minute, r.start(5*second))
			}
			r.skip(50*minute, r.stop)
			r.skip(5 * minute)
			r.expectFirst(isStalled, lagv1.Cause_CAUSE_NO_MEMBERS)
		})
	}
}

func TestAJobWithLongRunsIsStalledSoonAfterItHangs(t *testing.T) {
	withLog(t, func(r *run) {
		r.runEvery(time.Hour, 30*minute)
		r.skip(3*time.Hour+5*minute, func() { r.hang(0) })
		r.skip(3 * minute)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_COMMITS_STOPPED)
	})
}

func TestOneOddRunLeavesAJobPeriodic(t *testing.T) {
	for name, odd := range map[string][2]time.Duration{"one is skipped": {30 * second, 40 * minute}, "one is early": {30 * second, 5 * minute}, "one is long": {4 * minute, 20 * minute}} {
		t.Run(name, func(t *testing.T) {
			withLog(t, func(r *run) {
				usual := [2]time.Duration{30 * second, 20 * minute}
				for _, run := range [][2]time.Duration{usual, usual, usual, odd, {30 * second, 10 * minute}} {
					r.change(r.start(second))
					r.skip(run[0], r.stop)
					r.skip(run[1] - run[0])
				}
				r.expectText(r.expectFirst(healthy, lagv1.Cause_CAUSE_PERIODIC_JOB).Summary, "every 20m")
			})
		})
	}
}

// An autoscaler that scales to zero starts the consumers some time after records arrive.
func TestAGroupThatRunsOnDemandGetsAllOfStallAfterToStart(t *testing.T) {
	withLog(t, func(r *run) {
		l := r.logs[0]
		l.rate = 0
		for _, quiet := range []time.Duration{30 * minute, 3 * time.Hour, 25 * minute, 90 * minute} {
			r.change(func() { l.append(300, r.now) })
			r.skip(40*second, r.start(second))
			r.skip(5*minute, r.stop)
			r.skip(quiet)
		}
		r.change(func() { l.append(300, r.now) })
		r.pass(25 * second)
		r.forbidAlarm(r.explain())
		r.pass(2 * minute)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_NO_MEMBERS)
	})
}

func TestAJobThatBecameAServiceIsJudgedAsOne(t *testing.T) {
	withLog(t, func(r *run) {
		cancel := r.runEvery(10*minute, minute)
		r.skip(39*minute, cancel, r.start(second))
		r.skip(time.Hour)
		for range 8 {
			r.pass(25*second, r.start(second))
		}
		r.pass(5 * second)
		r.expectFirst(healthy, lagv1.Cause_CAUSE_REBALANCE_LOOP)
	})
}

func TestEarlierHangsDoNotMakeTheNextHealthy(t *testing.T) {
	for earlier := 2; earlier <= 3; earlier++ {
		withLog(t, func(r *run) {
			r.join(1000, 5*second, 0)
			for range earlier {
				r.skip(5*minute, func() { r.hang(0) })
				r.skip(10*minute, func() { r.logs[0].hung = false })
			}
			r.skip(5*minute, func() { r.hang(0) })
			if r.skip(15 * minute); earlier == 3 {
				r.expectText(r.expectHealth(cannotTell).Summary, "a habit or a hang")
				r.skip(6 * minute)
			}
			r.expectFirst(isStalled, lagv1.Cause_CAUSE_COMMITS_STOPPED)
		})
	}
}

func TestADeployThatChangesTheCommitIntervalChangesWhatIsAStall(t *testing.T) {
	withLog(t, func(r *run) {
		r.change(r.start(10 * minute))
		r.skip(2*time.Hour, r.start(second))
		r.skip(30*minute, func() { r.hang(0) })
		r.skip(3 * minute)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_COMMITS_STOPPED)
	})
	withLog(t, func(r *run) {
		r.change(r.start(second))
		r.skip(2*time.Hour, r.start(5*minute))
		for range 3 {
			r.skip(time.Until(r.members[0].nextCommit) + second)
		}
		r.skip(4 * minute)
		r.forbidAlarm(r.expectHealth(healthy))
	})
}

func TestMembersThatJoinDoNotShortenASlowTimersWaits(t *testing.T) {
	withLog(t, func(r *run) {
		r.change(r.start(5 * minute))
		c := r.members[0]
		r.skip(time.Until(c.nextCommit) + second)
		for range 6 {
			r.skip(time.Until(c.nextCommit)-minute, func() { r.join(500, 5*minute); r.rebalanced() })
			r.skip(2 * minute)
		}
		r.skip(3 * minute)
		r.expectHealth(healthy)
	})
}

func TestASpeedThatHasHeldForMinutesOutweighsEarlierUpsAndDowns(t *testing.T) {
	withLog(t, func(r *run) {
		r.backlog(30_000, 1500*second)
		c := r.join(14, second, 0)
		for range 3 {
			r.skip(3*minute, func() { c.capacity = 50 })
			r.skip(4*minute, func() { c.capacity = 14 })
		}
		r.skip(100 * second)
		if answer := r.expectOutcome(catchingUp); answer.EtaHighSeconds != nil {
			r.Errorf("it is too slow now, and yet: %s", answer.Summary)
		}
		r.skip(3 * minute)
		r.expectFirst(fallingBehind, lagv1.Cause_CAUSE_UNDER_CAPACITY)
	})
}

// watch keeps the service looking at the group.
func (r *run) watch(d time.Duration, changes ...func()) {
	for ; d > 0; d -= minute {
		r.explainWith(&lagv1.ExplainStallRequest{Window: durationpb.New(0)})
		r.skip(minute)
	}
	r.pass(0, changes...)
}

func TestAnOldLossIsToldWithItsAgeAndIsNoAlarm(t *testing.T) {
	withLog(t, func(r *run) {
		l := r.logs[0]
		r.change(r.start(5 * second))
		r.watch(minute, func() { l.hung = true })
		r.watch(3*minute, func() { l.start = l.end - 1000 })
		r.watch(minute, func() { l.hung = false })
		r.watch(5 * minute)
		r.expectText(r.expectFirst(healthy, lagv1.Cause_CAUSE_RECORDS_EXPIRED).Summary, "needs a look")
		r.watch(time.Hour)
		r.expectText(r.expectNoAlarm().Summary, "the last of them 1h 4m ago")
	})
}

func TestOneJoinDoesNotReviveALoopThatEnded(t *testing.T) {
	withLog(t, func(r *run) {
		r.change(r.start(second))
		r.watch(2 * minute)
		for range 6 {
			r.pass(15 * second)
			r.restart(r.members[0], 5*second)
		}
		r.expectFirst(healthy, lagv1.Cause_CAUSE_REBALANCE_LOOP)
		r.watch(8*minute, func() { r.join(500, second); r.rebalanced() })
		r.watch(2 * minute)
		r.expectNoAlarm()
	})
}

func TestAPeriodicJobThatHangsInARunIsStalledBeforeItHasMissedTwo(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(20)
		cancel := r.runEvery(10*minute, 20*second)
		r.pass(35 * minute)
		r.expectHealth(healthy, lagv1.Cause_CAUSE_PERIODIC_JOB)
		r.pass(5*minute-second, cancel, func() { r.hang(0); r.join(2000, second, 0); r.rebalanced() })
		r.pass(4 * minute)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_COMMITS_STOPPED)
	})
}

func TestEarlierOutagesDoNotExcuseAHang(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(20)
		c := r.join(2000, second, 0)
		r.rebalanced()
		for _, down := range []time.Duration{20 * minute, 12 * minute} {
			r.pass(3 * minute)
			r.restart(c, down)
		}
		r.pass(3*minute, func() { r.hang(0) })
		r.pass(3 * minute)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_COMMITS_STOPPED)
	})
}

func TestHangsThatRestartsEndedDoNotExcuseTheNext(t *testing.T) {
	once(t, func(r *run) {
		crew := r.threeMembers()
		for _, hung := range []time.Duration{20 * minute, 12 * minute} {
			r.pass(3*minute, func() { r.hang(0) })
			r.pass(hung)
			r.restart(crew[0], 5*second)
			r.change(func() { r.logs[0].hung = false })
		}
		r.pass(25*minute, func() { r.hang(0) })
		r.pass(3 * minute)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_MEMBER_STUCK)
	})
}

func TestAJobThatCommitsAsItClosesIsNotStalled(t *testing.T) {
	once(t, func(r *run) {
		r.topic(20)
		r.uneven()
		for i := range 6 {
			r.change(func() {
				c := r.join(150, 99*time.Hour, 0)
				c.id, c.nextCommit = fmt.Sprint("run", i), r.now.Add(99*time.Hour)
				r.rebalanced()
			})
			if r.skip(4 * minute); i == 5 {
				r.forbidAlarm(r.explain())
			}
			r.skip(minute, func() { r.logs[0].commit(int64(r.logs[0].position), r.now) })
			r.pass(50*time.Millisecond, func() { r.members = nil; r.rebalanced() })
			r.skip(25 * minute)
		}
	})
}

func TestCrashLoopBackOffIsNoPeriodicJob(t *testing.T) {
	once(t, func(r *run) {
		r.topic(20)
		r.uneven()
		r.change(func() { r.join(2000, second, 0); r.rebalanced() })
		r.skip(time.Hour)
		for i, down := range []time.Duration{10 * second, 20 * second, 40 * second, 80 * second} {
			r.change(func() { r.members = nil; r.rebalanced() })
			r.skip(down - 2*second)
			if a := r.glance(); a.Health == healthy {
				r.Errorf("down for %v: %v: %s", down, a.Confidence, a.Summary)
			}
			r.skip(2*second, func() { r.join(2000, second, 0).id = fmt.Sprint("pod", i); r.rebalanced() })
			r.skip(30 * second)
		}
	})
}

func TestAGrowingDistanceIsNoStaleCheckpoint(t *testing.T) {
	fewSeeds(t, func(r *run) {
		r.topic(100)
		r.uneven()
		r.protocol = lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL
		r.backlog(6000, minute)
		c := r.join(98, 5*minute, 0)
		c.hidden = true
		r.skip(70 * minute)
		r.skip(time.Until(c.nextCommit) + 20*second)
		if a := r.explain(); a.Health == healthy {
			r.Errorf("%.0f unread, from 6000: %v: %s | %s", float64(r.logs[0].end)-r.logs[0].position, a.Confidence, a.Summary, r.estimate(&lagv1.EstimateCatchUpRequest{}).Summary)
		}
	})
}

func TestAnEarlierVersionsSlowCommitsDoNotMakeAHangHealthy(t *testing.T) {
	withLog(t, func(r *run) {
		r.change(r.start(minute))
		r.skip(10*minute, r.start(second))
		r.skip(80*second, func() { r.hang(0) })
		r.skip(minute)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_COMMITS_STOPPED)
	})
}

func TestAnOverdueJobGetsNoPromise(t *testing.T) {
	withLog(t, func(r *run) {
		cancel := r.runEvery(5*minute, 20*second)
		r.skip(17*minute, cancel)
		if answer := r.expectOutcome(catchingUp); answer.EtaHighSeconds == nil {
			r.Error(answer.Summary)
		}
		r.skip(6 * minute)
		answer := r.expectOutcome(catchingUp)
		if r.expectText(answer.Summary, "overdue"); answer.EtaHighSeconds != nil {
			r.Errorf("it should be done in %vs at most", answer.GetEtaHighSeconds())
		}
	})
}
