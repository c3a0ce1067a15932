package forecast

import (
	"math"
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	// A surplus within this share of the traffic cannot be told from none.
	leastSurplus = 0.01
	// One above this share is not called none, however coarse the measurement.
	notableSurplus = 0.03
	// drift is how far each rate is taken to stray from even a perfectly steady measurement.
	drift = 0.02
	// After this many seconds of watching, more adds little.
	longEnough = 10.0
	// Over this many seconds, noise is mostly jitter in the rates, and no longer the size of batches.
	longHistory = 20.0
	// Jitter can set two equal rates apart by this many times their noise.
	luckyStreak = 2.5
)

// pace is the race between arrivals and one pool of capacity: a poll loop, or a partition's worker.
type pace struct {
	partitions       []*Partition
	outcome          lagv1.Outcome
	produce, consume lag.Maybe[Rate]
	// backlog is pending less the work done since the last commit.
	backlog  float64
	eta, low float64
	high     lag.Maybe[float64]
	settled  bool
	// borrowed is the partition's own rate, where consume is a sibling's.
	borrowed lag.Maybe[float64]
}

// timeToDrain is the one formula behind every estimate.
func timeToDrain(backlog, surplus float64) lag.Maybe[float64] {
	if backlog <= 0 {
		return lag.Some(0.0)
	}
	return finite(backlog/surplus, surplus > 0)
}

func finite(value float64, known bool) lag.Maybe[float64] {
	if !known || math.IsInf(value, 0) || math.IsNaN(value) {
		return lag.Maybe[float64]{}
	}
	return lag.Some(value)
}

func (j judge) paceOf(partitions []*Partition) pace {
	p := pace{partitions: partitions, outcome: unknown, produce: arrivalRate(partitions, j.now), consume: j.commitRate(partitions)}
	if !p.produce.Known || !p.consume.Known {
		return p
	}
	in, out := p.produce.Value, p.consume.Value
	sinceCommit := j.now - out.To
	if sinceCommit > max(2, 1.5*out.Pause) {
		return p // the rate may be a thing of the past
	}
	if !slices.ContainsFunc(partitions, func(owned *Partition) bool { return owned.waitedThrough(out.To, j.now) }) {
		return p // the consumer had run out of records, so the rate is not its capacity
	}
	p.backlog = max(0, float64(lag.Sum(partitions, (*Partition).pending).Value)-out.PerSecond*min(sinceCommit, out.Pause))

	surplus := out.PerSecond - in.PerSecond
	resolution, noise := out.Resolution+in.Resolution, math.Hypot(out.Noise, in.Noise)
	inDoubt := in.PerSecond > 0 && surplus <= resolution+noise/2+leastSurplus*in.PerSecond
	switch {
	case noise > math.Abs(surplus) && noise > max(in.PerSecond, out.PerSecond)/2,
		inDoubt && surplus > notableSurplus*in.PerSecond:
		return p
	case inDoubt, surplus <= 0:
		p.outcome = never
	case out.span() >= longHistory && surplus < min(luckyStreak*noise, thinMargin*in.PerSecond):
		return p
	default:
		p.estimate(surplus, resolution/2+noise+drift*math.Hypot(in.PerSecond, out.PerSecond))
	}
	p.settled = j.rateSettled(in, out, resolution+noise) && sinceCommit <= 1.2*out.Pause+0.3
	// A long estimate does not rest on a short silence, which may be only a wait for the next batch.
	if in.PerSecond == 0 && in.span() < min(p.eta/10, longestBatching) {
		p.settled, p.high.Known = false, p.high.Known && in.From <= 0
	}
	return p
}

func (p *pace) estimate(surplus, doubt float64) {
	out := p.consume.Value
	if out.Steps < fewestSteps {
		doubt += 0.05 * out.PerSecond // too few commits to have shown their jitter
	}
	p.outcome = catchingUp
	p.eta = timeToDrain(p.backlog, surplus).Value
	p.low = timeToDrain(p.backlog, surplus+doubt).Value
	if p.high = timeToDrain(p.backlog, surplus-doubt); p.high.Known {
		p.high.Value += out.Pause // it shows only at the next commit
	}
}

