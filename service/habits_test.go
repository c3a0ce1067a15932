package service_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service"
	"github.com/lagquery/lagquery/service/lag"
)

// These are the habits of consumers that work, each of which can pass for a fault.

func (r *run) expectText(text string, wanted ...string) {
	r.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			r.Errorf("want %q in: %s", want, text)
		}
	}
}

// keepAsking wants one verdict, and no alarm, at many phases.
func (r *run) keepAsking(want lagv1.Health, times int, every time.Duration) {
	r.Helper()
	for range times {
		if answer := r.expectNoAlarm(); answer.Health != want {
			r.Fatalf("health is %v, want %v: %s", answer.Health, want, answer.Summary)
		}
		r.pass(every)
	}
}

func TestANewGroupIsNotStalledBeforeItsFirstCommit(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(20, 20)
		r.backlog(12_000, 10*minute)
		r.logs[0].committed, r.logs[1].committed = lag.Maybe[int64]{}, lag.Maybe[int64]{}
		r.poller(90, 5*second, 0, 1).nextCommit = r.now.Add(30 * second)
		r.rebalanced()
		r.pass(2 * second)
		r.forbidAlarm(r.expectHealth(cannotTell))
		r.pass(minute)
		r.expectHealth(recovering)
	})
}

func TestAWaitCountsFromWhenTheMembersGotThePartition(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(20)
		r.backlog(12_000, 10*minute)
		r.join(0, second, 0)
		r.rebalanced()
		r.pass(2 * second)
		if r.commitLog {
			r.forbidAlarm(r.expectHealth(cannotTell))
		} else if answer := r.expectHealth(isStalled); answer.Confidence != likely || !strings.Contains(answer.Summary, "just started") {
			r.Errorf("sampling cannot know when they started: %v, %s", answer.Confidence, answer.Summary)
		}
		r.pass(2 * minute)
		if answer := r.expectFirst(isStalled, lagv1.Cause_CAUSE_COMMITS_STOPPED); answer.Confidence != confirmed {
			r.Errorf("after stall_after it is still %v", answer.Confidence)
		}
	})
}

func TestACommitAtTheEndBeforeAnOutageDoesNotMakeItsBacklogHealthy(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.steady(func() {})
		r.explain()
		crew := r.members
		r.pass(second, func() { r.members = nil; r.rebalanced() })
		r.pass(90*second, func() {
			r.members = crew
			crew[0].nextCommit, crew[1].nextCommit = r.now.Add(minute), r.now.Add(minute)
			r.rebalanced()
		})
		r.forbidAlarm(r.expectHealth(cannotTell))
	})
}

func TestADeliberateDelayIsPromisedNoCure(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		incidents[lagv1.Cause_CAUSE_STEADY_DELAY].stage(r, true)
		answer := r.expectFirst(isBehind, lagv1.Cause_CAUSE_STEADY_DELAY)
		if r.forbidAlarm(answer); answer.GetMoreConsumersHelp() {
			r.Error(answer.ScalingAdvice)
		}
		r.expectText(answer.Findings[0].Advice, "on purpose", "exactly enough capacity")
		if w := r.estimate(&lagv1.EstimateCatchUpRequest{Consumers: new(int32(4)), Target: durationpb.New(minute)}).WhatIf; w.EtaSeconds != nil || w.ConsumersNeeded != nil {
			r.Errorf("the what-if promises: %v", w)
		}
	})
}

func TestARetryThatWaitsIsNoStuckPartition(t *testing.T) {
	for _, stallAfter := range []*durationpb.Duration{nil, durationpb.New(10 * minute)} {
		atEveryPhase(t, func(r *run) {
			r.topic(50)
			r.addTopic("orders-retry", 0)
			r.logs[1].delay = 90 * second
			r.poller(500, second, 0, 1)
			r.pass(minute, func() { r.logs[1].append(1, r.now) })
			for range 6 {
				r.pass(8 * second)
				r.forbidAlarm(r.explainWith(&lagv1.ExplainStallRequest{StallAfter: stallAfter}))
			}
			r.pass(minute)
			r.expectHealth(healthy)
		})
	}
}

