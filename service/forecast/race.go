package forecast

import (
	"math"
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// race sets a pool's commits against its arrivals, in two ways: by their rates, and by its distance in time.
// The distance tells a deficit from noise in the rates, and a delay from a change in the traffic.
type race struct {
	pool
	in, out, pace rate
	backlogged    []*Partition
	// near is set if all of their commits land near the end of the log, and distance is the farthest.
	near     bool
	distance time.Duration
	// ahead is the lead of its rate over the arrivals, and gaining that of its pace over holding its distance.
	ahead, gaining float64
	// slip is the most by which its distance may change in a second, in seconds.
	slip float64
	// changed is set where the arrivals are known to have been different before, and lone where one long step, as of a pause, decides its rate.
	changed, lone bool
}

// holding is the pace of a pool that holds its distance.
var holding = rate{perSecond: float64(time.Second.Milliseconds())}

func raceOf(p pool) (r race, measured bool) {
	r = race{pool: p, in: p.in.Value, out: p.out.Value, pace: p.pace.Value}
	r.backlogged = lag.Filter(p.partitions, func(p *Partition) bool { return p.position.backlog })
	r.near, r.distance = !slices.ContainsFunc(r.backlogged, func(p *Partition) bool { return !p.position.near }), Farthest(r.backlogged)
	r.ahead, r.gaining = lead(r.out, r.in), lead(p.pace.Or(holding), holding)
	r.slip = (math.Abs(r.pace.perSecond-holding.perSecond) + r.pace.doubt) / holding.perSecond
	r.changed = r.in.from.Sub(r.backlogged[0].past.track.Ends[0].By) > longLook
	r.lone = late(r.out.longestStep, r.out.span()-r.out.longestStep) && r.out.span() > nearEnd
	// Its siblings' commits say nothing of a backlog that has not moved beside them: it may be stuck, and not slow.
	return r, p.in.Known && p.out.Known && slices.ContainsFunc(r.backlogged, func(p *Partition) bool {
		return isQueued(p) || p.past.lastCommit().Value.Time() > r.out.from.Add(sameMoment)
	})
}

// differs is by what share its speed differs from a rate.
func (r race) differs(from rate) float64 { return math.Abs(1 - r.out.perSecond/from.perSecond) }

// followsTraffic means that it kept its distance while its speed changed, as only a deliberate delay does.
func (r race) followsTraffic() bool {
	return r.paced.perSecond > 0 && r.slip <= wander && r.differs(r.paced) > unevenFactor*r.slip+wander
}

// holdsDistance means that it does so though the rates differ: the traffic changed after the records in hand arrived.
func (r race) holdsDistance() bool {
	differ := r.in.perSecond > 0 && math.Abs(r.ahead) > sureSurplus && r.differs(r.in) > unevenFactor*r.slip
	delays := r.followsTraffic() || r.mayDelay && math.Abs(r.gaining) < plainDeficit
	return differ && delays && r.slip <= wander && !slices.ContainsFunc(r.backlogged, r.leavesWaiting)
}

// leavesWaiting holds where a busy partition stands still while the others move. Its distance then grows, whatever their mean does.
func (r race) leavesWaiting(own *Partition) bool {
	return isQueued(own) && own.Produce.Value > wander*r.in.perSecond &&
		late(r.out.to.Sub(own.past.lastCommit().Value.Time()), max(r.out.longestStep, own.past.in.pause))
}

// loses needs one of three signs: its rate is short, its backlog piles up, or its distance grows.
func (r race) loses() bool {
	if r.distance < leastBacklog || r.passing && (r.near || r.distance <= r.backlogged[0].rhythm.habit) {
		return false
	}
	sure := sureDeficit
	if r.passing || r.lone || r.in.unevenness() > stepJitter && (r.near || r.glimpsed()) {
		sure = plainDeficit
	}
	short := -r.ahead > sure && !r.spurt() && !r.belied()
	piles := r.piling && !r.passing
	ages := -r.gaining > sure && r.pace.span() >= longLook && !r.lone && !r.spurt()
	// Rates that deny the deficit, but not surely, yield to both of the others, or to one if they rest on a glimpse.
	grows := (piles || ages) && r.ahead < 0 || piles && (ages || r.glimpsed()) && r.ahead < sureSurplus
	// A backlog that came in a burst ages as it is read, whatever the capacity.
	return short || grows && !cameInABurst(r.partitions)
}

// glimpsed means that the present rate of arrivals has not been seen for long.
func (r race) glimpsed() bool { return r.in.span() < longLook }

// spurt means that it may be a few seconds' accident, which the distance does not bear out.
func (r race) spurt() bool {
	brief := r.changed && r.in.span() < min(r.out.span()/2, nearEnd)
	return brief && -r.gaining < plainDeficit || r.glimpsed() && r.gaining > sureDeficit
}

// belied holds where the traffic has not changed since the records in hand arrived, and yet the distance shows less than half of the deficit.
func (r race) belied() bool {
	return r.pace.span() >= longLook && r.in.span() > r.distance+r.out.span() && 2*r.pace.perSecond/holding.perSecond > 1+r.out.perSecond/r.in.perSecond
}

// losesPlainly needs both the rates and the distance to show a deficit, with no pause or passing burst to explain it.
func (r race) losesPlainly() bool {
	paused := 2*r.out.longestStep > r.out.span() && late(r.out.longestStep, r.backlogged[0].rhythm.interval.Or(r.out.longestStep))
	both := -r.ahead > sureDeficit && (!r.pool.pace.Known || -r.gaining > sureDeficit)
	return both && !r.passing && !paused && (!r.changed || r.in.span() >= slowestClock)
}

// oneCommitBehind means that each commit covers records written since the one before, as a checkpoint's does, or a Streams stage's that a cache feeds.
func (r race) oneCommitBehind() bool {
	return r.slip <= mostDoubt && !slices.ContainsFunc(r.backlogged, func(p *Partition) bool {
		return isQueued(p) || Farthest([]*Partition{p}) > min(r.out.longestStep, p.rhythm.longest.Or(r.out.longestStep))+lateSlack && !p.position.near
	})
}

func (r race) gains() bool {
	return r.ahead > sureSurplus || r.ahead > 0 && r.gaining > sureDeficit || r.in.perSecond == 0 && r.out.perSecond > 0
}

// level means that the distance, or else the rates, are known well enough to call them equal, and that the producers have not just stopped.
func (r race) level() bool {
	equal := r.differs(r.in) <= notableSurplus && math.Hypot(r.in.doubt, r.out.doubt) <= mostDoubt*r.in.perSecond
	return equal || r.slip <= notableSurplus+2*leastChange && r.in.lapse < r.in.perSecond
}

// clear means that it gains by so much that more history would add little.
func (r race) clear() bool {
	return r.ahead > clearLead && min(r.in.span(), r.out.span()) >= nearEnd && !r.changed
}

// settledOn reports whether watching for longer would add little to a standing.
func (r race) settledOn(standing Standing) bool {
	long := r.out.span() >= longLook && (!r.glimpsed() || r.in.perSecond == 0 && r.in.span() > batching)
	marginal := standing == Growing && (r.lone || max(-r.ahead, -r.gaining) < plainDeficit)
	fresh := r.backlogged[0].past.now.Sub(r.out.to) <= r.out.longestStep+lateSlack
	return standing != Unknown && !marginal && r.in.lapse <= mostDoubt*r.in.perSecond && (long || r.clear()) && fresh
}
