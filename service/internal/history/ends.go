package history

import (
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// Doubt is why a log's end at some time is not known exactly.
type Doubt uint8

// After Exact, the first two leave an upper bound, and the others nothing.
const (
	Exact Doubt = iota
	Deleted
	Compacted
	BadlyStamped
	NotLookedUp
)

// End is where a log ended at a time.
type End struct {
	Offset int64
	// Next is the timestamp of the record at Offset, in Unix milliseconds, or 0 if none was written yet.
	Next  int64
	Doubt Doubt
	// mayHaveSkipped is set on a compacted topic, where records that arrived before Next may be gone.
	mayHaveSkipped bool
}

// Known gives the offset if it is exact.
func (e End) Known() lag.Maybe[int64] {
	return lag.Maybe[int64]{Value: e.Offset, Known: e.Doubt == Exact}
}

// Ends is what look-ups have shown of one partition's log.
type Ends struct {
	// Compacts is set for a compacted topic, where a look-up skips what was removed.
	Compacts     lag.Maybe[bool]
	badlyStamped bool
	marks        map[int64]End
	// backdated says, of the ends that were judged, whether the records before them are.
	backdated map[int64]bool
}

const (
	// A record that follows a time this closely has had few removed before it.
	soonAfter = 5 * time.Second
	// A smaller jump is not worth a fetch.
	leastJump = 100
	// LateStamps is how far timestamps may trail arrivals, as with a producer that retries.
	LateStamps = 30 * time.Second
)

// Len counts the times that are remembered.
func (e *Ends) Len() int { return len(e.marks) }

// Lacks reports whether a time is worth looking up. One that found no record is again once the log has grown.
func (e *Ends) Lacks(at time.Time, log lag.Bounds) bool {
	mark, found := e.marks[at.UnixMilli()]
	return log.Start < log.End && !e.badlyStamped && (!found || mark.Offset > log.End || mark.Next == 0 && mark.Offset < log.End)
}

// Quiet reports whether the log has records, and none that is stamped at or after a time.
func (e *Ends) Quiet(at time.Time) bool {
	mark, found := e.marks[at.UnixMilli()]
	return found && mark.Next == 0 && !e.badlyStamped
}

// MayBePurged reports whether look-ups, oldest first, began with a lull that may be records deleted since the bounds
// were read, as by an application that deletes what it has read. The log's start must then be read again.
func MayBePurged(found []lag.Arrival, log lag.Bounds) bool {
	if len(found) == 0 || log.Start == 0 {
		return false
	}
	first := found[0]
	return !first.Offset.Known || first.Offset.Value > log.Start && first.Stamp.Sub(first.Probe) > soonAfter
}

// Add takes in a look-up that was made after the log's end was read.
func (e *Ends) Add(a lag.Arrival, log lag.Bounds) {
	mark := End{Offset: a.Offset.Or(log.End)}
	switch earlier, asked := e.marks[a.Probe.UnixMilli()]; {
	case !a.Offset.Known && log.Start >= log.End:
		mark.Doubt = Deleted
	case !a.Offset.Known:
		// Records have arrived since the last look-up, and none of them is stamped after its time.
		grew := asked && earlier.Next == 0 && earlier.Offset < log.End && log.At.Sub(a.Probe) >= LateStamps
		e.badlyStamped = e.badlyStamped || grew || a.Probe.Equal(Dawn)
	case lag.InFuture(a.Stamp, log.At.Add(time.Minute)):
		mark.Doubt = BadlyStamped
	case mark.Offset <= log.Start && log.Start > 0:
		mark.Doubt = Deleted
	case e.Compacts.Value && a.Stamp.Sub(a.Probe) > soonAfter:
		mark.Doubt = Compacted
	}
	if a.Offset.Known {
		mark.Next, mark.mayHaveSkipped = a.Stamp.UnixMilli(), e.Compacts.Value
	}
	if e.marks == nil {
		e.marks = map[int64]End{}
	}
	e.marks[a.Probe.UnixMilli()] = mark
}

// Jump is a look-up that found far more than the one before it, and then a lull. It is what a burst looks like, and also
// a time in which all records were backdated, since a look-up passes over those.
type Jump struct {
	// Offset is the last that the look-up passed over, and Since the time of the look-up before it.
	Offset int64
	Since  time.Time
}

// Jump gives the largest among some times, which are in order, whose records have not been looked at.
func (e *Ends) Jump(times []time.Time, log lag.Bounds) (jump lag.Maybe[Jump]) {
	var largest int64 = leastJump
	for i := 1; i < len(times); i++ {
		before, end := e.At(times[i-1], log), e.At(times[i], log)
		lull := time.UnixMilli(end.Next).Sub(times[i])
		if end.Next == 0 {
			lull = log.At.Sub(times[i])
		}
		if _, seen := e.backdated[end.Offset]; !seen && before.Doubt == Exact && end.Doubt == Exact && lull > soonAfter && end.Offset-before.Offset > largest {
			largest, jump = end.Offset-before.Offset, lag.Some(Jump{end.Offset - 1, times[i-1]})
		}
	}
	return jump
}

// Judge takes in the timestamp of a jump's last record.
func (e *Ends) Judge(j Jump, last lag.Maybe[lag.Stamp]) {
	if e.backdated == nil {
		e.backdated = map[int64]bool{}
	}
	// Behind a transaction's marker lies the next record, which proves nothing.
	e.backdated[j.Offset+1] = last.Known && last.Value.Exact && j.Since.Sub(last.Value.Time) > lag.ClockSkew
}

// Dawn is before every timestamp that is believed. A log with nothing after it has none, or has them in seconds.
var Dawn = time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)

// At gives the end at a time.
func (e *Ends) At(at time.Time, log lag.Bounds) End {
	mark, found := e.marks[at.UnixMilli()]
	switch {
	case e.badlyStamped, found && e.backdated[mark.Offset]:
		return End{Doubt: BadlyStamped}
	case found:
		return mark
	case log.End == 0:
		return End{}
	case log.Start == log.End:
		return End{Offset: log.End, Doubt: Deleted}
	default:
		return End{Doubt: NotLookedUp}
	}
}
