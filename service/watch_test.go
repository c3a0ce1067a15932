package service_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service"
	"github.com/lagquery/lagquery/service/lag"
)

// undecidable keeps a caller waiting for its whole window.
func (r *run) undecidable() {
	r.topic(100)
	r.join(1000, time.Hour, 0).nextCommit = r.now.Add(time.Hour)
	r.pass(second)
}

func (r *run) snapshotsDuring(do func()) (count int) {
	r.change(func() { count = -r.snapshots })
	do()
	r.change(func() { count += r.snapshots })
	return count
}

func TestCallersShareOneLoop(t *testing.T) {
	once(t, func(r *run) {
		r.undecidable()
		alone := r.snapshotsDuring(func() { r.explain() })
		together := r.snapshotsDuring(func() {
			var callers sync.WaitGroup
			for range 30 {
				callers.Go(func() { r.explain() })
			}
			callers.Wait()
		})
		if together > alone+1 {
			r.Errorf("30 callers took %d samples, and one took %d", together, alone)
		}
	})
}

func TestLoopLingersSlowlyAndThenFallsSilent(t *testing.T) {
	simulate(t, 1, service.Config{Linger: minute}, func(r *run) {
		r.undecidable()
		if n := r.snapshotsDuring(func() { r.pass(time.Hour) }); n != 0 {
			r.Errorf("%d samples before anyone asked", n)
		}
		r.explain()
		if n := r.snapshotsDuring(func() { r.pass(minute + 2*second) }); n < 50 || n > 63 {
			r.Errorf("%d samples in a minute of lingering", n)
		}
		if n := r.snapshotsDuring(func() { r.pass(time.Hour) }); n != 0 {
			r.Errorf("%d samples after lingering", n)
		}
	})
}

func TestFollowUpIsAnsweredAtOnceFromAFreshSample(t *testing.T) {
	once(t, func(r *run) {
		r.topic(800)
		r.backlog(300_000, 5*minute)
		r.join(1200, 5*second, 0)
		r.expectOutcome(catchingUp)
		r.pass(minute + second/2)
		asked := time.Now()
		if answer := r.expectOutcome(catchingUp); time.Since(asked) > second/4 || answer.ObservedAt.AsTime().Before(asked) {
			r.Errorf("asked at %v, answered at %v from %v", asked, time.Now(), answer.ObservedAt.AsTime())
		}
	})
}

func TestWatchedGroupsAreCappedAndLingeringOnesGiveWay(t *testing.T) {
	simulate(t, 1, service.Config{MaxWatchedGroups: 2}, func(r *run) {
		r.undecidable()
		ask := func(group string) error {
			_, err := r.api.ExplainStall(r.Context(), &lagv1.ExplainStallRequest{Group: group})
			return err
		}
		var callers sync.WaitGroup
		for _, group := range []string{"a", "b"} {
			callers.Go(func() { r.checkAnswer(&lagv1.Warning{}, ask(group)) })
		}
		synctest.Wait()
		if err := ask("c"); reasonOf(err) != "TOO_MANY_WATCHED_GROUPS" {
			r.Errorf("a third group got %v", err)
		}
		callers.Wait()
		if err := ask("c"); err != nil {
			r.Errorf("once the others had left: %v", err)
		}
	})
}

func TestOneGroupCannotTakeEveryLoop(t *testing.T) {
	simulate(t, 1, service.Config{MaxWatchedGroups: 10}, func(r *run) {
		r.undecidable()
		var callers sync.WaitGroup
		defer callers.Wait()
		for i := range 10 {
			callers.Go(func() {
				_, _ = r.api.ExplainStall(r.Context(), &lagv1.ExplainStallRequest{Group: "greedy", ExcludeTopics: []string{fmt.Sprint(i)}})
			})
		}
		synctest.Wait()
		r.explain()
	})
}

func TestMissingGroupIsNotWatchedAndGetsNearNames(t *testing.T) {
	once(t, func(r *run) {
		r.fail = lag.Errorf(lag.GroupNotFound, "no such group")
		for asked, near := range map[string]string{"orders-servce": `"orders-service"`, "warehouse": `"connect-warehouse"`, "zzz": ""} {
			_, err := r.api.EstimateCatchUp(r.Context(), &lagv1.EstimateCatchUpRequest{Group: asked})
			if reasonOf(err) != "GROUP_NOT_FOUND" || !strings.Contains(err.Error(), near) || near == "" && strings.Contains(err.Error(), "did you mean") {
				r.Errorf("%s: %v", asked, err)
			}
		}
		if n := r.snapshotsDuring(func() { r.pass(minute) }); n != 0 {
			r.Errorf("%d samples of missing groups", n)
		}
	})
}

func TestWatchAnswersBeforeTheCallersDeadline(t *testing.T) {
	once(t, func(r *run) {
		r.undecidable()
		ctx, cancel := context.WithTimeout(r.Context(), 4*second)
		defer cancel()
		if answer, err := r.api.EstimateCatchUp(ctx, &lagv1.EstimateCatchUpRequest{Group: "g"}); err != nil || answer.ObservedSeconds < 3 {
			r.Errorf("got %v, %v", answer, err)
		}
	})
}

