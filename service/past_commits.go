package service

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/internal/history"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	// A sample shows how busy the log is and how often the group commits. A few offsets come first, to show what one costs.
	fewOffsets, sampleOffsets, sampleBytes = 500, 8000, 1 << 20
	// The time before a range is read a little first, and then this far if some partition has not shown its commit.
	nearOffsets, farBytes = 2000, 2 << 20
	// Each round halves a few of the gaps in which commits stopped or resumed.
	halvings, gapsAtOnce = 8, 8
)

// commitsRead is what was read of the commit log for one question.
type commitsRead struct {
	plan      history.Plan
	from, to  time.Time
	stretches []lag.Stretch
	warnings  []lag.Warning
}

// commitsReader reads within the budget of one call.
type commitsReader struct {
	commitsRead
	kafka     Kafka
	snapshot  *lag.Snapshot
	bytesLeft int64
}

// readCommits reads the whole of a grid's time if that fits the budget, and otherwise a little before each
// of fewer points. Asked again, it reads only what is new. It calls planned as soon as it knows the points.
func (t target) readCommits(ctx context.Context, s *lag.Snapshot, grid history.Grid, planned func(history.Grid)) commitsRead {
	key := fmt.Sprint(grid.Step, lag.Map(s.Existing(), idOf), s.Group)
	r := &commitsReader{kafka: t.kafka, snapshot: s}
	from := grid.Times()[0]
	t.past.locked(func() { r.commitsRead, _ = t.past.logs.get(key) })
	if r.stretches != nil && !from.Before(r.from) && !from.After(r.to) && !r.tooCoarseFor(grid) {
		r.plan.Grid.From, r.plan.Grid.To, r.stretches = grid.From, grid.To, slices.Clone(r.stretches)
		planned(r.plan.Grid)
		r.readNew(ctx)
	} else {
		r.commitsRead = commitsRead{plan: history.Plan{Grid: grid}, from: from}
		sampled := r.readSample(ctx)
		if planned(r.plan.Grid); sampled {
			r.readRest(ctx)
		}
	}
	size := len(key) / 32
	for _, stretch := range r.stretches {
		for _, commits := range stretch.Commits {
			size += 2 + len(commits)
		}
		for _, change := range stretch.Members {
			size += 1 + 2*len(change.Members)
		}
	}
	if len(r.warnings) == 0 && ctx.Err() == nil {
		t.past.locked(func() { t.past.logs.keep(key, r.commitsRead, size) })
	}
	return r.commitsRead
}

// tooCoarseFor reports whether a range is so much shorter than the one read that it may get more points.
func (r commitsRead) tooCoarseFor(grid history.Grid) bool {
	return r.plan.Grid.Step > grid.Step && 5*grid.To.Sub(grid.From) < 4*r.to.Sub(r.from)
}

// read does nothing once a read has failed.
func (r *commitsReader) read(ctx context.Context, ranges ...lag.LogRange) bool {
	if len(ranges) == 0 || len(r.warnings) > 0 {
		return false
	}
	h := r.kafka.History(ctx, r.snapshot, lag.HistoryQuery{Ranges: ranges, Step: r.plan.Grid.Step})
	r.stretches, r.warnings, r.bytesLeft = append(r.stretches, h.Stretches...), h.Warnings, h.BytesLeft
	return len(h.Stretches) > 0
}

// until is zero for the end of the log.
func (r *commitsReader) until() time.Time {
	if r.plan.Grid.To.Before(r.snapshot.At) {
		return r.plan.Grid.To
	}
	return time.Time{}
}

func (r *commitsReader) readSample(ctx context.Context) bool {
	newest := lag.LogRange{From: r.from, To: r.until(), Offsets: fewOffsets}
	if !r.read(ctx, newest) {
		return false
	}
	// Large records would use up the budget.
	few := r.stretches[0]
	newest.Offsets = min(sampleOffsets, sampleBytes*few.Offsets/max(1, few.Bytes))
	if few.Unread > 0 && newest.Offsets > fewOffsets && r.read(ctx, newest) {
		r.stretches = r.stretches[1:]
	}
	r.plan = history.NewPlan(r.plan.Grid, r.stretches[0], r.bytesLeft)
	r.from, r.to = r.plan.Grid.Times()[0], r.stretches[0].To
	return true
}

func (r *commitsReader) readRest(ctx context.Context) {
	if sample := r.stretches[0]; sample.Unread > 0 {
		ranges := r.plan.Ranges(r.from, sample.From, r.bytesLeft)
		if r.plan.Look.Known { // a point just inside the sample needs the commits before it too
			ranges = append(ranges, lag.LogRange{From: r.from, To: sample.From, Offsets: r.plan.Look.Value})
		}
		r.read(ctx, ranges...)
	}
	if !r.plan.Look.Known {
		r.readAround(ctx)
	}
	if log := history.NewLog(r.stretches); !log.ShowsGroup {
		r.read(ctx, r.lastSeen(ctx)...)
	}
	for range halvings {
		affordable := int(r.plan.Offsets(r.bytesLeft) / (2 * r.plan.Look.Or(1)))
		if !r.plan.Look.Known || !r.read(ctx, r.plan.Halfway(r.snapshot, history.NewLog(r.stretches), min(gapsAtOnce, affordable))...) {
			return
		}
	}
}

// readAround looks on either side of a range that was read whole, for commits that were not repeated within it.
func (r *commitsReader) readAround(ctx context.Context) {
	spare := func() int64 { return r.plan.Offsets(min(farBytes, r.bytesLeft/2)) }
	lacks := func() bool { return history.NewLog(r.stretches).Lacks(r.snapshot, r.from) }
	if !r.until().IsZero() && r.read(ctx, lag.LogRange{From: r.to, Offsets: spare()}) && r.stretches[len(r.stretches)-1].Unread == 0 {
		r.to = r.stretches[len(r.stretches)-1].To
	}
	near := lag.LogRange{To: r.from, Offsets: min(spare(), nearOffsets+4*int64(len(r.snapshot.Partitions)))}
	if lacks() && r.read(ctx, near) {
		if newest := r.stretches[len(r.stretches)-1]; newest.Unread > 0 && lacks() {
			r.read(ctx, lag.LogRange{To: newest.From, Offsets: spare()})
		}
	}
}

// lastSeen is where a group that stopped long ago made its last commits, if it was keeping up then.
func (r *commitsReader) lastSeen(ctx context.Context) []lag.LogRange {
	age := r.kafka.Inspect(ctx, r.snapshot, lag.Need{Age: true, Polling: true}).MaxTimeLag()
	if at := r.snapshot.At.Add(-lag.Seconds(age.Value)).Truncate(time.Second); age.Or(0) > 0 && at.Before(r.from) {
		return []lag.LogRange{{To: at, Offsets: r.plan.Offsets(min(farBytes, r.bytesLeft/2))}}
	}
	return nil
}

// readNew keeps a whole reading joined to the present, from which commits that have not moved are followed back.
func (r *commitsReader) readNew(ctx context.Context) {
	until, joined := r.until(), !r.plan.Look.Known && time.Since(r.to) < commitsLifetime
	if joined {
		until = time.Time{}
	}
	if (joined || r.plan.Grid.To.After(r.to)) && r.read(ctx, r.plan.Ranges(r.to, until, farBytes*4)...) {
		r.to = slices.MaxFunc(r.stretches, func(a, b lag.Stretch) int { return a.To.Compare(b.To) }).To
	}
}
