package forecast

import (
	"slices"

	"github.com/lagquery/lagquery/service/lag"
)

func (f *Forecast) whySpeedsUnknown() string {
	switch {
	case f.Standing == Frozen && len(f.Window.Latest.Members) == 0:
		return "starting them is the cure, but a group that is not running does not show its capacity"
	case f.Standing <= BetweenRuns:
		return "a group that keeps up does not show its capacity"
	case f.Standing == Frozen:
		return "the group is stalled, which capacity does not mend"
	case f.Ahead().Standing == Steady:
		return "the group holds its distance, and if it delays records on purpose no number of consumers shortens that"
	case len(f.Ahead().With(Unknown)) > 0 || !f.Produce().Known || !f.Consume().Known:
		return "the rates could not all be measured"
	default:
		return ""
	}
}

func (f *Forecast) whyCapacityUnknown() string {
	switch why := f.whySpeedsUnknown(); {
	case why != "":
		return why
	case slices.ContainsFunc(f.Partitions, func(p *Partition) bool { return p.trend.costs.differ() }):
		return "records of its topics take unlike times to handle, so it has no one speed"
	case slices.ContainsFunc(f.Partitions, isFed):
		return "its own topics are fed by its backlog, so their traffic depends on its speed"
	default:
		return ""
	}
}

// WorkersInWords is what HasWorkers means for scaling.
const WorkersInWords = "Each partition seems to have a thread of its own already, so more consumers gain only if those are short of something that each process has, such as CPU."

// HasWorkers reports whether the partition that decides the outcome has a thread of its own.
func (f *Forecast) HasWorkers() bool {
	p := f.Bottleneck()
	return p != nil && p.trend.worker
}

// HidesCapacity reports whether only an earlier backlog can show it: the group keeps up, or is not running.
func (f *Forecast) HidesCapacity() bool {
	return f.Standing == AtEnd || f.Standing == Frozen && len(f.Window.Latest.Members) == 0
}

// capacity is the whole group's. Members that keep up are taken to be like the others.
func (f *Forecast) capacity(facts lag.Facts) lag.Maybe[float64] {
	if f.whyCapacityUnknown() != "" {
		return lag.Finite(facts.Capacity.Value.PerSecond, facts.Capacity.Known && f.HidesCapacity())
	}
	speeds := f.capacities()
	return lag.Sum(f.Members, func(m *Member) lag.Maybe[float64] {
		return lag.Some(speeds[m.Partitions[0].TopicPartition].perSecond * float64(max(1, f.consumersOn(m.Partitions))))
	})
}

// Demand is its traffic and its backlog, each record weighed by how long it takes beside its owner's average arrival.
func (p *Partition) Demand() (traffic, backlog float64) {
	return p.cost * p.Produce.Value, p.cost * p.owed()
}

// ConsumerRate is how fast one consumer meets such a demand, where a backlog shows that now.
func (f *Forecast) ConsumerRate() lag.Maybe[float64] {
	busy := lag.Filter(f.Members, func(m *Member) bool { return m.ID != "" && (m.Standing == Draining || m.Standing == Growing) })
	if f.whySpeedsUnknown() != "" || len(busy) == 0 {
		return lag.Maybe[float64]{}
	}
	speed := lag.Median(lag.Map(busy, f.speedOf))
	return lag.Finite(speed, speed > 0)
}

// RateLasts reports whether the ConsumerRate would hold for another mix of traffic. An application's stages keep their proportions.
func (f *Forecast) RateLasts() bool {
	return !slices.ContainsFunc(f.Partitions, func(p *Partition) bool {
		return p.untried && p.trend.fed() || p.trend.costs.differ() && (!p.trend.fed() || len(p.trend.costs) > 2)
	})
}

func (f *Forecast) speedOf(m *Member) float64 {
	if len(m.trends) == 1 && m.trends[0].costs.differ() {
		return m.trends[0].out.Value.perSecond
	}
	return m.Consume.Value / float64(max(1, f.consumersOn(m.Partitions)))
}

// capacities gives, for each partition, the speed of a consumer like its owner. Only a member with
// a backlog shows its capacity; the others are taken to be like those.
func (f *Forecast) capacities() map[lag.TopicPartition]rate {
	var speeds []float64
	var measured rate
	for _, m := range lag.Filter(f.Members, func(m *Member) bool { return m.Standing != AtEnd }) {
		speeds = append(speeds, f.speedOf(m))
		for _, t := range m.trends {
			measured.doubt, measured.longestStep = max(measured.doubt, t.out.Value.unevenness()), max(measured.longestStep, t.out.Value.longestStep)
		}
	}
	capacities := map[lag.TopicPartition]rate{}
	for _, m := range f.Members {
		speed := f.speedOf(m)
		if m.Standing == AtEnd {
			speed = max(speed, lag.Median(speeds))
		}
		for _, p := range m.Partitions {
			capacities[p.TopicPartition] = rate{perSecond: speed, doubt: speed * measured.doubt, longestStep: measured.longestStep}
		}
	}
	return capacities
}

func (f *Forecast) consumersOn(partitions []*Partition) int {
	return len(f.Window.Latest.Readers(AsRead(partitions)))
}

// AsRead gives what was read of the partitions.
func AsRead(partitions []*Partition) []*lag.Partition {
	return lag.Map(partitions, func(p *Partition) *lag.Partition { return p.Partition })
}
