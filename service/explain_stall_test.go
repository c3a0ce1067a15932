package service_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

func (r *run) expectHealth(want lagv1.Health, found ...lagv1.Cause) *lagv1.ExplainStallResponse {
	r.Helper()
	answer := r.explain()
	if answer.Health != want {
		r.Fatalf("health is %v, want %v: %s", answer.Health, want, answer.Summary)
	}
	for _, cause := range found {
		if !slices.Contains(causes(answer), cause) {
			r.Fatalf("found %v, want %v: %s", causes(answer), cause, answer.Summary)
		}
	}
	return answer
}

// explainPatiently does as an answer advises while it leaves a question open. It shows each answer to check.
func (r *run) explainPatiently(open func(*lagv1.ExplainStallResponse) bool, check func(*lagv1.ExplainStallResponse)) *lagv1.ExplainStallResponse {
	r.Helper()
	answer := r.explain()
	if check(answer); open(answer) && answer.SuggestedWindowSeconds != nil {
		answer = r.explainWith(&lagv1.ExplainStallRequest{Window: durationpb.New(lag.Seconds(answer.GetSuggestedWindowSeconds()))})
		check(answer)
	}
	return answer
}

// expectNoAlarm wants a verdict too. Only sampling may need the longer window that it asks for.
func (r *run) expectNoAlarm() *lagv1.ExplainStallResponse {
	r.Helper()
	answer := r.explainPatiently(func(a *lagv1.ExplainStallResponse) bool { return a.Health == cannotTell && !r.commitLog }, r.forbidAlarm)
	if answer.Health == cannotTell {
		r.Fatalf("no verdict: %s", answer.Summary)
	}
	return answer
}

func (r *run) forbidAlarm(answer *lagv1.ExplainStallResponse) {
	r.Helper()
	alarming := slices.ContainsFunc(answer.Findings, func(f *lagv1.Finding) bool { return f.Severity != lagv1.Severity_SEVERITY_INFO })
	if answer.Health == isStalled || answer.Health == fallingBehind || alarming {
		r.Fatalf("%v with %v: %s", answer.Health, causes(answer), answer.Summary)
	}
}

func TestWhetherMoreConsumersHelp(t *testing.T) {
	for cause, want := range map[lagv1.Cause]bool{
		lagv1.Cause_CAUSE_HOT_PARTITION: false, lagv1.Cause_CAUSE_OPEN_TRANSACTION: false,
		lagv1.Cause_CAUSE_PARTITION_STUCK: false, lagv1.Cause_CAUSE_UNDER_CAPACITY: true,
	} {
		t.Run(cause.String(), func(t *testing.T) {
			atEveryPhase(t, func(r *run) {
				incidents[cause].stage(r, true)
				answer := r.explain()
				if answer.MoreConsumersHelp == nil || answer.GetMoreConsumersHelp() != want || want && !strings.Contains(answer.ScalingAdvice, "up to 6") {
					r.Errorf("want %t: %s", want, answer.ScalingAdvice)
				}
			})
		})
	}
}

func TestIdleGroupIsHealthy(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(0)
		r.backlog(1000, 9*time.Hour)
		r.logs[0].seek(1000, r.now.Add(-5*time.Hour))
		r.join(1000, second, 0)
		if answer := r.expectHealth(healthy); len(answer.Findings) > 0 {
			r.Errorf("found %v", causes(answer))
		}
	})
}

func TestGroupWithoutMembersThatCommitsIsNeverAlarming(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.protocol = lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL
		r.topic(100, 100)
		r.join(1000, minute, 0).hidden = true
		r.join(1000, minute, 1).hidden = true
		r.pass(3 * minute)
		for range 12 {
			r.expectNoAlarm()
			r.pass(7 * second)
		}
	})
}

func TestTransactionsThatOpenAndCloseAreNeverAlarming(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(100)
		r.join(1500, 5*second, 0)
		r.repeat(30*second, func() { r.logs[0].openAt = lag.Some(r.logs[0].end) })
		r.pass(150 * second)
		for range 20 {
			r.expectNoAlarm()
			r.pass(4 * second)
		}
	})
}

func TestHealthyTrafficOfAnyShapeIsNeverAlarming(t *testing.T) {
	for name, shape := range map[string]func(*log){
		"sparse":        func(l *log) { l.rate = 0.1 },
		"small batches": func(l *log) { l.batchEvery = second },
		"large batches": func(l *log) { l.batchEvery = 10 * second },
		"backdated":     func(l *log) { l.backdate = 1000 * time.Hour },
	} {
		t.Run(name, func(t *testing.T) {
			atEveryPhase(t, func(r *run) {
				r.jitter = 0.2
				r.topic(100, 100, 100)
				for _, l := range r.logs {
					shape(l)
				}
				r.join(600, []time.Duration{second, 5 * second, 30 * second}[r.random.IntN(3)], 0, 1, 2)
				r.pass(150 * second)
				for range 6 {
					r.expectNoAlarm()
					r.pass(7 * second)
				}
			})
		})
	}
}

