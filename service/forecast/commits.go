package forecast

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// workOf measures the work of moving a partition's commit.
type workOf func(p *Partition, from, to int64) float64

func offsets(_ *Partition, from, to int64) float64 { return float64(to - from) }

// stepsAfter gives each recent commit with its work, which is NaN where unknown and includes that of commits that were thinned out.
func (p *Partition) stepsAfter(after lag.Time, work workOf) (steps []point) {
	all := p.past.track.Commits
	for i := len(all) - len(lag.Later(all, max(after, p.past.now.Add(-rateHistory)))); i < len(all); i++ {
		step := point{all[i].Time(), math.NaN(), all[i].By.Sub(all[i].After)}
		if !all[i].Jump {
			step.count = work(p, min(all[i].From, all[max(0, i-1)].Offset), all[i].Offset)
		}
		steps = append(steps, step)
	}
	return steps
}

// advanceSince counts the offsets that were worked through after one of its pool's commits.
func (p *Partition) advanceSince(from lag.Time) (advance float64) {
	for _, step := range p.stepsAfter(from.Add(sameMoment), offsets) {
		if !math.IsNaN(step.count) {
			advance += step.count
		}
	}
	return advance
}

// commitPoints are the edges of the staircase that the partitions' recent commits make together, after
// a time. Between any other two instants a rate would depend on the phase.
func commitPoints(partitions []*Partition, after lag.Time, work workOf) []point {
	var steps []point
	for _, p := range partitions {
		steps = append(steps, p.stepsAfter(after, work)...)
	}
	slices.SortFunc(steps, func(a, b point) int { return cmp.Compare(b.at, a.at) })
	// Going back from the newest, a step of unknown work is cut out by sliding all before it up.
	var points []point
	var count float64
	var slide lag.Time
	for len(steps) > 0 {
		moment := steps[0]
		if n := len(points); math.IsNaN(count) {
			slide, count = points[n-1].at-moment.at, points[n-1].count
		} else {
			points = append(points, point{moment.at + slide, count, moment.slack})
		}
		for ; len(steps) > 0 && moment.at.Sub(steps[0].at) < sameMoment; steps = steps[1:] {
			count -= steps[0].count
		}
	}
	slices.Reverse(points)
	return points
}

// speedOf is the present rate of some commits. A mean over ups and downs is doubted once
// one speed has held for a long while, and then gives way to it.
func speedOf(points []point, now lag.Time) lag.Maybe[rate] {
	mean := presentRate(points)
	if mean.Value.span() <= lateFactor*longestWindow {
		return mean
	}
	held := presentRate(lag.Later(points, now.Add(-longestWindow))).Value
	if apart := math.Abs(held.perSecond - mean.Value.perSecond); held.span() >= slowestClock && held.unevenness() <= stepJitter && apart > mostDoubt*mean.Value.perSecond {
		if held.span() >= rhythmHistory {
			mean.Value = held
		}
		mean.Value.lapse = apart
	}
	return mean
}

// lastOutage is just before the commit that ended it. Without members, only a long gap shows one.
func lastOutage(points []point) lag.Time {
	for i := len(points) - 1; i > 1; i-- {
		if late(points[i].at.Sub(points[i-1].at), max(points[i-1].at.Sub(points[i-2].at), slowestClock)) {
			return points[i].at.Add(-sameMoment)
		}
	}
	return 0
}

// onlyPause is just before the commit that ended a sudden long wait with little work done. Several such waits are a
// habit, and part of the rate. So is one in a group that was already too slow.
func onlyPause(points []point, in rate, interval time.Duration) (ended lag.Time) {
	var longest, next time.Duration
	for i := 1; i < len(points); i++ {
		step, before := measure(points[i-1:i+1]), measure([]point{points[0], points[i-1]})
		if standsOut*step.perSecond < max(in.perSecond, before.perSecond) {
			if next = max(next, min(longest, step.span())); step.span() > longest {
				if longest, ended = step.span(), 0; late(longest, interval) && (i == 1 || lead(in, before) <= sureDeficit) {
					ended = points[i].at.Add(-sameMoment)
				}
			}
		}
		interval = step.span()
	}
	if longest <= soonestStall || !late(longest, next) {
		return 0
	}
	return ended
}
