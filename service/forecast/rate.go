package forecast

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/lagquery/lagquery/service/lag"
)

const (
	// A stretch is between these many seconds long, as far as the history allows.
	shortestStretch, longestStretch = 4.0, 130.0
	// It has at least this many steps, so that its straightness means something.
	fewestSteps = 3
	// Readings closer than this many seconds are of one moment.
	sameMoment = 0.05
	maxPoints  = 256
	// longestBatching is the most seconds to expect between a steady producer's batches.
	longestBatching = 11.0
)

// Rate is a measured speed, in offsets per second, with what limits its precision.
type Rate struct {
	PerSecond float64
	// From and To bound the stretch that it was measured over, which has Steps steps.
	From, To float64
	Steps    int
	// Resolution is the most that the timing of samples can have distorted it, per second.
	Resolution float64
	// Noise is how far the speed itself wandered, per second.
	Noise float64
	// Pause is the longest time without a step within the stretch, and SecondPause the next longest.
	Pause, SecondPause float64
}

func (r Rate) span() float64 { return r.To - r.From }

// point is a cumulative count, at a time known to within slop, reached after standing still for pause.
type point struct {
	time, count, slop, pause float64
	// offEdge is set for a look-up at an arbitrary instant, which may fall anywhere on a stair.
	offEdge bool
}

// steadyRate measures the longest recent stretch that is about as straight as any. That averages
// out jitter, and still forgets a bulk load or an earlier speed.
func steadyRate(points []point) lag.Maybe[Rate] {
	stretches := recentStretches(points)
	if len(stretches) == 0 {
		return lag.Maybe[Rate]{}
	}
	straightest := slices.MinFunc(stretches, func(a, b Rate) int { return cmp.Compare(a.crookedness(), b.crookedness()) })
	tolerance := min(2.5*straightest.crookedness(), straightest.crookedness()+0.15)
	for _, stretch := range slices.Backward(stretches) {
		if stretch.crookedness() <= max(tolerance, stretch.ordinaryCrookedness()) {
			return lag.Some(stretch)
		}
	}
	return lag.Some(straightest)
}

// recentStretches all end at the last point, and each is a quarter longer than the one before.
func recentStretches(points []point) []Rate {
	last := len(points) - 1
	var stretches []Rate
	wanted := shortestStretch
	for first := max(0, last-fewestSteps); first >= 0 && last > 0; first-- {
		span := points[last].time - points[first].time
		if span > longestStretch && len(stretches) > 0 {
			break
		}
		if span >= wanted || first == 0 {
			stretches, wanted = append(stretches, measure(points[first:])), 1.25*span
		}
	}
	return stretches
}

func (r Rate) crookedness() float64 {
	if r.PerSecond == 0 {
		return 0
	}
	return r.Noise / r.PerSecond
}

// ordinaryCrookedness is about the most that comes of a speed varying by a tenth from second to second.
func (r Rate) ordinaryCrookedness() float64 { return 0.3 / math.Sqrt(max(1, r.span())) }

// measure takes the chord from the first point to the last, and sees how far the rest stray from it.
func measure(points []point) Rate {
	first, last := points[0], points[len(points)-1]
	span := max(last.time-first.time, sameMoment)
	r := Rate{PerSecond: (last.count - first.count) / span, From: first.time, To: last.time, Steps: len(points) - 1}
	var stray float64
	for _, p := range points[1:] {
		off := math.Abs(p.count - first.count - r.PerSecond*(p.time-first.time))
		stray = max(stray, off-1-r.PerSecond*p.slop/2)
		r.Pause, r.SecondPause = max(r.Pause, p.pause), max(r.SecondPause, min(r.Pause, p.pause))
	}
	if first.offEdge {
		stray = max(stray, r.PerSecond*r.Pause/2)
	}
	r.Resolution = (1 + r.PerSecond*(first.slop+last.slop)/2) / span
	r.Noise = 2 * stray / span
	return r
}

