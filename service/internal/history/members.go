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
		if classic := len(changes) > 0 && changes[0].Kind == lag.AllMembers; !classic && reachesNow && own == now && s.MembersKnown {
			r.startFrom(membersBefore(s, changes))
		}
		for _, change := range changes {
			r.apply(change)
		}
		all = append(all, r.rosters...)
	}
	return all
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

func (r *rosterReader) apply(change lag.MemberChange) {
	if r.joined == nil {
		if change.Kind == lag.AllMembers {
			r.startFrom(change.Members)
			r.rosters[0].from, r.rosters[0].changed = change.Time, true
		}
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

const (
	// A rollout replaces everyone within longestRollout, and leaves the group empty for at most longestRestart.
	longestRollout, longestRestart = time.Hour, 5 * time.Minute
	// So many replacements in a row are a crash loop, or a job's runs.
	restartLoop = 3
)

// rollouts finds where every member was replaced. Each span runs from the first change to the last.
func rollouts(rosters []roster) []span {
	var found []span
	for i := 1; i < len(rosters); i++ {
		done := rosters[i]
		if done.first || done.count == 0 || done.from.Sub(done.oldest) > longestRollout {
			continue
		}
		// Back to the last roster without a new member, and on past the old ones' leaving.
		j := i
		for j > 0 && !rosters[j].first && !rosters[j].from.Before(done.oldest) {
			j--
		}
		for j > 0 && !rosters[j].first && rosters[j].count < rosters[j-1].count && done.oldest.Sub(rosters[j].from) <= longestRestart {
			j--
		}
		old, began := rosters[j], rosters[j].to
		if old.first && old.changed && done.oldest.Sub(old.from) <= longestRestart {
			began = old.from // the first record read is a change too, and the members before it were not logged
		} else if old.count == 0 {
			continue
		}
		// The rosters that follow have the same oldest member, and so do those of a mere change of size.
		if n := len(found); (n == 0 || found[n-1].to.Before(began)) && (i-1 == j || !rosters[i-1].oldest.Equal(done.oldest) || rosters[i-1].count == 0) {
			found = append(found, span{began, done.from})
		}
	}
	return lag.Filter(found, func(r span) bool {
		return len(lag.Filter(found, func(other span) bool { return other.from.Sub(r.from).Abs() <= restartLoop*longestRestart })) < restartLoop
	})
}
