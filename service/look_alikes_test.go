package service_test

import (
	"context"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// These are faults that can pass for the habits of a consumer that works.

func TestAnEarlierOutageMakesNoPeriodicJob(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(1)
		for _, length := range []time.Duration{minute, 20 * minute} {
			r.change(func() { r.join(1000, 5*second, 0); r.rebalanced() })
			r.pass(length, func() { r.members = nil; r.rebalanced() })
			r.pass(30 * minute)
		}
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_NO_MEMBERS)
	})
}

func TestEqualBatchesDoNotMakeAHangHealthy(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(0)
		r.join(1000, 5*second, 0)
		r.explain()
		for range 4 {
			r.pass(10*second, func() { r.logs[0].append(100, r.now) })
		}
		r.pass(10*second, func() { r.hang(0); r.logs[0].append(60, r.now) })
		r.pass(125 * second)
		r.expectText(r.expectHealth(cannotTell).Summary, "a habit or a hang")
	})
}

func TestAnUnreadablePartitionDoesNotHideThatNobodyConsumes(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.steady(func() { r.members = nil; r.rebalanced() })
		r.pass(5*minute, func() { r.logs[3].fault.Status = lagv1.PartitionStatus_PARTITION_STATUS_UNAVAILABLE })
		r.expectHealth(isStalled, lagv1.Cause_CAUSE_PARTITION_UNAVAILABLE, lagv1.Cause_CAUSE_NO_MEMBERS)
	})
}

func TestAPartitionThatSticksAfterAFewCommitsIsJudgedByItsSiblings(t *testing.T) {
	for commits := range 5 {
		once(t, func(r *run) {
			r.commitLog = true
			r.topic(50, 50, 50)
			r.poller(5000, second, 0, 1, 2)
			r.pass(time.Duration(commits)*second + second/2)
			r.pass(second, func() { r.logs[1].hung = true })
			r.expectFirst(isStalled, lagv1.Cause_CAUSE_PARTITION_STUCK)
		})
	}
}

func TestAQuietSiblingsCommitDoesNotClearAMemberlessJobsStall(t *testing.T) {
	for _, every := range []time.Duration{10 * second, minute, 3 * minute} {
		once(t, func(r *run) {
			r.commitLog, r.protocol = true, lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL
			r.topic(50, 0)
			c := r.poller(1000, every, 0, 1)
			c.hidden, c.style, c.stale = true, atCheckpoint, 2*second
			r.pass(5*every+5*second, func() { r.logs[0].hung = true })
			r.pass(15*minute, func() { r.logs[1].append(1, r.now) })
			r.expectHealth(isStalled)
			r.pass(every + 5*second)
			r.expectHealth(isStalled)
		})
	}
}

func TestAStuckPartitionIsNeverCalledSlow(t *testing.T) {
	for stuckFor := 20 * second; stuckFor < 70*second; stuckFor += 7 * second {
		once(t, func(r *run) {
			r.commitLog = true
			r.topic(each(4, 100)...)
			r.poller(2000, 21*second, 0, 1, 2, 3)
			r.pass(10*minute, func() { r.hang(2) })
			r.pass(stuckFor)
			if answer := r.explain(); answer.Health == fallingBehind {
				r.Errorf("after %v: %s", stuckFor, answer.Summary)
			}
		})
	}
}

func TestAHangOfEveryMemberIsNotBlamedOnTheFirstToStop(t *testing.T) {
	for hungFor := 25 * second; hungFor < 60*second; hungFor += 3 * second {
		once(t, func(r *run) {
			r.commitLog = true
			r.topic(20, 20, 20)
			r.joinEach(1000, second)
			r.pass(5*minute, func() { r.hang(0) })
			r.pass(8*second, func() { r.hang(1, 2) })
			r.pass(hungFor - 8*second)
			if answer := r.explain(); answer.Health == isStalled && answer.Findings[0].Cause != lagv1.Cause_CAUSE_COMMITS_STOPPED {
				r.Errorf("after %v: %s", hungFor, answer.Summary)
			}
		})
	}
}

func TestYoungRecordsOnItsSiblingsShowThatAMemberIsNotStuck(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(each(3, 3)...)
		r.join(60, 20*second, 0, 1, 2).oldestFirst = true
		r.pass(minute, func() { r.hang(2) })
		r.pass(5 * minute)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_PARTITION_STUCK)
	})
}

func TestAPartitionThatSticksBetweenStaleCheckpointsIsNotAwaitingItsTurn(t *testing.T) {
	for _, stale := range []time.Duration{3 * second, 15 * second} {
		once(t, func(r *run) {
			r.commitLog = true
			r.topic(100, 30, 100)
			c := r.poller(1000, minute, 0, 1, 2)
			c.hidden, c.style, c.stale = true, atCheckpoint, stale
			r.pass(10*minute, func() { r.hang(1) })
			r.pass(3*minute + 30*second)
			r.expectFirst(isStalled, lagv1.Cause_CAUSE_PARTITION_STUCK)
		})
	}
}