// arrivalRate measures how fast the partitions' logs grow, together: a sticky partitioner makes
// each one's growth lumpy while their sum is smooth.
func arrivalRate(partitions []*Partition, now float64) lag.Maybe[Rate] {
	points := arrivalPoints(partitions)
	last := points[len(points)-1]
	if now-last.time >= silenceOfAStop(points) {
		return lag.Some(Rate{From: last.time, To: now})
	}
	// The first reading fell somewhere between two batches, so with no history it is left out.
	if points[0].time >= 0 && len(points) > 2 && last.time-points[1].time >= 0.9 {
		points = points[1:]
	}
	rate := steadyRate(points)
	// Just after a bulk load, or the start of traffic, only what was seen live is straight.
	// That must be all that was seen live, or it may be one spurt among many.
	const crooked = 0.15
	live := slices.IndexFunc(points, func(p point) bool { return p.time >= 0 })
	if live > 0 && points[live].time < 1 && rate.Value.crookedness() > crooked {
		if seen := measure(points[live:]); seen.span() >= 0.9 && seen.Steps >= fewestSteps && seen.crookedness() < rate.Value.crookedness()/2 {
			return lag.Some(seen)
		}
	}
	return rate
}

// silenceOfAStop is how many seconds without an arrival are more than the producers' habit.
func silenceOfAStop(points []point) float64 {
	// One pause is no habit, and a look-up sees only the end of one.
	habit := 2.5 * measure(points[min(1, len(points)-1):]).SecondPause
	// The exception is a short one between the last two arrivals, as a producer's batches leave.
	if last := len(points) - 1; last >= 2 && points[last-1].time > 0 && points[last].pause <= longestBatching {
		habit = max(habit, 1.5*points[last].pause)
	}
	return max(0.9, habit)
}

func arrivalPoints(partitions []*Partition) []point {
	var moving []lag.Series
	var steps []lag.Step
	from, silentFrom := math.Inf(-1), math.Inf(-1)
	for _, p := range partitions {
		ends := p.track.Ends
		silentFrom = max(silentFrom, ends[0].By)
		if len(ends) > 1 {
			moving, steps, from = append(moving, ends), append(steps, ends[1:]...), max(from, ends[0].By)
		}
	}
	if len(moving) == 0 {
		return []point{{time: silentFrom}}
	}
	slices.SortFunc(steps, func(a, b lag.Step) int { return cmp.Compare(a.By, b.By) })
	points := []point{{time: from}}
	for _, step := range steps {
		switch last := &points[len(points)-1]; {
		case step.By <= from+sameMoment:
		case step.By-last.time < sameMoment:
			last.time = step.By
		default:
			points = append(points, point{time: step.By, slop: sameMoment / 2, pause: max(0, step.After-last.time)})
		}
	}
	points = points[max(0, len(points)-4*maxPoints):]
	for i := range points {
		points[i].offEdge = points[i].time <= 0
		for _, ends := range moving {
			points[i].count += ends.At(points[i].time)
		}
	}
	return points
}

// commitPoints are the edges of the staircase that the partitions' commits make together, after a
// time. Rates run from edge to edge: between any other two instants they depend on the phase.
func commitPoints(partitions []*Partition, after float64) []point {
	var commits []lag.Commit
	for _, p := range partitions {
		commits = append(commits, p.commitsAfter(after)...)
	}
	slices.SortFunc(commits, func(a, b lag.Commit) int { return cmp.Compare(a.Time(), b.Time()) })
	var points []point
	var jumps []bool
	var count float64
	for _, c := range commits {
		count += float64(c.Advance)
		if last := len(points) - 1; last >= 0 && c.Time()-points[last].time < sameMoment {
			points[last].count, jumps[last] = count, jumps[last] || c.Jump
			continue
		}
		next := point{time: c.Time(), count: count, slop: c.By - c.After}
		if len(points) > 0 {
			next.pause = next.time - points[len(points)-1].time
		}
		points, jumps = append(points, next), append(jumps, c.Jump)
	}
	lost := false
	for _, p := range partitions {
		// How far a partition's first known commit had moved is unknown.
		if i := sort.Search(len(points), func(i int) bool { return points[i].time > p.track.Since-sameMoment }); i < len(points) {
			jumps[i] = true
		}
		lost = lost || p.track.Skipped > 0
	}
	// When retention overtakes every commit, what they are known to have read is the best there is.
	if len(points) < 2 || lost && !slices.Contains(jumps[1:], false) {
		return points
	}
	return withoutJumps(points, jumps)
}

// withoutJumps cuts out the steps that skipped offsets, by sliding all that came before them up.
func withoutJumps(points []point, jumps []bool) []point {
	kept := []point{points[len(points)-1]}
	var dt, dn float64
	for i := len(points) - 1; i > 0; i-- {
		earlier := points[i-1]
		if jumps[i] {
			dt, dn = dt+points[i].time-earlier.time, dn+points[i].count-earlier.count
			continue
		}
		earlier.time, earlier.count = earlier.time+dt, earlier.count+dn
		kept = append(kept, earlier)
	}
	slices.Reverse(kept)
	return kept
}
