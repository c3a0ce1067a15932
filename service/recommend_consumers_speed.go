package service

import (
	"context"
	"time"

	"github.com/lagquery/lagquery/internal/ongoing"
	"github.com/lagquery/lagquery/internal/tracing"
	"github.com/lagquery/lagquery/service/forecast"
	"github.com/lagquery/lagquery/service/internal/sizing"
	"github.com/lagquery/lagquery/service/lag"
)

// afterRebalance is how long a rate may still hold the pause of one.
const afterRebalance = 30 * time.Second

// noteSpeed remembers a measured speed, and gives the one to go by. Were the pause that scaling causes taken for
// slowness, each change would call for the next.
func (t target) noteSpeed(w lag.Window, speed float64) float64 {
	t.past.locked(func() {
		if earlier, found := t.past.speeds.get(t.query.Key()); found && len(lag.Later(w.Rebalances, w.Now().Add(-afterRebalance))) > 0 {
			speed = max(speed, earlier)
		}
		t.past.keepSpeed(t.query.Key(), speed)
	})
	return speed
}

// wasASlowSpell reports whether a group that keeps up could not do so at its remembered speed. One that has just lost members only seems to keep up.
func (s *Service) wasASlowSpell(ctx context.Context, t target, g sizing.Group, window time.Duration) bool {
	const plainly, showsIn = 1.2, 2 * time.Minute
	if !g.Outruns(plainly * g.Speed.Value) {
		return false
	}
	f, err := s.follow(ctx, t, forecast.Options{Window: max(0, window), StallAfter: defaultStallAfter}, window)
	if err != nil || f.Standing != forecast.AtEnd || f.Observed() < showsIn || len(lag.Later(f.Window.Rebalances, f.Window.Now().Add(-showsIn))) > 0 {
		return false
	}
	// Traffic that has just risen may be more than it has cleared yet.
	cleared, _ := forecast.Throughput(f.Partitions, func(*forecast.Partition) float64 { return 1 })
	return cleared.Or(0) > g.Capacity(plainly*g.Speed.Value)
}

// earlierSpeed is what this process has measured, or else what the commit log shows. That takes longer than a
// poller waits, so it is read in the background, and seldom.
func (s *Service) earlierSpeed(ctx context.Context, t target, snapshot *lag.Snapshot) (speed lag.Maybe[float64]) {
	key, searched := t.query.Key(), false
	recall := func() { speed.Value, speed.Known = t.past.speeds.get(key) }
	t.past.locked(func() {
		if recall(); !speed.Known {
			_, searched = t.past.speedSearches.get(key)
			t.past.speedSearches.keep(key, struct{}{}, 1)
		}
	})
	if speed.Known || searched {
		return speed
	}
	done := make(chan struct{})
	s.background.Go(func() {
		defer close(done)
		search, cancel := context.WithTimeout(ongoing.Begin(tracing.Carry(s.draining, ctx), 0), time.Minute)
		defer cancel()
		if past := t.pastCapacity(search, snapshot); past.Known && past.Value.Members.Value > 0 {
			t.past.locked(func() {
				t.past.keepSpeed(key, past.Value.PerSecond/float64(min(past.Value.Members.Value, max(1, snapshot.UsefulConsumers()))))
			})
		}
	})
	select {
	case <-done:
		t.past.locked(recall)
	case <-ctx.Done():
	}
	return speed
}
