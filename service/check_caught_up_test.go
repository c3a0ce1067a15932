package service_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	yes       = lagv1.Verdict_VERDICT_CAUGHT_UP
	behind    = lagv1.Verdict_VERDICT_BEHIND
	undecided = lagv1.Verdict_VERDICT_UNKNOWN
)

func waiting(d time.Duration) *lagv1.CheckCaughtUpRequest {
	return &lagv1.CheckCaughtUpRequest{Wait: durationpb.New(d)}
}

func (r *run) expectVerdict(request *lagv1.CheckCaughtUpRequest, want lagv1.Verdict, words ...string) *lagv1.CheckCaughtUpResponse {
	r.Helper()
	answer := r.gate(request)
	if answer.Verdict != want || answer.CaughtUp != (want == yes) {
		r.Fatalf("verdict is %v, want %v: %s", answer.Verdict, want, answer.Summary)
	}
	for _, word := range words {
		if !strings.Contains(answer.Summary, word) {
			r.Errorf("the summary lacks %q: %s", word, answer.Summary)
		}
	}
	return answer
}

func once(t *testing.T, scenario func(*run)) {
	t.Helper()
	simulate(t, 1, service.Config{}, scenario)
}

func TestGatePassesAHealthyBusyGroupWithinOneCommit(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(100, 100)
		r.joinEach(1000, 5*second)
		r.pass(minute)
		if answer := r.expectVerdict(&lagv1.CheckCaughtUpRequest{}, yes); answer.WaitedSeconds > 5.5 {
			r.Errorf("waited %v s", answer.WaitedSeconds)
		}
	})
}

func TestGatePassesWithinASecondOfTheCommitThatFinishesTheBacklog(t *testing.T) {
	once(t, func(r *run) {
		r.topic(0)
		r.backlog(30_000, minute)
		r.join(1000, second, 0)
		r.expectVerdict(waiting(minute), yes)
		if commits := r.logs[0].commits; time.Since(commits[len(commits)-1].Time) > second || commits[len(commits)-1].Offset.Value != 30_000 {
			r.Errorf("passed at %v, after the commit %v", time.Now(), commits[len(commits)-1])
		}
	})
}

func TestGateDoesNotPassAConsumerThatReachesTheOldEndAMinuteLate(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(100)
		r.backlog(5400, minute)
		r.join(90, second, 0)
		r.expectVerdict(waiting(3*minute), behind, "pending on orders/0")
	})
}

func TestGateNeedsALongerWaitForMembersThatCommitOutOfStep(t *testing.T) {
	once(t, func(r *run) {
		r.topic(each(4, 100)...)
		for i := range 4 {
			r.join(1000, 30*second, i).nextCommit = r.now.Add(time.Duration(i) * 7500 * time.Millisecond)
		}
		r.pass(61 * second)
		r.expectVerdict(&lagv1.CheckCaughtUpRequest{}, behind, "longer wait")
		r.expectVerdict(waiting(70*second), yes)
	})
}

func TestGateEstimatesTheTimeLeft(t *testing.T) {
	once(t, func(r *run) {
		r.topic(100)
		r.backlog(30_000, 5*minute)
		r.join(400, second, 0)
		answer := r.expectVerdict(waiting(20*second), behind)
		r.expectNear("eta", answer.EtaSeconds, 80, 0.1)
	})
}

func TestGateKeepsTheTopicOfAMemberThatLeaves(t *testing.T) {
	once(t, func(r *run) {
		r.topic(0)
		r.addTopic("refunds", 0)
		r.backlog(10, minute)
		r.logs[0].seek(10, r.now)
		r.logs[1].committed = lag.Maybe[int64]{}
		r.joinEach(0, second)
		time.AfterFunc(second, func() { r.change(func() { r.members = r.members[:1] }) })
		r.expectVerdict(&lagv1.CheckCaughtUpRequest{}, behind, "refunds/0", "allow_uncommitted")
	})
}

