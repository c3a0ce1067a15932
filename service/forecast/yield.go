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
	// ever is all that it has committed. It is infinite unless the input still has its first record.
	ever float64
	// at is the first moment since its last commit at which the logs were read.
	at lag.Time
	// Of what is pending, it is likely to have read ahead by then, and mostAhead at most.
	pending, ahead, mostAhead float64
}

func progressOn(input, hops []*Partition, reach lag.Reach) (read progress) {
	var steps []point
	skipped := mayHaveBegunAtTheEnd(input, hops)
	for _, p := range input {
		upTo := p.Resume().Value
		for i, c := range slices.Backward(p.past.track.Commits) {
			c.Jump = c.Jump || skipped && i == 0
			// The work of commits that were thinned out counts as early as it may have been done.
			steps, upTo = append(steps, point{c.Time(), lag.Finite(float64(upTo-c.From), !c.Jump).Or(math.NaN()), c.By.Sub(c.After)}), c.From
		}
		read.at, read.pending = max(read.at, p.past.lastCommit().Value.By, p.past.track.Stables[0].By), read.pending+float64(p.Pending().Value)
		read.ever += lag.Finite(float64(p.Resume().Value), p.Log.Value.Start == 0 && !skipped).Or(math.Inf(1))
	}
	slices.SortFunc(steps, func(a, b point) int { return cmp.Compare(b.at, a.at) })
	var since float64
	for i, step := range steps {
		if since += step.count; !math.IsNaN(since) && (i+1 == len(steps) || step.at.Sub(steps[i+1].at) >= sameMoment) {
			read.steps = append(read.steps, point{step.at, since, step.slack})
		}
	}
	read.whole = reach == lag.WholeLog && (skipped || !math.IsNaN(since))
	// A thread commits all its tasks at once.
	committed := map[string]lag.Time{}
	for _, p := range slices.Concat(input, hops) {
		committed[p.Owner] = max(committed[p.Owner], p.past.lastCommit().Value.By)
	}
	for _, p := range input {
		ahead, most := p.readIn(min(streamsClock, read.at.Sub(committed[p.Owner])).Seconds())
		read.ahead, read.mostAhead = read.ahead+ahead, read.mostAhead+most
	}
	return read
}

// mayHaveBegunAtTheEnd holds where an application's first commit landed near the end of its input, and the hops show next to
// nothing of the records before it. With auto.offset.reset=latest those were never read, which would pass for a filter.
func mayHaveBegunAtTheEnd(input, hops []*Partition) bool {
	written := lag.Sum(hops, func(p *Partition) lag.Maybe[int64] { return lag.Some(p.Log.Value.End) })
	return float64(written.Value) < trickle*float64(lag.Sum(input, (*Partition).Resume).Value) && slices.ContainsFunc(input, func(p *Partition) bool {
		commits := p.past.track.Commits
		if len(commits) == 0 || commits[0].From != p.Log.Value.Start {
			return false
		}
		_, reached := p.past.arrival(commits[0].Offset)
		began := commits[0].Time().Add(-slowestClock - streamsClock)
		return reached >= began && !slices.ContainsFunc(hops, func(hop *Partition) bool { return hop.Waited > p.past.now.Sub(began) })
	})
}

// readIn is how many records it may have read in some seconds: at its mean speed, and in its largest step.
func (p *Partition) readIn(seconds float64) (likely, most float64) {
	if seconds < sameMoment.Seconds() {
		return 0, 0
	}
	for _, c := range lag.Later(p.past.track.Commits, p.past.now.Add(-rateHistory)) {
		most = max(most, float64(c.Offset-c.From))
	}
	most = min(cmp.Or(most, math.Inf(1)), float64(p.Pending().Value))
	if !p.Committing() {
		return most / 2, most
	}
	return min(most, seconds*p.advanceSince(0)/min(rateHistory, p.past.now.Sub(p.past.track.Since)+streamsClock).Seconds()), most
}

// yieldTo is how many records a hop gets for each of the input's: what it has gained, over what was read meanwhile.
// It is its even share, one for one, unless that is ruled out.
func (read progress) yieldTo(hop *Partition, even float64) (yield, doubt float64) {
	g := read.gainOf(hop, smallBurst/even)
	if ever := hop.past.track.Ends.At(read.at); !g.exact {
		if math.IsInf(read.ever, 1) || ever*g.read > g.records*(read.ever+read.mostAhead) {
			most := lag.Finite(g.records/g.read, true).Or(even)
			return min(even, most), max(0, most-even)
		}
		g = gain{records: ever, read: read.ever} // by default, an application begins at its input's first record
	}
	least, most := g.records/(g.read+read.mostAhead), g.records/g.read
	if least <= (1+wander)*even && most >= (1-wander)*even || math.IsNaN(least) {
		return even, 0
	}
	yield = lag.Finite(g.records/(g.read+read.ahead), true).Or(least)
	return yield, (yield - least) / 2
}

// gain is the records that a hop got while so many of the input's were read. Unless exact, it may be far fewer.
type gain struct {
	records, read float64
	exact         bool
}

// gainOf takes a stretch of enough records over which the hop was watched. Before that, only its commit shows where it ended,
// which overstates the gain by its backlog then. So it takes the least, and a long history has a time without a backlog.
func (read progress) gainOf(hop *Partition, enough float64) (least gain) {
	ends, watched := hop.past.track.Ends, hop.past.track.Stables[0].By
	for i, step := range slices.Backward(read.steps) {
		first, began := read.steps[len(read.steps)-1], step.at.Add(-streamsClock)
		if i+1 < len(read.steps) {
			began = read.steps[i+1].at.Add(-read.steps[i+1].slack)
		}
		switch most := 2*step.count >= first.count; {
		case step.count < enough:
			return least
		case began > watched && (most || step.count >= standsOut*max(enough, read.mostAhead)):
			return gain{ends.At(read.at) - ends.At(began), step.count, true}
		case most:
			long := read.whole || late(hop.past.now.Sub(first.at), max(rateHistory/lateFactor, hop.Waited))
			if g := (gain{ends.At(read.at) - hop.past.committedBy(step.at.Add(-sameMoment)), step.count, long}); least.read == 0 || g.records/g.read < least.records/least.read {
				least = g
			}
		}
	}
	return least
}

// committedBy is the least that was committed at a time.
func (t timeline) committedBy(at lag.Time) float64 {
	all := t.track.Commits
	switch i := len(all) - len(lag.Later(all, at)); {
	case t.track.Since > at, i == 0 && len(all) > 0 && all[0].Jump:
		return 0
	case i == len(all):
		return float64(t.Resume().Value)
	case i == 0:
		return float64(all[0].From)
	default:
		return float64(all[i-1].Offset)
	}
}
