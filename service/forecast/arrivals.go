package forecast

import (
	"cmp"
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// arrivals is how fast some logs grow.
type arrivals struct {
	rate lag.Maybe[rate]
	// pause is the producers' usual longest silence.
	pause time.Duration
	// unbrokenSince is the end of their last silence that was longer than one between batches.
	unbrokenSince lag.Time
	// sticky means that the rate is an equal share of its topic's.
	sticky bool
}

// arrivalsOf measures logs together: a sticky partitioner makes each one's growth uneven while
// their sum is smooth. Its points are the instants before records arrive, since between any others
// the rate of a batching producer would depend on the phase.
func arrivalsOf(ends []lag.Series, now lag.Time) arrivals {
	var steps []lag.Step
	var moving []lag.Series
	var from, knownFrom lag.Time
	for _, series := range ends {
		if knownFrom = max(knownFrom, series[0].By); len(series) > 1 {
			moving, from = append(moving, series), max(from, series[0].By)
			steps = append(steps, lag.Later(series[1:], now.Add(-rateHistory))...)
		}
	}
	slices.SortFunc(steps, func(a, b lag.Step) int { return cmp.Compare(a.After, b.After) })
	from = max(cmp.Or(from, knownFrom), now.Add(-rateHistory))
	points, silentSince, pauses := []point{{at: from}}, from, []time.Duration{0, 0}
	betweenBatches, unbrokenSince := time.Duration(0), from
	for i, step := range steps {
		if step.After.Sub(points[len(points)-1].at) >= max(sameMoment, now.Sub(step.After)/pointBudget*time.Duration(len(moving))) {
			points = append(points, point{at: step.After})
		}
		if pause := step.After.Sub(silentSince); pause > 0 {
			if pauses = append(pauses, pause); i > 0 && pause <= batching {
				betweenBatches = max(betweenBatches, pause)
			} else {
				unbrokenSince = step.After
			}
		}
		silentSince = max(silentSince, step.By)
	}
	// One long silence is no habit.
	slices.Sort(pauses)
	in := arrivals{pause: max(pauses[len(pauses)-2], betweenBatches), unbrokenSince: unbrokenSince}
	silence := now.Sub(silentSince)
	// One batch in a few seconds' history says nothing of when the next is due.
	if late(silence, in.pause) && (len(steps) == 0 || now.Sub(from) >= soonestStall) && (len(points) <= fewestSteps || silence >= min(soonestStall, max(briefLook, silentSince.Sub(steps[0].After)/stretchSteps))) {
		in.rate = lag.Some(rate{doubt: 1 / silence.Seconds(), from: silentSince, to: now})
		if len(steps) > 0 && silence < min(slowestClock, silentSince.Sub(steps[0].After)) {
			busy := min(rhythmHistory, silentSince.Sub(steps[0].After))
			for _, grew := range growth(moving, now, busy+silence) {
				in.rate.Value.resumes += grew / busy.Seconds()
			}
		}
		return in
	}
	for i := range points {
		for _, series := range moving {
			points[i].count += series.At(points[i].at)
		}
	}
	// The first reading fell somewhere between two batches, so it is used only where little else is known.
	if len(points) > 2 && points[1].count == points[0].count && points[1].at.Sub(from) <= in.pause {
		points = points[1:]
	}
	recent := lag.Later(points, now.Add(-rhythmHistory))
	points = withoutBulkLoad(points)
	if len(points) > 2 && points[1].count == points[0].count && in.pause > batching && late(points[1].at.Sub(points[0].at), in.pause) {
		points = points[1:] // the bursts had yet to begin
	}
	if r := rateOver(points, max(briefLook, min(in.pause, slowestClock))); r.Value.perSecond > 0 {
		in.rate = lag.Some(unlessALull(r.Value, measure(lag.Later(points, min(r.Value.from-1, now.Add(-rhythmHistory)))), recent))
	} else if few, span := lag.Sum(growth(moving, now, now.Sub(from)), lag.Some).Value, now.Sub(from); few <= leastTurn && span >= slowestClock {
		// A quiet log's first records make no rate, and must not leave its whole group without one.
		in.rate = lag.Some(rate{perSecond: few / span.Seconds(), doubt: few / span.Seconds(), from: from, to: now})
	}
	if r := &in.rate.Value; late(silence, in.pause) { // the producers may have stopped, or only stutter
		r.doubt, r.lapse = max(r.doubt, r.perSecond), r.perSecond
	}
	return in
}

// unlessALull gives the mean where the present rate is a pause between bursts. One long surge may be over, or may resume.
func unlessALull(present, mean rate, points []point) rate {
	bursts, busy, ended := 0, time.Duration(0), lag.Time(0)
	for i := 1; i < len(points); i++ {
		if step := measure(points[i-1 : i+1]); IsBurst(step.perSecond-step.doubt, present.perSecond+present.doubt) {
			if step.from.Sub(ended) > nearEnd {
				bursts++
			}
			busy, ended = busy+step.span(), step.to
		}
	}
	if lately := present.to.Sub(ended) <= slowestClock; lately && bursts > 1 {
		return mean
	} else if lately && 2*busy > rhythmHistory {
		present.lapse = mean.perSecond - present.perSecond
	}
	return present
}

// withoutBulkLoad cuts out one step that brought more than all the others' traffic explains, by far and only once.
func withoutBulkLoad(points []point) []point {
	last := len(points) - 1
	if last <= fewestSteps {
		return points
	}
	var load int
	var largest, next float64
	for i := range last {
		count, span := points[i+1].count-points[i].count, points[i+1].at.Sub(points[i].at)
		elsewhere := (points[last].count - points[0].count - count) / (points[last].at.Sub(points[0].at) - span).Seconds()
		excess := count - burstFactor*elsewhere*span.Seconds()
		if next = max(next, min(largest, excess)); excess > largest {
			load, largest = i, excess
		}
	}
	if largest <= standsOut*next+smallBurst {
		return points
	}
	kept := slices.Clone(points[1:])
	for i, p := range points[:load] {
		kept[i] = point{at: p.at + points[load+1].at - points[load].at, count: p.count + points[load+1].count - points[load].count}
	}
	return kept
}

// timeline is one partition's history, with the arrivals that date its offsets.
type timeline struct {
	*lag.Partition
	track *lag.Track
	in    arrivals
	now   lag.Time
	// stamped is when the oldest unread record had arrived at the latest, by its timestamp.
	stamped lag.Maybe[lag.Time]
	hiding  hiding
}

func timelineOf(p *lag.Partition, track *lag.Track, in arrivals, w lag.Window) timeline {
	t := timeline{Partition: p, track: track, now: w.Now(), in: in}
	if age := p.TimeLag(w.Latest.At); age.Known && p.Pending().Value > 0 && (!track.Backdated || track.LateBy.Known) {
		t.stamped = lag.Some(t.now.Add(track.LateBy.Value - lag.Seconds(age.Value)))
	}
	return t
}

// written bounds when the record at an offset reached the log. Before the first look-up, the
// present traffic is carried back, or in a silence the mean, and the earliest is unknown.
func (t timeline) written(offset int64) (earliest, likely lag.Time) {
	ends := t.track.Ends
	step, likely, found := ends.Passing(offset)
	switch {
	case offset >= t.Log.Value.End:
		return t.now, t.now
	case !found:
		mean := float64(t.Log.Value.End-ends[0].Offset) / max(batching, t.now.Sub(ends[0].By)).Seconds()
		likely = ends[0].By.Add(-lag.Seconds(timeToDrain(float64(ends[0].Offset-offset), cmp.Or(t.in.rate.Value.perSecond, mean)).Value))
	}
	earliest = step.After
	// What was seen beats the timestamp, which producers can backdate.
	if t.stamped.Known && offset >= t.Resume().Value && offset <= t.FirstUnread() && step.By <= t.track.Stables[0].By {
		there := cmp.Or(step.By, ends[0].By)
		if t.Superseded() { // a look-up finds the first record that is left, however far back it asks
			there = cmp.Or(step.By, t.track.Stables[0].By)
		}
		likely = min(max(t.stamped.Value, step.After), there)
		earliest = likely
	}
	return earliest, likely
}

// arrival bounds when it could first be read, which is later if a transaction was seen to hide it.
func (t timeline) arrival(offset int64) (earliest, likely lag.Time) {
	if earliest, likely = t.written(offset); t.readsCommitted() && !t.held() {
		if released, at, found := t.track.Stables.Passing(offset); found {
			return max(earliest, released.After), max(likely, at)
		}
	}
	return earliest, likely
}

// awaited bounds when the first record of a commit arrived. One offset that the commit before left alone may be a transaction's marker.
func (t timeline) awaited(c lag.Commit) (earliest, likely lag.Time) {
	earliest, likely = t.arrival(c.From)
	if next, nextLikely := t.arrival(c.From + 1); c.Offset > c.From+1 && likely <= c.Since && next > c.Since {
		return next, nextLikely
	}
	return earliest, likely
}

// dated reports whether the arrival of an unread record is known, and not a guess from its offset.
func (t timeline) dated(offset int64) bool {
	_, _, seen := t.track.Ends.Passing(offset)
	return seen || t.stamped.Known
}

// undatable means that there are neither timestamps nor traffic to guess the age of its backlog by.
func (t timeline) undatable() bool { return len(t.track.Ends) == 1 && !t.stamped.Known }

// passesAReading reports whether a commit moved past an offset at which the end of the log was read.
func (t timeline) passesAReading(c lag.Commit) bool {
	from, _, _ := t.track.Ends.Passing(c.From)
	to, _, _ := t.track.Ends.Passing(c.Offset)
	return from != to
}

// distance is how far behind the readable end of the log a commit landed, apart from some offsets.
func (t timeline) distance(c lag.Commit, apart int64) time.Duration {
	if t.readsCommitted() && c.Offset+apart >= t.Log.Value.Stable {
		return 0
	}
	_, first := t.arrival(c.Offset)
	_, beyond := t.arrival(c.Offset + apart)
	return max(0, c.After.Sub(max(first, beyond, t.released(c.Offset+apart))))
}

// readsCommitted is false once the commit has passed the stable offset, which only a
// read_uncommitted consumer can do.
func (t timeline) readsCommitted() bool { return t.Resume().Value <= t.Log.Value.Stable }

// held means that the commit rests behind an open transaction. It allows for one offset where the
// records were not read: that is usually a marker.
func (t timeline) held() bool {
	first, log := t.FirstUnread(), t.Log.Value
	if !t.Scan.Known {
		first++
	}
	return t.Committed.Known && log.Stable < log.End && t.readsCommitted() && first >= log.Stable
}

// readable counts the records that the consumer could have taken, and has not committed.
func (t timeline) readable() int64 {
	switch {
	case t.held():
		return 0
	case t.readsCommitted():
		return max(0, t.Pending().Value-t.Blocked().Value)
	default:
		return t.Pending().Value
	}
}

// lastCommit is unknown if the commit was never seen to move.
func (t timeline) lastCommit() lag.Maybe[lag.Commit] {
	if n := len(t.track.Commits); n > 0 {
		return lag.Some(t.track.Commits[n-1])
	}
	return lag.Maybe[lag.Commit]{}
}