func TestARetryThatOutlastsStallAfterIsConfirmedOnlyOnceManyWait(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.commitLog = true
		r.topic(50)
		r.addTopic("orders-retry", 0)
		r.logs[1].delay = time.Hour
		r.poller(500, second, 0, 1)
		r.pass(minute, func() { r.logs[1].append(1, r.now) })
		r.pass(5 * minute)
		few := r.expectFirst(isStalled, lagv1.Cause_CAUSE_PARTITION_STUCK)
		r.expectText(few.Summary, "probably stalled", "retries that wait on purpose")
		r.pass(minute, func() { r.logs[1].append(500, r.now) })
		if many := r.explain(); few.Confidence != lagv1.Confidence_CONFIDENCE_LIKELY || many.Confidence != lagv1.Confidence_CONFIDENCE_CONFIRMED {
			r.Errorf("one record gave %v, and 501 gave %v", few.Confidence, many.Confidence)
		}
	})
}

func TestAGivenStallAfterIsAFloor(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.steady(func() { r.hang(1) })
		r.pass(4 * minute)
		patient := &lagv1.ExplainStallRequest{StallAfter: durationpb.New(5 * minute)}
		if answer := r.explainWith(patient); answer.Health != cannotTell {
			r.Errorf("after 4 of 5 minutes: %s", answer.Summary)
		}
		r.pass(minute)
		if answer := r.explainWith(patient); answer.Health != isStalled {
			r.Errorf("after 5 minutes: %s", answer.Summary)
		}
	})
}

func TestASinkThatCommitsByCountIsNotStalledAtAnyPhase(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(10, 1)
		c := r.poller(500, second, 0, 1)
		c.style, c.quantum = byCount, 100
		r.pass(6 * minute)
		r.keepAsking(healthy, 12, 11*second)
	})
}

func TestASinksCountHoldsForAllItsMembers(t *testing.T) {
	for _, committed := range []bool{false, true} {
		atEveryPhase(t, func(r *run) {
			r.topic(7, 2, 0.3)
			for i, l := range r.logs {
				c := r.poller(500, second, i)
				c.style, c.quantum, l.committed.Known = byCount, 170, committed
			}
			r.rebalanced()
			r.watch(2 * minute)
			for range 15 {
				r.skip(minute)
				r.forbidAlarm(r.glance())
			}
			r.change(func() { r.hang(2) })
			r.watch(15 * minute) // its wait is then twice the time that a count takes
			r.expectHealth(isStalled)
		})
	}
}

func TestAProducersBatchesAreNoCountThatExcusesAnotherMember(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(0, 0.2)
		r.joinEach(5000, 5*second)
		r.hang(1)
		r.repeat(20*second, func() { r.bulkLoad(1000) })
		r.watch(4 * minute)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_MEMBER_STUCK)
	})
}

func TestStaleCheckpointsAreNotFallingBehind(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.protocol = lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL
		r.topic(100, 100)
		c := r.poller(1000, minute, 0, 1)
		c.hidden, c.style, c.stale = true, atCheckpoint, 15*second
		r.pass(5 * minute)
		// Sampling needs two commits to tell stale ones from a backlog.
		r.forbidAlarm(r.explain())
		r.pass(2 * minute)
		r.keepAsking(healthy, 8, 13*second)
	})
}

func TestAMirroredGroupGetsOneVerdictAtEveryPhase(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.protocol = lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL
		r.topic(3)
		c := r.poller(1000, minute, 0)
		c.hidden, c.style, c.quantum = true, roundedDown, 100
		r.pass(10 * minute)
		r.forbidAlarm(r.explain())
		r.pass(2 * minute)
		r.keepAsking(healthy, 20, 13*second)
	})
}

func TestAPeriodicJobIsStalledOnlyOnceItMissesTwoRuns(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(100)
		cancel := r.runEvery(minute, 15*second)
		r.explain()
		r.pass(140 * second)
		for range 9 {
			answer := r.expectFirst(healthy, lagv1.Cause_CAUSE_PERIODIC_JOB)
			r.forbidAlarm(answer)
			r.expectText(answer.Summary, "every 1m", "next run")
			r.pass(11 * second)
		}
		r.change(cancel)
		r.pass(minute)
		r.expectFirst(healthy, lagv1.Cause_CAUSE_PERIODIC_JOB)
		r.pass(90 * second)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_NO_MEMBERS)
	})
}

