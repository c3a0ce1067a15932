package forecast

import (
	"slices"

	"github.com/lagquery/lagquery/service/lag"
)

// allowForHops judges again each pool that loses on a Streams application's own topics while the backlog that feeds
// them drains. What arrives there is then that backlog, and no lasting traffic.
func (f *Forecast) allowForHops() {
	for _, m := range f.Members {
		for i, t := range m.trends {
			hops := lag.Filter(t.partitions, f.isHop)
			if len(hops) == 0 || !t.slower || t.standing <= Draining && lead(t.in.Value, t.out.Value) <= sureSurplus {
				continue
			}
			if t.fed = f.fed(t.pool, hops); t.fed.Known {
				t.standing, t.plain, t.estimate = Draining, false, t.fed.Value.atPresent.Value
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

func (f *Forecast) isHop(p *Partition) bool { return lag.IsHop(f.Window.Latest.Group, p.Topic) }

// fed is a pool's whole work, with what other topics have yet to pass on to it. It is known if the pool gets through that.
// Kafka does not show which topic feeds which, so all that can are taken together, and among several the range stays open.
func (f *Forecast) fed(p pool, hops []*Partition) lag.Maybe[load] {
	var traffic, speed, backlog float64
	topics := lag.GroupBy(f.Partitions, func(p *Partition) string { return p.Topic })
	for name, topic := range topics {
		in := Arrivals(topic).Value
		out, _ := Throughput(topic, func(*Partition) float64 { return 1 })
		switch standing := worstOf(topic); {
		case name == hops[0].Topic:
		// One that has only just drained is still in the rates.
		case out.Known && out.Value > in && (standing == Draining || standing == AtEnd && IsBurst(out.Value, in)):
			traffic, speed, backlog = traffic+in, speed+out.Value, backlog+backlogOn(topic)
		case !f.isHop(topic[0]):
			traffic, speed = traffic+in, speed+in
		}
	}
	if speed <= traffic {
		return lag.Maybe[load]{}
	}
	in, share := p.in.Value, Arrivals(hops).Value/speed
	l := loadOf(p.partitions, p.backlog()+share*backlog, in.times(max(0, 1-share*(speed-traffic)/in.perSecond)), p.out.Value)
	l.atPresent.Value.High.Known = l.atPresent.Value.High.Known && len(topics) == 2
	return lag.Maybe[load]{Value: l, Known: lead(l.out, l.in) > sureSurplus}
}

func worstOf(partitions []*Partition) Standing {
	return slices.Max(lag.Map(partitions, func(p *Partition) Standing { return p.Standing }))
}
