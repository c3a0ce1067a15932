package forecast

import (
	"math"
	"slices"

	"github.com/lagquery/lagquery/service/lag"
)

// Slowdown gives the speed of some partitions' pools before and now, if the same members were once far faster.
func (f *Forecast) Slowdown(losing []*Partition) (before lag.Maybe[float64], now float64) {
	var partitions []*Partition
	since, until := lag.Time(0), f.Window.Now()
	for _, own := range lag.GroupBy(losing, func(p *Partition) *Partition { return p.trend.partitions[0] }) {
		t := own[0].trend
		partitions, now, until = append(partitions, t.partitions...), now+t.out.Value.perSecond, min(until, t.out.Value.from)
	}
	if n := len(f.Window.Rebalances); n > 0 {
		since = f.Window.Rebalances[n-1].To
	}
	points := commitsBetween(partitions, since, until)
	if len(points) <= fewestSteps || slices.ContainsFunc(partitions, func(p *Partition) bool { return p.Topic != partitions[0].Topic || p.Owner == "" }) {
		return before, now
	}
	earlier := measure(points)
	return lag.Finite(earlier.perSecond, earlier.span() >= longLook && earlier.perSecond > sharedSpeed*now), now
}

// AsFastWith is a far smaller count of members that lately cleared as much, if all the present ones fall behind.
func (f *Forecast) AsFastWith() (members lag.Maybe[int]) {
	all, now := f.Window.Rebalances, float64(f.consumersOn(f.Partitions))
	if f.whyCapacityUnknown() != "" || slices.ContainsFunc(f.Members, func(m *Member) bool { return m.Standing != Growing }) {
		return members
	}
	if len(all) > 0 && all[0].Before > 0 {
		all = slices.Concat([]lag.Rebalance{{To: f.Window.WatchedSince(), Members: all[0].Before}}, all)
	}
	asFast := func(from, to lag.Time) bool {
		points := commitsBetween(f.Partitions, from, to)
		return len(points) > fewestSteps && math.Abs(f.Consume().Value/measure(points).perSecond-1) < wander
	}
	for i := len(all) - 2; i >= 0 && f.Window.Now().Sub(all[i+1].From) < rateHistory; i-- {
		if until, resumed := all[i+1].From, all[len(all)-1].To.Add(longLook); sharedSpeed*float64(all[i].Members) <= now && until.Sub(all[i].To) >= longLook {
			// Members that kept up showed only the traffic, and ones that were faster at first have slowed since.
			span := max(slowestClock, f.Window.Now().Sub(until)/2) // older commits are thinned out
			same := asFast(max(all[i].To, until.Add(-span)), until) && asFast(resumed, resumed.Add(span))
			keptUp := slices.ContainsFunc(f.With(Growing), func(p *Partition) bool { return !p.trickles() && !p.wasBehind(until) })
			return lag.Maybe[int]{Value: all[i].Members, Known: same && !keptUp}
		}
	}
	return members
}

func (p *Partition) wasBehind(at lag.Time) bool {
	commits := p.past.track.Commits
	n := len(commits) - len(lag.Later(commits, at))
	return n > 0 && p.past.distance(commits[n-1], 0) > nearEnd
}

func commitsBetween(partitions []*Partition, from, to lag.Time) []point {
	return lag.Filter(commitPoints(partitions, from, offsets), func(p point) bool { return p.at <= to })
}
