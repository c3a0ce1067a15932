package service_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service"
	"github.com/lagquery/lagquery/service/lag"
)

// commitEvery has a writer that is no member commit to the first log, for as long as offset gives one.
func (r *run) commitEvery(period time.Duration, offset func() lag.Maybe[int64]) {
	r.repeat(period, func() {
		if next := offset(); next.Known {
			r.logs[0].commit(next.Value, r.now)
		}
	})
}

// shareGroupID starts a writer at the end of a busy log and one far behind it, which stop ends.
func (r *run) shareGroupID() (stop func()) {
	r.topic(100)
	r.backlog(50_000, 10*minute)
	r.commitEvery(second, func() lag.Maybe[int64] { return lag.Some(r.logs[0].end) })
	r.pass(400 * time.Millisecond)
	trailing := lag.Some[int64](0)
	r.commitEvery(2*second, func() lag.Maybe[int64] {
		trailing.Value += 20
		return trailing
	})
	return func() { trailing.Known = false }
}

func underEveryRule(wait time.Duration) []*lagv1.CheckCaughtUpRequest {
	return []*lagv1.CheckCaughtUpRequest{
		waiting(wait),
		{Wait: durationpb.New(wait), MaxPending: new(int64(1000))},
		{Wait: durationpb.New(wait), MaxTimeLag: durationpb.New(minute)},
		{Wait: durationpb.New(wait), PartitionSlack: 1e6, AllowExpired: true, AllowUncommitted: true},
	}
}

func TestGateFindsConflictingCommitsInTheCommitLogAtItsFirstLook(t *testing.T) {
	for phase := time.Duration(0); phase < 2*second; phase += 300 * time.Millisecond {
		for _, request := range append(underEveryRule(0), underEveryRule(8*second)...) {
			once(t, func(r *run) {
				r.commitLog = true
				r.shareGroupID()
				r.pass(20*second + phase)
				if answer := r.expectVerdict(request, undecided, "orders/0", "jumping back"); answer.EtaSeconds != nil {
					r.Errorf("it gives a time: %v", answer)
				}
			})
		}
	}
}

func TestGateRemembersConflictingCommitsThatOtherCallsSaw(t *testing.T) {
	for _, request := range underEveryRule(8 * second) {
		once(t, func(r *run) {
			r.shareGroupID()
			for range 12 {
				r.pass(second / 2)
				_, err := r.api.GetGroupLag(r.Context(), &lagv1.GetGroupLagRequest{Group: "g"})
				if err != nil {
					r.Fatal(err)
				}
			}
			r.pass(20 * second)
			r.expectVerdict(request, undecided, "jumping back")
		})
	}
}

func TestGateOpensSoonAfterTheSecondWriterStops(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		stop := r.shareGroupID()
		r.expectVerdict(&lagv1.CheckCaughtUpRequest{MinMembers: 1}, undecided, "jumping back")
		r.change(stop)
		r.expectVerdict(waiting(8*second), yes)
	})
}

func TestOneResetDoesNotShutTheGate(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(100)
		r.join(5000, second, 0)
		r.pass(minute)
		r.expectVerdict(waiting(8*second), yes)
		r.change(func() { r.logs[0].seek(0, r.now) })
		if answer := r.expectVerdict(waiting(8*second), yes); answer.WaitedSeconds > 2.5 {
			r.Errorf("waited %v s", answer.WaitedSeconds)
		}
	})
}

func TestTheOverlapOfARollingRestartDoesNotShutTheGate(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(100)
		r.join(5000, second, 0)
		r.pass(minute)
		r.commitEvery(second, func() lag.Maybe[int64] { return lag.Some(r.logs[0].end - 300) })
		for range 20 {
			r.pass(700 * time.Millisecond)
			r.expectVerdict(&lagv1.CheckCaughtUpRequest{Wait: durationpb.New(0), MaxPending: new(int64(500))}, yes)
		}
	})
}

// withCommitLog is a Kafka whose History is replaced.
type withCommitLog struct {
	service.Kafka
	read func(context.Context) lag.Maybe[lag.CommitLog]
}

func (k withCommitLog) History(ctx context.Context, _ *lag.Snapshot, _ lag.HistoryQuery) lag.History {
	return lag.History{Log: k.read(ctx)}
}

