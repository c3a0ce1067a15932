package forecast

import (
	"cmp"
	"math"
	"slices"

	"github.com/lagquery/lagquery/service/lag"
)

// progress is how far an application has read its input.
type progress struct {
	// steps are its commits since the last of unknown work, newest first, each with the records that it and the later ones cover.
	steps []point
	// whole means that they are all that it has made for days.
	whole bool
	// ever is all that it has committed, if the input still has its first record.
	ever float64
	// uncommitted is the most of pending that is likely to have been read already.
	pending, uncommitted float64
}

func progressOn(input []*Partition, reach lag.Reach) (read progress) {
	var all []point
	for _, p := range input {
		pending, upTo, largest := p.Pending().Value, p.Resume().Value, int64(0)
		for _, c := range slices.Backward(p.past.track.Commits) {
			// The work of commits that were thinned out counts as early as it may have been done.
			all = append(all, point{c.Time(), lag.Finite(float64(upTo-c.From), !c.Jump).Or(math.NaN()), c.By.Sub(c.After)})
			if upTo = c.From; p.past.now.Sub(c.By) < rateHistory {
				largest = max(largest, c.Offset-c.From)
			}
		}
		read.pending, read.uncommitted = read.pending+float64(pending), read.uncommitted+float64(min(cmp.Or(largest, pending), pending))
		read.ever += lag.Finite(float64(p.Resume().Value), p.Log.Value.Start == 0).Or(math.Inf(1))
	}
	slices.SortFunc(all, func(a, b point) int { return cmp.Compare(b.at, a.at) })
	var since float64
	for i, step := range all {
		if since += step.count; !math.IsNaN(since) && (i+1 == len(all) || step.at.Sub(all[i+1].at) >= sameMoment) {
			read.steps = append(read.steps, point{step.at, since, step.slack})
		}
	}
	read.whole = reach == lag.WholeLog && !math.IsNaN(since)
	return read
}

// yieldTo is how many records a hop gets for each of the input's: what it has gained, over what was read meanwhile.
// It is its even share, one for one, unless that is ruled out.
func (read progress) yieldTo(hop *Partition, even float64) (yield, doubt float64) {
	g := read.gainOf(hop)
	if ever := float64(hop.Log.Value.End); !g.exact {
		if math.IsInf(read.ever, 1) || ever*g.read > g.records*(read.ever+read.uncommitted) {
			most := lag.Finite(g.records/g.read, true).Or(even)
			return min(even, most), max(0, most-even)
		}
		g = gain{records: ever, read: read.ever} // by default, an application begins at its input's first record
	}
	least, most := (g.records-g.slack)/(g.read+read.uncommitted), g.records/g.read
	if least <= (1+wander)*even && most >= (1-wander)*even || math.IsNaN(least) {
		return even, 0
	}
	yield = (g.records - g.slack/2) / (g.read + read.uncommitted/2)
	return yield, yield - least
}

// gain is the records that a hop got, less some slack at most, while so many of the input's were read. Unless exact, it may be far fewer.
type gain struct {
	records, slack, read float64
	exact                bool
}

// gainOf takes a long stretch over which the hop was watched. Before that, only its commit shows where it ended, which overstates
// the gain by its backlog then. So it takes the least, and a long history has a time without a backlog.
func (read progress) gainOf(hop *Partition) (least gain) {
	ends, watched := hop.past.track.Ends, hop.past.track.Stables[0].By
	for i, step := range slices.Backward(read.steps) {
		if 2*step.count < read.steps[len(read.steps)-1].count {
			break
		}
		began, end := step.at.Add(-streamsClock), ends.At(max(watched, read.steps[0].at.Add(read.steps[0].slack)))
		if i+1 < len(read.steps) {
			began = read.steps[i+1].at.Add(-read.steps[i+1].slack)
		}
		if began > watched {
			return gain{records: end - ends.At(began), read: step.count, exact: true}
		}
		before, next := hop.past.committedAround(step.at.Add(-sameMoment))
		long := read.whole || late(hop.past.now.Sub(read.steps[len(read.steps)-1].at), max(rateHistory/lateFactor, hop.Waited))
		g := gain{end - float64(before), float64(next - before), step.count, long}
		if least.read == 0 || g.records/g.read < least.records/least.read {
			least = g
		}
	}
	return least
}

// committedAround gives the least that was committed at a time, and the offset that was committed next.
func (t timeline) committedAround(at lag.Time) (before, next int64) {
	all := t.track.Commits
	switch i := len(all) - len(lag.Later(all, at)); {
	case t.track.Since > at, i == 0 && len(all) > 0 && all[0].Jump:
		return 0, 0
	case i == len(all):
		return t.Resume().Value, t.Resume().Value
	case i == 0:
		return all[0].From, all[0].Offset
	default:
		return all[i-1].Offset, all[i].Offset
	}
}
