package forecast

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// rate is a measured speed, in offsets per second.
type rate struct {
	perSecond float64
	// doubt is how far the true speed may be from it, per second.
	doubt float64
	// lapse is how much it differs from the mean of all that is known, to which it may return.
	lapse float64
	// turn is how many records may yet come all at once.
	turn float64
	// resumes is the rate of traffic that has lately stopped, and may start again.
	resumes float64
	// from and to bound the stretch that it was measured over.
	from, to lag.Time
	// longestStep is the longest time between two of the stretch's points.
	longestStep time.Duration
}

func (r rate) span() time.Duration { return r.to.Sub(r.from) }

func (r rate) times(factor float64) rate {
	r.perSecond, r.doubt, r.lapse = factor*r.perSecond, factor*r.doubt, factor*r.lapse
	return r
}

// unevenness is the doubt as a share of the rate.
func (r rate) unevenness() float64 { return r.doubt / max(r.perSecond, math.SmallestNonzeroFloat32) }

// lead is the one comparison of two rates: by how many times their doubt a exceeds b.
func lead(a, b rate) float64 {
	return (a.perSecond - b.perSecond) / (math.Hypot(a.doubt, b.doubt) + leastChange*min(a.perSecond, b.perSecond))
}

// point is a cumulative count, at a time that is known to within slack.
type point struct {
	at    lag.Time
	count float64
	slack time.Duration
}

func (p point) Time() lag.Time { return p.at }

// presentRate measures the longest stretch that goes up and down in a pattern, since that is an
// average of a habit. Failing that it takes the most even one, which forgets a bulk load or an
// earlier speed. Every stretch ends at the last point, and none is much shorter than a brief look.
//
// Among many stretches of noise, some short one always seems even, or a pattern, by chance. So a longer one that agrees with it is preferred.
func presentRate(points []point) lag.Maybe[rate] { return rateOver(points, briefLook) }

func rateOver(points []point, shortest time.Duration) lag.Maybe[rate] {
	last := len(points) - 1
	var candidates []rate
	for first := 0; first < last && (first == 0 || last-first >= fewestSteps && candidates[len(candidates)-1].span() > shortest); {
		r := measure(points[first:])
		if candidates = append(candidates, r); swings(points[first:], r.perSecond) >= recurring {
			if r.span() < slowestClock {
				r = slices.MinFunc(lag.Filter(candidates, r.agrees), func(a, b rate) int { return cmp.Compare(a.doubt, b.doubt) })
			}
			return lag.Some(r)
		}
		first = max(first+1, len(points)-len(lag.Later(points, r.from.Add(r.span()/stretchSteps)))-1)
	}
	if len(candidates) == 0 {
		return lag.Maybe[rate]{}
	}
	cost := func(r rate) float64 { return r.unevenness() + wander/math.Sqrt(r.span().Seconds()) }
	best := slices.MinFunc(candidates, func(a, b rate) int { return cmp.Compare(cost(a), cost(b)) })
	best = candidates[slices.IndexFunc(candidates, best.agrees)]
	best.lapse = min(math.Abs(best.perSecond-candidates[0].perSecond), mostDoubt*best.perSecond)
	return lag.Some(best)
}

// agrees reports whether another stretch has the same rate, and is about as even.
func (r rate) agrees(other rate) bool {
	return math.Abs(other.perSecond-r.perSecond) <= sureDeficit*r.doubt && other.doubt <= unevenFactor*r.doubt
}

// measure takes the chord from the first point to the last. Its doubt is how far the others stray from
// it, and where there are few others, how far a count may stray by chance.
func measure(points []point) rate {
	first, last := points[0], points[len(points)-1]
	span := max(last.at.Sub(first.at), sameMoment).Seconds()
	r := rate{perSecond: (last.count - first.count) / span, from: first.at, to: last.at}
	var stray float64
	for i, p := range points[1:] {
		stray = max(stray, math.Abs(offChord(p, first, r.perSecond))-1-r.perSecond*p.slack.Seconds()/2)
		r.longestStep = max(r.longestStep, p.at.Sub(points[i].at))
	}
	speed, steps := math.Abs(r.perSecond), float64(len(points)-1)
	r.doubt = (2*stray+1+speed*(first.slack+last.slack).Seconds()/2)/span + (speed*stepJitter+math.Sqrt(speed/span))/steps
	return r
}

func offChord(p, first point, perSecond float64) float64 {
	return p.count - first.count - perSecond*p.at.Sub(first.at).Seconds()
}

// swings counts the large moves above and below the chord: those of half their whole range or more.
func swings(points []point, perSecond float64) (count int) {
	var lowest, highest float64
	for _, p := range points {
		off := offChord(p, points[0], perSecond)
		lowest, highest = min(lowest, off), max(highest, off)
	}
	large := max(1, (highest-lowest)/2)
	var direction, turn float64
	for _, p := range points {
		switch move := offChord(p, points[0], perSecond) - turn; {
		case move*direction > 0:
			turn += move
		case math.Abs(move) >= large:
			count, direction, turn = count+1, move, turn+move
		}
	}
	return count
}

// leapIn finds the one step that went further than all the others' rate explains, by far and only once:
// among arrivals a bulk load, and among commits a seek or an aborted transaction.
func leapIn(points []point) (leap int, found bool) {
	last := len(points) - 1
	if last <= fewestSteps {
		return 0, false
	}
	var largest, next float64
	for i := range last {
		count, span := points[i+1].count-points[i].count, points[i+1].at.Sub(points[i].at)
		elsewhere := (points[last].count - points[0].count - count) / (points[last].at.Sub(points[0].at) - span).Seconds()
		excess := count - burstFactor*elsewhere*span.Seconds()
		if next = max(next, min(largest, excess)); excess > largest {
			leap, largest = i, excess
		}
	}
	return leap, largest > standsOut*next+smallBurst
}

func withoutLeap(points []point) []point {
	leap, found := leapIn(points)
	if !found {
		return points
	}
	kept := slices.Clone(points[1:])
	for i, p := range points[:leap] {
		kept[i] = point{at: p.at + points[leap+1].at - points[leap].at, count: p.count + points[leap+1].count - points[leap].count}
	}
	return kept
}

// late is the one test of whether a wait has outlasted what is usual.
func late(waited, usual time.Duration) bool { return waited > lateFactor*usual+lateSlack }

// timeToDrain is the one formula behind every estimate.
func timeToDrain(backlog, surplus float64) lag.Maybe[float64] {
	if backlog <= 0 {
		return lag.Some(0.0)
	}
	return lag.Finite(backlog/surplus, surplus > 0)
}

// margin is the rise in traffic that would use up the surplus.
func margin(produce, consume float64) lag.Maybe[float64] {
	return lag.Finite(consume/produce-1, produce > 0 && consume > produce)
}

func perSecond(r lag.Maybe[rate]) lag.Maybe[float64] { return lag.Finite(r.Value.perSecond, r.Known) }
