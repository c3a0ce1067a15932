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
	pool          pool
	in, out, pace rate
	backlogged    []*Partition
	// near is set if all of their commits land near the end of the log, and distance is the farthest.
	near     bool
	distance time.Duration
	// rateLead sets its speed against the arrivals, and paceLead its pace against holding its distance, in multiples of their doubt.
	rateLead, paceLead float64
	// distanceDrift is the most by which its distance may change in a second, in seconds.
	distanceDrift float64
	// trafficChanged is set where the arrivals are known to have been different before, and oneLongStep where one long step, as of a pause, decides its rate.
	trafficChanged, oneLongStep bool
}

// holding is the pace of a pool that holds its distance.
var holding = rate{perSecond: float64(time.Second.Milliseconds())}

func raceOf(p pool) (r race, measured bool) {
	r = race{pool: p, in: p.in.Value, out: p.out.Value, pace: p.pace.Value}
	r.backlogged = lag.Filter(p.partitions, func(p *Partition) bool { return p.position.backlog })
	r.near, r.distance = !slices.ContainsFunc(r.backlogged, func(p *Partition) bool { return !p.position.near }), Farthest(r.backlogged)
	r.rateLead, r.paceLead = lead(r.out, r.in), lead(p.pace.Or(holding), holding)
	r.distanceDrift = (math.Abs(r.pace.perSecond-holding.perSecond) + r.pace.doubt) / holding.perSecond
	r.trafficChanged = r.in.from.Sub(r.backlogged[0].past.track.Ends[0].By) > longLook
	r.oneLongStep = late(r.out.longestStep, r.out.span()-r.out.longestStep) && r.out.span() > nearEnd
	// Its siblings' commits say nothing of a backlog that has not moved beside them: it may be stuck, and not slow.
	return r, p.in.Known && p.out.Known && slices.ContainsFunc(r.backlogged, func(p *Partition) bool {
		return isQueued(p) || p.past.lastCommit().Value.Time() > r.out.from.Add(sameMoment)
	})
}

// differs is by what share its speed differs from a rate.
func (r race) differs(from rate) float64 { return math.Abs(1 - r.out.perSecond/from.perSecond) }

// followsTraffic means that it kept its distance while its speed changed, as only a deliberate delay does.
func (r race) followsTraffic() bool {
	return r.pool.meanSpeed.perSecond > 0 && r.distanceDrift <= wander && r.differs(r.pool.meanSpeed) > unevenFactor*r.distanceDrift+wander
}

// holdsDistance means that the distance stays the same though the rates differ: the traffic changed after the records in hand arrived.
func (r race) holdsDistance() bool {
	differ := r.in.perSecond > 0 && math.Abs(r.rateLead) > sureSurplus && r.differs(r.in) > unevenFactor*r.distanceDrift
	delays := r.followsTraffic() || r.pool.mayDelay && math.Abs(r.paceLead) < plainDeficit
	return differ && delays && r.distanceDrift <= wander && !slices.ContainsFunc(r.backlogged, r.leavesWaiting)
}

// byRatesAlone is known where they differ plainly, and only the distance says that this will pass.
func (r race) byRatesAlone() lag.Maybe[Standing] {
	plain := !r.followsTraffic() && math.Abs(r.rateLead) > plainDeficit && r.differs(r.in) > mostDoubt
	if r.rateLead < 0 {
		return lag.Maybe[Standing]{Value: Growing, Known: plain}
	}
	return lag.Maybe[Standing]{Value: Draining, Known: plain}
}

// leavesWaiting holds where a busy partition stands still while the others move. Its distance then grows, whatever their mean does.
func (r race) leavesWaiting(own *Partition) bool {
	return isQueued(own) && own.Produce.Value > trickle*r.in.perSecond &&
		late(r.out.to.Sub(own.past.lastCommit().Value.Time()), max(r.out.longestStep, own.past.in.pause))
}

// leavesFarBehind holds where a partition's records have waited far longer than any that are committed, whose distance so says nothing of them.
func (r race) leavesFarBehind(own *Partition) bool {
	return isQueued(own) && own.Produce.Value > trickle*r.in.perSecond && late(own.Waited-r.out.longestStep, r.distance)
}

// slight means that its backlog is too small, too new or too usual to show a deficit.
func (r race) slight() bool {
	few := r.pool.backlog() <= leastTurn || lag.Sum(r.backlogged, (*Partition).Pending).Value <= leastTurn
	return r.distance < leastBacklog || few || r.pool.hiccup || !slices.ContainsFunc(r.backlogged, (*Partition).lostMoreThanAMirror) ||
		r.pool.usualBacklog && (r.near || r.distance <= r.backlogged[0].rhythm.habit)
}

// lostMoreThanAMirror is asked because any commits without an owner may be a mirror's. It rounds them down, copies them
// at any point of the source's interval, and skips a round where its own two timers pass each other.
func (p *Partition) lostMoreThanAMirror() bool {
	interval := p.rhythm.interval.Value
	if p.Owner != "" || p.distance() > standsOut*interval {
		return true
	}
	var lost time.Duration
	commits := lag.Later(p.past.track.Commits, p.past.now.Add(-rateHistory))
	round := interval
	if len(commits) == 2 { // their one gap may be the skipped round
		round = min(round, slowestClock)
	}
	if len(commits) == 3 { // and so may the longer of two
		round = min(commits[1].Time().Sub(commits[0].Time()), commits[2].Time().Sub(commits[1].Time()))
	}
	for i := 1; i < len(commits); i++ {
		lost = max(0, lost+p.past.distance(commits[i], 0)-p.past.distance(commits[i-1], 0))
		if gap := commits[i].Time().Sub(commits[i-1].Time()); gap.Seconds() > periodSpread*round.Seconds() {
			lost = max(0, lost-round)
		}
	}
	return (lost-usualClock).Seconds()*p.Produce.Value > mirrorStep
}

