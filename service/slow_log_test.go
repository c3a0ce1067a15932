package service_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service"
	"github.com/lagquery/lagquery/service/lag"
)

// slowHistory takes its time over history, as a cluster in another region does.
type slowHistory struct {
	service.Kafka
	takes time.Duration
	asked *atomic.Int32
}

func (k slowHistory) History(ctx context.Context, s *lag.Snapshot, query lag.HistoryQuery) lag.History {
	if !query.Since.IsZero() {
		k.asked.Add(1)
		select {
		case <-time.After(k.takes):
		case <-ctx.Done():
			query.Since = time.Time{}
		}
	}
	return k.Kafka.History(ctx, s, query)
}

func TestASizeAccusesNoGroupWhoseHistoryCameTooLate(t *testing.T) {
	fewSeeds(t, func(r *run) {
		r.commitLog = true
		r.through(slowHistory{r.world, 2 * second, &atomic.Int32{}})
		r.topic(1)
		r.backlog(1600, 25*minute)
		r.poller(10, 5*second, 0).pollLimit = 10
		r.pass(minute)
		if answer := r.size(&sizeRequest{}); answer.Consumers != 1 || strings.Contains(answer.Summary, "stalled") {
			r.Error(answer.Summary)
		}
	})
}

func TestACommitLogThatBecomesReadableReachesAGroupThatIsBeingWatched(t *testing.T) {
	for name, obstacle := range map[string]func(*run){
		"refused":     func(r *run) { r.logDenied = true },
		"over budget": func(r *run) { r.logOverBudget = true },
		"failed":      func(*run) {},
		"far away":    func(r *run) { r.through(slowHistory{r.world, 1500 * time.Millisecond, &atomic.Int32{}}) },
	} {
		t.Run(name, func(t *testing.T) {
			once(t, func(r *run) {
				r.topic(10)
				for range 4 {
					r.skip(4*minute, r.start(second))
					r.skip(15*second, r.stop)
				}
				r.skip(30*second, func() { obstacle(r) })
				r.expectFirst(isStalled, lagv1.Cause_CAUSE_NO_MEMBERS)
				r.watch(40*second, func() { r.commitLog, r.logDenied, r.logOverBudget = true, false, false })
				r.watch(70 * second)
				r.expectFirst(healthy, lagv1.Cause_CAUSE_PERIODIC_JOB)
			})
		})
	}
}

func TestACommitLogThatKeepsTimingOutIsAskedForSeldomAndHoldsUpNoAnswer(t *testing.T) {
	once(t, func(r *run) {
		var asked atomic.Int32
		r.through(slowHistory{r.world, 10 * second, &asked})
		r.topic(10)
		r.joinEach(100, second)
		r.watch(minute)
		for range 300 {
			began := time.Now()
			if r.glance(); time.Since(began) > 3*second {
				r.Fatalf("an answer took %s", time.Since(began))
			}
			r.skip(3 * second)
		}
		if asked.Load() > 6 {
			r.Errorf("it was asked for %d times in a quarter of an hour", asked.Load())
		}
	})
}

func TestAGateAwaitsASlowCommitLogWhereThereMayBeASecondWriter(t *testing.T) {
	for phase := time.Duration(0); phase < 2*second; phase += 300 * time.Millisecond {
		once(t, func(r *run) {
			r.commitLog = true
			r.commitInStep(13 * second)
			r.pass(minute + phase)
			r.through(slowHistory{r.world, 1500 * time.Millisecond, &atomic.Int32{}})
			r.expectVerdict(&lagv1.CheckCaughtUpRequest{Wait: durationpb.New(14 * second), FixedEnd: true}, undecided, "jumping back")
		})
	}
}

func TestAYesWhoseDeadlineLeftNoTimeForTheCommitLogSaysSo(t *testing.T) {
	once(t, func(r *run) {
		r.topic(0)
		r.through(slowHistory{r.world, minute, &atomic.Int32{}})
		ctx, cancel := context.WithTimeout(r.Context(), 600*time.Millisecond)
		defer cancel()
		answer, err := r.api.CheckCaughtUp(ctx, &lagv1.CheckCaughtUpRequest{Group: "g"})
		if r.checkAnswer(answer, err); !answer.CaughtUp || !hasWarning(answer.Warnings, lag.WarnRecordsNotRead) {
			r.Errorf("got %v", answer)
		}
		r.pass(3 * second)
	})
}

// noDistantPast fails to read more than the last minutes of the commit log, until a time.
type noDistantPast struct {
	service.Kafka
	until time.Time
	asked *atomic.Int32
}

