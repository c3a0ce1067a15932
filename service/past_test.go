package service_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service"
	"github.com/lagquery/lagquery/service/lag"
)

// overheard is a Kafka whose reads of the past a test can count or delay, and whose facts it can change.
type overheard struct {
	service.Kafka
	onHistory func(context.Context, *lag.Snapshot, lag.HistoryQuery)
	onFacts   func(*lag.Facts)
}

func (k overheard) History(ctx context.Context, s *lag.Snapshot, q lag.HistoryQuery) lag.History {
	if k.onHistory != nil {
		k.onHistory(ctx, s, q)
	}
	return k.Kafka.History(ctx, s, q)
}

func (k overheard) Facts(ctx context.Context, q lag.FactsQuery) lag.Facts {
	facts := k.Kafka.Facts(ctx, q)
	if k.onFacts != nil {
		k.onFacts(&facts)
	}
	return facts
}

func (k overheard) serve(t *testing.T, w *world) *run {
	api, err := service.New(service.Config{Clusters: []service.Cluster{{Name: "test", Kafka: k}}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(api.Close)
	return &run{t, w, api}
}

func TestCapacityIsThatOfTheDrainAndNotOfTheSlowSpellBeforeIt(t *testing.T) {
	const slowed = today - 14*hour
	speed := func(t time.Duration) float64 { return either[float64](t < slowed+2*hour, 20, 300) }
	spread(1, flowAt(always(100)), slowed, speed).ask(t, today+9*hour, func(r *run) {
		r.expectNear("capacity", r.estimate(&lagv1.EstimateCatchUpRequest{Pause: durationpb.New(10 * minute)}).Capacity, 300, 0.02)
	})
}

func TestTrafficIsNotBlamedForConsumersThatGotSlower(t *testing.T) {
	const night = today + 3*hour
	surged := flowAt(func(t time.Duration) float64 { return either(t > night-2*hour, 70, daily(t)) })
	for now, k := range map[time.Duration]*fluid{
		today + 15*hour: spread(3, flowAt(daily), today+13*hour, always(125)),
		night:           spread(3, surged, night-hour, always(35)),
	} {
		k.ask(t, now, func(r *run) { r.expectDiagnosis(fallingBehind, lagv1.Cause_CAUSE_UNDER_CAPACITY) })
	}
}

func TestACrowdOfHistoriesChangesNoDiagnosis(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(fluidStart.Add(today + 15*hour)))
		r := overheard{Kafka: spread(3, flowAt(daily), today-2*day, always(130)), onHistory: func(ctx context.Context, s *lag.Snapshot, _ lag.HistoryQuery) {
			if s.Group != "g" {
				<-ctx.Done()
			}
		}}.serve(t, nil)
		for i := range 10 {
			go func() {
				_, _ = r.api.GetLagHistory(t.Context(), &lagv1.GetLagHistoryRequest{Group: fmt.Sprint("other", i)})
			}()
		}
		synctest.Wait()
		r.expectDiagnosis(fallingBehind, lagv1.Cause_CAUSE_DAILY_PEAK)
	})
}

func TestAskingAgainLosesNothingAndLooksUpOnlyWhatIsNew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lookUps atomic.Int64
		w := newWorld(1)
		r := overheard{Kafka: w, onHistory: func(_ context.Context, s *lag.Snapshot, q lag.HistoryQuery) {
			lookUps.Add(int64(len(q.Probes) * len(s.Partitions)))
		}}.serve(t, w)
		r.commitLog = true
		r.topic(each(20, 2)...)
		r.joinEach(100, 5*second)
		r.pass(minute, func() { r.logs[0].rate = 0 })
		r.pass(11 * minute)
		r.history(10 * minute)
		cold := lookUps.Swap(0)
		r.change(func() { r.logs[0].rate = 2 })
		r.pass(10 * second)
		if r.history(10 * minute); lookUps.Load() > cold/10 {
			r.Errorf("one log that woke up cost %d look-ups, after %d", lookUps.Load(), cold)
		}

		past := &lagv1.GetLagHistoryRequest{Group: "g", Start: timestamppb.New(time.Now().Add(-8 * minute)), End: timestamppb.New(time.Now().Add(-4 * minute))}
		for i := range 6 {
			past.Points = new(int32(1 + i%2*20))
			answer, err := r.api.GetLagHistory(r.Context(), past)
			if r.checkAnswer(answer, err); len(answer.Points) == 0 || slices.ContainsFunc(answer.Points, func(p *lagv1.HistoryPoint) bool { return p.Lag == nil }) {
				r.Fatal(answer.Summary)
			}
			r.pass(40 * second)
		}
	})
}

func TestACleanupPolicyThatCouldNotBeReadIsAskedForAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var compacted map[string]bool
		w := newWorld(1)
		r := overheard{Kafka: w, onFacts: func(facts *lag.Facts) { facts.Compacted = compacted }}.serve(t, w)
		r.topic(100)
		r.pass(3*minute, func() { r.logs[0].rate = 0 })
		r.pass(3*minute, func() { r.logs[0].rate = 100 })
		r.pass(3 * minute)
		unknown := func() bool {
			return slices.ContainsFunc(r.history(8*minute).Points, func(p *lagv1.HistoryPoint) bool { return p.ProduceRate == nil })
		}
		before := unknown()
		if compacted = map[string]bool{"orders": true}; before || !unknown() {
			r.Error("a stretch with no record left should be unknown once the topic is known to be compacted, and only then")
		}
	})
}
