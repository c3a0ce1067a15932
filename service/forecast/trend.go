package forecast

import (
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// trend is where one pool's backlog is heading.
type trend struct {
	pool
	standing Standing
	// reason says why it is Unknown.
	reason string
	// holds is set when it keeps its distance though its rates differ: the traffic changed after the records in hand arrived.
	// follows is set once its speed has changed with the traffic, as only a deliberate delay's does.
	holds, follows bool
	// otherwise is where it is heading if its distance is no deliberate delay. It is known where the rates say so plainly.
	otherwise lag.Maybe[Standing]
	// plain is set when both its rates and its distance show a deficit, at a rate of arrivals that is no passing burst.
	plain    bool
	estimate Estimate
	// short is a partition of it that would fall behind for good, if each had a worker of its own.
	short *Partition
	// settled means that watching for longer would add little, and clear that more history would too.
	// slower means that its commits are the slower, if only by chance.
	settled, clear, slower bool
}

// trendOf compares a pool's rates. Trend, not distance, makes it fall behind.
func trendOf(p pool) trend {
	t := trend{pool: p, standing: Unknown, reason: "too few commits to measure were seen"}
	r, measured := raceOf(p)
	if r.near {
		t.standing = AtEnd
	}
	if !measured {
		return t
	}
	t.holds, t.follows, t.plain = r.holdsDistance(), r.followsTraffic(), r.losesPlainly()
	switch {
	case r.asStaleAsEver():
		t.standing = AtEnd
	case r.loses() && r.mayGainElsewhere():
		t.standing, t.reason = Unknown, "it has hardly been seen at work on "+lag.List(p.untried())+", where records may take far less time"
	case r.loses() && p.costs.differ() && !p.fed() && presentRate(commitPoints(p.partitions, r.out.from, offsets)).Value.perSecond > r.in.perSecond:
		t.standing, t.reason = Unknown, "it is faster than the traffic now, but was far slower on another topic"
	case r.loses() && !t.holds:
		t.standing = Growing
	case r.near, r.oneCommitBehind():
		t.standing = AtEnd
	case t.holds:
		t.standing, t.otherwise, t.estimate = Steady, r.byRatesAlone(), estimateOn(p.partitions, p.backlog(), r.in, r.out)
	case r.gains() && slices.ContainsFunc(r.backlogged, func(p *Partition) bool { return p.position.leftOut }):
		t.standing, t.reason = Unknown, "the oldest records await their turn or are stuck, while their owner works on far newer ones"
	case r.gains():
		t.standing, t.estimate = Draining, estimateOn(p.partitions, p.backlog(), r.in, r.out)
		t.estimate = r.allowingForStages(t.estimate)
	case slices.ContainsFunc(p.partitions, isUnmapped):
		t.reason = "more may arrive than is cleared, but that may end with the application's other backlog"
	case r.level() && slices.ContainsFunc(r.backlogged, r.leavesFarBehind):
		t.reason = "the oldest records await their turn or are stuck, while their owner keeps up with the rest"
	case r.level():
		t.standing = Steady
	default:
		t.reason = "the rates varied by more than they differed"
	}
	t.clear, t.slower, t.settled = r.clear() && len(p.untried()) == 0 && !p.fed(), r.rateLead < 0, r.settledOn(t.standing)
	return t
}

// Farthest is the greatest distance from the end at which the partitions' last commits landed.
func Farthest(partitions []*Partition) (distance time.Duration) {
	for _, p := range partitions {
		distance = max(distance, p.distance())
	}
	return distance
}

func (p *Partition) distance() time.Duration {
	last := p.past.lastCommit().Or(lag.Commit{Step: lag.Step{After: p.past.now, Offset: p.Resume().Value}})
	return p.past.distance(last, p.rhythm.unit)
}

// trendsOf allows for another way to read the same commits: it widens the range, and no pool is accused
// that would drain under it, unless it is plainly a worker.
func trendsOf(pools, alternative []pool) (trends []trend) {
	other := trend{standing: Draining, estimate: Estimate{High: lag.Some(0.0)}}
	for _, p := range alternative {
		t := trendOf(p)
		other.standing, other.estimate = max(other.standing, t.standing), other.estimate.slowest(t.estimate)
	}
	for _, p := range pools {
		t := trendOf(p)
		if len(alternative) == 1 && other.standing == Draining && t.standing > Draining && !p.worker {
			loop := trendOf(alternative[0])
			loop.estimate.High = lag.Maybe[float64]{}
			if t.standing == Growing && len(p.partitions) == 1 {
				loop.short = p.partitions[0]
			}
			return []trend{loop}
		}
		t.plain = t.plain && (len(alternative) == 0 || other.standing == Growing)
		if len(alternative) > 0 && other.standing == Draining {
			t.estimate.Low, t.estimate.High = min(t.estimate.Low, other.estimate.Low), t.estimate.slowest(other.estimate).High
		}
		trends = append(trends, t)
	}
	return trends
}