func TestACommitLogThatShowsNothingNeitherShutsTheGateNorHidesAConflict(t *testing.T) {
	for name, read := range map[string]func(context.Context) lag.Maybe[lag.CommitLog]{
		"slow": func(ctx context.Context) lag.Maybe[lag.CommitLog] {
			<-ctx.Done()
			return lag.Maybe[lag.CommitLog]{}
		},
		"without this group": func(context.Context) lag.Maybe[lag.CommitLog] { return lag.Some(lag.CommitLog{Complete: true}) },
	} {
		use := func(r *run) { r.through(withCommitLog{r.world, read}) }
		t.Run(name, func(t *testing.T) {
			once(t, func(r *run) {
				use(r)
				r.topic(0)
				if answer := r.expectVerdict(waiting(second/4), yes); answer.WaitedSeconds > 0.5 || len(answer.Warnings) > 0 {
					r.Errorf("got %v", answer)
				}
			})
			once(t, func(r *run) {
				use(r)
				r.topic(100)
				r.pass(second)
				ctx, cancel := context.WithTimeout(r.Context(), second)
				defer cancel()
				if answer, err := r.api.CheckCaughtUp(ctx, &lagv1.CheckCaughtUpRequest{Group: "g"}); answer.GetVerdict() != behind {
					r.Errorf("with a deadline, got %v, %v", answer, err)
				}
			})
			once(t, func(r *run) {
				use(r)
				r.shareGroupID()
				r.gate(&lagv1.CheckCaughtUpRequest{MinMembers: 1})
				r.expectVerdict(waiting(8*second), undecided, "jumping back")
			})
		})
	}
}

// overBudget is a Kafka that has no budget for the commit log until a time.
type overBudget struct {
	service.Kafka
	until time.Time
}

func (k overBudget) History(ctx context.Context, s *lag.Snapshot, query lag.HistoryQuery) lag.History {
	if time.Now().Before(k.until) && !query.Since.IsZero() {
		return lag.History{Warnings: []lag.Warning{{Code: lag.WarnRecordsNotRead}}}
	}
	return k.Kafka.History(ctx, s, query)
}

// through has a new service ask the world through a wrapper.
func (r *run) through(kafka service.Kafka) {
	var err error
	if r.api, err = service.New(service.Config{Clusters: []service.Cluster{{Name: "test", Kafka: kafka}}}); err != nil {
		r.Fatal(err)
	}
	r.Cleanup(r.api.Close)
}

func (r *run) spendBudget(lasting time.Duration) {
	r.commitLog = true
	r.through(overBudget{r.world, time.Now().Add(lasting)})
}

func TestASpentBudgetDoesNotOpenTheGateBesideASecondWriter(t *testing.T) {
	for phase := time.Duration(0); phase < 2*second; phase += 300 * time.Millisecond {
		for _, lasting := range []time.Duration{second, time.Hour} {
			once(t, func(r *run) {
				r.shareGroupID()
				r.pass(20*second + phase)
				r.spendBudget(lasting)
				r.expectVerdict(waiting(8*second), undecided, "jumping back")
			})
		}
	}
}

func TestAYesWithoutBudgetForTheCommitLogSaysSo(t *testing.T) {
	for wait, took := range map[time.Duration]float64{0: 0, minute: 5} {
		once(t, func(r *run) {
			r.topic(0)
			r.spendBudget(time.Hour)
			if answer := r.expectVerdict(waiting(wait), yes); answer.WaitedSeconds != took || !hasWarning(answer.Warnings, lag.WarnRecordsNotRead) {
				r.Errorf("got %v", answer)
			}
		})
	}
}

func TestHistoryThatGotNoBudgetIsReadOnceThereIsSome(t *testing.T) {
	once(t, func(r *run) {
		r.topic(100)
		r.backlog(100_000, 10*minute)
		r.join(200, 30*second, 0)
		r.pass(3 * minute)
		r.spendBudget(2 * second)
		if answer := r.expectOutcome(catchingUp); answer.Basis != lagv1.Basis_BASIS_COMMIT_LOG || hasWarning(answer.Warnings, lag.WarnRecordsNotRead) {
			r.Errorf("got %v", answer)
		}
	})
}

func TestAWatchSeesASecondWriterWhoseCommitsAreSoonOverwritten(t *testing.T) {
	for phase := time.Duration(0); phase < second; phase += 100 * time.Millisecond {
		once(t, func(r *run) {
			r.topic(100)
			r.backlog(50_000, 10*minute)
			r.commitEvery(second, func() lag.Maybe[int64] { return lag.Some(r.logs[0].end - 40_000) })
			r.pass(200 * time.Millisecond)
			r.commitEvery(second, func() lag.Maybe[int64] { return lag.Some(r.logs[0].end) })
			r.pass(second + phase)
			r.explain()
			r.pass(90 * second)
			r.expectVerdict(&lagv1.CheckCaughtUpRequest{MaxPending: new(int64(1000))}, undecided, "jumping back")
		})
	}
}

