package service_test

import (
	"slices"
	"time"
)

// longestDrain is how long a healthy group may take to catch up.
const longestDrain = time.Hour

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// movedAt is when the commit last changed.
func (l *log) movedAt() (at time.Time) {
	for _, c := range slices.Backward(l.commits) {
		if c.Offset != l.committed {
			break
		}
		at = c.Time
	}
	return at
}

// waitingSince is when one of these logs, frozen from a time, first held enough to be due a commit.
func (s *scene) waitingSince(frozen []*log, from time.Time) (since time.Time, waiting bool) {
	for _, l := range frozen {
		if a, written := l.arrivalOf(max(int64(l.position), l.committed.Or(0)+s.quantum-1)); written {
			due := later(from, time.Unix(0, a.written).Add(l.delay))
			if s.transactions > 0 && slices.Contains(s.orders, l) {
				due = later(due, endOfTransaction(time.Unix(0, a.written), s.transactions))
			}
			if due.Before(s.w.now) && (!waiting || due.Before(since)) {
				since, waiting = due, true
			}
		}
	}
	return since, waiting
}

// waits are the longest, over the logs with a record waiting, that a commit has stood still, that the record has
// been there, and that both have held.
type waits struct{ longestStill, oldestRecord, longestWait time.Duration }

func (s *scene) waits() (w waits) {
	for _, l := range s.w.logs {
		if a, written := l.arrivalOf(l.committed.Or(0)); written {
			still, age := s.w.now.Sub(l.movedAt()), s.w.now.Sub(time.Unix(0, a.written))
			if l.openAt.Known && l.openAt == l.committed { // a transaction is a stall by its own age, though the commit reached it a moment later
				still = max(still, age)
			}
			w = waits{max(w.longestStill, still), max(w.oldestRecord, age), max(w.longestWait, min(still, age))}
		}
	}
	return w
}

func (c *consumer) unread() (records float64) {
	for _, l := range c.logs {
		records += float64(l.end) - l.position
	}
	return records
}

// growing shows when each of these consumers has more to read than at the turn, and than halfway since.
func (s *scene) growing(short []*consumer) func() (time.Time, bool) {
	before := make([]float64, len(short))
	for _, when := range []time.Time{s.turn, s.turn.Add(s.age / 2)} {
		s.w.at(when, func() {
			for i, c := range short {
				before[i] = max(before[i], c.unread())
			}
		})
	}
	return func() (time.Time, bool) {
		since := s.turn
		for i, c := range short {
			if since = later(since, c.lastIdle); c.unread() <= before[i]+1 {
				return since, false
			}
		}
		return since, s.w.now.Sub(since) > 5*second
	}
}

// sound reports whether the group is now what its plot says, and since when records have waited for a fault.
func (s *scene) sound() (time.Time, bool) {
	// Records without a commit are a cause of their own.
	if s.plot != newGroup && slices.ContainsFunc(s.w.logs, func(l *log) bool { return l.end > 0 && !l.committed.Known }) {
		return time.Time{}, false
	}
	if s.shows == nil {
		return time.Time{}, true
	}
	return s.shows()
}

func (s *scene) watchForIdle() {
	for _, c := range s.crew {
		c.firstIdle = time.Time{}
	}
}

// drained is when the last consumer ran out of records, since watchForIdle.
func (s *scene) drained() (at time.Time, done bool) {
	for _, c := range s.crew {
		if c.firstIdle.IsZero() {
			return at, false
		}
		at = later(at, c.firstIdle)
	}
	return at, true
}

// runOn finds when a healthy group really catches up. One without a backlog to drain must do so soon.
func (s *scene) runOn() (time.Time, bool) {
	limit := 3 * minute
	if s.mayDrain() {
		limit = longestDrain
	}
	for {
		if at, done := s.drained(); done || s.w.now.Sub(s.asked) > limit {
			return at, done
		}
		s.w.runUntil(s.w.now.Add(5*second), min(second, 100*time.Millisecond+s.w.now.Sub(s.asked)/500))
	}
}

// uncommitted reports whether the slowest writer has yet to commit a record that was written by a time.
func (s *scene) uncommitted(by time.Time) bool {
	return slices.ContainsFunc(s.w.logs, func(l *log) bool {
		slowest := l.committed.Or(0)
		if rival, writes := s.rival[l]; writes {
			slowest = min(slowest, rival)
		}
		return slowest < l.endAt(by)
	})
}
