package forecast

import (
	"slices"
	"sort"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// recentCommits is how many of a partition's last commits show its habits.
const recentCommits = 8

// Partition is the forecast for one partition.
type Partition struct {
	*lag.Partition
	Outcome lagv1.Outcome
	// Produce and Consume are in offsets per second, and ETA in seconds.
	Produce, Consume, ETA lag.Maybe[float64]
	// Stall is set exactly when the outcome is STALLED.
	Stall lag.Maybe[Stall]
	// Held means that the commit rests at the last stable offset, behind an open transaction.
	Held bool
	// OneShort means that commits follow the log but rest one record before its end.
	OneShort bool
	// Behind means that commits do not land near the end of the log.
	Behind bool
	// Idle means that records wait and no commit has been seen since, stalled or not.
	Idle bool
	// Interval is the usual number of seconds between its commits.
	Interval lag.Maybe[float64]
	// Waited is for how many seconds, at least, the oldest unread record has been there.
	Waited float64
	// WaitKnown is false when Waited is only how long we have looked, or rests on late timestamps.
	WaitKnown bool

	track   *lag.Track
	arrival Rate
	// lump is how many seconds' worth of records become readable at once, in a batch or a transaction.
	lump float64
	// longestGap is the longest recent time between its commits, or failing that its peers'.
	longestGap lag.Maybe[float64]
	// frozenSince is when it last had no readable record waiting, or last committed.
	frozenSince float64
	// settled means that watching for longer would add little.
	settled bool
}

func newPartition(p *lag.Partition, track *lag.Track, w lag.Window) *Partition {
	f := &Partition{Partition: p, track: track, Outcome: unknown}
	if !p.Resume().Known {
		return f
	}
	if rate := arrivalRate([]*Partition{f}, w.Now()); rate.Known {
		f.arrival, f.Produce = rate.Value, lag.Some(rate.Value.PerSecond)
	}
	if gaps := f.gaps(); len(gaps) > 0 {
		f.Interval, f.longestGap = lag.Some(Median(gaps)), lag.Some(f.longestUsual(gaps))
	}
	// One long silence is not yet a habit.
	f.lump = max(min(f.arrival.Pause, nearEndSeconds), f.arrival.SecondPause, f.transactionLength(w.Now()))
	f.Held = f.heldByTransaction()
	return f
}

// Rewind is the last time that the commit was seen to move back.
func (p *Partition) Rewind() lag.Maybe[lag.Rewind] { return p.track.Rewind }

// Lost counts the offsets that expired before a commit, whether or not the group has since jumped them.
func (p *Partition) Lost() int64 { return p.Expired().Or(0) + p.track.Skipped }

// Committing reports whether the commit was seen to move.
func (p *Partition) Committing() bool { return len(p.track.Commits) > 0 }

func (p *Partition) lastCommit() lag.Commit { return p.track.Commits[len(p.track.Commits)-1] }

func (p *Partition) commitsAfter(t float64) []lag.Commit {
	commits := p.track.Commits
	return commits[sort.Search(len(commits), func(i int) bool { return commits[i].Time() > t }):]
}

func (p *Partition) recent() []lag.Commit {
	return p.track.Commits[max(0, len(p.track.Commits)-recentCommits):]
}

func (p *Partition) gaps() []float64 {
	var gaps []float64
	commits := p.recent()
	for i := 1; i < len(commits); i++ {
		gaps = append(gaps, commits[i].Time()-commits[i-1].Time())
	}
	return gaps
}

// longestUsual does not let one lull in traffic set how long the group may go without a commit.
func (p *Partition) longestUsual(gaps []float64) float64 {
	sorted := slices.Sorted(slices.Values(gaps))
	longest, next := sorted[len(sorted)-1], sorted[max(0, len(sorted)-2)]
	before := p.recent()[slices.Index(gaps, longest)]
	waited := before.Time() + longest - p.track.Ends.WithinUntil(before.Offset)
	return min(longest, max(nearEndSeconds, 4*next, waited))
}

// waitForFirstCommit is how long records were watched waiting before the commit first moved.
func (p *Partition) waitForFirstCommit() float64 {
	if !p.Committing() || !p.Resume().Known {
		return 0
	}
	first := p.track.Commits[0]
	arrived, _ := p.track.Ends.Passed(first.Offset - first.Advance)
	return first.Time() - max(0, arrived, p.track.Since)
}

// readsCommitted is false once the commit has passed the stable offset, which only a
// read_uncommitted consumer can do.
func (p *Partition) readsCommitted() bool { return p.Resume().Value <= p.Log.Value.Stable }

// heldByTransaction allows for one offset where the records were not read: it is usually a marker.
func (p *Partition) heldByTransaction() bool {
	first, log := p.FirstUnread(), p.Log.Value
	if !p.Scan.Known {
		first++
	}
	return p.Committed.Known && log.Stable < log.End && p.readsCommitted() && first >= log.Stable
}

// transactionLength is for how long the stable offset has lately stood still behind a growing log.
func (p *Partition) transactionLength(now float64) float64 {
	const negligible = 0.2
	stables := p.track.Stables
	if !p.readsCommitted() {
		return 0
	}
	var longest float64
	for i := max(0, len(stables)-recentCommits); i < len(stables); i++ {
		from, to := stables[i].By, now
		if i+1 < len(stables) {
			to = stables[i+1].After
		}
		hidden := p.track.Ends.At(to) - float64(stables[i].Offset)
		if hidden <= 0 {
			continue
		}
		length := max(to-from, finite(hidden/p.arrival.PerSecond, true).Value)
		if i == len(stables)-1 && i <= 1 && length >= negligible {
			length = unknownInterval // none has been seen from start to end
		}
		longest = max(longest, min(length, unknownInterval))
	}
	return longest
}

// readable counts the records that the consumer could have taken, and has not committed.
func (p *Partition) readable() int64 {
	count := p.Pending().Value
	switch {
	case p.Held:
		return 0
	case p.readsCommitted():
		count -= p.Blocked().Value
	}
	if p.OneShort {
		count--
	}
	return max(0, count)
}

// lagAt is how far short of the readable end of the log a commit landed.
func (p *Partition) lagAt(c lag.Commit) float64 {
	t, tail := c.Time(), p.track.Ends
	if p.readsCommitted() && t >= p.track.Stables[0].By {
		tail = p.track.Stables
	}
	unseen := p.arrival.PerSecond * max(0, tail[0].By-t)
	return max(0, tail.At(t)-unseen-float64(c.Offset))
}

// measureWait prefers what was seen to the record's timestamp, which producers can backdate.
func (p *Partition) measureWait(w lag.Window) {
	now, first := w.Now(), p.FirstUnread()
	if p.Held {
		first = p.Log.Value.Stable
	} else if p.OneShort {
		first++
	}
	arrived, seen := p.track.Ends.Passed(first)
	p.WaitKnown = seen
	switch age := p.TimeLag(w.Latest.At); {
	case seen && arrived > 0, !age.Known:
	case !p.track.Backdated:
		arrived, p.WaitKnown = min(arrived, now-age.Value), true
	case p.track.LateBy.Known:
		arrived = min(arrived, now-age.Value+p.track.LateBy.Value)
	}
	if released, seen := p.track.Stables.Passed(first); seen && p.readsCommitted() && !p.Held {
		arrived = max(arrived, released)
	}
	p.Waited = max(0, now-arrived)
	p.frozenSince = max(arrived, p.track.Since)
	if p.Committing() {
		p.frozenSince = max(p.frozenSince, p.lastCommit().By)
	}
}

// Median returns the middle of some values, of which there must be one or more.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