func TestAnHourlyJobShowsFurtherBackInTheCommitLog(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(1)
		r.runEvery(time.Hour, 20*second)
		r.pass(2*time.Hour + 40*minute)
		r.expectText(r.expectFirst(healthy, lagv1.Cause_CAUSE_PERIODIC_JOB).Summary, "every 1h", "due in 20m")
	})
}

func TestAClosedStaticMemberIsNotSaidToHeartbeat(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.steady(func() { r.members[0].instance = "billing-0"; r.hang(0, 1) })
		r.pass(3 * minute)
		advice := r.expectFirst(isStalled, lagv1.Cause_CAUSE_MEMBER_STUCK).Findings[0].Advice
		if r.expectText(advice, "billing-0", "static member", "session timeout"); strings.Contains(advice, "heartbeat") {
			r.Error(advice)
		}
	})
}

func TestTimestampsInSecondsMakeNoStall(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(0)
		r.logs[0].stamps = stampedInSeconds
		c := r.join(100, 30*second, 0)
		r.pass(minute)
		r.pass(time.Until(c.nextCommit)+second, func() { r.logs[0].append(3, r.now) })
		answer := r.explain()
		if r.forbidAlarm(answer); !hasWarning(answer.Warnings, "BAD_TIMESTAMPS") {
			r.Errorf("warnings: %v", answer.Warnings)
		}
		r.pass(30 * second)
		r.expectHealth(healthy)
	})
}

func TestAHangOnRecordsWithoutTimestampsIsAStall(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(20)
		r.logs[0].stamps = unstamped
		r.join(100, second, 0)
		r.pass(minute, func() { r.hang(0) })
		r.pass(10 * minute)
		undecided := func(a *lagv1.ExplainStallResponse) bool { return a.Health == cannotTell && !r.commitLog }
		if answer := r.explainPatiently(undecided, func(*lagv1.ExplainStallResponse) {}); answer.Health != isStalled {
			r.Error(answer.Summary)
		}
	})
}

func TestOneResetIsAReplay(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.steady(func() {})
		r.explain()
		r.pass(second, func() { r.logs[0].seek(0, r.now); r.members[0].capacity = 300 })
		answer := r.expectFirst(recovering, lagv1.Cause_CAUSE_REPLAY)
		if r.expectText(answer.Summary, "is recovering", "moved back"); strings.Contains(answer.Summary, "-0s") || strings.Contains(answer.Summary, " 0s ago") {
			r.Error(answer.Summary)
		}
	})
}

// misplacedLog is a broker that keeps a group's commits where Apache Kafka would not.
type misplacedLog struct{ *world }

func (m misplacedLog) History(ctx context.Context, s *lag.Snapshot, q lag.HistoryQuery) lag.History {
	h := m.world.History(ctx, s, q)
	h.Log = lag.Some(lag.CommitLog{Since: q.Since, Complete: true})
	return h
}

func TestSilenceInACommitLogThatNeverHeldTheGroupIsNoStall(t *testing.T) {
	once(t, func(r *run) {
		api, err := service.New(service.Config{Clusters: []service.Cluster{{Name: "test", Kafka: misplacedLog{r.world}}}})
		if err != nil {
			r.Fatal(err)
		}
		defer api.Close()
		r.api = api
		r.topic(100)
		r.backlog(100_000, 1000*second)
		r.join(200, 5*second, 0)
		r.pass(3 * minute)
		r.keepAsking(recovering, 3, second)
	})
}

func TestPartitionsThatAwaitTheirTurnRecoverUnderAnyClientID(t *testing.T) {
	for name, style := range map[string]commitStyle{"between polls": betweenPolls, "after each batch": afterBatch} {
		t.Run(name, func(t *testing.T) {
			atEveryPhase(t, func(r *run) {
				r.topic(each(6, 5)...)
				r.backlog(20_000, time.Hour)
				c := r.poller(150, 5*second, 0, 1, 2, 3, 4, 5)
				c.client, c.style, c.fetchLimit = "billing-api", style, either[int64](style == afterBatch, 700, 6000)
				r.rebalanced()
				r.pass(20 * second)
				r.keepAsking(recovering, 12, 23*second)
			})
		})
	}
}