// loses needs one of three signs: its rate is short, its backlog piles up, or its distance grows.
func (r race) loses() bool {
	if r.slight() {
		return false
	}
	sure := sureDeficit
	if r.pool.usualBacklog || r.oneLongStep || r.in.unevenness() > stepJitter && (r.near || r.glimpsed()) {
		sure = plainDeficit
	}
	short := -r.rateLead > sure && !r.spurt() && !r.distanceDisagrees()
	piles := r.pool.piling && !r.pool.usualBacklog
	ages := -r.paceLead > sure && r.pace.span() >= longLook && !r.oneLongStep && !r.spurt()
	switch {
	case short:
		return true
	case cameInABurst(r.pool.partitions): // such a backlog ages as it is read, whatever the capacity
		return false
	default: // a pile that has grown for minutes outweighs a doubtful surplus
		return piles && r.rateLead < sureSurplus || ages && r.rateLead < 0
	}
}

// mayGainElsewhere holds for a while where it outruns the traffic of the topics that it was measured on.
func (r race) mayGainElsewhere() bool {
	rest := r.in
	rest.perSecond -= arrivalsBy(r.pool.untried()).perSecond
	return lead(r.out, rest) > sureSurplus && r.rateLead < 0 && (r.out.span() < longestBatch || r.pool.fed())
}

// glimpsed means that the present rate of arrivals has not been seen for long.
func (r race) glimpsed() bool { return r.in.span() < longLook }

// spurt means that the rate of arrivals may be a few seconds' accident, which the distance does not bear out.
func (r race) spurt() bool {
	brief := r.trafficChanged && r.in.span() < min(r.out.span()/2, nearEnd)
	return brief && -r.paceLead < plainDeficit || r.glimpsed() && r.paceLead > sureDeficit
}

// distanceDisagrees holds where the traffic has not changed since the records in hand arrived, and yet the distance shows less than half of the deficit.
func (r race) distanceDisagrees() bool {
	return r.pace.span() >= longLook && r.in.span() > r.distance+r.out.span() && 2*r.pace.perSecond/holding.perSecond > 1+r.out.perSecond/r.in.perSecond
}

// losesPlainly needs both the rates and the distance to show a deficit, with no pause or passing burst to explain it.
func (r race) losesPlainly() bool {
	paused := 2*r.out.longestStep > r.out.span() && late(r.out.longestStep, r.backlogged[0].rhythm.interval.Or(r.out.longestStep))
	both := -r.rateLead > sureDeficit && (!r.pool.pace.Known || -r.paceLead > sureDeficit)
	unmet := r.pool.mayDelay && r.distance <= leastDistance && !late(r.in.span(), r.distance) // a delay meets new traffic that much later
	return both && !r.pool.usualBacklog && !paused && (!r.trafficChanged || r.in.span() >= slowestClock && !unmet)
}

// oneCommitBehind means that each commit covers records written since the one before, as a checkpoint's does, or a Streams stage's that a cache feeds.
func (r race) oneCommitBehind() bool {
	return (r.distanceDrift <= mostDoubt || r.pool.fed()) && !slices.ContainsFunc(r.backlogged, func(p *Partition) bool {
		backlog := r.pool.fed() && (!p.ordinary(p.rhythm) || !p.hop && !p.position.near)
		return isQueued(p) || backlog || p.distance() > min(r.out.longestStep, p.rhythm.longest.Or(r.out.longestStep))+lateSlack && !p.position.near
	})
}

// asStaleAsEver means that each commit is a checkpoint's, and trails the log no more than those before it.
func (r race) asStaleAsEver() bool {
	return !slices.ContainsFunc(r.backlogged, func(p *Partition) bool {
		return isQueued(p) || p.distance().Seconds() >= periodSpread*p.rhythm.stale.Seconds() || !p.ordinary(p.rhythm)
	})
}

func (r race) gains() bool {
	return r.rateLead > sureSurplus || r.rateLead > 0 && r.paceLead > sureDeficit || r.in.perSecond == 0 && r.out.perSecond > 0
}

// level means that the distance, or else the rates, are known well enough to call them equal, and that the producers have not just stopped.
func (r race) level() bool {
	equal := r.differs(r.in) <= notableSurplus && math.Hypot(r.in.doubt, r.out.doubt) <= mostDoubt*r.in.perSecond
	return equal || r.distanceDrift <= notableSurplus+2*leastChange && r.in.lapse < r.in.perSecond
}

// clear means that it gains by so much that more history would add little.
func (r race) clear() bool {
	return r.rateLead > clearLead && min(r.in.span(), r.out.span()) >= nearEnd && !r.trafficChanged
}

// settledOn reports whether watching for longer would add little to a standing.
func (r race) settledOn(standing Standing) bool {
	long := r.out.span() >= longLook && (!r.glimpsed() || r.in.perSecond == 0 && r.in.span() > batching)
	marginal := standing == Growing && (r.oneLongStep || max(-r.rateLead, -r.paceLead) < plainDeficit)
	fresh := r.backlogged[0].past.now.Sub(r.out.to) <= r.out.longestStep+lateSlack
	return standing != Unknown && !marginal && r.in.lapse <= mostDoubt*r.in.perSecond && r.out.lapse <= mostDoubt*r.out.perSecond && (long || r.clear()) && fresh
}
