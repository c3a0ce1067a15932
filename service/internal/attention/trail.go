// Package attention says which groups of a list may need a look, from this reading and what earlier
// lists saw. It does no I/O and reads no clock.
package attention

import (
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

const (
	// old is how long records wait before that is worth a word. It is a diagnosis's default too.
	old = 2 * time.Minute
	// memory is how far back a trend looks, and how long a trail outlasts its last reading.
	memory = 5 * time.Minute
)

// Trail is what lists have seen of one group. It never changes, and its zero value has seen nothing.
type Trail struct {
	at lag.Time
	// empty is set while the group has no members.
	empty bool
	// marks are in order of partition.
	marks  []mark
	totals totals
}

// mark is what was seen of one partition. Times are zero until there is something to say.
type mark struct {
	lag.TopicPartition
	topicID [16]byte
	commit  int64
	// seen is when it was last read, and movedAfter when it was last read before its commit moved.
	seen, movedAfter lag.Time
	// gap is how many offsets wait.
	gap int64
	// waiting is since when offsets have waited behind this commit. It starts anew as long as all before may have been markers.
	waiting lag.Time
	// paused is since when more than one has waited, which tells a trend the rhythm of even a slow partition.
	paused lag.Time
	habit
	// The log ended at goal at goalAt. Once the commit passes that, all that is unread is newer: clear is that time.
	goal          int64
	goalAt, clear lag.Time
}

// Size grows with the trail's memory, by about 140 bytes for each.
func (t Trail) Size() int { return len(t.marks) + len(t.totals)/2 }

// With returns the trail after one more reading. What could not be read keeps its marks.
func (t Trail) With(s *lag.Snapshot) Trail {
	now := lag.Time(s.At.UnixNano())
	if now <= t.at {
		return t // a later list has overtaken this one
	}
	if now.Sub(t.at) > memory {
		t = Trail{}
	}
	if s.Unreadable != "" {
		t.totals = nil
		return t
	}
	next := Trail{at: now, empty: s.MembersKnown && len(s.Members) == 0, marks: make([]mark, 0, len(s.Partitions))}
	latest, alike := total{at: now}, true
	for _, p := range s.Existing() {
		m, seen := t.markOf(p)
		if !p.Resume().Known {
			if seen && !p.Log.Known {
				next.marks = append(next.marks, m)
			}
			continue
		}
		if m.paused != 0 {
			latest.pause = max(latest.pause, now.Sub(m.paused))
		}
		if t.empty && !next.empty {
			m.waiting, m.paused, alike = 0, 0, false // members that have just come have not kept anything waiting
		}
		latest.end += p.Log.Value.End
		alike = alike && seen
		next.marks = append(next.marks, m.with(p, now))
	}
	for _, unlisted := range s.Unlisted {
		next.marks = append(next.marks, lag.Filter(t.marks, func(m mark) bool { return m.Topic == unlisted.Topic })...)
	}
	slices.SortFunc(next.marks, func(a, b mark) int { return a.Compare(b.TopicPartition) })
	if behind := s.Total((*lag.Partition).Lag); behind.Known {
		if latest.lag = behind.Value; alike && len(next.marks) == len(t.marks) {
			next.totals = t.totals
		}
		next.totals = next.totals.with(latest)
	}
	return next
}

// markOf gives a blank mark for a partition that is new, or whose topic was recreated.
func (t Trail) markOf(p *lag.Partition) (m mark, seen bool) {
	i, found := slices.BinarySearchFunc(t.marks, p.TopicPartition, func(m mark, tp lag.TopicPartition) int { return m.Compare(tp) })
	if !found || t.marks[i].topicID != p.TopicID {
		return mark{TopicPartition: p.TopicPartition, topicID: p.TopicID, commit: commitOf(p)}, false
	}
	return t.marks[i], true
}

func commitOf(p *lag.Partition) int64 { return p.Committed.Or(-1) }

func (m mark) with(p *lag.Partition, now lag.Time) mark {
	commit, end := commitOf(p), p.Log.Value.End
	gap := end - p.Resume().Value
	if commit == m.commit && m.gap <= lag.MostMarkers && gap > m.gap {
		m.waiting = 0
	}
	if commit != m.commit {
		if m.waiting != 0 {
			m.longestRest = max(m.longestRest, m.seen.Sub(m.waiting))
		}
		if commit < m.commit {
			m.goalAt, m.clear = 0, 0 // what it reads again may be of any age
		} else if m.movedAfter != 0 {
			m.habit = m.habit.with(now.Sub(m.movedAfter), commit-m.commit)
		}
		m.commit, m.movedAfter, m.waiting, m.paused = commit, m.seen, 0, 0
	}
	if m.seen, m.gap = now, gap; gap <= 1 {
		m.paused = 0
	} else if m.paused == 0 {
		m.paused = now
	}
	switch {
	case gap <= 0:
		m.waiting, m.goal, m.goalAt, m.clear = 0, end, now, now
		return m
	case m.goalAt == 0 || commit >= m.goal:
		m.goal, m.goalAt, m.clear = end, now, m.goalAt
	}
	if m.waiting == 0 && p.Committed.Known {
		m.waiting = now
	}
	return m
}

// arrivedWithin bounds how long a partition's unread records have been in the log, by offsets alone.
func (t Trail) arrivedWithin(p *lag.Partition) lag.Maybe[float64] {
	m, _ := t.markOf(p)
	return lag.Maybe[float64]{Value: t.at.Sub(m.clear).Seconds(), Known: m.clear != 0 && m.commit == commitOf(p)}
}

// NeedsRecords reports whether offsets leave the age of some unread record wide open.
func (t Trail) NeedsRecords(s *lag.Snapshot) bool {
	const closeEnough = 30 * time.Second
	return slices.ContainsFunc(s.Existing(), func(p *lag.Partition) bool {
		within := t.arrivedWithin(p)
		return p.Resume().Known && !timeLag(p, s.At).Known && (!within.Known || within.Value > closeEnough.Seconds())
	})
}

// age is the most that a partition's oldest unread record can have waited, in seconds. A loose bound would call records old that are not.
func (t Trail) age(p *lag.Partition, now time.Time) lag.Maybe[float64] {
	if age := timeLag(p, now); age.Known {
		return age
	}
	if within := t.arrivedWithin(p); within.Value < old.Seconds() {
		return within
	}
	return lag.Maybe[float64]{}
}

func timeLag(p *lag.Partition, now time.Time) lag.Maybe[float64] {
	if age := p.TimeLag(now); !mayBeMarkers(p) && !p.MostlyDone() || age.Value < old.Seconds() {
		return age
	}
	return lag.Maybe[float64]{}
}

// mayBeMarkers reports whether all that is pending may be the ends of transactions, which nobody commits past.
func mayBeMarkers(p *lag.Partition) bool {
	return p.Pending().Value <= lag.MostMarkers && !p.PendingExact() && !p.FoundRecord()
}
