package lag

import (
	"math"
	"slices"
	"time"
)

// probeAges are the seconds before the first snapshot at which the ends of the logs are looked up.
// They are not round, or all would find a producer with a steady tick at the same phase.
var probeAges = []float64{190, 151.7, 120.3, 91.1, 66.2, 45.4, 29.6, longSilence, 9.2, 4.5, 2}

// longSilence is the first of them that outlasts a steady producer's pause between batches.
const longSilence = 17.9

// furtherAges average out bursts, and show a slow trend. The last shows a log that has been silent through all of probeAges.
var furtherAges = []float64{1811, 1193, 787, 509, 313, probeAges[0]}

const (
	// Look-ups further back go to this many partitions at most. Each gets furtherAges, and this many for long waits.
	maxSuspects, maxWaitProbes = 200, 7
	// longWait is how long a commit must have stood for the start of its wait to be worth a probe.
	longWait = time.Minute
)

// recentProbes end with one in the future, where there should be no records.
func (w Window) recentProbes() []time.Time {
	var probes []time.Time
	for _, age := range probeAges {
		probes = append(probes, w.Origin.Add(-Seconds(age)))
	}
	return append(probes, w.Latest.At.Add(ClockSkew))
}

// FurtherProbes says where to look up older arrivals. Those at the start of long gaps between commits
// tell whether records waited all that time, or there were none.
func (w Window) FurtherProbes() (*Snapshot, HistoryQuery) {
	s := &Snapshot{Group: w.Latest.Group, At: w.Latest.At}
	var gaps []Time
	var silent []*Partition
	suspected := map[string]bool{}
	for i, t := range w.Tracks {
		p := &w.Latest.Partitions[i]
		if !p.Log.Known || t.Backdated || len(s.Partitions) == maxSuspects {
			continue
		}
		if p.Pending().Or(0) == 0 && len(t.Ends) == 1 {
			silent = append(silent, p)
			continue
		}
		s.Partitions, suspected[p.Topic] = append(s.Partitions, *p), true
		for _, c := range t.Commits {
			if p.Pending().Or(0) > 0 && c.Since < w.WatchedSince().Add(-firstLook) && c.Time().Sub(c.Since) >= longWait {
				gaps = append(gaps, c.Since)
			}
		}
	}
	for _, p := range silent { // a sticky partitioner may have given it the topic's traffic before
		if suspected[p.Topic] && len(s.Partitions) < maxSuspects {
			s.Partitions = append(s.Partitions, *p)
		}
	}
	slices.SortFunc(s.Partitions, func(a, b Partition) int { return a.Compare(b.TopicPartition) })
	slices.Sort(gaps)
	gaps = slices.Compact(gaps)
	var q HistoryQuery
	for _, at := range gaps[max(0, len(gaps)-maxWaitProbes):] {
		q.Probes = append(q.Probes, at.Wall())
	}
	for _, age := range furtherAges {
		q.Probes = append(q.Probes, w.Origin.Add(-Seconds(age)))
	}
	slices.SortFunc(q.Probes, time.Time.Compare)
	return s, q
}

// Checkable returns the partitions whose timestamps Backfill could not judge, and that have had an arrival since.
func (w Window) Checkable() *Snapshot {
	s := &Snapshot{Group: w.Latest.Group, At: w.Latest.At}
	for i, t := range w.Tracks {
		if t.Recheck && w.sawArrival(t) {
			s.Partitions = append(s.Partitions, w.Latest.Partitions[i])
		}
	}
	return s
}

func (w Window) sawArrival(t Track) bool {
	return float64(t.Ends[len(t.Ends)-1].Offset) > t.Ends.At(w.WatchedSince())
}

// CheckTimestamps takes in the arrivals at the HistoryQuery's probes. It trusts timestamps only if
// the records that were seen to arrive carry recent ones.
func (w Window) CheckTimestamps(h History) Window {
	lateTopics := map[string]Maybe[time.Duration]{}
	w = w.eachProbed(h, func(t *Track, p *Partition, arrivals []Arrival) {
		past, future := arrivals[:len(arrivals)-1], arrivals[len(arrivals)-1]
		newest := past[len(past)-2] // the very last would fail a producer that is only retrying
		several := slices.ContainsFunc(past, func(a Arrival) bool { return a.Offset.Known && a.Offset != past[0].Offset })
		silent := !past[slices.Index(probeAges, longSilence)].Offset.Known
		late := newest.Offset.Or(math.MaxInt64) > int64(t.Ends.At(w.WatchedSince()))
		if t.Recheck && several {
			late = silent // a batch may hold old records beside new ones, and its past is too good to give up for that
		}
		t.Backdated = future.Offset.Known || w.sawArrival(*t) && late
		// No recent record at all could as well mean a backdating producer between two of its batches.
		t.Unchecked = !t.Backdated && !past[0].Offset.Known
		t.Recheck = !t.Backdated && !w.sawArrival(*t) && (!several || silent)
		for _, a := range past {
			if t.Backdated && a.Offset.Known && !future.Offset.Known {
				t.LateBy = Some(w.Latest.At.Sub(a.Probe))
			}
		}
		if t.Backdated && !future.Offset.Known {
			lateTopics[p.Topic] = t.LateBy
		}
	})
	// A topic's partitions have the same producers, so one that could be checked speaks for those that could not.
	for i := range w.Tracks {
		t := &w.Tracks[i]
		if by, found := lateTopics[w.Latest.Partitions[i].Topic]; found && t.Recheck {
			t.Backdated, t.LateBy = true, by
		}
		if t.Backdated && t.Ends[0].By < t.Stables[0].By { // what the timestamps have said of the past is void
			first := t.Stables[0].By
			t.Ends = append(Series{{first, first, int64(t.Ends.At(first))}}, Later(t.Ends, first)...)
		}
	}
	return w
}

// WithArrivals extends the ends of the logs back to the earliest probe, where timestamps can be believed.
func (w Window) WithArrivals(h History) Window {
	return w.eachProbed(h, func(t *Track, p *Partition, arrivals []Arrival) {
		first, log := t.Ends[0], p.Log.Value
		if t.Backdated || !arrivals[0].Offset.Known {
			return
		}
		var ends Series
		var levelUntil Time
		add := func(at Time, offset int64) {
			if len(ends) == 0 {
				ends = Series{{at, at, offset}}
			} else if offset > ends[len(ends)-1].Offset {
				ends = append(ends, Step{min(levelUntil, at.Add(-time.Millisecond)), at, offset})
			}
		}
		for _, a := range arrivals {
			at := w.Clock(a.Probe)
			// Before the oldest record that is left, a lull cannot be told from records that were deleted.
			if a.Offset.Known && log.Start > 0 && a.Offset.Value <= log.Start {
				at = max(at, w.Clock(a.Stamp))
			}
			if at < first.By {
				add(at, min(a.Offset.Or(first.Offset), first.Offset))
				if levelUntil = at; a.Offset.Known {
					levelUntil = max(at, w.Clock(a.Stamp))
				}
			}
		}
		add(first.By, first.Offset)
		t.Ends = append(ends, t.Ends[1:]...)
	})
}

func (w Window) eachProbed(h History, update func(*Track, *Partition, []Arrival)) Window {
	w.Tracks = slices.Clone(w.Tracks)
	for i := range w.Tracks {
		if arrivals := h.Arrivals[w.Latest.Partitions[i].TopicPartition]; len(arrivals) > 0 && len(w.Tracks[i].Ends) > 0 {
			update(&w.Tracks[i], &w.Latest.Partitions[i], arrivals)
		}
	}
	return w
}
