package lag

import (
	"slices"
	"time"
)

const (
	// maxRewinds is the same for a gate as for a diagnosis, so that both find the same conflicts.
	maxRewinds = 16
	// leap is how many times its last speed a commit must move, for that to be no reading.
	leap = 4
	// shortestOutage is far longer than the time between two samples.
	shortestOutage = 30 * time.Second
)

// Track is one partition's history.
type Track struct {
	// Since is when knowledge of the commit begins.
	Since Time
	// Commits begin with the last rewind, if there was one.
	Commits []Commit
	Rewinds []Rewind
	// Skipped counts the expired offsets that commits were seen to jump over, last at SkippedAt.
	Skipped               int64
	SkippedAt             Time
	Starts, Stables, Ends Series
	// Backdated is set when record timestamps were seen to disagree with arrival times.
	Backdated bool
	// LateBy is then the most by which the newest lagged, if a look-up reached back to them.
	LateBy Maybe[time.Duration]
	// Opened is when the transaction at the stable offset began, if its coordinator was asked.
	Opened Maybe[Time]
	// Owned is a time since which its owner has had the same partitions. One that it gains or loses may account for its time.
	Owned Maybe[Time]
	owner string
	// Outage is the last long time in which its log could not be read. Its consumer most likely could not read it either.
	Outage Step
	// Elected is when it was last seen to get another leader.
	Elected Time

	// Unchecked is set while no arrival has been seen to compare timestamps with.
	Unchecked bool
	// Recheck is set too if the newest timestamp is old, as on a slow clock, or is the only recent one, as the broker stamps a transaction's marker.
	Recheck   bool
	logReadAt Time
}

func (w Window) extendTrack(previous Window, i int) Track {
	p, limit := &w.Latest.Partitions[i], w.stepLimit()
	track := Track{Since: w.Now()}
	if j, found := previous.index(p.TopicPartition, i); found {
		if old := &previous.Latest.Partitions[j]; continues(old, p) {
			if track = previous.Tracks[j]; p.Committed != old.Committed {
				from := old.Committed
				if !from.Known {
					from = p.startedFrom(p.Committed.Value, w.Latest.Streams())
				}
				track.move(from, Step{previous.Now(), w.Clock(w.Latest.CommitsAt), p.Committed.Value})
				track.skipExpired(old.Log.Value.Start, p.Log.Value.Start, IsHop(w.Latest.Group, p.Topic))
				if c := &track.Commits[len(track.Commits)-1]; c.By.Sub(c.After) > shortestOutage {
					c.Jump = true
				}
				track.Commits = thin(track.Commits, limit, mergeCommits)
			}
			if p.Leader.Known && p.Leader != old.Leader {
				track.Elected = w.Now()
			}
		}
	}
	if log := p.Log.Value; p.Log.Known {
		last, now := track.logReadAt, w.Clock(log.At)
		track.Starts = track.Starts.extend(last, now, log.Start, limit)
		track.Stables = track.Stables.extend(last, now, log.Stable, limit)
		track.Ends = track.Ends.extend(last, now, log.End, limit)
		if track.logReadAt = now; last > 0 && now.Sub(last) > shortestOutage {
			if len(Later(track.Commits, track.Outage.By)) == 0 { // one wait has lasted through both
				last -= track.Outage.By - track.Outage.After
			}
			track.Outage = Step{After: last, By: now}
		}
	}
	return track
}

// noteOwners leaves them as they were while a classic group hides its assignments.
func (w Window) noteOwners() {
	if !w.Latest.AssignmentsKnown {
		return
	}
	changed := map[string]bool{}
	for i, t := range w.Tracks {
		if owner := w.Latest.Partitions[i].SoleOwner(); owner != t.owner {
			changed[t.owner], changed[owner] = true, true
		}
	}
	for i := range w.Tracks {
		if t := &w.Tracks[i]; changed[t.owner] {
			t.owner = w.Latest.Partitions[i].SoleOwner()
			t.Owned = Maybe[Time]{Value: w.Now(), Known: t.owner != ""}
		}
	}
}