func TestAColdGateWithoutTheCommitLogWatchesForASecondWriter(t *testing.T) {
	for phase := time.Duration(0); phase < 5*second; phase += 700 * time.Millisecond {
		once(t, func(r *run) {
			r.topic(100)
			r.backlog(50_000, 10*minute)
			r.commitEvery(second, func() lag.Maybe[int64] { return lag.Some(r.logs[0].end - 10) })
			r.pass(400 * time.Millisecond)
			r.commitEvery(5*second, func() lag.Maybe[int64] { return lag.Some(r.logs[0].end - 40_000) })
			r.pass(minute + phase)
			r.expectVerdict(waiting(30*second), undecided, "jumping back")
		})
	}
}

func TestAWaitThatEndsJustAfterAJumpBackIsNoYes(t *testing.T) {
	for phase := time.Duration(0); phase < 5*second; phase += 700 * time.Millisecond {
		once(t, func(r *run) {
			r.topic(100)
			r.backlog(50_000, 10*minute)
			r.commitEvery(5*second, func() lag.Maybe[int64] { return lag.Some(r.logs[0].end - 10) })
			r.pass(4 * second)
			r.commitEvery(5*second, func() lag.Maybe[int64] { return lag.Some(r.logs[0].end - 40_000) })
			r.pass(minute + phase)
			if answer, err := r.api.CheckCaughtUp(r.Context(), &lagv1.CheckCaughtUpRequest{Group: "g"}); err != nil || answer.GetCaughtUp() {
				r.Errorf("at phase %v: %v, %v", phase, answer, err)
			}
		})
	}
}

func TestAResetDuringAShortWaitOnlyDelaysTheYes(t *testing.T) {
	once(t, func(r *run) {
		r.topic(100)
		r.join(50_000, second, 0).hidden = true
		r.pass(minute)
		r.change(func() { r.after(3*second, func() { r.logs[0].seek(0, r.now) }) })
		r.expectVerdict(waiting(8*second), undecided, "orders/0 jumped back", "ask again")
		r.expectVerdict(waiting(2*second), yes)
	})
}

func TestAnOverlapDuringAShortWaitIsAYes(t *testing.T) {
	once(t, func(r *run) {
		r.topic(100)
		r.join(5000, second, 0).hidden = true
		r.pass(minute + 400*time.Millisecond)
		r.commitEvery(2*second, func() lag.Maybe[int64] { return lag.Some(r.logs[0].end - 300) })
		r.expectVerdict(waiting(8*second), yes)
	})
}

func TestAConflictThatSamplingOnlyGlimpsedIsNotOverAsSoonAsItIsMissed(t *testing.T) {
	once(t, func(r *run) {
		r.topic(100)
		r.backlog(50_000, 10*minute)
		r.pass(second)
		for i := range 8 {
			r.pass(second, func() { r.logs[0].commit(r.logs[0].end-int64(i+1)%2*40_000, r.now) })
			if _, err := r.api.GetGroupLag(r.Context(), &lagv1.GetGroupLagRequest{Group: "g"}); err != nil {
				r.Fatal(err)
			}
		}
		r.commitEvery(second, func() lag.Maybe[int64] { return lag.Some(r.logs[0].end) })
		r.expectVerdict(waiting(30*second), undecided, "jumping back")
		r.expectVerdict(waiting(minute), yes)
	})
}

func TestOnlyAGroupWithoutMembersOrCommitLogIsWatchedBeforeAYes(t *testing.T) {
	for name, c := range map[string]struct {
		members, commitLog bool
		request            *lagv1.CheckCaughtUpRequest
		least, most        float64
	}{
		"neither":           {request: waiting(minute), least: 11, most: 13},
		"a short wait":      {request: waiting(4 * second), least: 4, most: 4.5},
		"members":           {members: true, request: waiting(minute), most: 2.5},
		"the commit log":    {commitLog: true, request: waiting(minute), most: 2.5},
		"a limit on counts": {request: underEveryRule(minute)[1], most: 2.5},
	} {
		t.Run(name, func(t *testing.T) {
			once(t, func(r *run) {
				r.commitLog = c.commitLog
				r.topic(100)
				r.join(5000, second, 0).hidden = !c.members
				r.pass(minute + second/2)
				if waited := r.expectVerdict(c.request, yes).WaitedSeconds; waited < c.least || waited > c.most {
					r.Errorf("waited %v s, want %v to %v", waited, c.least, c.most)
				}
			})
		})
	}
}

