package forecast

import (
	"cmp"
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// Member is the forecast for one consumer. Spare capacity on one member does not drain another's
// partitions, so each is judged alone.
type Member struct {
	// ID is empty for the partitions that have no known owner.
	ID         string
	Partitions []*Partition
	Outcome    lagv1.Outcome
	// Produce and Consume are totals over its partitions, in offsets per second.
	Produce, Consume lag.Maybe[float64]

	client         clientKind
	commits        []memberCommit
	moments        [][]memberCommit
	reached        []float64
	lastBacklogged []memberCommit
	// lappedOver remembers lapped by the number of moments, as thousands of partitions may ask the same.
	lappedOver map[int]bool
	// oldestInHand is the longest wait among the partitions that are being drained.
	oldestInHand float64
	// takesTurns is set when a backlogged partition was seen to wait for its siblings and then move.
	takesTurns bool
	paces      []pace
}

func (j judge) judgeMember(m *Member) {
	readable := lag.Filter(m.Partitions, func(p *Partition) bool { return p.Resume().Known })
	m.commits = commitsOf(readable)
	m.moments = momentsOf(m.commits)
	m.reached = reachesOf(m.moments)
	m.lastBacklogged, m.lappedOver = lastBacklogged(m.commits), map[int]bool{}
	for _, p := range readable {
		if p.Committing() && !p.overdue(j.now) && p.readable() > 0 {
			m.oldestInHand = max(m.oldestInHand, p.Waited)
		}
	}
	// In a loop every partition waits its turn, so a few tell.
	committing := lag.Filter(readable, (*Partition).Committing)
	m.takesTurns = slices.ContainsFunc(committing[:min(len(committing), 16)], m.waitedItsTurn)

	var active []*Partition
	for _, p := range readable {
		j.judgeStall(p, m)
		p.Behind = p.Stall.Known || !p.nearEnd(j.now, j.commitSeen)
		p.Idle = p.Behind && (p.Stall.Known || p.readable() > 0 && (!p.Committing() || p.overdue(j.now)))
		// A transaction of unknown age may be harmless or not.
		if !p.Stall.Known && (!p.Held || p.WaitKnown) {
			active = append(active, p)
		}
	}
	if len(active) > 0 {
		j.judgePaces(m, active)
	}
	m.total(readable, j.now)
}

func (j judge) judgePaces(m *Member, active []*Partition) {
	moving := lag.Filter(active, func(p *Partition) bool { return !p.Idle })
	if !slices.ContainsFunc(moving, isBehind) {
		// With capacity to spare, rates say nothing of a partition that stands still. It stays unknown.
		if len(moving) > 0 {
			j.judgeNearEnd(m, moving)
		}
		return
	}
	together := j.paceOf(active)
	if len(active) == 1 || m.sharesCapacity(together) {
		// Until turns are seen, a partition that has yet to move may be stuck, and one that lags may stay behind.
		unproven := len(active) > 1 && m.client != pollLoop && !m.takesTurns
		if unproven && (together.consume.Value.Steps < 2 || len(moving) < len(active)) {
			together.high, together.settled = lag.Maybe[float64]{}, false
		}
		m.add(together)
		return
	}
	j.judgeWorkers(m, moving, together)
}

func (j judge) judgeWorkers(m *Member, moving []*Partition, together pace) {
	// These spend time between fetches, so their own rates may say nothing of their capacity.
	var between []pace
	for _, p := range together.partitions {
		if p.Idle && m.aheadOfSiblings(p) {
			between = append(between, pace{partitions: []*Partition{p}, outcome: unknown})
		}
	}
	for _, p := range moving {
		if !p.Behind {
			j.judgeNearEnd(m, []*Partition{p})
			continue
		}
		alone := j.paceOf([]*Partition{p})
		if alone.outcome != catchingUp && m.aheadOfSiblings(p) {
			between = append(between, alone)
			continue
		}
		if m.client != workers && together.outcome == catchingUp {
			alone.low = min(alone.low, together.low) // a fast poll loop looks the same, and finishes sooner
		}
		m.add(alone)
	}
	slowest := pace{outcome: unknown}
	if m.ID != "" && len(m.paces) > 0 {
		slowest = slices.MaxFunc(m.paces, func(a, b pace) int { return cmp.Or(cmp.Compare(a.outcome, b.outcome), cmp.Compare(a.eta, b.eta)) })
	}
	for _, own := range between {
		m.add(own.orAsFastAs(slowest))
	}
}

// orAsFastAs takes a worker that waits for fetches to be as fast as its slowest sibling, and to
// finish no sooner, provided that it then catches up.
func (own pace) orAsFastAs(sibling pace) pace {
	p := own.partitions[0]
	eta := timeToDrain(float64(p.Pending().Value), sibling.consume.Value.PerSecond-p.Produce.Value)
	if sibling.outcome != catchingUp || !eta.Known || !p.Produce.Known {
		return own
	}
	sibling.partitions, sibling.produce, sibling.eta = own.partitions, lag.Some(p.arrival), max(sibling.eta, eta.Value)
	sibling.high.Value += eta.Value
	sibling.borrowed = lag.Some(own.consume.Value.PerSecond)
	return sibling
}

// SharesCapacity reports whether its partitions were judged to compete for one poll loop.
func (m *Member) SharesCapacity() bool { return len(m.paces) == 1 && len(m.paces[0].partitions) > 1 }

func isBehind(p *Partition) bool { return p.Behind }

func (m *Member) add(p pace) {
	p.apply()
	m.paces = append(m.paces, p)
}

func (m *Member) total(readable []*Partition, now float64) {
	for _, p := range m.Partitions {
		m.Outcome = max(m.Outcome, p.Outcome)
	}
	if len(readable) < len(m.Partitions) {
		return
	}
	if rate := arrivalRate(readable, now); rate.Known {
		m.Produce = lag.Some(rate.Value.PerSecond)
	}
	switch {
	case m.Outcome == caughtUp && !slices.ContainsFunc(readable, func(p *Partition) bool { return p.Held }):
		m.Consume = m.Produce
	case len(m.paces) == 1 && len(m.paces[0].partitions) == len(readable) && m.paces[0].consume.Known:
		m.Consume = lag.Some(m.paces[0].consume.Value.PerSecond)
	default:
		m.Consume = lag.Sum(readable, func(p *Partition) lag.Maybe[float64] { return p.Consume })
	}
}