// WithTransactions dates open transactions by their coordinators, which producers cannot backdate.
func (w Window) WithTransactions(open map[TopicPartition]Transaction) Window {
	w.Tracks = slices.Clone(w.Tracks)
	for i := range w.Tracks {
		if started := open[w.Latest.Partitions[i].TopicPartition].Started; !started.IsZero() {
			w.Tracks[i].Opened = Some(w.Clock(started))
		}
	}
	return w
}

// continues is false when the topic was recreated or truncated, or its commit was deleted.
func continues(old, p *Partition) bool {
	shrank := old.Log.Known && p.Log.Known && p.Log.Value.End < old.Log.Value.End
	return old.TopicID == p.TopicID && !shrank && (p.Committed.Known || !old.Committed.Known)
}

// startedFrom is where a consumer began whose first commit is at an offset. Nearer the start of the log than
// the end, it was the start. Otherwise it may have been either, though Kafka Streams begins at the start by default.
func (p *Partition) startedFrom(first int64, streams bool) Maybe[int64] {
	log := p.Log.Value
	return Maybe[int64]{Value: log.Start, Known: p.Owner != "" && log.Start < first && (streams || first-log.Start < log.End-first)}
}

// move records a change of the commit.
func (t *Track) move(from Maybe[int64], step Step) {
	commit := Commit{Step: step, From: from.Or(step.Offset), Since: t.Since, Jump: !from.Known}
	if n := len(t.Commits); n > 0 {
		commit.Since = t.Commits[n-1].Time()
	}
	if t.Outage.By <= step.After { // a wait through one is no habit
		commit.Since = max(commit.Since, t.Outage.By)
	}
	if step.Offset < commit.From {
		t.Rewinds = append(t.Rewinds[max(0, len(t.Rewinds)+1-maxRewinds):], Rewind{At: step.Time().Wall(), From: commit.From, To: step.Offset})
		t.Commits, commit.From, commit.Jump = nil, step.Offset, true
	} else if n := len(t.Rewinds); n > 0 && t.Rewinds[n-1].ReadOn.IsZero() {
		t.Rewinds = slices.Clone(t.Rewinds)
		t.Rewinds[n-1].ReadOn = step.Time().Wall()
	}
	t.Commits = append(t.Commits, commit)
}

// skipExpired marks the newest commit if it jumped over deleted records, given the log's start before and after it.
// If the start was not seen to pass the old commit, it may have done so only after the new one, by a purge.
func (t *Track) skipExpired(startBefore, startAfter int64, purged bool) {
	n := len(t.Commits)
	c := &t.Commits[n-1]
	if c.Jump || startAfter <= c.From {
		return
	}
	lost := startBefore > c.From
	if c.Jump = lost; !lost && !purged && n > 1 && !t.Commits[n-2].Jump && startAfter <= c.Offset {
		before := t.Commits[n-2]
		stride := float64(before.Offset - before.From)
		c.Jump = float64(c.Offset-c.From) > 2*stride
		// Only retention deletes, short of the commit, old records that are far more than could have been read.
		readable := stride * max(1, c.By.Sub(c.After).Seconds()/max(time.Millisecond, before.Time().Sub(before.Since)).Seconds())
		old := len(t.Ends) > 0 && float64(startAfter) <= t.Ends.At(c.After.Add(-targetAge))
		lost = old && startAfter < c.Offset-1 && float64(startAfter-c.From) > leap*readable
	}
	if lost {
		t.Skipped, t.SkippedAt = t.Skipped+min(startAfter, c.Offset)-c.From, c.By
	}
}

// committedAt is the commit that stood at a time, given the present one.
func (t Track) committedAt(at Time, present int64) int64 {
	if later := Later(t.Commits, at); len(later) > 0 {
		return later[0].From
	}
	return present
}
