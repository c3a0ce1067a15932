package forecast

import (
	"math"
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
	// plain is set when both its rates and its distance show a deficit, at a rate of arrivals that is no passing burst.
	plain    bool
	estimate Estimate
	// settled means that watching for longer would add little, and clear that more history would too.
	// slipping means that its commits are the slower, if only by chance.
	settled, clear, slipping bool
}

// trendOf compares a pool's rates. Trend, not distance, makes it fall behind.
func trendOf(p pool) trend {
	t := trend{pool: p, standing: Unknown, reason: "too few commits to measure were seen"}
	backlogged := lag.Filter(p.partitions, func(p *Partition) bool { return p.position.backlog })
	near := !slices.ContainsFunc(backlogged, func(p *Partition) bool { return !p.position.near })
	if near {
		t.standing = AtEnd
	}
	if !p.in.Known || !p.out.Known {
		return t
	}
	in, out, pace := p.in.Value, p.out.Value, p.pace.Value
	// Its siblings' commits say nothing of a backlog that has not moved beside them: it may be stuck, and not slow.
	if !slices.ContainsFunc(backlogged, func(p *Partition) bool {
		return isQueued(p) || p.past.lastCommit().Value.Time() > out.from.Add(sameMoment)
	}) {
		return t
	}
	ahead, distance := lead(out, in), Farthest(backlogged)
	// Its distance in time tells a deficit from noise in the rates, and a delay from a change in the traffic.
	holding := rate{perSecond: float64(time.Second.Milliseconds())}
	gaining, slip := lead(p.pace.Or(holding), holding), (math.Abs(pace.perSecond-holding.perSecond)+pace.doubt)/holding.perSecond
	t.holds = p.pace.Known && !slices.ContainsFunc(backlogged, p.leavesWaiting) && slip <= wander && math.Abs(ahead) > sureSurplus && unevenFactor*slip < math.Abs(1-out.perSecond/in.perSecond) && in.perSecond > 0
	t.follows = p.paced.perSecond > 0 && slip <= wander && math.Abs(1-out.perSecond/p.paced.perSecond) > unevenFactor*slip+wander
	t.holds = t.holds && (t.follows || p.mayDelay)
	sure := sureDeficit
	lone := late(out.longestStep, out.span()-out.longestStep) && out.span() > nearEnd // one pause can make one long step
	if in.unevenness() > stepJitter && (near || in.span() < longLook) || p.passing || lone {
		sure = plainDeficit
	}
	changed := in.from.Sub(backlogged[0].past.track.Ends[0].By) > longLook
	spurt := changed && in.span() < min(out.span()/2, nearEnd) && -gaining < plainDeficit || in.span() < longLook && gaining > sureDeficit
	piling := p.piling && !p.passing && (ahead < 0 || in.span() < longLook && ahead < sureSurplus)
	ageing := !spurt && pace.span() >= longLook && !lone && ahead < 0 && -gaining > sure
	// Where the traffic has not changed since the records in hand arrived, its distance must bear out the rates.
	belied := pace.span() >= longLook && in.span() > distance+out.span() && 2*pace.perSecond/holding.perSecond > 1+out.perSecond/in.perSecond
	// A backlog that came in a burst ages as it is read, whatever the capacity.
	losing := (!p.passing || !near && distance > backlogged[0].rhythm.habit) && (!spurt && !belied && -ahead > sure || (piling || ageing) && !cameInABurst(p.partitions))
	paused := 2*out.longestStep > out.span() && late(out.longestStep, backlogged[0].rhythm.interval.Or(out.longestStep))
	t.plain = !p.passing && !paused && -ahead > sureDeficit && (!p.pace.Known || -gaining > sureDeficit) && (!changed || in.span() >= slowestClock)
	switch {
	case losing && !t.holds && distance >= leastBacklog:
		t.standing = Growing
	case near:
	case distance <= out.longestStep+lateSlack && slip <= mostDoubt && !slices.ContainsFunc(backlogged, isQueued):
		t.standing = AtEnd // each commit covers records written since the one before, as a checkpoint's does, or a Streams stage's that a cache feeds
	case t.holds:
		t.standing = Steady
	case ahead > sureSurplus || in.perSecond == 0 && out.perSecond > 0 || ahead > 0 && gaining > sureDeficit:
		t.standing, t.estimate = Draining, estimateOn(p.partitions, p.backlog(), in, out)
	case slip <= notableSurplus+2*leastChange, math.Abs(1-out.perSecond/in.perSecond) <= notableSurplus && math.Hypot(in.doubt, out.doubt) <= mostDoubt*in.perSecond:
		t.standing = Steady
	default:
		t.reason = "the rates varied by more than they differed"
	}
	long := out.span() >= longLook && (in.span() >= longLook || in.perSecond == 0 && in.span() > batching)
	t.clear, t.slipping = ahead > clearLead && min(in.span(), out.span()) >= nearEnd && !changed, ahead < 0
	marginal := t.standing == Growing && (lone || max(-ahead, -gaining) < plainDeficit)
	t.settled = t.standing != Unknown && !marginal && in.lapse <= mostDoubt*in.perSecond && (long || t.clear) && backlogged[0].past.now.Sub(out.to) <= out.longestStep+lateSlack
	return t
}

// leavesWaiting holds where a busy partition stands still while the others move. Its distance then grows, whatever their mean does.
func (p pool) leavesWaiting(own *Partition) bool {
	return isQueued(own) && own.Produce.Value > wander*p.in.Value.perSecond &&
		late(p.out.Value.to.Sub(own.past.lastCommit().Value.Time()), max(p.out.Value.longestStep, own.past.in.pause))
}

// Farthest is the greatest distance from the end at which the partitions' last commits landed.
func Farthest(partitions []*Partition) (distance time.Duration) {
	for _, p := range partitions {
		last := p.past.lastCommit().Or(lag.Commit{Step: lag.Step{After: p.past.now, Offset: p.Resume().Value}})
		distance = max(distance, p.past.distance(last, p.rhythm.unit))
	}
	return distance
}

// trendsOf allows for another way to read the same commits: it widens the range, and no pool is accused
// that would drain under it.
func trendsOf(pools, alternative []pool) (trends []trend) {
	other := trend{standing: Draining, estimate: Estimate{High: lag.Some(0.0)}}
	for _, p := range alternative {
		t := trendOf(p)
		other.standing, other.estimate = max(other.standing, t.standing), other.estimate.slowest(t.estimate)
	}
	for _, p := range pools {
		t := trendOf(p)
		if len(alternative) == 1 && other.standing == Draining && t.standing > Draining {
			t = trendOf(alternative[0])
			t.estimate.High = lag.Maybe[float64]{}
			return []trend{t}
		}
		t.plain = t.plain && (len(alternative) == 0 || other.standing == Growing)
		if len(alternative) > 0 && other.standing == Draining {
			t.estimate.Low, t.estimate.High = min(t.estimate.Low, other.estimate.Low), t.estimate.slowest(other.estimate).High
		}
		trends = append(trends, t)
	}
	return trends
}
