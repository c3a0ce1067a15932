package lag

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

const (
	// horizon is how far back a Window keeps total lag: the longest window that a caller may ask for.
	horizon = 330 * time.Second
	// stepBudget bounds each kind of history over all partitions, and so a Window's memory.
	stepBudget         = 32 * 1024
	minSteps, maxSteps = 16, 256
	maxLagPoints       = 120
)

// Window is a group's history. Adding to a Window leaves earlier copies intact, so readers need no lock.
type Window struct {
	// Coarse keeps the least detail that still gives a rate.
	Coarse bool
	// Origin is the time of the first snapshot.
	Origin time.Time
	Latest *Snapshot
	// Tracks run parallel to Latest.Partitions.
	Tracks []Track
	// Start is when Lags begin: before Origin if the commit log was read.
	Start Time
	Basis lagv1.Basis
	Reach Reach
	// LookedBack is set once the history has been asked for, and LookedFurther once as far back as it ever is.
	LookedBack, LookedFurther bool
	Lags                      []LagPoint
	Rebalances                []Rebalance
	// LastVisit is the last member that was seen both to join and to leave.
	LastVisit Maybe[Visit]
	// LastLeft is when a member was last seen to leave.
	LastLeft Time
	// MembersSeen is the last time at which the group had members.
	MembersSeen Maybe[Time]
	// BrokersLastDown is the last time at which a snapshot had BrokersDown.
	BrokersLastDown Time
	// Deleted has the topics on which a commit was deleted, and when.
	Deleted map[string]Time
	// Warnings were met while reading history.
	Warnings []Warning
	// Beside is the history of topics outside the scope, if they were watched to see what the members are busy with.
	Beside *Window

	// logAskedAt is when the commit log was last asked for its rebalances, and logReadAt when it last gave them.
	logAskedAt, logReadAt Time
	// logTriedAt is when a reading that sets Reach was last tried.
	logTriedAt Time
	// skew is how far the coordinator's clock is ahead of ours.
	skew time.Duration
	// joined has the present members that were seen to join.
	joined map[string]entry
}

// LagPoint is the total lag at a time.
type LagPoint struct {
	At  Time
	Lag int64
}

// Time is when the lag was read.
func (p LagPoint) Time() Time { return p.At }

// Clock converts a date to the Window's time.
func (w Window) Clock(t time.Time) Time { return w.WatchedSince().Add(t.Sub(w.Origin)) }

// WatchedSince is the time of the first snapshot. What is earlier was read from Kafka's logs.
func (w Window) WatchedSince() Time { return Time(w.Origin.UnixNano()) }

// Now is the time of the latest snapshot.
func (w Window) Now() Time { return w.Clock(w.Latest.At) }

// Watched is for how long the group has been sampled.
func (w Window) Watched() time.Duration { return w.Latest.At.Sub(w.Origin) }

// Add returns the Window extended by a newer snapshot.
func (w Window) Add(s *Snapshot) Window {
	previous := w
	if w.Latest == nil {
		w.Origin, w.Basis = s.At, lagv1.Basis_BASIS_SAMPLED
		w.Start = w.WatchedSince()
	}
	if s.Shares() {
		s = w.inOrder(s)
	}
	w.Latest, w.Tracks = s, make([]Track, len(s.Partitions))
	w.Start = max(w.Start, w.Now().Add(-horizon))
	for i := range s.Partitions {
		w.Tracks[i] = w.extendTrack(previous, i)
	}
	w.noteOwners()
	if total := s.Total((*Partition).Lag); total.Known {
		w.Lags = addLag(Later(w.Lags, w.Start-1), LagPoint{w.Now(), total.Value})
	}
	if len(s.Members) > 0 {
		w.MembersSeen = Some(w.Now())
	}
	if len(s.BrokersDown) > 0 {
		w.BrokersLastDown = w.Now()
	}
	w.Deleted, w.Rebalances = w.noteDeletions(previous.Latest), w.noteRebalance(previous.Latest)
	return w.noteVisits(previous.Latest)
}

func (w Window) stepLimit() int {
	if w.Coarse {
		return minSteps
	}
	return min(max(stepBudget/max(1, len(w.Latest.Partitions)), minSteps), maxSteps)
}

// index finds a partition, which is nearly always where it was before.
func (w Window) index(tp TopicPartition, guess int) (int, bool) {
	if w.Latest == nil {
		return 0, false
	}
	if guess < len(w.Latest.Partitions) && w.Latest.Partitions[guess].TopicPartition == tp {
		return guess, true
	}
	return w.Latest.Index(tp)
}

func (w Window) noteDeletions(old *Snapshot) map[string]Time {
	if old == nil {
		return nil
	}
	found := map[string]Time{}
	for i := range old.Partitions {
		was := &old.Partitions[i]
		j, listed := w.index(was.TopicPartition, i)
		if was.Committed.Known && (!listed && len(w.Latest.Unlisted) == 0 || listed && w.Latest.Partitions[j].Status() == lagv1.PartitionStatus_PARTITION_STATUS_NO_COMMIT) {
			found[was.Topic] = w.Now()
		}
	}
	return w.withDeleted(found)
}

func (w Window) withDeleted(found map[string]Time) map[string]Time {
	if len(found) == 0 {
		return w.Deleted
	}
	all := map[string]Time{}
	maps.Copy(all, w.Deleted)
	maps.Copy(all, found)
	return all
}

// History is the total lag over time, for an answer. It always ends with the latest reading.
func (w Window) History() []*lagv1.LagPoint {
	var points []*lagv1.LagPoint
	for _, p := range w.Lags {
		if p.At < w.Now() {
			points = append(points, &lagv1.LagPoint{Time: timestamppb.New(p.At.Wall()), Lag: p.Lag})
		}
	}
	if total := w.Latest.Total((*Partition).Lag); total.Known {
		points = append(points, &lagv1.LagPoint{Time: timestamppb.New(w.Latest.At), Lag: total.Value})
	}
	return points[max(0, len(points)-maxLagPoints):]
}

// Shrinking reports whether the total lag fell through the last third of its history, and stayed below all of the first.
func (w Window) Shrinking() bool {
	lags, third := Map(w.Lags, func(p LagPoint) int64 { return p.Lag }), len(w.Lags)/3
	lately := lags[len(lags)-third:]
	return third > 0 && lately[third-1] < lately[0] && slices.Max(lately) < slices.Min(lags[:third])
}

// addLag keeps the points evenly spread, by spacing them further apart as the history grows.
func addLag(points []LagPoint, point LagPoint) []LagPoint {
	if n := len(points); n > 0 && point.At-points[n-1].At < (point.At-points[0].At)/maxLagPoints {
		return points
	}
	return thin(append(points, point), maxLagPoints-1, func(_, next LagPoint) LagPoint { return next })
}
