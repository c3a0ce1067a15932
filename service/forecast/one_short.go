package forecast

import (
	"slices"

	"github.com/lagquery/lagquery/service/lag"
)

// A consumer that handles several records in some time is not held up for all of it by one.
const several = 4

// markOneShort finds the partitions whose commits rest one record short of the end by habit. One
// such commit may have had a record in flight, but two are a habit, on one partition or across several.
func markOneShort(partitions []*Partition, now float64) {
	var once []*Partition
	for _, p := range partitions {
		rested, always := p.commitsOneShort(now)
		if p.OneShort = rested >= 2 || always; rested > 0 && p.handlesQuickly() {
			once = append(once, p)
		}
	}
	if len(once) >= 2 && !slices.ContainsFunc(partitions, (*Partition).atTheEnd) {
		for _, p := range once {
			p.OneShort = true
		}
	}
}

// handlesQuickly means that commits were seen to pass several records a second, so none takes a whole pause.
func (p *Partition) handlesQuickly() bool {
	return slices.ContainsFunc(p.recent(), func(c lag.Commit) bool {
		since := c.Time() - max(1, p.Interval.Value)
		return p.Interval.Known && p.advanceAfter(since)-p.advanceAfter(c.Time()) >= several*(c.Time()-since)
	})
}

// atTheEnd means that the commit is at the very end of the log, so it is not short by habit.
func (p *Partition) atTheEnd() bool {
	return p.Committed.Or(0) > 0 && p.Pending() == lag.Some[int64](0)
}

// commitsOneShort counts the commits that were one short when the log then paused. Where it does
// not pause for long, always tells whether enough commits were one short to show the habit all the same.
func (p *Partition) commitsOneShort(now float64) (rested int, always bool) {
	const pause = 1.2 // seconds
	// A marker looks the same, and a scan that began with one has already discounted it.
	if p.Pending().Value == 0 || p.FirstUnread() != p.Resume().Value {
		return 0, false
	}
	var trailed, restedBriefly int
	commits := p.track.Commits[max(0, len(p.track.Commits)-4*recentCommits):]
	for _, c := range commits {
		switch short := p.track.Ends.NextRead(c.By) - c.Offset; {
		case c.After < 0: // where the log ended then is known only roughly
		case short == 0:
			return 0, false
		case short == 1 && now-c.By >= pause && p.track.Ends.NextRead(c.By+pause) == c.Offset+1:
			rested++
		case short == 1 && p.track.Ends.LevelFor(c.Offset+1, now)*p.arrival.PerSecond >= several:
			restedBriefly++
		case short == 1 && c.Advance == 1:
			trailed++
		}
	}
	watched := min(len(commits), len(p.commitsAfter(0)))
	return rested, rested+trailed >= max(recentCommits, watched) || rested+restedBriefly >= max(3, watched/2)
}

// mayRestOneShort holds where the log pauses often enough for the habit to show, and it has not yet.
func (p *Partition) mayRestOneShort(now float64) bool {
	const sparse = 10 // records a second
	pending := p.Pending().Value
	justRested := p.track.Ends.LevelFor(p.Resume().Value+1, now) > 0
	return pending > 0 && !p.OneShort && !p.Held && (pending == 1 || justRested || p.arrival.PerSecond < sparse || p.arrival.Pause >= 1)
}
