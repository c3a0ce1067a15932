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
// It has only the topics that were seen at work, and they are all 1 unless they plainly differ. A cost of 0 is a guess.
type costs map[string]float64

func (c costs) of(p *Partition) float64 {
	if cost, known := c[p.Topic]; known {
		return cost
	}
	return 1
}

func (c costs) work(p *Partition, from, to int64) float64 { return c.of(p) * float64(to-from) }

func (c costs) differ() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(c)), func(cost float64) bool { return cost != 1 })
}

func costsOf(partitions []*Partition, since lag.Time) costs {
	shifts, c := shiftsOf(partitions, since), costs{}
	seconds := secondsByTopic(shifts)
	// One stage of an application mostly takes nearly all its time, and is then the one that is seen.
	if len(seconds) > 0 && slices.ContainsFunc(partitions, isFed) && lengthOf(shifts) >= slowestClock.Seconds() {
		for _, p := range partitions {
			if !slices.ContainsFunc(shifts, func(s shift) bool { return s.records[p.Topic] > 0 }) {
				seconds[p.Topic] = 0
			}
		}
	}
	var records, total float64
	for _, p := range lag.Filter(partitions, func(p *Partition) bool { _, timed := seconds[p.Topic]; return timed }) {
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

// shift is the time between two of a pool's commits, and the records of each topic that it went on.
type shift struct {
	seconds, slack float64
	records        map[string]float64
}

// shiftsOf leaves out those of unknown work, and is empty for a pool with one topic.
func shiftsOf(partitions []*Partition, since lag.Time) (shifts []shift) {
	if !slices.ContainsFunc(partitions, func(p *Partition) bool { return p.Topic != partitions[0].Topic }) {
		return nil
	}
	type step struct {
		point
		topic string
	}
	var steps []step
	for _, p := range partitions {
		steps = append(steps, lag.Map(p.stepsAfter(since, offsets), func(at point) step { return step{at, p.Topic} })...)
	}
	slices.SortFunc(steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	for began := (point{}); len(steps) > 0; {
		ended, records, all := steps[0].point, map[string]float64{}, 0.0
		for ; len(steps) > 0 && steps[0].at.Sub(ended.at) < sameMoment; steps = steps[1:] {
			records[steps[0].topic] += steps[0].count
			all += steps[0].count
		}
		if began.at > 0 && all > 0 {
			shifts = append(shifts, shift{ended.at.Sub(began.at).Seconds(), (began.slack + ended.slack).Seconds() / 2, records})
		}
		began = ended
	}
	return shifts
}

// secondsByTopic finds the times for one record that best account for the shifts' lengths, by least squares. They stay
// equal unless that is far worse. It has only the topics that took most of some shift's time or records.
func secondsByTopic(shifts []shift) map[string]float64 {
	seconds, records, byTopic := lengthOf(shifts), 0.0, map[string][]int{}
	for i, s := range shifts {
		for topic, n := range s.records {
			records, byTopic[topic] = records+n, append(byTopic[topic], i)
		}
	}
	if len(shifts) <= len(byTopic) || seconds < briefLook.Seconds() {
		return nil
	}
	mean, fitted := seconds/records, map[string]float64{}
	unexplained := lag.Map(shifts, func(s shift) float64 { return s.seconds - mean*s.all() })
	misfit := func() (sum float64) {
		for i, s := range shifts {
			off := max(0, math.Abs(unexplained[i])-s.slack)
			sum += off * off / s.seconds
		}
		return sum
	}
	ifEqual, topics := misfit(), slices.Sorted(maps.Keys(byTopic))
	for range fittingRounds {
		for _, topic := range topics {
			var pull, weight float64
			for _, i := range byTopic[topic] {
				n := shifts[i].records[topic]
				pull, weight = pull+n*unexplained[i]/shifts[i].seconds, weight+n*n/shifts[i].seconds
			}
			before := cmp.Or(fitted[topic], mean)
			fitted[topic] = max(leastChange*leastChange*mean, before+pull/weight)
			for _, i := range byTopic[topic] {
				unexplained[i] -= (fitted[topic] - before) * shifts[i].records[topic]
			}
		}
	}
	better := unevenFactor*unevenFactor*misfit() < ifEqual && misfit() < mostDoubt*mostDoubt*seconds
	for _, topic := range topics {
		if !better {
			fitted[topic] = mean
		}
		if !slices.ContainsFunc(shifts, func(s shift) bool {
			return 2*s.records[topic] > s.all() || 2*s.records[topic]*fitted[topic] > s.seconds
		}) {
			delete(fitted, topic)
		}
	}
	return fitted
}

func lengthOf(shifts []shift) float64 {
	return lag.Sum(shifts, func(s shift) lag.Maybe[float64] { return lag.Some(s.seconds) }).Value
}

func (s shift) all() (records float64) {
	for _, n := range s.records {
		records += n
	}
	return records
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