func TestAMemberThatCommitsSeldomIsNotStalledAtTheFirstQuestion(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(each(4, 50)...)
		r.join(500, second, 0, 1)
		slow := r.join(500, minute, 2, 3)
		r.pass(4 * minute)
		r.pass(time.Until(slow.nextCommit) + 40*second)
		r.keepAsking(healthy, 1, 0)
	})
}

func TestBatchesWithAClearSurplusGetARangeWithAnEnd(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(5, 5, 5)
		r.backlog(3000, 10*minute)
		c := r.poller(37, second, 0, 1, 2)
		c.style, c.fetchLimit = afterBatch, 150
		r.pass(minute)
		if answer := r.expectTrueEstimate(0.1); answer.EtaHighSeconds == nil {
			r.Error(answer.Summary)
		}
	})
}

func TestStartingConsumersIsTheCureForAStoppedGroup(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.steady(func() { r.members = nil; r.rebalanced() })
		r.pass(minute)
		w := r.estimate(&lagv1.EstimateCatchUpRequest{Consumers: new(int32(3))}).WhatIf
		if r.expectText(w.Summary, "starting them is the cure"); w.EtaSeconds != nil {
			r.Errorf("no capacity was seen: %v", w)
		}
	})
}

func TestAWarningLeadsTheSummaryOfAGroupThatKeepsUp(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		incidents[lagv1.Cause_CAUSE_REBALANCE_LOOP].stage(r, true)
		answer := r.expectFirst(healthy, lagv1.Cause_CAUSE_REBALANCE_LOOP)
		denies := func(f *lagv1.Finding) bool { return strings.Contains(f.Advice, "Nothing is wrong") }
		if !strings.HasPrefix(answer.Summary, "g needs a look. "+answer.Findings[0].Summary) || slices.ContainsFunc(answer.Findings, denies) {
			r.Error(answer)
		}
	})
}

func TestASmallDeficitIsFallingBehindOnceBeyondDoubt(t *testing.T) {
	for _, in := range []float64{51.5, 55} {
		atEveryPhase(t, func(r *run) {
			r.topic(in)
			r.join(50, 5*second, 0)
			r.pass(4 * minute)
			r.explain()
			r.pass(2 * minute)
			r.expectFirst(fallingBehind, lagv1.Cause_CAUSE_UNDER_CAPACITY)
			if r.expectOutcome(never); r.gate(&lagv1.CheckCaughtUpRequest{}).CaughtUp {
				r.Error("the gate passes")
			}
		})
	}
}

func TestAWhatIfsRangeHoldsWhatScalingGives(t *testing.T) {
	for _, pause := range []time.Duration{0, 8 * second} {
		atEveryPhase(t, func(r *run) {
			r.topic(each(6, 20)...)
			r.backlog(8000, 400*second)
			r.poller(50, 5*second, 0, 1, 2)
			r.poller(50, 5*second, 3, 4, 5)
			r.pass(minute)
			r.explain()
			r.pass(minute)
			w := r.estimate(&lagv1.EstimateCatchUpRequest{Consumers: new(int32(6))}).WhatIf
			r.change(func() {
				r.members = nil
				r.after(pause, func() { r.joinEach(50, 5*second) })
			})
			if took := r.untilDrained(time.Hour).Value; took < w.GetEtaLowSeconds() || took > w.GetEtaHighSeconds() {
				r.Errorf("it took %.0f s: %s", took, w.Summary)
			}
		})
	}
}

func TestARecentlyDeletedCommitIsWarnedOf(t *testing.T) {
	once(t, func(r *run) {
		r.topic(100)
		r.addTopic("audit", 1)
		r.join(1000, second, 0)
		r.explain()
		r.pass(second, func() { r.logs[1].committed = lag.Maybe[int64]{} })
		r.pass(5 * second)
		if answer := r.expectHealth(healthy); !hasWarning(answer.Warnings, "COMMITS_DELETED") {
			r.Errorf("warnings: %v", answer.Warnings)
		}
	})
}