func TestGateNeedsNamedTopicsDuringAClassicRebalance(t *testing.T) {
	once(t, func(r *run) {
		r.topic(0)
		r.join(100, second, 0)
		r.state = lagv1.GroupState_GROUP_STATE_REBALANCING
		r.expectVerdict(waiting(0), undecided, "topics")
		r.expectVerdict(&lagv1.CheckCaughtUpRequest{Topics: []string{"orders"}}, yes)
		r.expectVerdict(&lagv1.CheckCaughtUpRequest{Topics: []string{"orders"}, MinMembers: 1}, undecided, "min_members")
	})
}

func TestGateRetriesAMissingGroupAndAnUnreachableCluster(t *testing.T) {
	for _, reason := range []lag.Reason{lag.GroupNotFound, lag.KafkaUnavailable} {
		once(t, func(r *run) {
			r.topic(0)
			r.fail = lag.Errorf(reason, "the cause")
			if answer := r.expectVerdict(&lagv1.CheckCaughtUpRequest{}, undecided, "the cause"); answer.WaitedSeconds != 8 {
				r.Errorf("waited %v s", answer.WaitedSeconds)
			}
			time.AfterFunc(3*second, func() { r.change(func() { r.fail = nil }) })
			r.expectVerdict(&lagv1.CheckCaughtUpRequest{}, yes)
		})
	}
}

func TestGateAnswersBeforeTheCallersDeadline(t *testing.T) {
	once(t, func(r *run) {
		r.topic(100)
		r.pass(second)
		ctx, cancel := context.WithTimeout(r.Context(), 3*second)
		defer cancel()
		answer, err := r.api.CheckCaughtUp(ctx, &lagv1.CheckCaughtUpRequest{Group: "g", Wait: durationpb.New(minute)})
		if err != nil || answer.Verdict != behind || answer.WaitedSeconds < 2 {
			r.Errorf("got %v, %v", answer, err)
		}
	})
}

func TestWaitingGateAnswersUnknownWhenTheServiceDrains(t *testing.T) {
	once(t, func(r *run) {
		r.topic(100)
		r.pass(second)
		time.AfterFunc(2*second, r.api.Drain)
		if answer := r.expectVerdict(waiting(minute), undecided, "shutting down"); answer.WaitedSeconds != 2 {
			r.Errorf("waited %v s", answer.WaitedSeconds)
		}
	})
}

func TestEveryLimitMustHold(t *testing.T) {
	once(t, func(r *run) {
		r.topic(0)
		r.backlog(200, minute)
		limits := func(pending int64, age time.Duration) *lagv1.CheckCaughtUpRequest {
			return &lagv1.CheckCaughtUpRequest{Wait: durationpb.New(0), MaxPending: &pending, MaxTimeLag: durationpb.New(age)}
		}
		r.expectVerdict(limits(200, 61*second), yes)
		r.expectVerdict(limits(199, 61*second), behind, "max_pending")
		r.expectVerdict(limits(200, 59*second), behind, "max_time_lag")
	})
}

func TestGateDoesNotPassWhenTheLogGrowsPastAStrayCommit(t *testing.T) {
	once(t, func(r *run) {
		r.topic(100)
		r.backlog(1611, minute)
		r.logs[0].seek(2020, r.now)
		r.expectVerdict(waiting(8*second), undecided, "beyond the end", "grown past")
	})
}

func TestGateWarnsOfExpiredRecordsThatTheGroupJumpsDuringTheCall(t *testing.T) {
	once(t, func(r *run) {
		r.topic(0)
		r.backlog(1000, minute)
		r.logs[0].start = 600
		time.AfterFunc(second, func() { r.change(func() { r.join(1000, second, 0) }) })
		for _, sawTheLoss := range []bool{true, false} {
			if answer := r.expectVerdict(&lagv1.CheckCaughtUpRequest{}, yes); hasWarning(answer.Warnings, "RECORDS_SKIPPED") != sawTheLoss {
				t.Errorf("the call saw the loss: %t, and its warnings are %v", sawTheLoss, answer.Warnings)
			}
		}
	})
}