func TestAPartitionThatHasJustStuckBetweenStaleCheckpointsIsNeitherSteadyNorSlow(t *testing.T) {
	for _, every := range []time.Duration{20 * second, 30 * second} {
		for lasted := 55 * second; lasted < 100*second; lasted += 14 * second {
			once(t, func(r *run) {
				r.commitLog = true
				r.topic(5, 5, 5, 5)
				c := r.poller(80, every, 0, 1, 2, 3)
				c.hidden, c.style, c.stale, c.repeats = true, atCheckpoint, 3*second, true
				r.pass(160*second, func() { r.hang(1) })
				r.pass(lasted)
				if answer := r.explain(); answer.Health != isStalled && answer.Health != cannotTell {
					r.Errorf("after %v: %s", lasted, answer.Summary)
				}
			})
		}
	}
}

func TestADrainOfOldPartitionsWhileAddedOnesWaitIsNoDelay(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(6)
		r.backlog(2200, 367*second)
		c := r.join(12, 5*second, 0)
		c.oldestFirst, c.client = true, "billing"
		r.pass(90*second, func() {
			r.logs = append(r.logs, &log{topic: "orders", id: 1, rate: 3, committed: lag.Some[int64](0)})
			r.logs[0].rate, c.logs = 3, r.logs
			r.rebalanced()
		})
		r.pass(125 * second)
		r.expectHealth(lagv1.Health_HEALTH_RECOVERING)
	})
}

func TestTwoCommitsNearTheEndShowThatAMembersOtherPartitionIsStuck(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(5, 5, 5, 5)
		c := r.poller(80, 30*second, 0, 1, 2, 3)
		c.style, c.stale, c.repeats = atCheckpoint, 12*second, true
		r.pass(160*second, func() { r.hang(1) })
		r.pass(110 * second)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_PARTITION_STUCK)
	})
}

// Kafka Streams and Flink give a record its input's timestamp, which may be hours old.
func TestYoungTransactionsOfBackdatedRecordsAreNoStall(t *testing.T) {
	for _, batchEvery := range []time.Duration{0, 2 * second} {
		atEveryPhase(t, func(r *run) {
			r.topic(100)
			r.logs[0].backdate, r.logs[0].batchEvery = time.Hour, batchEvery
			r.join(1500, second, 0)
			r.repeat(30*second, func() { r.logs[0].openAt = lag.Some(r.logs[0].end) })
			r.pass(160*second + second/10)
			r.forbidAlarm(r.explain())
		})
	}
}

func TestTheCommitLogDatesAQuietTransactionOfBackdatedRecords(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(100)
		r.logs[0].backdate = time.Hour
		r.join(1500, second, 0)
		r.pass(5*minute, func() { r.logs[0].openAt = lag.Some(r.logs[0].end) })
		r.pass(second, r.stopTraffic)
		r.pass(20 * second)
		r.forbidAlarm(r.explain())
		r.pass(2 * minute)
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_OPEN_TRANSACTION)
	})
}

func TestItsCoordinatorDatesATransactionWhateverItsRecordsSay(t *testing.T) {
	for name, c := range map[string]struct {
		backdate, open time.Duration
		window         *durationpb.Duration
		want           lagv1.Health
	}{
		"young and backdated, at a glance":  {time.Hour, 2 * second, durationpb.New(0), healthy},
		"young and backdated, and silent":   {time.Hour, 2 * second, nil, healthy},
		"old, with stamps from before 2001": {40 * 365 * 24 * time.Hour, 5 * minute, nil, isStalled},
	} {
		t.Run(name, func(t *testing.T) {
			once(t, func(r *run) {
				r.commitLog = false
				r.topic(100)
				l := r.logs[0]
				l.backdate = c.backdate
				r.join(1500, second, 0)
				r.pass(minute, func() { l.openAt, l.openedAt = lag.Some(l.end), r.now })
				r.pass(c.open, r.stopTraffic)
				if answer := r.explainWith(&lagv1.ExplainStallRequest{Window: c.window}); answer.Health != c.want {
					r.Errorf("want %v: %s", c.want, answer.Summary)
				}
				if answer := r.estimate(&lagv1.EstimateCatchUpRequest{Window: c.window}); (answer.Outcome == lagv1.Outcome_OUTCOME_STALLED) != (c.want == isStalled) {
					r.Errorf("the estimate disagrees: %s", answer.Summary)
				}
			})
		})
	}
}

func TestOneGlanceAtTimestampsConfirmsNoOpenTransaction(t *testing.T) {
	once(t, func(r *run) {
		r.topic(100)
		r.logs[0].backdate = time.Hour
		r.join(1500, second, 0)
		r.pass(minute, func() { r.logs[0].openAt = lag.Some(r.logs[0].end) })
		r.pass(2 * second)
		hurried, cancel := context.WithTimeout(r.Context(), 100*time.Millisecond)
		defer cancel()
		answer, err := r.api.ExplainStall(hurried, &lagv1.ExplainStallRequest{Group: "g"})
		r.checkAnswer(answer, err)
		r.expectText(answer.Summary, "probably stalled, unless its records carry old timestamps")
		r.forbidAlarm(r.glance())
	})
}

