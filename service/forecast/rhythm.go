package forecast

import (
	"cmp"
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// rhythm is how a partition commits.
type rhythm struct {
	// interval is the usual time between its commits.
	interval lag.Maybe[time.Duration]
	// habit is the longest that records are known to wait for a commit as a rule. It excuses a wait.
	habit time.Duration
	// longest is the most that they may have waited under the present owner. A wait must outlast it to accuse.
	longest lag.Maybe[time.Duration]
	// recurring is the longest wait that was no single incident. It is zero where too few commits tell.
	recurring time.Duration
	// first stands in for it after one commit: the most that its records can have waited.
	first lag.Maybe[time.Duration]
	// waits counts the commits behind longest.
	waits int
	// step is the usual advance of a commit.
	step int64
	// unit is how many records it commits at a time, if it leaves any fewer waiting, as a sink does that flushes by count.
	unit int64
	// stale is how far from the end its commits usually land, if it has no owner and a checkpoint may take that long.
	stale time.Duration
}

// rhythmOf reads a partition's own past. Its present owner has had it since owned.
func rhythmOf(t timeline, owned lag.Time, rebalances []lag.Rebalance) rhythm {
	var r rhythm
	var intervals []time.Duration
	var steps []int64
	commits := t.track.Commits
	recent := len(commits) - max(len(lag.Later(commits, t.now.Add(-rhythmHistory))), fewestSteps)
	for i, c := range commits {
		if c.Jump && len(commits) == 1 && t.Owner != "" && owned > 0 && c.After > owned { // where it began is unknown, but not when
			r.first = lag.Some(c.Time().Sub(owned))
		}
		if c.Jump || i < recent {
			continue
		}
		earliest, _ := t.awaited(c)
		steps = append(steps, c.Offset-c.From)
		if earliest > 0 {
			r.first = lag.Some(c.Time().Sub(earliest))
		}
		if c.Since > t.track.Since || i > 0 {
			intervals = append(intervals, c.Time().Sub(c.Since))
			if c.Since >= owned {
				r.longest, r.waits = lag.Some(max(r.longest.Value, c.Time().Sub(max(c.Since, earliest)))), r.waits+1
			}
		}
	}
	if len(steps) == 0 {
		return r
	}
	if len(intervals) > 0 {
		r.interval = lag.Some(lag.Median(intervals))
	}
	ever, present := habitOf(t, rebalances)
	r.habit, r.step, r.unit = ever, lag.Median(steps), unitOf(t, steps)
	if r.waits > fewestSteps {
		r.recurring = max(r.habit, r.interval.Value, recurringWait(t, rebalances))
	}
	r.stale = staleBy(t, r.interval.Value)
	if r.longest.Known || r.habit > 0 && len(intervals) > 0 {
		r.longest = lag.Some(max(r.longest.Value, present))
	}
	return r
}

// trickles means that no commit was seen to cover more than a stray record, so that it moves as seldom as they come.
func (p *Partition) trickles() bool { return p.Committing() && p.rhythm.step <= strayOffsets }

// clockOf is the usual time between one owner's commits, on any of its partitions that trickle.
func clockOf(owned []*Partition) lag.Maybe[time.Duration] {
	var gaps []time.Duration
	points := commitPoints(lag.Filter(owned, (*Partition).trickles), 0, offsets)
	for i := 1; i < len(points); i++ {
		gaps = append(gaps, points[i].at.Sub(points[i-1].at))
	}
	if len(gaps) == 0 {
		return lag.Maybe[time.Duration]{}
	}
	return lag.Some(lag.Median(gaps))
}

// staleBy is zero for a distance that has been growing.
func staleBy(t timeline, interval time.Duration) time.Duration {
	if t.Owner != "" || len(t.track.Commits) <= fewestSteps {
		return 0
	}
	distances := lag.Map(t.track.Commits, func(c lag.Commit) time.Duration { return t.distance(c, 0) })
	usual, early, lately := lag.Median(distances), lag.Median(distances[:len(distances)/2]), lag.Median(distances[len(distances)/2:])
	if usual >= interval || lately-early > max(nearEnd, lag.Seconds(leastRise*early.Seconds())) {
		return 0
	}
	return usual
}

// shareStaleness lends it to a partition that commits as seldom, and whose records are too few to show it: a checkpoint is the whole job's.
func shareStaleness(partitions []*Partition) {
	var stale time.Duration
	for _, p := range partitions {
		stale = max(stale, p.rhythm.stale)
	}
	for _, p := range partitions {
		if p.Owner == "" && p.rhythm.step <= smallBurst && p.rhythm.interval.Value > stale {
			p.rhythm.stale = stale
		}
	}
}

// allows reports whether a wait is on time. Without a rhythm, it may be as long as any client's.
func (r rhythm) allows(waited time.Duration) bool {
	if r.longest.Known {
		// One long wait among many short ones may have been a hang too.
		unusual := r.recurring > 0 && waited >= soonestStall && late(waited, r.recurring)
		return !late(waited, r.longest.Value) && !unusual
	}
	return waited <= nearEnd || waited <= slowestClock+lateSlack && !late(waited, r.first.Or(slowestClock))
}

// unitOf needs the commits to have left less than the unit, and to be prompt or round. Equal steps through a backlog are only full batches.
func unitOf(t timeline, steps []int64) int64 {
	last, unit := t.lastCommit().Value, int64(0)
	if len(steps) == 1 {
		unit = max(last.From, 1) // one step shows a unit only if the offset itself is a multiple
	}
	for _, step := range steps[min(1, len(steps)/(fewestSteps+1)):] { // a consumer's first may be odd
		for step != 0 {
			unit, step = step, unit%step
		}
	}
	if unit <= strayOffsets || t.distance(last, unit) > leastBacklog || last.Offset%unit != 0 && t.distance(last, 0) > slowestClock {
		return 0
	}
	return unit
}

// unitsOf gives each topic's least unit, among those that its commits are multiples of. A count is a setting, so it holds for every member.
func unitsOf(partitions []*Partition) map[string]int64 {
	units := map[string]int64{}
	for _, p := range partitions {
		if unit := p.rhythm.unit; unit >= leastTurn && p.Committed.Value%unit == 0 && p.Share == nil && p.past.endedBetween(unit) {
			units[p.Topic] = min(cmp.Or(units[p.Topic], unit), unit)
		}
	}
	return units
}

// endedBetween reports whether the log was seen to end at no multiple of a count, which is then not a producer's batch.
func (t timeline) endedBetween(unit int64) bool {
	sampled := lag.Later(t.track.Ends, t.track.Stables[0].By)
	return t.Log.Value.End%unit != 0 || slices.ContainsFunc(sampled, func(end lag.Step) bool { return end.Offset%unit != 0 })
}

// spells gives when the partition last drained, and for how long it has more than once gone without.
func (r rhythm) spells(t timeline) (last lag.Time, usual time.Duration) {
	var longest time.Duration
	if len(t.track.Rewinds) > 0 && len(t.track.Commits) > 0 {
		last = t.track.Commits[0].After.Add(-2 * sameMoment)
	}
	// Between two readings of the log's end, a commit may only seem to have trailed it.
	seemed, proven := false, false
	for _, c := range t.track.Commits {
		if !r.drained(t, c) {
			reading, _, _ := t.track.Ends.Passing(c.Offset + r.unit + strayOffsets)
			seemed, proven = true, proven || cmp.Or(reading.By, t.track.Ends[0].By) < c.After
			continue
		}
		if spell := c.Time().Sub(last); (proven || !seemed) && t.now.Sub(last) < rateHistory {
			longest, usual = max(longest, spell), max(usual, min(longest, spell))
		}
		last, seemed, proven = c.Time(), false, false
	}
	return last, usual
}

// drained means that a commit left nothing that the consumer could have committed, so that its
// speed until then shows only the arrivals.
func (r rhythm) drained(t timeline, c lag.Commit) bool {
	if r.interval.Or(briefLook) < briefLook {
		r.unit = 0 // equal steps so close together are as likely to be a timer's
	}
	return t.distance(c, r.unit+strayOffsets) <= inFlight
}
