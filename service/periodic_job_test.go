package service_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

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

func TestAServiceThatDiesSoonAfterADeployIsNoPeriodicJob(t *testing.T) {
	withLog(t, func(r *run) {
		for _, stay := range []time.Duration{30 * minute, 40 * minute, 20 * minute} {
			r.skip(30*second, r.start(5*second))
			r.skip(stay, r.stop)
		}
		r.skip(3 * minute)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_NO_MEMBERS)
	})
}

func TestAJobThatNeverGetsPastTwoRecordsIsStalled(t *testing.T) {
	withLog(t, func(r *run) {
		l := r.logs[0]
		r.runEvery(10*minute, 30*second)
		r.skip(39*minute, func() { l.rate = 0 })
		r.skip(2*minute, func() { l.hung = true; l.append(2, r.now) })
		r.skip(25 * minute)
		r.expectHealth(isStalled)
	})
}

// runsAt starts a short run at each of these seconds from now, and returns after the last.
func (r *run) runsAt(starts ...float64) {
	began := time.Now()
	for _, start := range starts {
		r.pass(time.Until(began.Add(lag.Seconds(start))), r.start(300*time.Millisecond))
		r.pass(2*second, r.stop)
	}
}

func TestAShortPeriodIsKeptThoughMembersJoinAFewSecondsLate(t *testing.T) {
	withLog(t, func(r *run) {
		r.runsAt(0, 12, 20, 31)
		r.pass(2 * second)
		if answer := r.explain(); answer.Health != healthy || !slices.Contains(causes(answer), lagv1.Cause_CAUSE_PERIODIC_JOB) {
			r.Error(answer.Summary)
		}
	})
}

func TestAnOddRunDoesNotPutOffTheStallOfAJobThatHasStopped(t *testing.T) {
	withLog(t, func(r *run) {
		r.runsAt(0, 60, 80, 100, 120)
		r.pass(70 * second)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_NO_MEMBERS)
	})
}

func TestRunsThatEndIdleAreNoCrashLoop(t *testing.T) {
	for _, idles := range []bool{true, false} {
		withLog(t, func(r *run) {
			for _, away := range []time.Duration{30 * second, 150 * second, 50 * second, 170 * second} {
				r.pass(away, func() { r.logs[0].rate = 20 })
				r.pass(10*second, r.start(second))
				r.pass(5*second, func() { r.logs[0].rate = either(idles, 0.0, 20) })
				r.pass(20*second, r.stop)
			}
			r.pass(5 * second)
			if answer := r.explain(); slices.Contains(causes(answer), lagv1.Cause_CAUSE_REBALANCE_LOOP) == idles {
				r.Errorf("idles is %t: %s", idles, answer.Summary)
			}
		})
	}
}

func TestCrashesOnAQuietTopicAreNoScalingToZero(t *testing.T) {
	withLog(t, func(r *run) {
		r.logs[0].rate = 0.02
		r.pass(0, r.start(second))
		r.skip(10 * minute)
		for _, backOff := range []float64{10, 20, 40, 80, 160, 160} {
			r.pass(0, r.stop)
			r.skip(lag.Seconds(backOff), r.start(second))
			r.skip(25 * second)
		}
		r.expectFirst(healthy, lagv1.Cause_CAUSE_REBALANCE_LOOP)
	})
}

// runOnAll starts a job that reads every partition, for 15 s of each minute.
func (r *run) runOnAll(capacity float64) {
	all := make([]int, len(r.logs))
	for i := range all {
		all[i] = i
	}
	r.repeat(minute, func() {
		r.join(capacity, second, all...).id = fmt.Sprint("run", len(r.rebalances))
		r.rebalanced()
		r.after(15*second, r.stop)
	})
}

func TestAJobWhoseRunsAreTooShortIsNotHealthyDuringOne(t *testing.T) {
	for into := 2 * second; into < minute; into += 4 * second {
		once(t, func(r *run) {
			r.topic(12)
			r.uneven()
			r.runOnAll(38)
			r.skip(6*minute + into)
			answer := r.explain()
			if answer.Health == healthy || answer.Health == lagv1.Health_HEALTH_RECOVERING {
				r.Errorf("%v into a run: %s", into, answer.Summary)
			}
			r.expectText(answer.Summary, "runs every 1m", "unread on orders/0")
		})
	}
}

func TestAJobThatSkippedOldRecordsIsNoRebalanceLoop(t *testing.T) {
	for into := 2 * second; into < minute; into += 8 * second {
		once(t, func(r *run) {
			r.topic(4, 4, 0)
			r.uneven()
			r.logs[2].append(40, r.now)
			r.skip(10*minute, r.withoutCommits)
			r.hang(2)
			r.runOnAll(2000)
			r.skip(6*minute + into)
			answer := r.explain()
			r.forbidAlarm(answer)
			r.expectText(answer.Summary, "cannot be judged", "orders/2", "auto.offset.reset=latest")
		})
	}
}

