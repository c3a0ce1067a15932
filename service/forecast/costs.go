package forecast

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/lagquery/lagquery/service/lag"
)

// costs is how long a pool takes over a record of each topic, where its average arrival takes 1. A loop
// that reads two topics in turn can be a hundred times as fast on one, so its last minute says little.
// It has only the topics that were seen alone, and they are all 1 unless they plainly differ.
type costs map[string]float64

func (c costs) of(p *Partition) float64 { return cmp.Or(c[p.Topic], 1) }

func (c costs) work(p *Partition, from, to int64) float64 { return c.of(p) * float64(to-from) }

func (c costs) differ() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(c)), func(cost float64) bool { return cost != 1 })
}

func costsOf(partitions []*Partition, since lag.Time) costs {
	speeds, c := speedsAlone(partitions, since), costs{}
	timed := lag.Filter(partitions, func(p *Partition) bool { return speeds[p.Topic] > 0 })
	var records, seconds float64
	for _, p := range timed {
		mix := p.Produce.Value + float64(p.Pending().Value)/maxSeconds // the backlog's mix counts only where nothing arrives
		records, seconds, c[p.Topic] = records+mix, seconds+mix/speeds[p.Topic], 1
	}
	if all := slices.Collect(maps.Values(speeds)); seconds > 0 && slices.Max(all) > unevenFactor*slices.Min(all) {
		for topic, speed := range speeds {
			c[topic] = records / seconds / speed
		}
	}
	return c
}

// speedsAlone takes each topic's most even turn. One that merely follows the traffic, as behind a delay, shows no cost.
func speedsAlone(partitions []*Partition, since lag.Time) map[string]float64 {
	speeds, byTopic := map[string]float64{}, lag.GroupBy(partitions, func(p *Partition) string { return p.Topic })
	if len(byTopic) == 1 {
		return speeds
	}
	for topic, turns := range turnsByTopic(partitions, since) {
		best := slices.MinFunc(turns, func(a, b rate) int { return cmp.Compare(a.unevenness(), b.unevenness()) })
		if slices.ContainsFunc(turns, func(r rate) bool {
			return r.unevenness() < mostDoubt && max(r.perSecond, best.perSecond) > unevenFactor*min(r.perSecond, best.perSecond)
		}) {
			return nil // its speed has changed with time, and so may that between topics
		}
		traffic := arrivalsOn(byTopic[topic]).Value.perSecond
		if best.unevenness() < mostDoubt && math.Abs(best.perSecond-traffic) > mostDoubt*traffic {
			speeds[topic] = best.perSecond
		}
	}
	return speeds
}

// turnsByTopic measures the stretches of several commits that were all on one topic.
func turnsByTopic(partitions []*Partition, since lag.Time) map[string][]rate {
	type step struct {
		point
		// topic is empty where several moved at once, or the work is unknown.
		topic string
	}
	var all, steps []step
	for _, p := range partitions {
		all = append(all, lag.Map(p.stepsAfter(since, offsets), func(at point) step { return step{at, p.Topic} })...)
	}
	slices.SortFunc(all, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	for _, next := range all {
		if len(steps) == 0 || next.at.Sub(steps[len(steps)-1].at) >= sameMoment {
			steps = append(steps, step{point{at: next.at, slack: next.slack}, next.topic})
		}
		last := &steps[len(steps)-1]
		if last.count += next.count; last.topic != next.topic || math.IsNaN(last.count) {
			last.topic = ""
		}
	}
	turns := map[string][]rate{}
	for len(steps) > 1 {
		topic, points := steps[1].topic, []point{{at: steps[0].at, slack: steps[0].slack}}
		for ; len(steps) > 1 && steps[1].topic == topic; steps = steps[1:] {
			points = append(points, point{steps[1].at, points[len(points)-1].count + steps[1].count, steps[1].slack})
		}
		if r := measure(points); topic != "" && len(points) >= fewestSteps && r.span() >= briefLook {
			turns[topic] = append(turns[topic], r)
		}
	}
	return turns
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
