package forecast

import (
	"slices"

	"github.com/lagquery/lagquery/service/lag"
)

// allowForHops judges again each pool that loses on a Streams application's own topics while the backlog that feeds
// them drains. What arrives there is then that backlog, and no lasting traffic.
func (f *Forecast) allowForHops() {
	isHop := func(p *Partition) bool { return lag.IsHop(f.Window.Latest.Group, p.Topic) }
	// Kafka does not show which topic feeds which, so all that can are taken together.
	feeding := lag.Filter(f.Partitions, func(p *Partition) bool { return p.Standing == Draining || p.Standing == AtEnd && !isHop(p) })
	topics := len(lag.GroupBy(f.Partitions, func(p *Partition) string { return p.Topic }))
	for _, m := range f.Members {
		for i, t := range m.trends {
			hops := lag.Filter(t.partitions, isHop)
			if len(hops) == 0 || !t.in.Known || !t.out.Known || t.standing <= Draining && lead(t.in.Value, t.out.Value) <= sureSurplus {
				continue
			}
			if l := fedBy(lag.Filter(feeding, func(p *Partition) bool { return p.Topic != hops[0].Topic }), t.pool, hops); l.Known {
				t.standing, t.plain, t.estimate, t.fed = Draining, false, l.Value.atPresent.Value, l
				t.estimate.High.Known = t.estimate.High.Known && topics == 2
				m.trends[i] = t
				for _, p := range lag.Filter(t.partitions, func(p *Partition) bool { return p.position.backlog }) {
					p.position.near = false
					p.conclude(t)
				}
			}
		}
		m.Standing = worstOf(m.Partitions)
	}
}

// fedBy is a pool's whole work, with what the feeding partitions have yet to pass on. It is known if the pool gets through it.
func fedBy(feeding []*Partition, p pool, hops []*Partition) lag.Maybe[load] {
	bySpeed := lag.GroupBy(feeding, func(p *Partition) bool { return p.Standing == Draining })
	if len(bySpeed[true]) == 0 {
		return lag.Maybe[load]{}
	}
	traffic, got := Arrivals(feeding), Arrivals(hops).Value
	share := got / (Cleared(bySpeed[true]) + Arrivals(bySpeed[false]).Value)
	in := p.in.Value.times(1 - (got-share*traffic.Value)/p.in.Value.perSecond)
	l := loadOf(p.partitions, p.backlog()+share*backlogOn(bySpeed[true]), in, p.out.Value)
	return lag.Maybe[load]{Value: l, Known: traffic.Known && lead(l.out, l.in) > sureSurplus}
}

func worstOf(partitions []*Partition) Standing {
	return slices.Max(lag.Map(partitions, func(p *Partition) Standing { return p.Standing }))
}
