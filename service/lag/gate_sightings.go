package lag

import (
	"slices"
	"time"
)

// ConflictSpan is how far back a gate looks for conflicting commits.
const ConflictSpan = time.Minute

const (
	keptRewinds = 8
	// Of a longer pause between two looks, only this much counts as watching: a commit may be overwritten unseen in the rest.
	watchedPause = 500 * time.Millisecond
	// conflictShowsIn holds two commits of a second writer with a client's default interval.
	conflictShowsIn = 11 * time.Second
)

// Sightings remembers where one group's commits moved back, from any snapshots of it.
type Sightings struct {
	partitions map[TopicPartition]*sighting
}

type sighting struct {
	commit Maybe[int64]
	at     time.Time
	// rewinds are the latest few, and calm is how long the partition has been watched since.
	rewinds []Rewind
	calm    time.Duration
	// firstEnd is where the log ended at the first look, and live is set once both it and the commit have moved.
	firstEnd Maybe[int64]
	live     bool
}

// Len counts the partitions that are remembered.
func (g *Sightings) Len() int { return len(g.partitions) }

// See takes in a snapshot.
func (g *Sightings) See(s *Snapshot) {
	if g.partitions == nil {
		g.partitions = make(map[TopicPartition]*sighting, len(s.Partitions))
	}
	for i := range s.Partitions {
		p := &s.Partitions[i]
		switch seen := g.partitions[p.TopicPartition]; {
		case seen == nil || s.At.Sub(seen.at) > ConflictSpan:
			g.partitions[p.TopicPartition] = &sighting{commit: p.Committed, at: s.CommitsAt, firstEnd: Maybe[int64]{Value: p.Log.Value.End, Known: p.Log.Known}}
		case !s.At.Before(seen.at): // of two reads that overlap, either may hold the older commit
			seen.live = seen.live || p.Committed != seen.commit && seen.firstEnd.Known && p.Log.Value.End > seen.firstEnd.Value
			seen.see(p.Committed, s)
		}
	}
}

func (seen *sighting) see(commit Maybe[int64], s *Snapshot) {
	seen.calm += min(s.CommitsAt.Sub(seen.at), watchedPause)
	if commit.Known && seen.commit.Known && commit.Value < seen.commit.Value {
		seen.rewinds = append(seen.rewinds, Rewind{s.At, seen.commit.Value, commit.Value})
		seen.rewinds, seen.calm = seen.rewinds[max(0, len(seen.rewinds)-keptRewinds):], 0
	}
	seen.rewinds = slices.DeleteFunc(seen.rewinds, func(r Rewind) bool { return s.At.Sub(r.At) > ConflictSpan })
	seen.commit, seen.at = commit, s.CommitsAt
}

// Conflicts returns the partitions whose commits are Conflicting. Time in which nobody looked does
// not show that a conflict is over.
func (g *Sightings) Conflicts() map[TopicPartition]bool {
	conflicts := map[TopicPartition]bool{}
	for tp, seen := range g.partitions {
		if n := len(seen.rewinds); n > 0 && Conflicting(seen.rewinds, seen.rewinds[n-1].At.Add(seen.calm)) {
			conflicts[tp] = true
		}
	}
	return conflicts
}

// TooSoonToTell reports whether a partition that is in use has been watched too briefly to rule out a second writer.
func (g *Sightings) TooSoonToTell(tp TopicPartition) bool {
	seen := g.partitions[tp]
	return seen != nil && (seen.live || len(seen.rewinds) > 0) && seen.calm < conflictShowsIn
}
