package lag

import (
	"slices"
	"time"
)

// ConflictSpan is how far back a gate looks for conflicting commits, and LongestGlance how far if the group has no members.
const ConflictSpan, LongestGlance = time.Minute, firstLook

// GlanceQuery asks for the commits that a gate looks at. Only a group without members can have a lasting second
// writer, and one that commits once a minute shows in no single minute.
func GlanceQuery(all []*Snapshot) HistoryQuery {
	span := ConflictSpan
	if slices.ContainsFunc(all, (*Snapshot).Memberless) {
		span = LongestGlance
	}
	return HistoryQuery{Since: all[0].At.Add(-span), Glance: true, Beside: all[1:]}
}

// For narrows a glance to what one of its groups needs.
func (q HistoryQuery) For(s *Snapshot) HistoryQuery {
	if least := s.At.Add(-ConflictSpan); q.Glance && !s.Memberless() && q.Since.Before(least) {
		q.Since = least
	}
	return q
}

// Contested gives the rewinds among a partition's commits, if they are Conflicting.
func (s *Snapshot) Contested(commits []LoggedCommit) []Rewind {
	list := rewindList{latest: Rewinds(commits)}
	if list.forget(s); !Conflicting(list.latest, s.At) {
		return nil
	}
	return list.latest
}