func TestWaitingGateIgnoresAnUncommittedPartitionThatHoldsNoRecords(t *testing.T) {
	once(t, func(r *run) {
		r.topic(0, 0)
		r.backlog(400, minute)
		r.logs[0].markers, r.logs[0].committed = 400, lag.Maybe[int64]{}
		r.join(100, second, 1)
		r.expectVerdict(waiting(minute), yes)
	})
}

func TestAMemberThatHangsDuringTheWaitShutsTheGate(t *testing.T) {
	for hangs, want := range map[bool]lagv1.Verdict{true: behind, false: yes} {
		atEveryPhase(t, func(r *run) {
			r.topic(10, 10)
			r.change(func() {
				r.logs[1].append(1500, r.now)
				r.joinEach(30, 5*second)
				r.after(15*second, func() { r.logs[0].hung = hangs })
			})
			r.expectVerdict(waiting(2*minute), want)
		})
	}
}

func TestARecordStampedAheadIsAsOldAsTheCallHasSeenIt(t *testing.T) {
	once(t, func(r *run) {
		r.topic(0)
		r.change(func() { r.logs[0].append(1, r.now.Add(30*second)) })
		r.expectVerdict(&lagv1.CheckCaughtUpRequest{Wait: durationpb.New(33 * second), MaxTimeLag: durationpb.New(5 * second)}, behind, "33s old")
	})
}

func TestMaxTimeLagAllowsForAProducerWhoseClockIsAhead(t *testing.T) {
	for name, c := range map[string]struct {
		ahead, behind time.Duration
		want          lagv1.Verdict
	}{
		"it hides a backlog":           {time.Hour, time.Hour + 20*second, undecided},
		"it hides the last of a limit": {30 * second, 70 * second, undecided},
		"the limit has room for it":    {30 * second, 50 * second, yes},
	} {
		t.Run(name, func(t *testing.T) {
			once(t, func(r *run) {
				r.topic(1)
				r.change(func() { r.logs[0].backdate = -c.ahead })
				r.skip(c.behind)
				r.expectVerdict(&lagv1.CheckCaughtUpRequest{Wait: durationpb.New(2 * second), MaxTimeLag: durationpb.New(minute)}, c.want)
			})
		})
	}
}

func TestOneRecordStampedYearsAheadShutsAGateOnlyUntilItIsRead(t *testing.T) {
	once(t, func(r *run) {
		r.topic(0)
		r.change(func() {
			for _, ahead := range []time.Duration{0, 10_000 * time.Hour, 0} {
				r.logs[0].append(1, r.now.Add(ahead))
			}
			r.after(5*second, func() { r.logs[0].seek(2, r.now) })
		})
		r.expectVerdict(&lagv1.CheckCaughtUpRequest{Wait: durationpb.New(0), MaxTimeLag: durationpb.New(minute)}, undecided, "stamped in the future")
		r.expectWaited(r.expectVerdict(&lagv1.CheckCaughtUpRequest{MaxTimeLag: durationpb.New(minute)}, yes).GetWaitedSeconds(), 5)
	})
}

func TestAPartitionMustQualifyAgainAfterAnothersDrain(t *testing.T) {
	for name, stage := range map[string]func(r *run, hangs bool){
		"it was idle as the call began": func(r *run, hangs bool) {
			r.logs[0].hung = hangs
			r.after(10*second, func() { r.logs[0].rate = 5 })
		},
		"it committed once": func(r *run, hangs bool) {
			r.logs[0].append(5, r.now)
			r.after(6*second, func() { r.logs[0].rate, r.logs[0].hung = 5, hangs })
		},
	} {
		for hangs, want := range map[bool]lagv1.Verdict{true: behind, false: yes} {
			t.Run(fmt.Sprintf("%s, hangs=%t", name, hangs), func(t *testing.T) {
				atEveryPhase(t, func(r *run) {
					r.topic(0, 0)
					r.change(func() {
						r.logs[1].append(500, r.now)
						r.joinEach(10, 5*second)
						stage(r, hangs)
					})
					if answer := r.expectVerdict(waiting(70*second), want); strings.Contains(answer.Summary, "fell just short") {
						t.Errorf("a hung partition is said to be nearly there: %s", answer.Summary)
					}
				})
			})
		}
	}
}