func TestClusterLostDuringTheWindowIsAnError(t *testing.T) {
	once(t, func(r *run) {
		r.undecidable()
		time.AfterFunc(3*second, func() { r.change(func() { r.fail = lag.Errorf(lag.KafkaUnavailable, "gone") }) })
		if _, err := r.api.ExplainStall(r.Context(), &lagv1.ExplainStallRequest{Group: "g"}); reasonOf(err) != "KAFKA_UNAVAILABLE" {
			r.Errorf("got %v", err)
		}
	})
}

// Every answer that a run takes is checked for NaNs, infinities and negative figures.
func TestNoAnswerHoldsAnUnsoundFigureWhateverHappens(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			simulate(t, seed, service.Config{}, func(r *run) {
				pick := func(values ...float64) float64 { return values[r.random.IntN(len(values))] }
				r.commitLog, r.describeOnly, r.jitter, r.retention = seed%2 == 0, seed%3 == 0, pick(0, 0.5), time.Duration(pick(0, 60, 1e4))*second
				r.topic(pick(0, 0.2, 900), pick(0, 50), pick(0, 1e5))
				r.backlog(int64(pick(0, 1, 1e5)), time.Duration(pick(0, 600))*second)
				r.join(pick(0, 1, 500, 1e6), time.Duration(pick(10, 1000, 30_000))*time.Millisecond, 0, 1).perPartition = seed%5 == 0
				r.join(pick(0, 500, 1e6), second, 2)
				for range 6 {
					window, pause, when := durationpb.New(time.Duration(pick(0, 0.3, 4)*1e9)), pick(0, 1, 20), pick(0, 0.2, 2)
					time.AfterFunc(time.Duration(when*1e9), func() { r.change(r.upset) })
					r.estimate(&lagv1.EstimateCatchUpRequest{Window: window, Consumers: new(int32(2 + seed%4)), Target: durationpb.New(minute)})
					r.checkAnswer(r.api.ExplainStall(r.Context(), &lagv1.ExplainStallRequest{Group: "g", Window: window}))
					r.gate(&lagv1.CheckCaughtUpRequest{Wait: window})
					r.pass(time.Duration(pause+when) * second)
					r.pass(second)
				}
			})
		})
	}
}

// upset does something drastic to one log, or to the group.
func (w *world) upset() {
	switch l := w.logs[w.random.IntN(len(w.logs))]; w.random.IntN(8) {
	case 0:
		l.seek(w.random.Int64N(l.end+10), w.now)
	case 1:
		l.start = max(l.start, l.stable()/2)
	case 2:
		l.openAt = lag.Maybe[int64]{Value: l.end, Known: !l.openAt.Known}
	case 3:
		l.fault.Status = either(l.fault.Status == 0, lagv1.PartitionStatus_PARTITION_STATUS_UNAVAILABLE, 0)
	case 4:
		l.committed = lag.Maybe[int64]{}
	case 5:
		w.state = lagv1.GroupState_GROUP_STATE_REBALANCING - w.state
	case 6:
		w.members = w.members[:len(w.members)/2]
	case 7:
		*l = log{topic: l.topic, id: l.id, rate: l.rate}
	}
}

func TestAWindowOfZeroAccusesNoGroupThatItsHistoryClears(t *testing.T) {
	for hung, want := range map[bool]lagv1.Health{false: recovering, true: isStalled} {
		once(t, func(r *run) {
			r.topic(20)
			r.uneven()
			r.backlog(30_000, 30*minute)
			r.join(50, 5*second, 0)
			r.skip(minute, func() { r.logs[0].hung = hung })
			r.skip(3 * minute)
			for _, most := range []time.Duration{second, 125 * time.Millisecond} {
				began := time.Now()
				if answer := r.glance(); answer.Health != want || time.Since(began) > most {
					r.Errorf("after %v: %s", time.Since(began), answer.Summary)
				}
			}
		})
	}
}

func TestAWindowTooShortForOneCommitAccusesNoMember(t *testing.T) {
	for _, window := range []time.Duration{0, 3 * second} {
		atEveryPhase(t, func(r *run) {
			r.commitLog = false
			r.topic(10)
			r.backlog(9000, 15*minute)
			r.join(25, 5*second, 0)
			r.pass(minute)
			r.forbidAlarm(r.explainWith(&lagv1.ExplainStallRequest{Window: durationpb.New(window)}))
		})
	}
}

// slowPast is a distant Kafka.
type slowPast struct{ *world }

func (k slowPast) Snapshot(ctx context.Context, q lag.Query) (*lag.Snapshot, error) {
	time.Sleep(400 * time.Millisecond)
	return k.world.Snapshot(ctx, q)
}

func (k slowPast) History(ctx context.Context, s *lag.Snapshot, q lag.HistoryQuery) lag.History {
	time.Sleep(500 * time.Millisecond)
	return k.world.History(ctx, s, q)
}

func TestACountOfConsumersDoesNotWaitForHistoryPastItsOwnTime(t *testing.T) {
	once(t, func(r *run) {
		r.crew(2, 1, 20, 300, 5*second)
		r.skip(0, func() { r.hang(0, 1) })
		r.skip(10 * minute)
		r.through(slowPast{r.world})
		began := time.Now()
		if answer := r.size(&sizeRequest{}); time.Since(began) > 1400*time.Millisecond {
			r.Errorf("after %v: %s", time.Since(began), answer.Summary)
		}
	})
}
