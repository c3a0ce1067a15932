package forecast

import (
	"slices"

	"github.com/lagquery/lagquery/service/lag"
)

// allowForHops judges again each pool that loses on a Streams application's own topics while the backlog that feeds
// them drains. What arrives there is then that backlog, and no lasting traffic.
func (f *Forecast) allowForHops() {
	var changed []*trend
	for _, m := range f.Members {
		for i, t := range m.trends {
			if t.slower && (t.standing > Draining || lead(t.in.Value, t.out.Value) > sureSurplus) && slices.ContainsFunc(t.partitions, f.isHop) {
				if m.trends[i] = f.fedTrend(t); m.trends[i].fed.Known {
					changed = append(changed, &m.trends[i])
				}
			}
		}
	}
	for _, t := range changed {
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

// TrafficOn is what to size for. An application's own topic is written in bursts, with old timestamps, and purged.
// Until it has been watched for a while, only its commits show what it gets.
func (f *Forecast) TrafficOn(p *Partition) float64 {
	if !f.isHop(p) || !isReadable(p) || p.past.watched() >= slowestClock {
		return p.Produce.Value
	}
	// What it reads beyond its share of the application's input is an older backlog.
	since := p.past.now.Add(-rhythmHistory)
	var input, sharing float64
	for _, other := range lag.Filter(f.Partitions, isReadable) {
		if other.Topic == p.Topic {
			sharing++
		} else if !f.isHop(other) {
			input += other.advanceSince(since)
		}
	}
	return max(p.Produce.Value, min(p.advanceSince(since), input/sharing)/rhythmHistory.Seconds())
}

// fedTrend counts what other topics have yet to pass on as backlog. A pool that would lose even so keeps its trend.
func (f *Forecast) fedTrend(t trend) trend {
	var traffic, speed, backlog float64
	hops, topics := lag.Filter(t.partitions, f.isHop), lag.GroupBy(f.Partitions, func(p *Partition) string { return p.Topic })
	for name, topic := range topics {
		in := Arrivals(topic)
		out, _ := Throughput(topic, func(*Partition) float64 { return 1 })
		switch standing := worstOf(topic); {
		case !in.Known:
			return t
		case slices.ContainsFunc(hops, func(own *Partition) bool { return own.Topic == name }):
		// One that has only just drained is still in the rates.
		case out.Or(0) > in.Value && (standing == Draining || standing == AtEnd && IsBurst(out.Value, in.Value)):
			traffic, speed, backlog = traffic+in.Value, speed+out.Value, backlog+backlogOn(topic)
		case !f.isHop(topic[0]):
			traffic, speed = traffic+in.Value, speed+in.Value
		}
	}
	if speed <= traffic {
		return t
	}
	in, out, got := t.in.Value, t.out.Value, Arrivals(hops).Value
	with := func(lasting float64) rate { return in.times(max(0, 1-(got-lasting)/in.perSecond)) }
	l := loadOf(t.partitions, t.backlog()+backlog*got/speed, with(got*traffic/speed), out)
	if lead(out, l.in) <= sureSurplus {
		return t
	}
	t.standing, t.plain, t.estimate, t.fed = Draining, false, l.atPresent.Value, lag.Some(l)
	// Kafka does not show which of several topics feeds which, so all that comes from outside may reach these.
	if len(topics) > 2 {
		outside := Arrivals(lag.Filter(f.Partitions, func(p *Partition) bool { return !f.isHop(p) })).Value
		if t.estimate.High.Known = false; lead(out, with(outside*float64(len(hops))/float64(len(topics[hops[0].Topic])))) <= sureSurplus {
			t.standing, t.reason = Unknown, "more arrives than is cleared, but that may end with the application's other backlog"
		}
	}
	return t
}

func worstOf(partitions []*Partition) Standing {
	return slices.Max(lag.Map(partitions, func(p *Partition) Standing { return p.Standing }))
}
