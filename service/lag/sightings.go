package lag

import (
	"slices"
	"time"
)

const (
	// ConflictMemory is the age from which a rewind is a reset, and no part of a conflict.
	ConflictMemory = 10 * time.Minute

	// Of a longer pause between two looks, only this much counts as watching: a commit may be overwritten unseen in the rest.
	watchedPause = 500 * time.Millisecond
	// conflictShowsIn holds two commits of a second writer with a client's default interval.
	conflictShowsIn = 11 * time.Second
	furtherRetry    = 2 * time.Second
)

// Sightings remembers where one group's commits moved back, from any snapshots of it and any reading of its commit log.
type Sightings struct {
	partitions map[TopicPartition]*sighting
}

type sighting struct {
	commit Maybe[int64]
	at     time.Time
	// These are kept apart, as one rewind has another time in each.
	sampled, logged rewindList
	// firstEnd is where the log ended at the first look, and live is set once both it and the commit have moved.
	firstEnd Maybe[int64]
	live     bool
	watched  time.Duration
	// triedFurther is when it last led to a FurtherQuery, and retryAfter doubles while those go unanswered.
	triedFurther time.Time
	retryAfter   time.Duration
	// readFurther is when one was answered, or the last of the glances that have gone on from there without a gap.
	readFurther time.Time
	// cut is set if a busy log kept that answer shorter than a glance should be, and brief if even shorter than ConflictSpan.
	cut, brief bool
	// crowded is set while it keeps a glance that brief.
	crowded bool
}

// rewindList has the latest few rewinds, and how long the partition has been watched since.
type rewindList struct {
	latest []Rewind
	calm   time.Duration
}

// forget keeps rewinds for longer while a group has no members: a coordinator refuses other writers' commits to one that has any.
func (l *rewindList) forget(s *Snapshot) {
	memory := ConflictSpan
	if s.Memberless() {
		memory = ConflictMemory
	}
	l.latest = slices.DeleteFunc(l.latest[max(0, len(l.latest)-maxRewinds):], func(r Rewind) bool { return s.At.Sub(r.At) > memory })
}

// conflicting allows that time in which nobody looked, up to a minute, does not show that a conflict is over.
func (l *rewindList) conflicting(now time.Time) bool {
	if len(l.latest) == 0 {
		return false
	}
	last := l.latest[len(l.latest)-1].At
	return Conflicting(l.latest, last.Add(max(l.calm, now.Sub(last)-ConflictSpan)))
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
			fresh := &sighting{commit: p.Committed, at: s.CommitsAt, firstEnd: Maybe[int64]{Value: p.Log.Value.End, Known: p.Log.Known}}
			if seen != nil {
				fresh.sampled, fresh.logged = seen.sampled, seen.logged
				fresh.see(p.Committed, s)
			}
			g.partitions[p.TopicPartition] = fresh
		case !s.At.Before(seen.at): // of two reads that overlap, either may hold the older commit
			seen.live = seen.live || p.Committed != seen.commit && seen.firstEnd.Known && p.Log.Value.End > seen.firstEnd.Value
			seen.see(p.Committed, s)
		}
	}
}

func (seen *sighting) see(commit Maybe[int64], s *Snapshot) {
	step := min(s.CommitsAt.Sub(seen.at), watchedPause)
	seen.watched, seen.sampled.calm = seen.watched+step, seen.sampled.calm+step
	if commit.Known && seen.commit.Known && commit.Value < seen.commit.Value {
		seen.sampled = rewindList{latest: append(seen.sampled.latest, Rewind{At: s.At, From: seen.commit.Value, To: commit.Value, Glimpsed: true})}
	} else if n := len(seen.sampled.latest); n > 0 && commit == Some(seen.sampled.latest[n-1].To) {
		seen.sampled.latest[n-1].Glimpsed = false
	}
	seen.sampled.forget(s)
	seen.logged.forget(s)
	seen.commit, seen.at = commit, s.CommitsAt
}

// Read takes in the commit log as it was after a snapshot. Where it is whole, nothing can have been missed.
func (g *Sightings) Read(s *Snapshot, query HistoryQuery, read Maybe[CommitLog]) {
	log := read.Value
	further := read.Known && s.At.Sub(query.Since) >= ConflictMemory
	brief := log.Cut && s.At.Sub(log.Since) < ConflictSpan
	whole := log.Complete && (!log.Cut || query.Glance && !brief)
	for i := range s.Partitions {
		seen, commits := g.partitions[s.Partitions[i].TopicPartition], log.Commits[s.Partitions[i].TopicPartition]
		if seen != nil && further {
			seen.readFurther, seen.cut, seen.brief, seen.retryAfter = s.At, log.Cut && s.At.Sub(log.Since) < LongestGlance, brief, 0
		} else if seen != nil && whole && !seen.cut && log.Since.Before(seen.readFurther) && s.At.After(seen.readFurther) {
			seen.readFurther = s.At
		}
		if seen != nil && query.Glance && read.Known {
			seen.crowded = brief && len(commits) > 0
		}
		if seen == nil || len(commits) == 0 {
			continue
		}
		seen.logged.latest = withReading(seen.logged.latest, commits)
		if seen.logged.forget(s); len(seen.logged.latest) > 0 {
			seen.logged.calm = s.At.Sub(seen.logged.latest[len(seen.logged.latest)-1].At)
		}
		if whole {
			seen.sampled.latest = Filter(seen.sampled.latest, func(r Rewind) bool { return r.At.After(s.At) })
		}
	}
}

