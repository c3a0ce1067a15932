package forecast

import (
	"slices"

	"github.com/lagquery/lagquery/service/lag"
)

// allowForHops judges again each pool that loses on a Streams application's own topics while the backlog that feeds
// them drains. What arrives there is then that backlog, and no lasting traffic.
func (f *Forecast) allowForHops() {
	var fed []*trend
	for _, m := range f.Members {
		for i := range m.trends {
			t := &m.trends[i]
			if t.slower && (t.standing > Draining || lead(t.in.Value, t.out.Value) > sureSurplus) && slices.ContainsFunc(t.partitions, f.isHop) {
				t.fed, fed = f.wholeLoad(t.pool), append(fed, t)
			}
		}
	}
	for _, t := range lag.Filter(fed, func(t *trend) bool { return t.fed.Known }) {
		t.standing, t.plain, t.estimate = Draining, false, t.fed.Value.atPresent.Value
		for _, p := range lag.Filter(t.partitions, func(p *Partition) bool { return p.position.backlog }) {
			p.position.near = false
			p.conclude(*t)
		}
	}
	for _, m := range f.Members {
		m.Standing = worstOf(m.Partitions)
	}
}

func (f *Forecast) isHop(p *Partition) bool { return lag.IsHop(f.Window.Latest.Group, p.Topic) }

// wholeLoad is a pool's work with what other topics have yet to pass on to it. It is known if the pool gets through that.
func (f *Forecast) wholeLoad(p pool) lag.Maybe[load] {
	var traffic, speed, backlog float64
	hops, topics := lag.Filter(p.partitions, f.isHop), lag.GroupBy(f.Partitions, func(p *Partition) string { return p.Topic })
	for name, topic := range topics {
		in := Arrivals(topic)
		out, _ := Throughput(topic, func(*Partition) float64 { return 1 })
		switch standing := worstOf(topic); {
		case !in.Known:
			return lag.Maybe[load]{}
		case slices.ContainsFunc(hops, func(own *Partition) bool { return own.Topic == name }):
		// One that has only just drained is still in the rates.
		case out.Or(0) > in.Value && (standing == Draining || standing == AtEnd && IsBurst(out.Value, in.Value)):
			traffic, speed, backlog = traffic+in.Value, speed+out.Value, backlog+backlogOn(topic)
		case !f.isHop(topic[0]):
			traffic, speed = traffic+in.Value, speed+in.Value
		}
	}
	if speed <= traffic {
		return lag.Maybe[load]{}
	}
	// Kafka does not show which of several topics feeds which. All that comes from outside may then reach these, and the range stays open.
	in, got, several := p.in.Value, Arrivals(hops).Value, len(topics) > 2
	lasting := got * traffic / speed
	if several {
		outside := Arrivals(lag.Filter(f.Partitions, func(p *Partition) bool { return !f.isHop(p) }))
		lasting = max(lasting, min(got, outside.Value*float64(len(hops))/float64(len(topics[hops[0].Topic]))))
	}
	l := loadOf(p.partitions, p.backlog()+backlog*got/speed, in.times(max(0, 1-(got-lasting)/in.perSecond)), p.out.Value)
	l.atPresent.Value.High.Known = l.atPresent.Value.High.Known && !several
	return lag.Maybe[load]{Value: l, Known: lead(l.out, l.in) > sureSurplus}
}

func worstOf(partitions []*Partition) Standing {
	return slices.Max(lag.Map(partitions, func(p *Partition) Standing { return p.Standing }))
}