func TestAnOutageInTheCommitLogIsNoPartOfAMemberlessJobsRate(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog, r.protocol = true, lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL
		r.topic(10)
		r.backlog(9000, 15*minute)
		c := r.poller(20, 20*second, 0)
		c.hidden = true
		r.pass(minute, func() { c.pausedUntil = r.now.Add(10 * minute) })
		r.pass(10*minute + 45*second)
		r.keepAsking(recovering, 2, 20*second)
	})
}

func TestAJobThatRunsForMostOfItsPeriodIsPeriodic(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(2)
		r.runEvery(10*minute, 6*minute)
		r.pass(46*minute + 5*second)
		r.expectFirst(healthy, lagv1.Cause_CAUSE_PERIODIC_JOB)
	})
}

func TestTwoResetsAreNoConflict(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.steady(func() {})
		for range 2 {
			r.explain()
			r.pass(second, func() { r.logs[0].seek(0, r.now) })
			r.pass(80 * second)
		}
		r.keepAsking(healthy, 1, 0)
	})
}

func TestBacklogsOfUnequalAgeAreTurnsAndNoHang(t *testing.T) {
	once(t, func(r *run) {
		r.topic(each(6, 5)...)
		r.backlog(20_000, time.Hour)
		c := r.poller(100, 5*second, 0, 1, 2, 3, 4, 5)
		c.style, c.fetchLimit = afterBatch, 5000
		r.pass(105 * second)
		if answer := r.explain(); answer.Health != lagv1.Health_HEALTH_UNKNOWN {
			r.Error(answer.Summary)
		}
	})
}

// sinkAfterTwoCommits is one loop that commits once a minute. Its fetch size decides how evenly its partitions moved.
func (r *run) sinkAfterTwoCommits(fetchLimit int64) {
	r.commitLog = true
	r.topic(20, 10)
	r.backlog(9000, 5*minute)
	c := r.poller(70, minute, 0, 1)
	c.client, c.style, c.fetchLimit = "billing-sink", betweenPolls, fetchLimit
	r.pass(175 * second)
}

func TestUnequalSpeedsOverTwoCommitsAreOneLoop(t *testing.T) {
	once(t, func(r *run) {
		r.sinkAfterTwoCommits(2400)
		if answer := r.expectTrueEstimate(0.05); answer.EtaHighSeconds == nil {
			r.Error(answer.Summary)
		}
	})
}

// Equal speeds look just like two workers, so only the range can be held to the truth.
func TestEqualSpeedsOverTwoCommitsLeaveRoomForOneLoop(t *testing.T) {
	once(t, func(r *run) {
		r.sinkAfterTwoCommits(1100)
		answer := r.expectOutcome(catchingUp)
		if truth := r.untilDrained(time.Hour).Value; truth < answer.GetEtaLowSeconds() || truth > answer.GetEtaHighSeconds() {
			r.Errorf("it took %.0f s, outside the range of: %s", truth, answer.Summary)
		}
	})
}

func TestBurstsAreNotAveragedWithTheSilenceBeforeThem(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(0)
		r.pass(time.Hour, func() { r.logs[0].append(3500, r.now) })
		r.repeat(40*second, func() { r.logs[0].append(400, r.now) })
		r.change(func() { r.join(30, 5*second, 0) })
		r.pass(128 * second)
		r.expectNear("produce rate", r.expectOutcome(catchingUp).ProduceRate, 10, 0.3)
	})
}

func TestAnOddFirstCommitDoesNotHideThatASinkCommitsByCount(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(10, 1)
		c := r.join(1000, second, 0, 1)
		c.style, c.quantum = byCount, 100
		r.logs[0].committed, r.logs[1].committed = lag.Maybe[int64]{}, lag.Maybe[int64]{}
		r.rebalanced()
		r.pass(1100*time.Millisecond, func() { r.logs[0].commit(1, r.now); r.logs[1].commit(1, r.now) })
		r.pass(50 * second)
		if answer := r.explain(); answer.Health == isStalled {
			r.Error(answer.Summary)
		}
	})
}

