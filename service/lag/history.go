package lag

import (
	"math"
	"slices"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// lookBack is how many seconds of the commit log are read: three commits of a group that commits once a minute.
const lookBack = 200.0

// probeAges are the seconds before the first snapshot at which the ends of the logs are looked up.
// They are not round, or all would find a producer with a steady tick at the same phase.
var probeAges = []float64{120, 61.3, 40.7, 26.4, 15.9, 9.2, 4.5, 2}

// HistoryQuery asks what happened before a group was first sampled.
type HistoryQuery struct {
	// Since is how far back to read the commit log: not at all, if it is zero.
	Since time.Time
	// Probes are the times to look up in each partition, in order.
	Probes []time.Time
}

// History answers a HistoryQuery. What could not be read is left out.
type History struct {
	Log Maybe[CommitLog]
	// Arrivals has, for a partition, an answer to every probe.
	Arrivals map[TopicPartition][]Arrival
	Warnings []Warning
}

// CommitLog is a group's part of the tail of __consumer_offsets. Its times are the coordinator's.
type CommitLog struct {
	Since time.Time
	// Complete means that it was read to the end, so a partition without commits made none.
	Complete   bool
	Commits    map[TopicPartition][]LoggedCommit
	Rebalances []LoggedRebalance
}

// LoggedCommit has no offset when the commit was deleted.
type LoggedCommit struct {
	Time   time.Time
	Offset Maybe[int64]
}

// LoggedRebalance is a new generation or epoch, and the number of members in it.
type LoggedRebalance struct {
	Time    time.Time
	Members int
}

// Arrival is the first record, if any, whose timestamp is at or after Probe.
type Arrival struct {
	Probe  time.Time
	Offset Maybe[int64]
	Stamp  time.Time
}

// HistoryQuery says what would fill in the time before the window. Its last probe is in the
// future, where there should be no records.
func (w Window) HistoryQuery() HistoryQuery {
	q := HistoryQuery{Since: w.Time(-lookBack)}
	for _, age := range probeAges {
		q.Probes = append(q.Probes, w.Time(-age))
	}
	q.Probes = append(q.Probes, w.Latest.At.Add(ClockSkew))
	return q
}

// Backfill returns the Window extended into the past, as far as the history agrees with what was seen.
func (w Window) Backfill(h History) Window {
	w.Tracks, w.Warnings = slices.Clone(w.Tracks), h.Warnings
	for i := range w.Tracks {
		if arrivals := h.Arrivals[w.Latest.Partitions[i].TopicPartition]; len(arrivals) > 1 && len(w.Tracks[i].Ends) > 0 {
			w.backfillEnds(&w.Tracks[i], arrivals)
		}
	}
	if !h.Log.Known {
		return w
	}
	log := h.Log.Value
	skew := w.coordinatorSkew(log)
	clock := func(t time.Time) float64 { return w.Clock(t) - skew }
	whole := true
	for i := range w.Tracks {
		whole = w.backfillCommits(i, log, clock) && whole
	}
	w.backfillRebalances(log.Rebalances, clock)
	if whole {
		w.Basis = lagv1.Basis_BASIS_COMMIT_LOG
		for _, t := range w.Tracks {
			w.Start = min(w.Start, t.Since)
		}
		w.backfillLags()
	}
	return w
}

// Checkable returns the partitions whose timestamps Backfill could not judge, and that have had an arrival since.
func (w Window) Checkable() *Snapshot {
	s := &Snapshot{Group: w.Latest.Group, At: w.Latest.At}
	for i, t := range w.Tracks {
		if t.unchecked && len(t.Ends) > 1 {
			s.Partitions = append(s.Partitions, w.Latest.Partitions[i])
		}
	}
	return s
}

// CheckTimestamps takes in the arrivals on the partitions that were Checkable.
func (w Window) CheckTimestamps(h History) Window {
	w.Tracks = slices.Clone(w.Tracks)
	for i := range w.Tracks {
		if t, arrivals := &w.Tracks[i], h.Arrivals[w.Latest.Partitions[i].TopicPartition]; len(arrivals) > 1 {
			t.unchecked = false
			w.judgeTimestamps(t, arrivals)
		}
	}
	return w
}

// judgeTimestamps trusts timestamps only if the records that were seen to arrive carry recent ones.
func (w Window) judgeTimestamps(t *Track, arrivals []Arrival) {
	past, future := arrivals[:len(arrivals)-1], arrivals[len(arrivals)-1]
	newest := past[len(past)-2] // the very last would fail a producer that is only retrying
	t.Backdated = future.Offset.Known || len(t.Ends) > 1 && newest.Offset.Or(math.MaxInt64) > t.Ends[0].Offset
	for _, a := range past {
		if t.Backdated && a.Offset.Known && !future.Offset.Known {
			t.LateBy = Some(w.Now() - w.Clock(a.Probe))
		}
	}
}

func (w Window) backfillEnds(t *Track, arrivals []Arrival) {
	if w.judgeTimestamps(t, arrivals); t.Backdated {
		return
	}
	past, first := arrivals[:len(arrivals)-1], t.Ends[0]
	// No recent record at all could as well mean a backdating producer between two of its batches.
	if t.unchecked = !past[0].Offset.Known; t.unchecked {
		return
	}
	var ends Series
	var levelUntil float64
	add := func(at float64, offset int64) {
		if len(ends) == 0 {
			ends = Series{{at, at, offset}}
		} else if offset > ends[len(ends)-1].Offset {
			ends = append(ends, Step{min(levelUntil, at-0.001), at, offset})
		}
	}
	for _, a := range past {
		at := w.Clock(a.Probe)
		add(at, min(a.Offset.Or(first.Offset), first.Offset))
		if levelUntil = at; a.Offset.Known {
			levelUntil = max(at, w.Clock(a.Stamp))
		}
	}
	add(first.By, first.Offset)
	t.Ends = append(ends, t.Ends[1:]...)
}

// coordinatorSkew is how far the coordinator's clock is ahead of ours, as far as that shows: in a
// commit that was both logged and seen, or one logged later than we had already read it.
func (w Window) coordinatorSkew(log CommitLog) float64 {
	var skew float64
	for i, t := range w.Tracks {
		logged := log.Commits[w.Latest.Partitions[i].TopicPartition]
		if len(t.Commits) > 0 {
			seen := t.Commits[0]
			if j := slices.IndexFunc(logged, func(c LoggedCommit) bool { return c.Offset == Some(seen.Offset) }); j >= 0 && !t.Rewind.Known {
				at := w.Clock(logged[j].Time)
				return at - min(max(at, seen.After), seen.By)
			}
		}
		if j := slices.IndexFunc(logged, func(c LoggedCommit) bool { return c.Offset == t.initial }); j >= 0 {
			skew = max(skew, w.Clock(logged[j].Time))
		}
	}
	return skew
}

// backfillCommits needs the log to lead up to the commit that was first seen.
func (w Window) backfillCommits(i int, log CommitLog, clock func(time.Time) float64) bool {
	t, p := &w.Tracks[i], &w.Latest.Partitions[i]
	logged := log.Commits[p.TopicPartition]
	if t.Since > 0 {
		return false
	}
	last := len(logged) - 1
	for last >= 0 && logged[last].Offset != t.initial {
		last--
	}
	if last < 0 {
		if !log.Complete || len(logged) > 0 && clock(logged[0].Time) < 0 {
			return false
		}
		t.Since = min(0, clock(log.Since))
		return true
	}
	// The first entry may repeat an older commit, as the Java client's do, so it is no edge.
	past := Track{Since: clock(logged[0].Time)}
	for j := 1; j <= last; j++ {
		from, to, at := logged[j-1].Offset, logged[j].Offset, clock(logged[j].Time)
		if !from.Known || !to.Known {
			past = Track{Since: at}
		} else if from != to {
			past.move(from.Value, Step{at, at, to.Value}, 0, min(p.Log.Value.Start, to.Value))
		}
	}
	t.Since, t.Rewind = min(0, past.Since), past.Rewind
	t.Commits = thin(append(past.Commits, t.Commits...), w.stepLimit(), mergeCommits)
	return true
}

func (w *Window) backfillRebalances(logged []LoggedRebalance, clock func(time.Time) float64) {
	var all []Rebalance
	for _, r := range logged[max(0, len(logged)-maxRebalances):] {
		if at := clock(r.Time); at < 0 {
			all = append(all, Rebalance{at, at, r.Members})
		}
	}
	w.Rebalances = append(all, w.Rebalances...)
	// A group was last seen with members when it was logged as empty.
	if n := len(logged); n > 0 && !w.MembersSeen.Known {
		w.MembersSeen = Some(clock(logged[n-1].Time))
	}
}

// backfillLags works out the lag for the time in which every commit and every end is known.
func (w *Window) backfillLags() {
	from := max(w.Start, -probeAges[0])
	for _, t := range w.Tracks {
		if !t.initial.Known || len(t.Ends) == 0 || t.Backdated {
			return
		}
		if from = max(from, t.Since); len(t.Ends) > 1 {
			from = max(from, t.Ends[0].By)
		}
	}
	var lags []LagPoint
	for at := math.Ceil(from); at < 0; at += 2 {
		var total float64
		for _, t := range w.Tracks {
			total += max(0, t.Ends.At(at)-float64(t.committedAt(at)))
		}
		lags = append(lags, LagPoint{at, int64(total)})
	}
	w.Lags = append(lags, w.Lags...)
}

func (t Track) committedAt(at float64) int64 {
	later := since(t.Commits, at, Commit.Time)
	switch earlier := len(t.Commits) - len(later); {
	case earlier > 0:
		return t.Commits[earlier-1].Offset
	case len(later) > 0:
		return later[0].Offset - later[0].Advance
	default:
		return t.initial.Value
	}
}
