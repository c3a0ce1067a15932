package history

import (
	"slices"
	"sort"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// roster is who was in the group from one change until the next, or until the log breaks off.
type roster struct {
	span
	count int
	// oldest is when the longest-standing member joined. It is zero if that was before the log shows.
	oldest time.Time
	// first marks the first of an unbroken span, and changed one that began with a record.
	first, changed bool
}

func (l *Log) rosters(s *lag.Snapshot) []roster {
	var all []roster
	now, reachesNow := l.present(s)
	for _, own := range l.unbroken {
		changes := lag.Filter(l.members, func(m lag.MemberChange) bool { return own.holds(m.Time) })
		r := rosterReader{span: own}
		if len(changes) > 0 && changes[0].Kind == lag.AllMembers {
			r.startFromList(changes)
			// Kafka logs a new group as empty, and nobody has left it.
			first := changes[0]
			r.rosters[0].changed = len(first.Members) > 0 || l.firstCommit(first.Time).Before(first.Time)
		} else if reachesNow && own == now && s.MembersKnown {
			r.from = slices.MaxFunc([]time.Time{r.from, l.firstRecord(now.to)}, time.Time.Compare)
			r.startFrom(membersBefore(s, changes))
		}
		for _, change := range changes {
			r.apply(change)
		}
		all = append(all, r.rosters...)
	}
	return all
}

// firstRecord is when the log first shows the group. Before that it may not have existed, or been kept elsewhere.
func (l *Log) firstRecord(latest time.Time) time.Time {
	times := append(lag.Map(l.members, func(m lag.MemberChange) time.Time { return m.Time }), l.firstCommit(latest))
	return slices.MinFunc(times, time.Time.Compare)
}

func (l *Log) firstCommit(latest time.Time) time.Time {
	times := []time.Time{latest}
	for _, commits := range l.commits {
		if len(commits) > 0 {
			times = append(times, commits[0].Time)
		}
	}
	return slices.MinFunc(times, time.Time.Compare)
}

// membersBefore undoes the changes of a group that logs no list of its members.
func membersBefore(s *lag.Snapshot, changes []lag.MemberChange) []string {
	present := map[string]bool{}
	for _, m := range s.Members {
		present[m.ID] = true
	}
	for _, change := range slices.Backward(changes) {
		for _, id := range change.Members {
			present[id] = change.Kind == lag.MemberLeft
		}
	}
	var ids []string
	for id, was := range present {
		if was {
			ids = append(ids, id)
		}
	}
	return ids
}

// rosterReader follows the members through one unbroken span.
type rosterReader struct {
	span
	// joined is nil until the members are known.
	joined  map[string]time.Time
	rosters []roster
}

func (r *rosterReader) startFrom(ids []string) {
	r.joined = map[string]time.Time{}
	for _, id := range ids {
		r.joined[id] = time.Time{}
	}
	r.rosters = []roster{{span: r.span, count: len(ids), first: true}}
}

// startFromList begins with a classic group's first list, which was itself a change. If all but a few of those
// listed are soon replaced, the few are the first of the new members.
func (r *rosterReader) startFromList(changes []lag.MemberChange) {
	first := changes[0]
	r.from = first.Time
	r.startFrom(first.Members)
	burst := episodes(changes, longestRestart, func(m lag.MemberChange) time.Time { return m.Time })[0]
	last := burst[len(burst)-1].Members
	stayed := lag.Filter(first.Members, func(id string) bool { return slices.Contains(last, id) })
	if n := len(stayed); n <= max(1, len(first.Members)/4) && 2*n < len(first.Members) && n < len(last) {
		for _, id := range stayed {
			r.joined[id] = first.Time
		}
	}
}

func (r *rosterReader) apply(change lag.MemberChange) {
	if r.joined == nil {
		return
	}
	before, came := len(r.joined), false
	for id := range r.joined {
		if listed := slices.Contains(change.Members, id); change.Kind == lag.AllMembers && !listed || change.Kind == lag.MemberLeft && listed {
			delete(r.joined, id)
		}
	}
	for _, id := range change.Members {
		if _, has := r.joined[id]; !has && change.Kind != lag.MemberLeft {
			r.joined[id], came = change.Time, true
		}
	}
	if !came && len(r.joined) == before {
		return
	}
	next := roster{span: span{change.Time, r.to}, count: len(r.joined), oldest: change.Time, changed: true}
	for _, at := range r.joined {
		if at.Before(next.oldest) {
			next.oldest = at
		}
	}
	r.rosters[len(r.rosters)-1].to = change.Time
	r.rosters = append(r.rosters, next)
}

func countAt(rosters []roster, at time.Time) lag.Maybe[int] {
	i := sort.Search(len(rosters), func(i int) bool { return rosters[i].from.After(at) })
	if i == 0 || !rosters[i-1].holds(at) {
		return lag.Maybe[int]{}
	}
	return lag.Some(rosters[i-1].count)
}

func (t *Timeline) membersAt(at time.Time) lag.Maybe[int] {
	if count := countAt(t.members, at); count.Known {
		return count
	}
	count, scraped := t.Prometheus.Members[at.Unix()]
	return lag.Maybe[int]{Value: count, Known: scraped}
}