func (k noDistantPast) History(ctx context.Context, s *lag.Snapshot, query lag.HistoryQuery) lag.History {
	if time.Now().Before(k.until) && !query.Since.IsZero() && time.Since(query.Since) > hour {
		k.asked.Add(1)
		return lag.History{}
	}
	return k.Kafka.History(ctx, s, query)
}

func TestAFailedLookFurtherBackIsTriedAgainButSeldom(t *testing.T) {
	for _, failsFor := range []time.Duration{30 * second, 20 * minute} {
		withLog(t, func(r *run) {
			r.runEvery(hour, minute)
			r.skip(3*hour + 10*minute)
			var asked atomic.Int32
			r.through(noDistantPast{r.world, time.Now().Add(failsFor), &asked})
			r.expectFirst(isStalled, lagv1.Cause_CAUSE_NO_MEMBERS)
			r.watch(2*failsFor + 2*minute)
			if r.expectFirst(healthy, lagv1.Cause_CAUSE_PERIODIC_JOB); asked.Load() > 7 {
				r.Errorf("it failed %d times in %s", asked.Load(), failsFor)
			}
		})
	}
}

// crowdedLog is so full of other groups' commits that a glance holds 5 s of it, and a longer reading only so much.
type crowdedLog struct {
	service.Kafka
	holds   time.Duration
	further *atomic.Int32
}

func (k crowdedLog) History(ctx context.Context, s *lag.Snapshot, query lag.HistoryQuery) lag.History {
	if query.Since.IsZero() {
		return k.Kafka.History(ctx, s, query)
	}
	if query.Since = s.At.Add(-5 * second); !query.Glance {
		k.further.Add(1)
		query.Since = s.At.Add(-k.holds)
	}
	history := k.Kafka.History(ctx, s, query)
	history.Log.Value.Cut = true
	for s, beside := range history.Beside {
		beside.Log.Value.Cut = true
		history.Beside[s] = beside
	}
	return history
}

func TestAGateReadsFurtherInACommitLogThatOthersCrowd(t *testing.T) {
	for phase := time.Duration(0); phase < 30*second; phase += 4 * second {
		once(t, func(r *run) {
			r.commitLog = true
			r.commitInStep(30 * second)
			r.skip(5*minute + phase)
			r.through(crowdedLog{r.world, 2 * minute, &atomic.Int32{}})
			r.expectVerdict(waiting(8*second), undecided, "jumping back")
		})
	}
}

func TestAYesWarnsOnlyIfACrowdedCommitLogLeftNoMinuteToRuleOutASecondWriter(t *testing.T) {
	for _, c := range []struct {
		holds          time.Duration
		members, warns bool
		reads          int32
	}{{2 * minute, false, false, 1}, {40 * second, false, true, 1}, {40 * second, true, false, 0}} {
		once(t, func(r *run) {
			r.commitLog = true
			r.topic(100)
			r.join(5000, second, 0).hidden = !c.members
			r.skip(5 * minute)
			var further atomic.Int32
			r.through(crowdedLog{r.world, c.holds, &further})
			for range 3 {
				if answer := r.expectVerdict(waiting(8*second), yes); hasWarning(answer.Warnings, lag.WarnRecordsNotRead) != c.warns || answer.WaitedSeconds > 2 {
					r.Errorf("%+v: %v", c, answer)
				}
			}
			if further.Load() != c.reads {
				r.Errorf("%+v: it read further %d times", c, further.Load())
			}
		})
	}
}

func TestOneJumpInAFloodedCommitLogHoldsTheGateForAMinute(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(100)
		r.join(50_000, second, 0).hidden = true
		r.skip(5*minute, func() { r.logs[0].seek(0, r.now) })
		r.skip(15 * second)
		r.through(crowdedLog{r.world, 40 * second, &atomic.Int32{}})
		r.expectVerdict(waiting(8*second), undecided, "jumped back lately")
		r.expectVerdict(waiting(minute), yes)
	})
}

func TestACrowdOfGatesMakesOneLongReadingOfACrowdedCommitLog(t *testing.T) {
	amongGroups(t, func(f *manyGroups) {
		for i := range 20 {
			finish(f.add(fmt.Sprint("job", i), "orders", 10))
			f.groups[fmt.Sprint("job", i)].commitLog = true
		}
		var further atomic.Int32
		f.through(crowdedLog{f, 2 * minute, &further})
		time.Sleep(second)
		if f.expect(&groupsRequest{Groups: []string{"job*"}}, yes); further.Load() != 1 {
			f.Errorf("it made %d", further.Load())
		}
	})
}