func TestLagIsJudgedInTimeAndNotInRecords(t *testing.T) {
	t.Run("a second of heavy traffic", func(t *testing.T) {
		atEveryPhase(t, func(r *run) {
			r.topic(10_000)
			r.backlog(10_000, second)
			r.join(10_000, second/2, 0)
			r.pass(minute)
			r.expectHealth(healthy)
		})
	})
	t.Run("a few old records", func(t *testing.T) {
		atEveryPhase(t, func(r *run) {
			r.topic(0)
			r.logs[0].append(100, r.now.Add(-10*minute))
			r.join(0, second, 0)
			r.expectHealth(isStalled, lagv1.Cause_CAUSE_COMMITS_STOPPED)
		})
	})
}

func TestStuckPartitionIsNamedWithOffsetAndOwner(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		incidents[lagv1.Cause_CAUSE_PARTITION_STUCK].stage(r, true)
		if young := r.explain(); young.Confidence != likely {
			r.Errorf("a stall younger than stall_after is %v", young.Confidence)
		}
		r.pass(2 * minute)
		f := r.explain().Findings[0]
		offset := f.Evidence[0]
		if len(f.Partitions) != 1 || f.Partitions[0].Partition != 1 || !slices.Equal(f.MemberIds, []string{"m0"}) ||
			offset.Name != "committed_offset" || int64(offset.GetNumber()) != r.logs[1].committed.Value ||
			f.Confidence != confirmed {
			r.Errorf("want orders/1 of m0 at %d, confirmed: %v", r.logs[1].committed.Value, f)
		}
	})
}

func TestPartitionStuckBesideSiblingsThatDrainTogether(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(100, 100, 100)
		r.backlog(50_000, minute)
		r.join(300, second, 0, 1, 2).perPartition = true
		r.hang(2)
		r.pass(30 * second)
		r.expectHealth(isStalled, lagv1.Cause_CAUSE_PARTITION_STUCK)
	})
}

func TestTwoCausesAtOnceAreBothFound(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(100, 900, 100)
		r.joinEach(500, second)
		r.pass(10*second, func() { r.logs[2].openAt = lag.Some(r.logs[2].end) })
		r.pass(3 * minute)
		r.expectHealth(isStalled, lagv1.Cause_CAUSE_HOT_PARTITION, lagv1.Cause_CAUSE_OPEN_TRANSACTION)
	})
}

func TestPartitionsWaitingTheirTurnAreNotStuck(t *testing.T) {
	for _, client := range []string{"consumer-g-1", "app"} {
		for _, fetch := range []float64{3000, 10_000, 25_000} {
			atEveryPhase(t, func(r *run) {
				r.topic(each(6, 20)...)
				r.backlog(100_000, time.Hour)
				c := r.join(1200, 5*second, 0, 1, 2, 3, 4, 5)
				c.client, c.fetch = client, fetch
				r.pass(20 * second)
				for range 8 {
					r.expectHealth(recovering)
					r.pass(17 * second)
				}
			})
		}
	}
}

func TestTooLittleSeenIsUnknownAndSaysWhatWasNotChecked(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(100)
		r.join(1000, minute, 0).nextCommit = r.now.Add(minute)
		r.pass(10 * second)
		answer := r.expectHealth(cannotTell)
		if unchecked(answer, lagv1.Cause_CAUSE_COMMITS_STOPPED) == "" || answer.SuggestedWindowSeconds == nil || answer.MoreConsumersHelp != nil {
			r.Errorf("want an open question and a window: %v", answer)
		}
	})
}

func TestBurstAfterAnEarlierSilenceIsNotTraffic(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(0)
		r.join(30, second/2, 0)
		r.explain()
		r.pass(second, func() { r.logs[0].append(10, r.now) })
		r.pass(20*second, func() { r.logs[0].append(1200, r.now) })
		r.pass(second / 2)
		r.expectHealth(recovering, lagv1.Cause_CAUSE_BURST)
	})
}