// rateSettled reports whether the surplus is known well enough, or as well as it will be.
func (j judge) rateSettled(in, out Rate, doubt float64) bool {
	const enough, quietEnough = 5.0, 1.2
	if out.Steps < 2 || out.span() < enough || in.span() < enough && (in.PerSecond > 0 || in.span() < quietEnough) {
		return false
	}
	surplus := out.PerSecond - in.PerSecond
	return surplus < -2*doubt || surplus > 12*doubt && (out.Steps >= fewestSteps || out.span() >= longEnough) ||
		out.span() >= longEnough && j.now >= 2*longEnough ||
		out.span() >= longHistory && doubt <= 0.15*out.PerSecond
}

// commitRate measures capacity, which shows only while there is a backlog and the owner stays the same.
func (j judge) commitRate(partitions []*Partition) lag.Maybe[Rate] {
	backlogSince := math.Inf(1)
	for _, p := range partitions {
		if p.Behind || p.saturated() {
			backlogSince = min(backlogSince, p.lastDrained())
		}
	}
	if math.IsInf(backlogSince, 1) {
		backlogSince = math.Inf(-1)
	}
	// The commit log dates a KIP-848 rebalance's start. Partitions change hands over the next heartbeats.
	const handOver = 10 // seconds
	if j.window.Latest.Epoch.Known && j.lastRebalance < 0 {
		if rate := steadyRate(commitPoints(partitions, max(backlogSince, j.lastRebalance+handOver))); rate.Value.span() >= longEnough {
			return rate
		}
	}
	rate := steadyRate(commitPoints(partitions, max(backlogSince, j.lastRebalance)))
	if !rate.Known && len(j.window.Rebalances) > 2 {
		// Rebalances that keep coming are part of the group's speed.
		return steadyRate(commitPoints(partitions, backlogSince))
	}
	return rate
}

// waitedThrough reports whether records that are still unread may have been there well before a commit.
func (p *Partition) waitedThrough(commit, now float64) bool {
	const inFlight = 1.0 // seconds
	return p.readable() > 0 && (!p.WaitKnown || now-p.Waited < commit-inFlight)
}

func (p *Partition) lastDrained() float64 {
	for i := len(p.track.Commits) - 1; i >= 0; i-- {
		if c := p.track.Commits[i]; p.drained(c) {
			return c.Time() + sameMoment
		}
	}
	return math.Inf(-1)
}

func (p *Partition) pending() lag.Maybe[int64] { return p.Pending() }

// margin is the rise in traffic that would use up the surplus.
func margin(produce, consume float64) lag.Maybe[float64] {
	return finite(consume/produce-1, produce > 0 && consume > produce)
}

// apply gives the pace's outcome to those of its partitions that are behind.
func (p pace) apply() {
	for _, partition := range p.partitions {
		partition.settled = p.settled
		if !partition.Behind {
			partition.keepUp()
			continue
		}
		partition.Outcome = p.outcome
		if p.outcome == catchingUp {
			partition.ETA = lag.Some(p.eta)
		}
		if out := p.consume.Value; len(p.partitions) == 1 && p.consume.Known {
			partition.Consume = lag.Some(p.borrowed.Or(out.PerSecond))
		} else if p.consume.Known {
			partition.Consume = lag.Some(partition.advanceAfter(out.From+sameMoment) / max(out.span(), sameMoment))
		}
	}
}

func (p *Partition) advanceAfter(t float64) float64 {
	var advance int64
	for _, c := range p.commitsAfter(t) {
		advance += c.Advance
	}
	return float64(advance)
}

// keepUp marks a partition as caught up, where it consumes whatever arrives.
func (p *Partition) keepUp() {
	p.Outcome, p.ETA, p.Consume = caughtUp, lag.Some(0.0), p.Produce
	if p.Held {
		p.Consume = lag.Maybe[float64]{} // it waits for the transaction
	}
}