func TestALoggedCommitAtTheEndSparesAQuietGroupTheWait(t *testing.T) {
	for seed := range uint64(8) {
		simulate(t, seed, service.Config{}, func(r *run) {
			r.commitLog = true
			r.topic(0.5, 0.5)
			r.joinEach(10, 20*second)
			r.pass(10 * minute)
			began := time.Now()
			if answer := r.explain(); answer.Health != healthy || time.Since(began) > 4*second {
				r.Errorf("after %s: %s", time.Since(began), answer.Summary)
			}
		})
	}
}

func TestALongBatchOfOnePartitionConfirmsNoStallOfItsSiblings(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(2, 2)
		c := r.poller(10, second, 0, 1)
		c.style, c.fetchLimit = afterBatch, 5000
		r.pass(5*minute, func() { r.logs[0].append(1000, r.now) })
		r.pass(minute)
		answer := r.explainWith(&lagv1.ExplainStallRequest{StallAfter: durationpb.New(30 * second)})
		if answer.Confidence == lagv1.Confidence_CONFIDENCE_CONFIRMED {
			r.Error(answer.Summary)
		}
		r.expectText(answer.Summary, "one long batch")
	})
}

func TestALongRunDoesNotPutOffTheStallOfAJobThatMissesTwo(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(100)
		cancel := r.runEvery(10*minute, 3*minute)
		r.pass(35*minute, cancel)
		r.pass(15*minute + 25*second) // a pod can take that long to start
		r.expectFirst(healthy, lagv1.Cause_CAUSE_PERIODIC_JOB)
		r.pass(minute)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_NO_MEMBERS)
	})
}

// Retries that came close together are committed close together, which is no rhythm for the next to keep.
func TestARetryIsNotHeldToThePaceOfAnEarlierRun(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = false
		r.topic(50)
		r.addTopic("orders-retry", 0.5)
		r.logs[1].delay = 70 * second
		r.poller(500, second, 0, 1)
		r.pass(2*minute, func() { r.logs[1].rate = 0 })
		r.pass(25*second, func() { r.logs[1].rate = 0.5 })
		for range 12 {
			r.forbidAlarm(r.explain())
			r.pass(5 * second)
		}
	})
}

func TestAFewRetriesBesideABusyTopicAreNoDeficit(t *testing.T) {
	fewSeeds(t, func(r *run) {
		r.topic(40, 25, 12)
		r.addTopic("orders-retry", 0.05, 0.01)
		r.uneven()
		r.logs[3].delay, r.logs[4].delay = 70*second, 70*second
		c := r.poller(500, second, 0, 1, 2, 3, 4)
		c.style, c.quantum = byCount, 2500
		r.rebalanced()
		r.repeat(2*second, func() {
			for _, l := range r.logs[3:] {
				c.commit(l, int64(l.position), r.now)
			}
		})
		r.skip(3 * minute)
		for range 30 {
			r.skip(23 * second)
			r.forbidAlarm(r.glance())
		}
	})
}

func TestCheckpointsThatTakeMostOfTheirIntervalAreNoBacklog(t *testing.T) {
	fewSeeds(t, func(r *run) {
		r.topic(7, 2, 0.45)
		r.uneven()
		c := r.poller(500, 40*second, 0, 1, 2)
		c.style, c.stale, c.hidden = atCheckpoint, 25*second, true
		r.skip(4 * minute)
		for range 12 {
			r.skip(33 * second)
			if answer := r.glance(); answer.Health != healthy {
				r.Error(answer.Summary)
			}
		}
	})
}

func TestSlowCheckpointsExcuseNoPartitionThatCommitsOften(t *testing.T) {
	once(t, func(r *run) {
		r.topic(20)
		r.addTopic("audit", 7)
		r.uneven()
		quick, slow := r.poller(500, second, 0), r.poller(500, 3*minute, 1)
		quick.hidden, slow.hidden, slow.style, slow.stale = true, true, atCheckpoint, 80*second
		r.skip(25*minute, func() { quick.capacity, quick.pollLimit = 10, 10 })
		r.skip(2 * minute)
		r.expectHealth(fallingBehind)
	})
}