// commitInStep starts a writer far behind, whose every commit one at the end of the log overwrites at once.
func (r *run) commitInStep(every time.Duration) {
	r.topic(100)
	r.backlog(50_000, 10*minute)
	r.repeat(every+30*time.Millisecond, func() {
		r.logs[0].commit(r.logs[0].end/10, r.now)
		r.logs[0].commit(r.logs[0].end, r.now)
	})
	r.commitEvery(5*second, func() lag.Maybe[int64] { return lag.Some(r.logs[0].end) })
}

func TestAWaitingGateFindsNoGapBetweenTheCommitsOfASlowSecondWriter(t *testing.T) {
	for _, every := range []time.Duration{30 * second, 45 * second, 59 * second} {
		for phase := second; phase < every; phase += 13 * second {
			once(t, func(r *run) {
				r.commitLog = true
				r.commitInStep(every)
				r.pass(5*every + phase)
				r.expectVerdict(waiting(2*minute), undecided, "jumping back")
			})
		}
	}
}

func TestAWatchedGroupIsNotClearedOfAConflictThatOnlyTheCommitLogShows(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.commitInStep(10 * second)
		for range 4 {
			r.pass(100 * second)
			r.expectFirst(cannotTell, lagv1.Cause_CAUSE_CONFLICTING_COMMITS)
			r.expectOutcome(unknown)
		}
	})
}

func TestAGateRemembersASecondWriterThatSamplingSeldomSees(t *testing.T) {
	once(t, func(r *run) {
		r.topic(100)
		r.backlog(50_000, 10*minute)
		r.repeat(second, func() { r.logs[0].commit(r.logs[0].end, r.now) })
		r.pass(second / 2)
		for range 4 {
			r.pass(70*second, func() { r.logs[0].commit(r.logs[0].end/10, r.now) })
			r.explain()
		}
		r.expectFirst(cannotTell, lagv1.Cause_CAUSE_CONFLICTING_COMMITS)
		r.expectVerdict(waiting(30*second), undecided, "jumping back")
	})
}

func TestAGateThatIsAskedAgainRemembersASecondWriter(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.commitInStep(90 * second)
		r.pass(455 * second)
		r.expectVerdict(waiting(second), undecided, "jumping back")
		r.pass(65 * second)
		r.expectVerdict(waiting(8*second), undecided, "jumping back")
	})
}

func TestResetsMinutesApartDoNotShutTheGateOfAJobWithoutMembers(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.topic(100)
		r.join(50_000, second, 0).hidden = true
		r.pass(minute)
		for range 3 {
			r.explain()
			r.pass(90*second, func() { r.logs[0].seek(0, r.now) })
		}
		r.pass(10 * second)
		r.expectVerdict(waiting(8*second), yes)
	})
}

func TestAnOverlapHoldsAYesForNoLongerThanAnyOther(t *testing.T) {
	once(t, func(r *run) {
		r.topic(100)
		r.join(5000, second, 0).hidden = true
		r.pass(minute + 400*time.Millisecond)
		r.commitEvery(2*second, func() lag.Maybe[int64] { return lag.Some(r.logs[0].end - 300) })
		if waited := r.expectVerdict(waiting(3*minute), yes).WaitedSeconds; waited > 13 {
			r.Errorf("waited %v s", waited)
		}
	})
}

// shortGlance is a commit log so busy that a glance reaches back only a minute.
type shortGlance struct{ service.Kafka }

func (k shortGlance) History(ctx context.Context, s *lag.Snapshot, query lag.HistoryQuery) lag.History {
	if query.Glance {
		return lastMinute(ctx, k.Kafka, s, query)
	}
	return k.Kafka.History(ctx, s, query)
}

func lastMinute(ctx context.Context, k service.Kafka, s *lag.Snapshot, query lag.HistoryQuery) lag.History {
	query.Since = s.At.Add(-minute)
	history := k.History(ctx, s, query)
	history.Log.Value.Cut = true
	return history
}

// refusingFurther counts the readings of the commit log that are more than a glance, and refuses the first few.
type refusingFurther struct {
	service.Kafka
	refusals, readings int
}

func (k *refusingFurther) History(ctx context.Context, s *lag.Snapshot, query lag.HistoryQuery) lag.History {
	if !query.Glance {
		if k.readings++; k.readings <= k.refusals {
			return lag.History{}
		}
	}
	return k.Kafka.History(ctx, s, query)
}