func TestTransactionThatComesOfAgeInTheWindowIsFound(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(0)
		r.join(1000, second, 0)
		r.logs[0].openAt = lag.Some[int64](0)
		r.logs[0].append(10, r.now)
		if answer := r.explainWith(&lagv1.ExplainStallRequest{StallAfter: durationpb.New(3 * second)}); !slices.Contains(causes(answer), lagv1.Cause_CAUSE_OPEN_TRANSACTION) {
			r.Error(answer.Summary)
		}
	})
}

func TestIdlePartitionsDoNotMakeTheBusyOnesHot(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(100, 100, 100, 0, 0, 0)
		r.join(100, second, 0, 1, 2, 3, 4, 5).fetch = 20
		r.pass(minute)
		if answer := r.explain(); causes(answer)[0] != lagv1.Cause_CAUSE_UNDER_CAPACITY {
			r.Error(answer.Summary)
		}
	})
}

func TestFormerConsumerGroupThatStillCommitsIsNotAbandoned(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(100)
		r.join(1000, 3*second, 0).hidden = true
		r.pass(10 * second)
		r.expectHealth(healthy)
	})
}

func TestRebalanceLoopIsSeenAtAnySpeedWithinOneWindow(t *testing.T) {
	for _, every := range []time.Duration{second / 2, 2500 * time.Millisecond} {
		atEveryPhase(t, func(r *run) {
			r.steady(func() {})
			r.repeat(every, func() {
				if len(r.members) > 2 {
					r.members = r.members[:2]
				} else {
					r.join(1000, second)
				}
			})
			r.commitLog = false
			r.expectHealth(healthy, lagv1.Cause_CAUSE_REBALANCE_LOOP)
		})
	}
}

func TestOneRestartIsNoRebalanceLoop(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(100, 100)
		for range 2 {
			r.pass(5*second, func() { r.join(1000, second, 0); r.rebalanced() })
			r.pass(second, func() { r.join(1000, second, 1); r.rebalanced() })
			r.pass(10 * second)
			if len(r.rebalances) == 2 {
				r.change(func() { r.members = nil; r.rebalanced() })
			}
		}
		r.expectNoAlarm()
	})
}

func TestGroupWhoseWholeBacklogExpiredIsNotHealthy(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(0)
		r.backlog(500, time.Hour)
		r.logs[0].start = 500
		r.expectHealth(cannotTell, lagv1.Cause_CAUSE_RECORDS_EXPIRED)
	})
}

func TestRecordInFlightAtEveryCommitIsNoOffByOne(t *testing.T) {
	for _, rate := range []float64{2, 10} {
		atEveryPhase(t, func(r *run) {
			r.topic(rate)
			r.backlog(1, 0)
			r.join(rate, second, 0)
			r.pass(20 * second)
			r.expectNoAlarm()
		})
	}
}

func TestStuckPartitionWithBackdatedRecordsIsNotHealthy(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.steady(func() {
			r.hang(1)
			r.logs[1].backdate = time.Hour
		})
		r.pass(30 * second)
		r.expectHealth(isStalled, lagv1.Cause_CAUSE_PARTITION_STUCK)
	})
}

func TestOneLateCommitIsNotFallingBehind(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(50)
		c := r.join(500, minute, 0)
		c.nextCommit = r.now.Add(5 * second)
		r.pass(119*second, func() { r.hang(0) })
		r.pass(7*second, func() { r.logs[0].hung = false })
		r.pass(20 * second)
		r.expectNoAlarm()
	})
}

func TestTrafficThatHopsBetweenPartitionsIsNeverAlarming(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(each(6, 0)...)
		r.join(150, 5*second, 0, 1, 2).perPartition = true
		r.join(150, 5*second, 3, 4, 5).perPartition = true
		r.repeat(5700*time.Millisecond, func() {
			busy := r.random.IntN(len(r.logs))
			for i, l := range r.logs {
				l.rate = either(i == busy, 110.0, 0)
			}
		})
		r.pass(minute)
		for range 8 {
			r.expectNoAlarm()
			r.pass(5 * second)
		}
	})
}

func TestWindowThatEndsInASpurtIsNotFallingBehind(t *testing.T) {
	for _, into := range []time.Duration{second, 1500 * time.Millisecond} {
		atEveryPhase(t, func(r *run) {
			r.topic(0)
			r.join(70, second/4, 0)
			ticks := 0
			r.repeat(second, func() {
				r.logs[0].rate = either(ticks%18 < 2, 180.0, 0)
				ticks++
			})
			r.pass(72*second + into - 4*second)
			if answer := r.explainWith(&lagv1.ExplainStallRequest{Window: durationpb.New(4 * second)}); answer.Health == fallingBehind {
				r.Error(answer.Summary)
			}
		})
	}
}
