package forecast

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/lagquery/lagquery/service/lag"
)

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

// sharesCapacity decides between one poll loop and a worker per partition. Workers each advance
// steadily; a loop's partitions take turns, though their sum is steady.
func (m *Member) sharesCapacity(together pace) bool {
	switch {
	case m.client != unknownClient:
		return m.client == pollLoop
	case m.keptItsPace(together), m.worstHasATwin(together):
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

// worstHasATwin reports whether the largest backlog and another shrink steadily at the same speed,
// as two workers' do, whatever the partitions that have nearly finished are doing.
func (m *Member) worstHasATwin(together pace) bool {
	behind, stretch := lag.Filter(together.partitions, isBehind), together.consume.Value
	worst := slices.MaxFunc(behind, func(a, b *Partition) int { return cmp.Compare(a.Pending().Value, b.Pending().Value) })
	advance := worst.advanceAfter(stretch.From + sameMoment)
	return together.consume.Known && !m.takesTurns && m.steadyOver(worst, stretch) && slices.ContainsFunc(behind, func(p *Partition) bool {
		return p != worst && math.Abs(p.advanceAfter(stretch.From+sameMoment)-advance) <= 0.03*advance && m.steadyOver(p, stretch)
	}) && slices.ContainsFunc(behind, m.aheadOfSiblings)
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
	return least >= 0.9*most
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