func TestAGateThatCannotFollowUpARewindTriesAgainAndThenWarns(t *testing.T) {
	for refusals, want := range map[int]lagv1.Verdict{0: undecided, 1: undecided, 100: yes} {
		once(t, func(r *run) {
			r.commitLog = true
			kafka := &refusingFurther{Kafka: shortGlance{r.world}, refusals: refusals}
			r.through(kafka)
			r.commitInStep(45 * second)
			r.pass(245 * second)
			answer := r.expectVerdict(waiting(8*second), want)
			if hasWarning(answer.Warnings, lag.WarnRecordsNotRead) != (want == yes) || kafka.readings > min(refusals+1, 4) {
				r.Errorf("after %d readings: %v", kafka.readings, answer)
			}
		})
	}
}

func TestALookFurtherBackAtOneTopicClearsNoOther(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.through(shortGlance{r.world})
		r.commitInStep(45 * second)
		r.change(func() { r.addTopic("refunds", 0) })
		r.pass(200*second, func() { r.logs[1].append(10, r.now); r.logs[1].commit(10, r.now) })
		r.pass(45*second, func() { r.logs[1].commit(0, r.now); r.logs[1].commit(10, r.now) })
		r.expectVerdict(&lagv1.CheckCaughtUpRequest{Topics: []string{"refunds"}}, yes)
		r.expectVerdict(&lagv1.CheckCaughtUpRequest{Topics: []string{"orders"}, MaxPending: new(int64(1000))}, undecided, "jumping back")
	})
}

// busyCommitLog has room for no more than the last minute in one reading.
type busyCommitLog struct {
	service.Kafka
	readings int
}

func (k *busyCommitLog) History(ctx context.Context, s *lag.Snapshot, query lag.HistoryQuery) lag.History {
	if !query.Glance {
		k.readings++
	}
	return lastMinute(ctx, k.Kafka, s, query)
}

func TestAGateWarnsWhenABusyCommitLogCutsItsLookFurtherBack(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		kafka := &busyCommitLog{Kafka: r.world}
		r.through(kafka)
		r.commitInStep(45 * second)
		r.pass(245 * second)
		if answer := r.expectVerdict(waiting(8*second), yes); !hasWarning(answer.Warnings, lag.WarnRecordsNotRead) || kafka.readings != 1 {
			r.Errorf("after %d readings: %v", kafka.readings, answer)
		}
	})
}

func TestADrainIsJudgedAfterAConflictThatOnlyEarlierCallsSaw(t *testing.T) {
	once(t, func(r *run) {
		r.topic(100, 100)
		r.backlog(50_000, 10*minute)
		for _, offset := range []int64{40_000, 20_000, 40_200, 20_020} {
			r.pass(second, func() { r.logs[0].seek(offset, r.now) })
			if _, err := r.api.GetGroupLag(r.Context(), &lagv1.GetGroupLagRequest{Group: "g"}); err != nil {
				r.Fatal(err)
			}
		}
		r.pass(second, func() { r.join(300, second, 0, 1).oldestFirst = true })
		r.pass(15 * second)
		r.forbidAlarm(r.explain())
	})
}

type countingFurther struct {
	service.Kafka
	silent bool
	reads  atomic.Int32
}

func (k *countingFurther) History(ctx context.Context, s *lag.Snapshot, query lag.HistoryQuery) lag.History {
	if !query.Glance && !query.Since.IsZero() {
		if k.reads.Add(1); k.silent {
			return lag.History{}
		}
	}
	return k.Kafka.History(ctx, s, query)
}

func TestOneRewindCostsOneLookFurtherBackOrAFewTries(t *testing.T) {
	for silent, most := range map[bool]int32{false: 1, true: 8} {
		once(t, func(r *run) {
			kafka := &countingFurther{Kafka: r.world, silent: silent}
			r.through(kafka)
			r.commitLog, r.protocol = true, lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL
			r.topic(100)
			r.join(50_000, second, 0).hidden = true
			r.skip(10*minute, func() { r.logs[0].seek(r.logs[0].end-300, r.now) })
			for range 20 {
				r.skip(10 * second)
				r.expectVerdict(waiting(8*second), yes)
			}
			if reads := kafka.reads.Load(); reads < 1 || reads > most {
				r.Errorf("%d reads, want 1 to %d", reads, most)
			}
		})
	}
}

func TestAConflictIsNotOverBecauseTheLeadingWriterWasBusyWithABatch(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(100)
		r.backlog(50_000, 10*minute)
		busy := false
		r.commitEvery(second/2, func() lag.Maybe[int64] { return lag.Maybe[int64]{Value: r.logs[0].end, Known: !busy} })
		r.pass(200 * time.Millisecond)
		r.commitEvery(second/2, func() lag.Maybe[int64] { return lag.Some(r.logs[0].end - 40_000) })
		r.pass(minute, func() { busy = true; r.after(5*second, func() { busy = false }) })
		r.expectVerdict(waiting(8*second), undecided, "jumping back")
	})
}