func TestRunsThatNeverCommitAreJudgedOnlyWhileAPartitionIsInScope(t *testing.T) {
	for _, rate := range []float64{0, 4} {
		once(t, func(r *run) {
			r.topic(rate)
			r.withoutCommits()
			r.commitLog = true
			r.hang(0)
			r.runOnAll(2000)
			r.skip(5*minute + 2*second)
			if during := r.explain(); slices.Contains(causes(during), lagv1.Cause_CAUSE_REBALANCE_LOOP) != (rate > 0) {
				r.Errorf("at %v/s, during a run: %s", rate, during.Summary)
			}
			r.pass(20 * second)
			if between := r.explain(); between.Health != cannotTell || len(between.Findings) > 0 {
				r.Errorf("at %v/s, between runs: %s", rate, between.Summary)
			}
		})
	}
}

func TestRecordsThatAJobNeverReadsStayAStallHoweverOftenItRuns(t *testing.T) {
	once(t, func(r *run) {
		r.topic(4, 0)
		r.commitLog = true
		r.withoutCommits()
		r.hang(1)
		r.runOnAll(2000)
		r.skip(3*minute+30*second, func() { r.logs[1].append(500, r.now) })
		r.skip(12*minute + 35*second)
		if answer := r.explain(); answer.Health != isStalled {
			r.Error(answer.Summary)
		}
	})
}

func TestAWatchedJobWhoseRunsFallBetweenSamplesStaysPeriodic(t *testing.T) {
	for _, protocol := range []lagv1.GroupProtocol{lagv1.GroupProtocol_GROUP_PROTOCOL_CLASSIC, lagv1.GroupProtocol_GROUP_PROTOCOL_CONSUMER} {
		withLog(t, func(r *run) {
			r.protocol = protocol
			r.repeat(30*second, func() {
				r.start(time.Hour)()
				r.logs[0].seek(r.logs[0].end, r.now)
				r.after(tick, r.stop)
			})
			r.pass(2*minute + 15*second)
			for range 5 {
				r.expectText(r.expectFirst(healthy, lagv1.Cause_CAUSE_PERIODIC_JOB).Summary, "every 30s")
				r.pass(minute)
			}
		})
	}
}

func TestAServiceThatStopsASecondTimeIsNoPeriodicJob(t *testing.T) {
	withLog(t, func(r *run) {
		r.change(r.start(5 * second))
		r.skip(130*second, r.stop)
		r.skip(65*second, r.start(5*second))
		r.skip(20*second, r.stop)
		r.skip(2 * minute)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_NO_MEMBERS)
	})
}

func TestAJobThatCommitsOnlyAtTheEndOfALongFirstRunIsPeriodic(t *testing.T) {
	withLog(t, func(r *run) {
		for _, length := range []time.Duration{5 * minute, 10 * second} {
			r.change(r.start(10 * time.Hour))
			r.skip(length, func() { r.logs[0].seek(r.logs[0].end, r.now) }, r.stop)
			r.skip(15*minute - length - second)
		}
		r.expectFirst(healthy, lagv1.Cause_CAUSE_PERIODIC_JOB)
	})
}

// The coordinator keeps a static member, or one that exits without closing, until its session times out.
func TestAJobWhoseMemberOutstaysItsWorkIsPeriodic(t *testing.T) {
	for _, period := range []time.Duration{minute, 70 * second, 90 * second} {
		withLog(t, func(r *run) {
			r.repeat(period, func() {
				r.start(second)()
				c := r.members[0]
				r.after(3*second, func() { c.capacity = 0 })
				r.after(48*second, r.stop)
			})
			r.skip(3 * period)
			for range 10 {
				r.skip(17 * second)
				r.expectFirst(healthy, lagv1.Cause_CAUSE_PERIODIC_JOB)
			}
		})
	}
}

func TestAMemberThatIsExpelledOrKilledOnARhythmIsNoJob(t *testing.T) {
	for _, c := range []struct{ works, silent time.Duration }{{10 * second, 20 * second}, {10 * second, 5 * minute}, {30 * second, 45 * second}, {2 * minute, 45 * second}} {
		withLog(t, func(r *run) {
			period := c.works + c.silent + 15*second
			r.repeat(period, func() {
				r.start(second)()
				member := r.members[0]
				r.after(c.works, func() { member.capacity = 0 })
				r.after(c.works+c.silent, r.stop)
			})
			r.skip(4*period + 5*second)
			if answer := r.explain(); !slices.Contains(causes(answer), lagv1.Cause_CAUSE_REBALANCE_LOOP) {
				r.Errorf("found %v: %s", causes(answer), answer.Summary)
			}
		})
	}
}

// The coordinator takes the other writer's commits only while the job is away.
func TestAWriterThatCommitsBetweenAJobsRunsConflictsDuringThemToo(t *testing.T) {
	withLog(t, func(r *run) {
		r.runEvery(30*second, 14*second)
		var trailing int64
		r.commitEvery(4*second, func() lag.Maybe[int64] {
			trailing += 20
			return lag.Maybe[int64]{Value: trailing, Known: len(r.members) == 0}
		})
		r.skip(2 * minute)
		for range 8 {
			r.skip(11 * second)
			r.expectText(r.expectFirst(lagv1.Health_HEALTH_UNKNOWN, lagv1.Cause_CAUSE_CONFLICTING_COMMITS).Findings[0].Advice, "Two writers share this group id")
		}
	})
}
