package service_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service"
	"github.com/lagquery/lagquery/service/lag"
)

// flow sets every partition's rate, and lets time pass.
func (r *run) flow(rate float64, d time.Duration) {
	r.change(func() {
		for _, l := range r.logs {
			l.rate = rate
		}
	})
	r.pass(d)
}

func TestAGroupKeepsRoomOnlyForAPeakThatRecurs(t *testing.T) {
	for name, c := range map[string]struct {
		peaks []float64
		want  int32
	}{
		"one burst":             {[]float64{6}, 1},
		"two":                   {[]float64{6, 6}, 4},
		"two of unequal size":   {[]float64{6, 3}, 2},
		"two that one can take": {[]float64{1.5, 1.5}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, service.Config{}, func(r *run) {
				r.topic(each(4, 1)...)
				r.deal(4, 10)
				for _, peak := range c.peaks {
					r.flow(peak, 20*minute)
					r.flow(1, 40*minute)
				}
				answer := r.size(&sizeRequest{ConsumerRate: new(10.0)})
				if answer.Consumers != c.want || strings.Contains(answer.Summary, "twice") != (c.want > 1) {
					r.Error(answer.Summary)
				}
			})
		})
	}
}

// recentOnly answers no look-up that goes further back than an hour, until it is told to.
type recentOnly struct {
	service.Kafka
	all *bool
}

func (k recentOnly) History(ctx context.Context, s *lag.Snapshot, query lag.HistoryQuery) lag.History {
	if !*k.all {
		query.Probes = lag.Filter(query.Probes, func(at time.Time) bool { return time.Since(at) < hour })
	}
	return k.Kafka.History(ctx, s, query)
}

func TestAGroupDoesNotShrinkUntilItsPeaksHaveBeenLookedFor(t *testing.T) {
	simulate(t, 1, service.Config{}, func(r *run) {
		var all bool
		r.through(recentOnly{r.world, &all})
		r.topic(each(4, 1)...)
		r.deal(4, 10)
		r.pass(2 * hour)
		request := &sizeRequest{ConsumerRate: new(10.0)}
		if answer := r.size(request); answer.Consumers != 4 || answer.Reason != lagv1.SizingReason_SIZING_REASON_UNKNOWN {
			r.Error(answer.Reason, answer.Summary)
		}
		all = true
		if answer := r.size(request); answer.Consumers != 1 {
			r.Error(answer.Summary)
		}
	})
}

func TestAnEmptiedLogIsIdleOnlyOnceThatIsKnown(t *testing.T) {
	for name, c := range map[string]struct {
		retention, watched time.Duration
		want               int32
	}{
		"purged":                 {0, 0, 2},
		"a short retention":      {5 * minute, 0, 2},
		"a day's retention":      {24 * hour, 0, 2},
		"seen empty a while ago": {0, 10 * minute, 2},
		"seen empty for long":    {0, 40 * minute, 0},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, service.Config{}, func(r *run) {
				r.commitLog, r.retention = true, c.retention
				r.topic(20, 20)
				r.deal(2, 100)
				r.pass(minute)
				r.flow(0, 10*second)
				r.change(func() {
					for _, l := range r.logs {
						l.start = l.end
					}
				})
				request := &sizeRequest{ConsumerRate: new(100.0), Min: new(int32(0))}
				answer := r.size(request)
				if c.watched > 0 {
					r.pass(c.watched)
					answer = r.size(request)
				}
				if answer.Consumers != c.want || (answer.Reason == lagv1.SizingReason_SIZING_REASON_UNKNOWN) != (c.want > 0) {
					r.Error(answer.Reason, answer.Summary)
				}
			})
		})
	}
}

// purging deletes all but the newest few records between a snapshot and the look-ups that follow it.
type purging struct {
	*world
	left int64
}

func (k purging) History(ctx context.Context, s *lag.Snapshot, query lag.HistoryQuery) lag.History {
	k.purge(k.left)
	return k.world.History(ctx, s, query)
}

func (w *world) purge(left int64) {
	w.change(func() {
		for _, l := range w.logs {
			l.start = l.end - left
		}
	})
}

func TestRecordsDeletedDuringALookUpAreNotALull(t *testing.T) {
	for _, left := range []int64{0, 5} {
		simulate(t, 1, service.Config{}, func(r *run) {
			r.through(purging{r.world, left})
			r.topic(20, 20)
			r.deal(2, 100)
			r.pass(hour)
			r.purge(40)
			answer := r.size(&sizeRequest{ConsumerRate: new(100.0), Min: new(int32(0))})
			if answer.Consumers != 2 || answer.ProduceRate != nil && *answer.ProduceRate < 30 {
				r.Error(left, answer)
			}
		})
	}
}

// blindAfterLookUps purges as well, and then cannot read the logs' bounds for one snapshot.
type blindAfterLookUps struct {
	purging
	blind *atomic.Bool
}

func (k blindAfterLookUps) History(ctx context.Context, s *lag.Snapshot, query lag.HistoryQuery) lag.History {
	k.blind.Store(true)
	return k.purging.History(ctx, s, query)
}

func (k blindAfterLookUps) Snapshot(ctx context.Context, query lag.Query) (*lag.Snapshot, error) {
	s, err := k.purging.Snapshot(ctx, query)
	if err == nil && k.blind.Swap(false) {
		for i := range s.Partitions {
			s.Partitions[i].Log = lag.Maybe[lag.Bounds]{}
		}
	}
	return s, err
}

func TestALullIsNotBelievedWhileTheLogsStartIsUnknown(t *testing.T) {
	simulate(t, 1, service.Config{}, func(r *run) {
		r.through(blindAfterLookUps{purging{r.world, 5}, new(atomic.Bool)})
		r.topic(20, 20)
		r.deal(2, 100)
		r.pass(hour)
		r.purge(40)
		for _, point := range r.history(30 * minute).Points {
			if point.ProduceRate != nil && *point.ProduceRate < 30 {
				r.Fatal(point)
			}
		}
	})
}

func TestALullAfterNewTrafficDoesNotShrinkAGroup(t *testing.T) {
	for start := time.Duration(0); start < 5*minute; start += 40 * second {
		simulate(t, 1, service.Config{}, func(r *run) {
			r.commitLog = true
			r.topic(0, 0)
			r.deal(2, 100)
			r.pass(start)
			r.flow(400, 20*second)
			r.flow(0, 70*second)
			if answer := r.size(&sizeRequest{ConsumerRate: new(100.0)}); answer.Consumers != 2 {
				r.Error(start, answer.Summary)
			}
		})
	}
}

func TestTrafficIsMeasuredOnALogThatIsPurgedAsItIsRead(t *testing.T) {
	for _, every := range []time.Duration{second, 5 * second, 30 * second} {
		atEveryPhase(t, func(r *run) {
			r.topic(20, 20)
			r.deal(2, 100)
			r.repeat(every, func() {
				for _, l := range r.logs {
					l.start = l.committed.Value
				}
			})
			r.pass(10*minute + every/2)
			r.expectNear("the traffic for sizing", r.size(&sizeRequest{ConsumerRate: new(100.0)}).ProduceRate, 40, 0.25)
			r.expectNear("the traffic of an estimate", r.estimate(&lagv1.EstimateCatchUpRequest{}).ProduceRate, 40, 0.25)
		})
	}
}
