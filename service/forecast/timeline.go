package forecast

import (
	"cmp"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// timeline is one partition's history, with the arrivals that date its offsets.
type timeline struct {
	*lag.Partition
	track *lag.Track
	in    arrivals
	now   lag.Time
	// stamped is when the oldest unread record had arrived at the latest, by its timestamp.
	stamped lag.Maybe[lag.Time]
	// hidden is for how long its topic's transactions keep records from it as a rule.
	transactions transactions
	hidden       time.Duration
}

func timelineOf(p *lag.Partition, track *lag.Track, in arrivals, w lag.Window) timeline {
	t := timeline{Partition: p, track: track, now: w.Now(), in: in}
	if age := p.TimeLag(w.Latest.At); age.Known && p.Pending().Value > 0 && (!track.Backdated || track.LateBy.Known) {
		t.stamped = lag.Some(t.now.Add(track.LateBy.Value - lag.Seconds(age.Value)))
	}
	return t
}

// written bounds when the record at an offset reached the log. Before the first look-up, the
// present traffic is carried back, or in a silence the mean, and the earliest is unknown.
func (t timeline) written(offset int64) (earliest, likely lag.Time) {
	ends := t.track.Ends
	step, likely, found := ends.Passing(offset)
	switch {
	case offset >= t.Log.Value.End:
		return t.now, t.now
	case !found:
		mean := float64(t.Log.Value.End-ends[0].Offset) / max(batching, t.now.Sub(ends[0].By)).Seconds()
		likely = ends[0].By.Add(-lag.Seconds(timeToDrain(float64(ends[0].Offset-offset), cmp.Or(t.in.rate.Value.perSecond, mean)).Value))
	}
	earliest = step.After
	// What was seen beats the timestamp, which producers can backdate.
	if t.stamped.Known && offset >= t.Resume().Value && offset <= t.FirstUnread() && step.By <= t.track.Stables[0].By {
		there := cmp.Or(step.By, ends[0].By)
		if t.Superseded() { // a look-up finds the first record that is left, however far back it asks
			there = cmp.Or(step.By, t.track.Stables[0].By)
		}
		likely = min(max(t.stamped.Value, step.After), there)
		earliest = likely
	}
	return earliest, likely
}

// arrival bounds when it could first be read, which is later if a transaction was seen to hide it.
func (t timeline) arrival(offset int64) (earliest, likely lag.Time) {
	if earliest, likely = t.written(offset); t.readsCommitted() && !t.held() {
		if released, at, found := t.track.Stables.Passing(offset); found {
			return max(earliest, released.After), max(likely, at)
		}
	}
	return earliest, likely
}

// awaited bounds when the first record of a commit arrived. One offset that the commit before left alone may be a transaction's marker.
func (t timeline) awaited(c lag.Commit) (earliest, likely lag.Time) {
	earliest, likely = t.arrival(c.From)
	if next, nextLikely := t.arrival(c.From + 1); c.Offset > c.From+1 && likely <= c.Since && next > c.Since {
		return next, nextLikely
	}
	return earliest, likely
}

// wasThere reports whether an offset is known to have been written by a time.
func (t timeline) wasThere(offset int64, by lag.Time) bool {
	reading, _, _ := t.track.Ends.Passing(offset)
	return offset < t.Log.Value.End && cmp.Or(reading.By, t.track.Ends[0].By) <= by
}

// dated reports whether the arrival of an unread record is known, and not a guess from its offset.
func (t timeline) dated(offset int64) bool {
	_, _, seen := t.track.Ends.Passing(offset)
	return seen || t.stamped.Known
}

// undatable means that there are neither sound timestamps nor traffic to guess the age of its backlog by.
func (t timeline) undatable() bool {
	return len(t.track.Ends) == 1 && (!t.stamped.Known || t.track.Backdated)
}

// passesAReading reports whether a commit moved past an offset at which the end of the log was read.
func (t timeline) passesAReading(c lag.Commit) bool {
	from, _, _ := t.track.Ends.Passing(c.From)
	to, _, _ := t.track.Ends.Passing(c.Offset)
	return from != to
}

// distance is how far behind the readable end of the log a commit landed, apart from some offsets.
func (t timeline) distance(c lag.Commit, apart int64) time.Duration {
	if t.readsCommitted() && c.Offset+apart >= t.Log.Value.Stable {
		return 0
	}
	_, first := t.arrival(c.Offset)
	_, beyond := t.arrival(c.Offset + apart)
	return max(0, c.After.Sub(max(first, beyond, t.released(c.Offset+apart))))
}

// readsCommitted is false once the commit has passed the stable offset, which only a
// read_uncommitted consumer can do.
func (t timeline) readsCommitted() bool { return t.Resume().Value <= t.Log.Value.Stable }

// held means that the commit rests behind an open transaction. It allows for one offset where the
// records were not read: that is usually a marker.
func (t timeline) held() bool {
	first, log := t.FirstUnread(), t.Log.Value
	if !t.Scan.Known {
		first++
	}
	return t.Committed.Known && log.Stable < log.End && t.readsCommitted() && first >= log.Stable
}

// fewUnreadable holds where so few offsets wait that all could be transactions' markers, and they may not be read.
func (t timeline) fewUnreadable() bool {
	return t.ReadDenied && t.Committed.Or(0) > 0 && t.Pending().Value <= lag.MostMarkers && t.Blocked().Value == 0
}

func (t timeline) mayBeMarkers() bool { return t.fewUnreadable() && t.followsRecords() }

// mayRestOnMarker holds where the log paused one unreadable offset past the commit, and has grown since.
func (t timeline) mayRestOnMarker() bool {
	from, to, _ := t.track.Ends.Level(t.Committed.Value+1, t.now)
	return t.ReadDenied && t.Committed.Or(0) > 0 && t.Pending().Value > 1 && to > from && t.followsRecords()
}

// followsRecords is false if the first pending offset came after a long silence, which no transaction's marker does.
func (t timeline) followsRecords() bool {
	from, to, _ := t.track.Ends.Level(t.Committed.Value, t.now)
	silence := to.Sub(from)
	if last := t.lastCommit(); last.Known && t.stamped.Known {
		silence = max(silence, t.stamped.Value.Sub(last.Value.By))
	}
	return silence <= longestTransaction
}

// readable counts the records that the consumer could have taken, and has not committed.
func (t timeline) readable() int64 {
	switch {
	case t.held():
		return 0
	case t.readsCommitted():
		return max(0, t.Pending().Value-t.Blocked().Value)
	default:
		return t.Pending().Value
	}
}

// watched is for how long its log has been sampled.
func (t timeline) watched() time.Duration { return t.now.Sub(t.track.Stables[0].By) }

// lastCommit is unknown if the commit was never seen to move.
func (t timeline) lastCommit() lag.Maybe[lag.Commit] {
	if n := len(t.track.Commits); n > 0 {
		return lag.Some(t.track.Commits[n-1])
	}
	return lag.Maybe[lag.Commit]{}
}