// withReading replaces the rewinds in the time that some commits cover. An older reading may end last, and
// commits can share a millisecond, so a time at its edge does not show that a rewind lies outside it.
func withReading(known []Rewind, commits []LoggedCommit) []Rewind {
	found := Rewinds(commits)
	others := Filter(known, func(r Rewind) bool {
		return !slices.ContainsFunc(found, func(f Rewind) bool { return f.At.Equal(r.At) && f.From == r.From && f.To == r.To })
	})
	earlier := Filter(others, func(r Rewind) bool { return !r.At.After(commits[0].Time) })
	later := Filter(others[len(earlier):], func(r Rewind) bool { return r.At.After(commits[len(commits)-1].Time) })
	return slices.Concat(earlier, found, later)
}

// Suspects reports whether a glance has a rewind, and earlier ones could show a writer that commits seldom.
func (g *Sightings) Suspects(s *Snapshot) bool {
	return slices.ContainsFunc(g.undecided(s), func(seen *sighting) bool { return seen.rewound() && (seen.cut || seen.unread(s.At)) })
}

// CrowdedOut reports whether a busy log has left too little of it read to hold such a writer's last commit.
func (g *Sightings) CrowdedOut(s *Snapshot) bool {
	return slices.ContainsFunc(g.undecided(s), func(seen *sighting) bool { return seen.crowded && (seen.brief || seen.unread(s.At)) })
}

// JumpedFar lists the partitions whose commit went well back, in a log too busy to show whether it had done so before.
func (g *Sightings) JumpedFar(s *Snapshot) []*Partition {
	return Filter(s.Existing(), func(p *Partition) bool {
		seen := g.partitions[p.TopicPartition]
		return s.Memberless() && seen != nil && seen.brief && seen.crowded &&
			slices.ContainsFunc(seen.logged.latest, func(r Rewind) bool { return r.trails && s.At.Sub(r.At) < ConflictSpan+targetAge })
	})
}

// undecided are the snapshot's partitions on which a glance has a rewind, or is too brief to hold a slow writer's.
func (g *Sightings) undecided(s *Snapshot) (found []*sighting) {
	if !s.Memberless() {
		return nil
	}
	for i := range s.Partitions {
		if seen := g.partitions[s.Partitions[i].TopicPartition]; seen != nil && (seen.rewound() || seen.crowded) && !seen.logged.conflicting(seen.at) {
			found = append(found, seen)
		}
	}
	return found
}

func (seen *sighting) rewound() bool {
	return len(seen.logged.latest) > 0 && seen.logged.calm <= LongestGlance
}

func (seen *sighting) unread(now time.Time) bool { return now.Sub(seen.readFurther) > ConflictSpan }

// FurtherQuery is known when it is time to follow up a rewind or, if there is room for that, a crowded glance.
// A reading that was cut is not repeated within a minute, as it would only be cut again.
func (g *Sightings) FurtherQuery(s *Snapshot, evenIfOnlyCrowded bool) Maybe[HistoryQuery] {
	due := Filter(g.undecided(s), func(seen *sighting) bool {
		return (seen.rewound() || evenIfOnlyCrowded) && seen.unread(s.At) && s.At.Sub(seen.triedFurther) >= seen.retryAfter
	})
	for _, seen := range due {
		seen.triedFurther, seen.retryAfter = s.At, min(max(furtherRetry, 2*seen.retryAfter), ConflictSpan)
	}
	return Maybe[HistoryQuery]{Value: HistoryQuery{Since: s.At.Add(-ConflictMemory)}, Known: len(due) > 0}
}

// Conflicts returns the rewinds of the partitions whose commits are Conflicting.
func (g *Sightings) Conflicts() map[TopicPartition][]Rewind {
	conflicts := map[TopicPartition][]Rewind{}
	for tp, seen := range g.partitions {
		for _, list := range []rewindList{seen.sampled, seen.logged} {
			if list.conflicting(seen.at) {
				conflicts[tp] = slices.Clone(list.latest)
			}
		}
	}
	return conflicts
}

// TooSoonToTell reports whether a partition that is in use has been watched too briefly to rule out a second writer.
func (g *Sightings) TooSoonToTell(tp TopicPartition) bool {
	seen := g.partitions[tp]
	return seen != nil && (seen.live || len(seen.sampled.latest) > 0) && (seen.watched < conflictShowsIn || len(seen.sampled.latest) == 1 && seen.sampled.calm < conflictShowsIn)
}

// WithConflicts gives partitions the rewinds that were found elsewhere. Sampling misses a commit that is soon overwritten.
func (w Window) WithConflicts(conflicts map[TopicPartition][]Rewind) Window {
	if len(conflicts) == 0 {
		return w
	}
	w.Tracks = slices.Clone(w.Tracks)
	for i := range w.Tracks {
		if found := conflicts[w.Latest.Partitions[i].TopicPartition]; found != nil && !Conflicting(w.Tracks[i].Rewinds, w.Latest.At) {
			w.Tracks[i].Rewinds = found
		}
	}
	return w
}
