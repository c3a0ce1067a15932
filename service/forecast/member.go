package forecast

import (
	"cmp"
	"math"
	"slices"
	"strings"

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
	lastBacklogged []memberCommit
	// lappedOver remembers lapped by the number of moments, as thousands of partitions may ask the same.
	lappedOver map[int]bool
	// oldestInHand is the longest wait among the partitions that are being drained.
	oldestInHand float64
	// takesTurns is set when a backlogged partition was seen to wait for its siblings and then move.
	takesTurns bool
	paces      []pace
}

// clientKind is how a consumer spreads its capacity, as far as its default client id gives that away.
type clientKind int

const (
	unknownClient clientKind = iota
	// pollLoop shares one capacity among its partitions.
	pollLoop
	// workers gives each partition a capacity of its own.
	workers
)

func kindOf(clientID string) clientKind {
	switch {
	case clientID == "sarama":
		return workers
	case clientID == "rdkafka", strings.HasPrefix(clientID, "consumer-"), strings.Contains(clientID, "-StreamThread-"):
		return pollLoop
	default:
		return unknownClient
	}
}

func (j judge) judgeMember(m *Member) {
	readable := lag.Filter(m.Partitions, func(p *Partition) bool { return p.Resume().Known })
	m.commits = commitsOf(readable)
	m.moments = momentsOf(m.commits)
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
	for _, p := range moving {
		if !p.Behind {
			j.judgeNearEnd(m, []*Partition{p})
			continue
		}
		alone := j.paceOf([]*Partition{p})
		if m.client != workers && together.outcome == catchingUp {
			alone.low = min(alone.low, together.low) // a fast poll loop looks the same, and finishes sooner
		}
		m.add(alone)
	}
	j.judgeWaitingWorkers(m, lag.Filter(active, func(p *Partition) bool { return p.Idle && m.aheadOfSiblings(p) }))
}

// judgeWaitingWorkers takes a worker that waits for its next fetch to be as fast as its slowest
// sibling, and to finish no sooner.
func (j judge) judgeWaitingWorkers(m *Member, waiting []*Partition) {
	if m.ID == "" || len(m.paces) == 0 {
		return
	}
	slowest := slices.MaxFunc(m.paces, func(a, b pace) int { return cmp.Or(cmp.Compare(a.outcome, b.outcome), cmp.Compare(a.eta, b.eta)) })
	for _, p := range waiting {
		own := timeToDrain(float64(p.Pending().Value), slowest.consume.Value.PerSecond-p.Produce.Value)
		if slowest.outcome != catchingUp || !own.Known || !p.Produce.Known {
			continue
		}
		borrowed := slowest
		borrowed.partitions, borrowed.produce, borrowed.eta = []*Partition{p}, lag.Some(p.arrival), max(slowest.eta, own.Value)
		borrowed.high.Value += own.Value
		m.add(borrowed)
		p.Consume = lag.Some(0.0)
	}
}

// SharesCapacity reports whether its partitions were judged to compete for one poll loop.
func (m *Member) SharesCapacity() bool { return len(m.paces) == 1 && len(m.paces[0].partitions) > 1 }

func isBehind(p *Partition) bool { return p.Behind }

func (m *Member) add(p pace) {
	p.apply()
	m.paces = append(m.paces, p)
}

// sharesCapacity decides between one poll loop and a worker per partition. Workers each advance
// steadily; a loop's partitions take turns, though their sum is steady.
func (m *Member) sharesCapacity(together pace) bool {
	switch {
	case m.client != unknownClient:
		return m.client == pollLoop
	case m.keptItsPace(together):
		return false
	case m.takesTurns:
		return true
	case m.ID == "" || !together.consume.Known:
		return false // these may belong to several processes
	}
	behind, stretch := lag.Filter(together.partitions, isBehind), together.consume.Value
	if stretch.Steps < 2 {
		return !advancedAlike(behind, stretch)
	}
	return slices.ContainsFunc(behind, func(p *Partition) bool { return !m.steadyOver(p, stretch) })
}

// keptItsPace reports whether a partition went on at the same speed when a sibling stopped. In a
// loop it would have sped up.
func (m *Member) keptItsPace(together pace) bool {
	i := slices.IndexFunc(together.partitions, func(p *Partition) bool { return p.Behind && !p.Idle })
	p := together.partitions[i]
	own := steadyRate(commitPoints([]*Partition{p}, p.lastDrained())).Value
	if own.Steps < 2*fewestSteps || own.crookedness() > own.ordinaryCrookedness() {
		return false
	}
	return slices.ContainsFunc(together.partitions, func(sibling *Partition) bool {
		alongside := sibling.commitsAfter(own.From + sameMoment)
		return sibling.Idle && len(alongside) >= fewestSteps && own.To-sibling.lastCommit().Time() > 2*own.Pause &&
			sibling.lastCommit().Time()-own.From > own.span()/4
	})
}

// advancedAlike is all that one step can show of steadiness.
func advancedAlike(partitions []*Partition, stretch Rate) bool {
	least, most := math.Inf(1), 0.0
	for _, p := range partitions {
		advance := p.advanceAfter(stretch.From + sameMoment)
		least, most = min(least, advance), max(most, advance)
	}
	return least >= 0.8*most
}

// steadyOver reports whether a partition advanced evenly from one end of a stretch to the other.
func (m *Member) steadyOver(p *Partition, stretch Rate) bool {
	points := commitPoints([]*Partition{p}, stretch.From-sameMoment)
	if len(points) < 2 {
		return false
	}
	own := measure(points)
	// It may commit out of step with its siblings, but not miss a whole commit.
	slack := own.Pause - stretch.span()/float64(stretch.Steps)/2 + sameMoment
	return own.From-stretch.From <= slack && stretch.To-own.To <= slack &&
		own.crookedness() <= max(own.ordinaryCrookedness(), 3*stretch.crookedness())
}

// waitedItsTurn reports whether p once stood still, backlogged, through a sibling's commits, and then moved.
func (m *Member) waitedItsTurn(p *Partition) bool {
	if len(m.moments) < 3 {
		return false
	}
	previous := max(p.track.Since, m.commits[0].After-sameMoment)
	backlogged := !p.landedWithin(nearEndSeconds, p.track.Commits[0])
	for _, c := range p.track.Commits {
		if backlogged && m.siblingRanAhead(p, previous, c.Time()) {
			return true
		}
		previous, backlogged = max(previous, c.Time()), !p.landedWithin(nearEndSeconds, c)
	}
	return false
}

// siblingRanAhead reports whether one backlogged sibling committed repeatedly between two times.
func (m *Member) siblingRanAhead(p *Partition, from, to float64) bool {
	counts := map[*Partition]int{}
	for _, moment := range m.momentsAfter(from) {
		if moment[0].Time() > to-sameMoment {
			break
		}
		for _, c := range moment {
			if c.partition != p && c.backlogged {
				counts[c.partition]++
			}
		}
	}
	for sibling, count := range counts {
		// A sibling that simply commits more often never waits for p in return.
		if count >= 2 && sibling.stoodStillAfter(to) {
			return true
		}
	}
	return false
}

// stoodStillAfter reports whether its commits paused, for twice their usual gap, around or after a time.
func (p *Partition) stoodStillAfter(t float64) bool {
	usual := p.Interval.Or(math.Inf(1))
	return p.longestGap.Value >= 1.9*usual || p.lastCommit().Time() <= t+sameMoment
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