func TestOnePartitionShowsThatATopicIsBackdated(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = false
		r.topic(100, 100)
		r.logs[0].backdate, r.logs[1].backdate = time.Hour, time.Hour
		r.join(1500, second, 0, 1)
		r.pass(minute, func() { r.hang(1) })
		r.pass(20*second, func() { r.logs[1].rate = 0 })
		r.forbidAlarm(r.explainWith(&lagv1.ExplainStallRequest{StallAfter: durationpb.New(5 * minute)}))
	})
}

// For a while after traffic falls through a consumer's capacity, its backlog shrinks and yet gets no younger.
func TestAGroupThatOnceKeptUpHoldsNoDeliberateDelay(t *testing.T) {
	for _, outage := range []time.Duration{80 * second, 5 * minute} {
		once(t, func(r *run) {
			r.commitLog = true
			r.topic(40)
			r.join(50, second, 0)
			r.pass(10*minute, func() { r.hang(0); r.logs[0].rate = 50 })
			r.pass(outage, func() { r.logs[0].hung = false })
			r.pass(minute, func() { r.logs[0].rate = 25 })
			r.pass(45 * second)
			r.expectTrueEstimate(0.1)
		})
	}
}

func TestTheRangeAllowsThatAnOpenTransactionsRecordsNeedNotBeRead(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(100)
		r.backlog(20_000, 200*second)
		r.join(200, second, 0)
		r.pass(30*second, func() { r.logs[0].openAt = lag.Some(r.logs[0].end - 12_000) })
		answer := r.expectOutcome(catchingUp)
		// Should that transaction end and the next be as long, 5,000 records and the traffic are all there is to clear.
		if low := answer.GetEtaLowSeconds(); low > 50 || low < 35 {
			r.Error(answer.Summary)
		}
	})
}

func TestAConsumerThatHasPassedAnOpenTransactionMustReadItAll(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(100)
		l := r.logs[0]
		r.backlog(60_000, 10*minute)
		l.openAt = lag.Some[int64](0)
		r.join(0, time.Hour, 0)
		var at int64
		r.repeat(5*second, func() { at += 1000; l.commit(at, r.now) })
		r.pass(62 * second)
		answer := r.expectOutcome(catchingUp)
		if answer.GetEtaLowSeconds() < answer.GetEtaSeconds()/2 {
			r.Error(answer.Summary)
		}
	})
}

func TestAWrongClockOnOnePartitionHidesNoStallOnAnother(t *testing.T) {
	for _, slowBy := range []time.Duration{-10 * second, 30 * second} {
		atEveryPhase(t, func(r *run) {
			r.topic(100, 100)
			r.logs[0].backdate = slowBy
			r.joinEach(1500, second)
			r.pass(minute, func() { r.hang(1) })
			r.pass(20*second, func() { r.logs[1].rate = 0 })
			r.pass(30 * minute)
			r.expectFirst(isStalled, lagv1.Cause_CAUSE_MEMBER_STUCK)
		})
	}
}

func TestAJumpToTheVeryStartOfTheLogIsNoSpeed(t *testing.T) {
	for _, after := range []time.Duration{2 * second, 20 * second, 50 * second} {
		t.Run(after.String(), func(t *testing.T) {
			once(t, func(r *run) {
				r.commitLog = true
				r.topic(100)
				l := r.logs[0]
				r.backlog(300_000, 50*minute)
				r.join(80, 30*second, 0)
				r.pass(3*minute, func() { l.start = 100_000; l.seek(l.start, r.now) })
				r.pass(after)
				r.expectOutcome(never)
			})
		})
	}
}

func TestADeployMayHaveBroughtInADelay(t *testing.T) {
	for _, rate := range []float64{100, 25} {
		once(t, func(r *run) {
			r.commitLog = true
			r.topic(50)
			r.poller(5000, second, 0)
			r.pass(5*minute, func() { r.logs[0].delay = 3 * minute }, r.rebalanced)
			r.pass(12*minute, func() { r.logs[0].rate = rate })
			r.pass(90 * second)
			r.expectFirst(isBehind, lagv1.Cause_CAUSE_STEADY_DELAY)
		})
	}
}

// A transaction's marker is stamped by the broker, and may be the only recent timestamp in its log.
func TestOneRecentTimestampDoesNotVouchForBackdatedRecords(t *testing.T) {
	for after := 35 * second; after < 2*minute; after += 7 * second {
		once(t, func(r *run) {
			r.commitLog = true
			r.topic(1.5, 1.5, 1.5)
			for _, l := range r.logs {
				l.backdate, l.poisson = time.Hour, true
			}
			r.join(100, 5*second, 0, 1, 2)
			r.pass(5*minute, func() {
				for _, l := range r.logs {
					l.backdate = 0
					l.append(1, r.now)
					l.backdate = time.Hour
				}
			})
			r.pass(after)
			r.expectHealth(healthy)
		})
	}
}
