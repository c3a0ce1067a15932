package forecast

import (
	"cmp"
	"maps"
	"slices"

	"github.com/lagquery/lagquery/service/lag"
)

// costs is how long a pool takes over a record of each topic, where its average arrival takes 1. A loop
// that reads two topics in turn can be a hundred times as fast on one, so its last minute says little.
// It has only the topics that were seen at work, and they are all 1 unless they plainly differ.
type costs map[string]float64

func (c costs) of(p *Partition) float64 { return cmp.Or(c[p.Topic], 1) }

func (c costs) work(p *Partition, from, to int64) float64 { return c.of(p) * float64(to-from) }

func (c costs) differ() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(c)), func(cost float64) bool { return cost != 1 })
}

func costsOf(partitions []*Partition, since, owned lag.Time) costs {
	seconds, c := secondsByTopic(shiftsOf(partitions, since, owned)), costs{}
	var records, total float64
	for _, p := range lag.Filter(partitions, func(p *Partition) bool { return seconds[p.Topic] > 0 }) {
		mix := p.Produce.Value + float64(p.Pending().Value)/maxSeconds // the backlog's mix counts only where nothing arrives
		records, total, c[p.Topic] = records+mix, total+mix*seconds[p.Topic], 1
	}
	if all := slices.Collect(maps.Values(seconds)); total > 0 && slices.Max(all) > unevenFactor*slices.Min(all) {
		for topic := range seconds {
			c[topic] = seconds[topic] * records / total
		}
	}
	return c
}

// speed is in records. Where topics differ in cost, that is the mean until its backlog is gone.
func (t trend) speed() lag.Maybe[float64] {
	if t.costs.differ() && t.standing == Draining && t.estimate.ETA > 0 {
		return lag.Some(t.in.Value.perSecond + backlogOn(t.partitions)/t.estimate.ETA)
	}
	return perSecond(t.out)
}

// untried are the backlogs on topics of unknown cost, whose part in a pool's speed is far less than in its traffic.
func (p pool) untried() []*Partition {
	byTopic := lag.GroupBy(p.partitions, func(own *Partition) string { return own.Topic })
	if len(byTopic) == 1 || !p.out.Known {
		return nil
	}
	done, all := map[string]float64{}, 0.0
	for _, own := range p.partitions {
		advance := own.advanceSince(p.out.Value.from)
		done[own.Topic], all = done[own.Topic]+advance, all+advance
	}
	maps.DeleteFunc(byTopic, func(topic string, own []*Partition) bool {
		traffic := lag.Sum(own, func(p *Partition) lag.Maybe[float64] { return p.Produce }).Value
		return p.costs[topic] > 0 && len(p.costs) > 1 || unevenFactor*done[topic]*p.in.Value.perSecond >= all*traffic && done[topic] > 0
	})
	return lag.Filter(p.partitions, func(own *Partition) bool { return own.position.backlog && byTopic[own.Topic] != nil })
}