func TestAPartitionMustQualifyAgainAfterAWaitForMembers(t *testing.T) {
	once(t, func(r *run) {
		r.topic(0, 0)
		r.change(func() {
			r.join(10, second, 0)
			r.after(5*second, func() { r.logs[0].rate, r.logs[0].hung = 5, true })
			r.after(minute, func() { r.join(10, second, 1) })
		})
		r.expectVerdict(&lagv1.CheckCaughtUpRequest{Wait: durationpb.New(70 * second), MinMembers: 2}, behind, "orders/0")
	})
}

func TestBurstsOnOnePartitionDoNotKeepSlowMembersFromQualifyingTogether(t *testing.T) {
	fewSeeds(t, func(r *run) {
		r.topic(0, 10, 10, 10)
		r.join(100, second, 0)
		for i := 1; i <= 3; i++ {
			r.join(100, minute, i).nextCommit = r.now.Add(time.Duration(i) * 20 * second)
		}
		r.repeat(30*second, func() { r.logs[0].append(2000, r.now) })
		r.skip(2*minute + time.Duration(r.random.IntN(60))*second)
		r.expectVerdict(waiting(130*second), yes)
	})
}

// blindToTimestamps is a cluster that answers no look-up.
type blindToTimestamps struct{ *world }

func (b blindToTimestamps) History(ctx context.Context, s *lag.Snapshot, q lag.HistoryQuery) lag.History {
	q.Probes = nil
	return b.world.History(ctx, s, q)
}

func TestAYesSaysWhenProducersClocksCouldNotBeChecked(t *testing.T) {
	once(t, func(r *run) {
		r.topic(0)
		r.backlog(10, second)
		r.through(blindToTimestamps{r.world})
		if answer := r.expectVerdict(&lagv1.CheckCaughtUpRequest{MaxTimeLag: durationpb.New(minute)}, yes); !hasWarning(answer.Warnings, "RECORDS_NOT_READ") {
			t.Errorf("the warnings are %v", answer.Warnings)
		}
	})
}

func TestOnlyItsOwnTopicOrOwnerExcusesAPartitionThatFellSilent(t *testing.T) {
	for name, holdTheGate := range map[string]func(*run){
		"another topic has slow commits": func(r *run) {
			r.addTopic("refunds", 5)
			r.join(100, minute, 2).nextCommit = r.now.Add(50 * second)
		},
		"a sibling awaits a member": func(r *run) {
			r.logs[1].append(10, r.now)
			r.after(50*second, func() { r.join(100, second, 1) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			once(t, func(r *run) {
				r.topic(0, 0)
				r.join(100, second, 0)
				r.pass(0, func() { r.hang(0); holdTheGate(r) })
				r.pass(second)
				r.meanwhile(2*second, func() { r.logs[0].append(5000, r.now) })
				r.expectVerdict(waiting(70*second), behind, "orders/0")
			})
		})
	}
}

func TestHealthyMembersThatAreNeverAtTheEndTogetherPass(t *testing.T) {
	for name, stage := range map[string]func(*run){
		"commits land 7s behind": func(r *run) {
			r.topic(each(12, 20)...)
			r.joinEach(1000, 5*second)
			for _, m := range r.members {
				m.style, m.stale = atCheckpoint, 7*second
			}
		},
		"a deploy is rolling": func(r *run) {
			r.topic(each(12, 10)...)
			r.joinEach(1000, 30*second)
			r.repeat(5*second, func() { r.members[r.random.IntN(12)].id += "+" })
		},
		"each reads a quiet topic": func(r *run) {
			for i := range 30 {
				r.addTopic(fmt.Sprint("t", i), 1.0/60)
			}
			r.uneven()
			r.joinEach(100, 30*second)
		},
	} {
		t.Run(name, func(t *testing.T) {
			fewSeeds(t, func(r *run) {
				stage(r)
				r.skip(2 * minute)
				r.expectVerdict(waiting(70*second), yes)
			})
		})
	}
}
