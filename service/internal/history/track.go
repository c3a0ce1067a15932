package history

import (
	"slices"
	"sort"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// track is one partition at each of the grid's times.
type track struct {
	*lag.Partition
	ends    []End
	commits []position
	// replaced is the last index at which the commit lay beyond the end, or -1.
	replaced int
}

func (t *Timeline) trackOf(p *lag.Partition, times []time.Time) track {
	k := track{Partition: p, ends: slices.Clone(t.Ends[p.TopicPartition]), commits: make([]position, len(times)), replaced: -1}
	if k.ends == nil {
		k.ends = slices.Repeat([]End{{Doubt: NotLookedUp}}, len(times))
	}
	for i, at := range times {
		c, end := t.commitAt(p, at), &k.ends[i]
		switch {
		case !c.known || end.Doubt > Compacted:
		case c.low > end.Offset+k.skew(i, t.Grid.Step):
			// The commit was on an earlier topic of this name, or timestamps mislead.
			k.replaced, end.Doubt = i, BadlyStamped
		case c.low >= end.Offset:
			*end, c.high = End{Offset: c.low, Next: end.Next}, c.low
		default:
			c.high = min(c.high, end.Offset)
		}
		k.commits[i] = c
	}
	return k
}

// skew is how many offsets a look-up may be short by, because clocks differ and markers are stamped by the broker.
func (k track) skew(i int, step time.Duration) int64 {
	around := k.ends[min(i+1, len(k.ends)-1)].Known().Or(k.Log.Value.End) - k.ends[max(0, i-1)].Known().Or(k.ends[i].Offset)
	return lag.MostMarkers + int64(float64(around)*min(1, lag.ClockSkew.Seconds()/step.Seconds()))
}

// skipped is how many removed records a look-up is likely to have passed over, beyond what chance would explain.
func (k track) skipped(times []time.Time, i int) int64 {
	const byChance = 3
	first, end := k.ends[0], k.ends[i]
	if !end.mayHaveSkipped || end.Doubt != Exact || first.Doubt > Compacted {
		return 0
	}
	rate := float64(k.Log.Value.End-first.Offset) / k.Log.Value.At.Sub(times[0]).Seconds()
	return max(0, int64(rate*time.UnixMilli(end.Next).Sub(times[i]).Seconds())-byChance)
}

// unseen places a partition that has no commit to show, beside others that have. Many clients log
// none while nothing arrives, so one that was nearly idle throughout and is read now was read then.
func (k track) unseen(i int, room int64) position {
	first, end, log := k.ends[0], k.ends[i], k.Log.Value
	switch {
	case end.Known() == lag.Some[int64](0):
		return position{known: true}
	case !k.Committed.Known && k.Log.Known && log.Start == log.End && end.Offset == log.End:
		k.ends[i].Doubt = Exact
		return exactly(lag.Some(log.End))
	case first.Doubt <= Deleted && end.Doubt <= Deleted && k.Lag().Or(room+lag.MostMarkers+1) <= lag.MostMarkers && log.End-first.Offset <= room:
		k.ends[i].Doubt = Exact
		return position{min(first.Offset, k.Committed.Value), min(end.Offset, k.Committed.Value), true}
	default:
		return position{}
	}
}

func (k track) lagAt(i int) lag.Maybe[int64] {
	return lag.Maybe[int64]{Value: k.ends[i].Offset - k.commits[i].low, Known: k.commits[i].known && k.ends[i].Doubt == Exact}
}

// timeLagAt finds the step in which the first unread offset arrived, and takes arrivals to be even within it.
func (k track) timeLagAt(times []time.Time, i int, groupMoves bool) lag.Maybe[float64] {
	offset := k.commits[i].high
	unread := k.ends[i].Offset - offset
	standsThere := k.Committed == lag.Some(offset)
	j := sort.Search(i+1, func(j int) bool { return k.ends[j].Doubt == Exact && k.ends[j].Offset > offset })
	switch {
	case unread == 0, standsThere && k.Scan.Known && k.Scan.Value.First >= k.ends[i].Offset:
		return lag.Some(0.0)
	case standsThere && k.Oldest.Known && k.Expired().Or(0) == 0 && k.TimeLag(times[i]).Known:
		return k.TimeLag(times[i])
	case unread == 1 && j < i: // likely a transaction's marker, unless the whole group stands still
		return lag.Finite(0, groupMoves)
	case j == 0 || j > i || k.ends[j-1].Doubt != Exact || k.ends[j-1].Next == 0:
		return lag.Maybe[float64]{}
	}
	before, after := k.ends[j-1], k.ends[j]
	first, share := time.UnixMilli(before.Next), float64(offset-before.Offset)/float64(after.Offset-before.Offset)
	return lag.Some(max(0, times[i].Sub(first).Seconds()-share*times[j].Sub(first).Seconds()))
}
