package lag

import (
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

const (
	// horizon is how many seconds of history a Window keeps: the longest window that a caller may ask for.
	horizon = 330
	// stepBudget bounds each kind of history over all partitions, and so a Window's memory.
	stepBudget         = 32 * 1024
	minSteps, maxSteps = 16, 256
	// MaxLagPoints bounds Window.Lags.
	MaxLagPoints = 120
)

// Window is a group's recent history. Its times are seconds from the first snapshot. Adding to a
// Window leaves earlier copies intact, so readers need no lock.
type Window struct {
	// Coarse keeps the least detail that still gives a rate.
	Coarse bool
	Origin time.Time
	Latest *Snapshot
	// Tracks run parallel to Latest.Partitions.
	Tracks []Track
	// Start is when the history begins: before 0 if it was read from the commit log.
	Start      float64
	Basis      lagv1.Basis
	Lags       []LagPoint
	Rebalances []Rebalance
	// LastVisit is the last member that was seen both to join and to leave.
	LastVisit Maybe[Visit]
	// MembersSeen is the last time at which the group had members.
	MembersSeen Maybe[float64]
	// Warnings were met while reading history.
	Warnings []Warning

	// joined has the times at which the present members were seen to join.
	joined map[string]float64
}

// Track is one partition's history.
type Track struct {
	// Since is when knowledge of the commit begins.
	Since   float64
	Commits []Commit
	// Rewind is the last time that the commit moved back, which ends all earlier history of it.
	Rewind Maybe[Rewind]
	// Skipped counts the expired offsets that commits were seen to jump over.
	Skipped               int64
	Starts, Stables, Ends Series
	// Backdated is set when record timestamps were seen to disagree with arrival times.
	Backdated bool
	// LateBy is then the most seconds by which the newest lagged, if a look-up reached back to them.
	LateBy Maybe[float64]

	// unchecked is set while no arrival has been seen to compare timestamps with.
	unchecked bool
	// initial is the first commit that was sampled.
	initial   Maybe[int64]
	logReadAt float64
}

// Rewind is a commit that moved back.
type Rewind struct {
	At       float64
	From, To int64
}

// LagPoint is the total lag at a time.
type LagPoint struct {
	At  float64
	Lag int64
}

// Clock converts a time to the Window's seconds.
func (w Window) Clock(t time.Time) float64 { return t.Sub(w.Origin).Seconds() }

// Time converts the Window's seconds to a time.
func (w Window) Time(seconds float64) time.Time {
	return w.Origin.Add(time.Duration(seconds * float64(time.Second)))
}

// Now is the time of the latest snapshot, and so how long the group has been watched live.
func (w Window) Now() float64 { return w.Clock(w.Latest.At) }

// Add returns the Window extended by a newer snapshot.
func (w Window) Add(s *Snapshot) Window {
	previous := w
	if w.Latest == nil {
		w.Origin, w.Basis = s.At, lagv1.Basis_BASIS_SAMPLED
	}
	w.Latest, w.Tracks = s, make([]Track, len(s.Partitions))
	w.Start = max(w.Start, w.Now()-horizon)
	for i := range s.Partitions {
		w.Tracks[i] = w.extendTrack(previous, i)
	}
	if total := s.Total((*Partition).Lag); total.Known {
		w.Lags = addLag(w.Lags, LagPoint{w.Now(), total.Value}, w.Start)
	}
	if len(s.Members) > 0 {
		w.MembersSeen = Some(w.Now())
	}
	w.Rebalances = since(w.noteRebalance(previous.Latest), w.Start-1, func(r Rebalance) float64 { return r.To })
	return w.noteVisits(previous.Latest)
}

func (w Window) stepLimit() int {
	if w.Coarse {
		return minSteps
	}
	return min(max(stepBudget/max(1, len(w.Latest.Partitions)), minSteps), maxSteps)
}

func (w Window) extendTrack(previous Window, i int) Track {
	p := &w.Latest.Partitions[i]
	track := Track{Since: w.Now(), initial: p.Committed}
	if j, found := previous.index(p.TopicPartition, i); found {
		if old := &previous.Latest.Partitions[j]; continues(old, p) {
			track = previous.Tracks[j]
			track.addCommit(old, p, Step{previous.Now(), w.Clock(w.Latest.CommitsAt), p.Committed.Value}, w.stepLimit())
			track.Commits = since(track.Commits, w.Start-1, Commit.Time)
			track.Since = max(track.Since, w.Start)
		}
	}
	if log, limit := p.Log.Value, w.stepLimit(); p.Log.Known {
		last, now := track.logReadAt, w.Clock(log.At)
		track.Starts = track.Starts.extend(last, now, log.Start, limit)
		track.Stables = track.Stables.extend(last, now, log.Stable, limit)
		track.Ends = track.Ends.extend(last, now, log.End, limit)
		track.logReadAt = now
	}
	return track
}

// index finds a partition, which is nearly always where it was before.
func (w Window) index(tp TopicPartition, guess int) (int, bool) {
	if w.Latest == nil {
		return 0, false
	}
	if guess < len(w.Latest.Partitions) && w.Latest.Partitions[guess].TopicPartition == tp {
		return guess, true
	}
	return w.Latest.index(tp)
}

// continues is false when the topic was recreated or truncated, or its commit was deleted.
func continues(old, p *Partition) bool {
	shrank := old.Log.Known && p.Log.Known && p.Log.Value.End < old.Log.Value.End
	return old.TopicID == p.TopicID && !shrank && (p.Committed.Known || !old.Committed.Known)
}

func (t *Track) addCommit(old, p *Partition, step Step, limit int) {
	switch {
	case p.Committed == old.Committed:
	case !old.Committed.Known:
		t.Commits = append(t.Commits, Commit{Step: step, Jump: true})
	default:
		t.move(old.Committed.Value, step, old.Log.Value.Start, p.Log.Value.Start)
		t.Commits = thin(t.Commits, limit, mergeCommits)
	}
}

// move records a commit's change, given the log's start before and after it.
func (t *Track) move(from int64, step Step, startBefore, startAfter int64) {
	if step.Offset < from {
		t.Since, t.Commits, t.Rewind = step.By, nil, Some(Rewind{step.By, from, step.Offset})
		return
	}
	commit := Commit{Step: step, Advance: step.Offset - from, Jump: startBefore > from}
	// The start may have passed the old commit before it moved, or after: Kafka Streams purges
	// right behind its commits. Only the first makes for an unusually long stride.
	if !commit.Jump && startAfter > from && len(t.Commits) > 0 {
		last := t.Commits[len(t.Commits)-1]
		commit.Jump = !last.Jump && commit.Advance > 2*last.Advance
	}
	if commit.Jump {
		commit.Advance = max(0, step.Offset-max(from, startAfter))
		t.Skipped += step.Offset - from - commit.Advance
	}
	t.Commits = append(t.Commits, commit)
}

// addLag keeps the points evenly spread, by spacing them further apart as the history grows.
func addLag(points []LagPoint, point LagPoint, start float64) []LagPoint {
	points = since(points, start-1, func(p LagPoint) float64 { return p.At })
	if n := len(points); n > 0 && point.At-points[n-1].At < (point.At-points[0].At)/MaxLagPoints {
		return points
	}
	points = append(points, point)
	if len(points) < MaxLagPoints {
		return points
	}
	// Halve the densest part, which is the oldest.
	return thin(points, MaxLagPoints-1, func(_, next LagPoint) LagPoint { return next })
}
