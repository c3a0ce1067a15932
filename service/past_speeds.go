package service

import (
	"context"
	"time"

	"github.com/lagquery/lagquery/service/internal/history"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	// capacityHistory reaches yesterday's incident.
	capacityHistory, capacityPoints = 48 * time.Hour, 288
	// A rollout is looked for in so much of the commit log, and then not again for a while.
	rolloutOffsets, rolloutLifetime = 60_000, 30 * time.Second
	// Yesterday's pace is taken over so long.
	paceTime = 15 * time.Minute
)

// pastCapacity is how fast the present members cleared their last backlog.
func (t target) pastCapacity(ctx context.Context, s *lag.Snapshot) lag.Maybe[lag.PastCapacity] {
	// The rest of the call wants look-ups too.
	points := min(capacityPoints, historyLookUps/2/max(1, len(s.Partitions)))
	timeline, _ := t.timeline(ctx, s, history.NewGrid(s.At.Add(-capacityHistory), s.At, points, points+1))
	capacity, closer := timeline.Capacity()
	if closer.Known {
		timeline, _ = t.timeline(ctx, s, closer.Value)
		capacity, _ = timeline.Capacity()
	}
	return capacity
}

// lastRollout compares a group's pace before and since its members were last replaced.
func (t target) lastRollout(ctx context.Context, s *lag.Snapshot) lag.RolloutFacts {
	facts, read := fromLog(ctx, t, t.past.rollouts, s, lag.LogRange{Offsets: rolloutOffsets}, (*history.Log).LastRollout)
	if !read {
		facts.Unknown = "there was no time to read the commit log"
	}
	return facts
}

// paceYesterday is the group's rate a day ago.
func (t target) paceYesterday(ctx context.Context, s *lag.Snapshot) lag.Maybe[float64] {
	at := s.At.Add(-24 * time.Hour)
	pace, _ := fromLog(ctx, t, t.past.paces, s, lag.LogRange{From: at.Add(-paceTime), To: at, Offsets: sampleOffsets}, (*history.Log).Pace)
	return pace
}

// fromLog works something out from one range of the commit log, and remembers it.
func fromLog[T any](
	ctx context.Context, t target, memory *weighed[string, T], s *lag.Snapshot, r lag.LogRange, work func(*history.Log, *lag.Snapshot) T,
) (result T, found bool) {
	recall := func() { result, found = memory.get(t.query.Key()) }
	if t.past.locked(recall); found {
		return result, true
	}
	inTurn(ctx, t.past.diagnoses, func() {
		if t.past.locked(recall); found {
			return
		}
		result = work(history.NewLog(t.kafka.History(ctx, s, lag.HistoryQuery{Ranges: []lag.LogRange{r}, Step: time.Second}).Stretches), s)
		if found = ctx.Err() == nil; found {
			t.past.locked(func() { memory.keep(t.query.Key(), result, 1) })
		}
	})
	return result, found
}
