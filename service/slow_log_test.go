package service_test

import (
	"context"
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
