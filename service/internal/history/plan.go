package history

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

const (
	// A look at the log before each point holds this many of the group's rounds of commits, and at least leastLook offsets.
	roundsInLook, leastLook = 2, 256
	// unseenRound is taken for the round of a group that the sample did not show: Kafka Streams' default.
	unseenRound = 30 * time.Second
	// Looks leave half of the budget, to find where commits stopped and resumed.
	looksShare  = 0.5
	leastPoints = 6
)

// Plan says how to read a range of the commit log.
type Plan struct {
	Grid Grid
	// Look is how many offsets to read before each point, where the whole range is too much.
	Look lag.Maybe[int64]
	// OffsetBytes is what one offset costs.
	OffsetBytes float64
}

// NewPlan goes by a sample of the range's newest part.
func NewPlan(g Grid, sample lag.Stretch, bytes int64) Plan {
	plan := Plan{Grid: g, OffsetBytes: float64(max(1, sample.Bytes)) / float64(max(1, sample.Offsets))}
	// Older records may be a little larger, and the time before the range wants some of the budget too.
	if sample.Unread <= plan.Offsets(bytes)*3/4 {
		return plan
	}
	round := float64(sample.Offsets+sample.Unread) * unseenRound.Seconds() / g.To.Sub(g.From).Seconds() / roundsInLook
	if counts := slices.Sorted(maps.Values(sample.Records)); len(counts) > 0 {
		round = float64(sample.Offsets) / float64(counts[len(counts)/4])
	}
	affordable := float64(plan.Offsets(bytes)) * looksShare
	look := max(leastLook, min(roundsInLook*round, affordable/leastPoints))
	plan.Look, plan.Grid = lag.Some(int64(look)), g.Within(max(leastPoints, int(affordable/look)))
	return plan
}

// Offsets is how many offsets so many bytes buy.
func (p Plan) Offsets(bytes int64) int64 { return int64(float64(bytes) / p.OffsetBytes) }

// Ranges are what to read of the time between from and to.
func (p Plan) Ranges(from, to time.Time, bytes int64) []lag.LogRange {
	if !p.Look.Known {
		return []lag.LogRange{{From: from, To: to, Offsets: p.Offsets(bytes) * 9 / 10}}
	}
	var ranges []lag.LogRange
	for _, at := range slices.Backward(p.Grid.Times()) {
		if !at.Before(from) && (to.IsZero() || !at.After(to)) {
			ranges = append(ranges, lag.LogRange{From: at.Add(-p.Grid.Step), To: at, Offsets: p.Look.Value})
		}
	}
	return ranges
}

// Halfway gives a look into each of a few unread gaps, in which partitions that mattered fell silent
// or came back. Taken again and again, they close in on the last commit before a stop and the first after it.
func (p Plan) Halfway(s *lag.Snapshot, l *Log, most int) []lag.LogRange {
	type gap struct {
		span
		stake int64
	}
	var gaps []gap
	for i := 1; i < len(l.unbroken); i++ {
		before, after := l.unbroken[i-1], l.unbroken[i]
		g := gap{span: span{before.to, after.from}}
		for _, p := range s.Existing() {
			commits := l.commits[p.TopicPartition]
			seen := func(in span) bool { return firstFrom(commits, in.from) < firstFrom(commits, in.to) }
			if at := l.at(s, p, g.to); at.known && seen(before) != seen(after) {
				g.stake += at.high - at.low
			}
		}
		if g.stake > 0 {
			gaps = append(gaps, g)
		}
	}
	slices.SortFunc(gaps, func(a, b gap) int { return cmp.Compare(b.stake, a.stake) })
	return lag.Map(gaps[:min(most, len(gaps))], func(g gap) lag.LogRange {
		look := lag.LogRange{From: g.from, To: g.to, Offsets: p.Look.Value}
		if after, _ := l.spanAt(g.to); g.to.Sub(g.from) > min(after.to.Sub(after.from), l.usualSpan()) {
			look.To = g.from.Add(g.to.Sub(g.from) / 2).Truncate(time.Millisecond)
		}
		return look
	})
}

func (l *Log) usualSpan() time.Duration {
	return lag.Median(lag.Map(l.unbroken, func(s span) time.Duration { return s.to.Sub(s.from) }))
}
