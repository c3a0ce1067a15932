package forecast

import (
	"fmt"
	"math"
	"slices"
	"strings"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// Ceiling is a limit on the whole group's rate that more consumers do not lift. Its zero value is none.
type Ceiling struct {
	PerSecond lag.Maybe[float64]
	// Words are a sentence on it.
	Words string
}

// WhatIf answers for another number of consumers, and for a target in seconds. It returns nil when
// neither is asked about.
func (f *Forecast) WhatIf(consumers lag.Maybe[int32], target lag.Maybe[float64], ceiling Ceiling) *lagv1.WhatIf {
	if !consumers.Known && !target.Known {
		return nil
	}
	out, obstacle := &lagv1.WhatIf{}, f.whyCapacityUnknown()
	var sentences []string
	if consumers.Known {
		sentences = append(sentences, f.withConsumers(out, int(consumers.Value), obstacle, ceiling))
	}
	if target.Known {
		sentences = append(sentences, f.withTarget(out, target.Value, obstacle, ceiling))
	}
	if obstacle == "" {
		sentences = append(sentences, "This takes each consumer to be as fast as those measured.")
	}
	out.Summary = strings.TrimSpace(strings.Join(append(sentences, ceiling.Words), " "))
	return out
}

func (f *Forecast) whyCapacityUnknown() string {
	switch {
	case f.Standing == Frozen && len(f.Window.Latest.Members) == 0:
		return "starting them is the cure, but a group that is not running does not show its capacity"
	case f.Standing <= BetweenRuns:
		return "a group that keeps up does not show its capacity"
	case f.Standing == Frozen:
		return "the group is stalled, which capacity does not mend"
	case f.Standing == Steady:
		return "the group holds its distance, and if it delays records on purpose no number of consumers shortens that"
	case len(f.With(Unknown)) > 0 || !f.Produce().Known || !f.Consume().Known:
		return "the rates could not all be measured"
	case f.Members[0].ID == "":
		return "it is unknown which consumer reads which partition"
	default:
		return ""
	}
}

func (f *Forecast) withConsumers(out *lagv1.WhatIf, n int, obstacle string, ceiling Ceiling) string {
	idle := max(0, n-f.Window.Latest.UsefulConsumers())
	opening := "With " + lag.Plural(n, "consumer")
	if len(f.Partitions) > 0 && len(f.Window.Latest.Unlisted) == 0 {
		if out.IdleConsumers = new(int32(idle)); idle > 0 {
			opening += fmt.Sprintf(", %d of them idle,", idle)
		}
	}
	switch {
	case f.Standing == AtEnd && f.Members[0].ID != "" && n >= f.consumersOn(f.Partitions):
		out.EtaSeconds, out.EtaLowSeconds, out.EtaHighSeconds = new(0.0), new(0.0), new(0.0)
		return opening + " it stays caught up."
	case obstacle != "":
		return opening + " the time is unknown: " + obstacle + "."
	}
	estimate := f.estimateWith(n, ceiling)
	if !estimate.Known {
		return opening + " it never catches up."
	}
	e := estimate.Value
	out.EtaSeconds, out.EtaLowSeconds, out.EtaHighSeconds = new(lag.Round(e.ETA)), new(lag.Round(e.Low)), lag.Rounded(e.High)
	return fmt.Sprintf("%s it catches up in about %s (%s).", opening, lag.Span(e.ETA), e.rangeInWords())
}

func (f *Forecast) withTarget(out *lagv1.WhatIf, target float64, obstacle string, ceiling Ceiling) string {
	sentence := "Catching up in " + lag.Span(target)
	pending, produce := f.Window.Latest.Total((*lag.Partition).Pending), f.Produce()
	if !pending.Known || !produce.Known {
		return sentence + " takes an unknown rate, as the backlog or the traffic is unknown."
	}
	required := requiredRate(float64(pending.Value), produce.Value, target)
	out.RequiredConsumeRate = lag.Rounded(required)
	sentence += " takes " + lag.PerSecond(required.Value)
	if obstacle != "" {
		return sentence + "; how many consumers is unknown: " + obstacle + "."
	}
	for n, useful := 1, f.Window.Latest.UsefulConsumers(); ; n = min(useful, n+1+n/100) {
		if e := f.estimateWith(n, ceiling); e.Known && e.Value.ETA <= target {
			out.ConsumersNeeded = new(int32(n))
			return sentence + ", or " + lag.Plural(n, "consumer") + "."
		}
		if f.Window.Latest.Shares() && n == useful || required.Value > ceiling.PerSecond.Or(math.Inf(1)) {
			return sentence + ", which no number of consumers reaches."
		} else if n == useful {
			return sentence + ", which no number of consumers reaches: each partition has only one."
		}
	}
}

func requiredRate(backlog, produce, target float64) lag.Maybe[float64] {
	return lag.Finite(produce+backlog/target, true)
}

// capacities gives, for each partition, the speed of a consumer like its owner. Only a member with
// a backlog shows its capacity; the others are taken to be like those.
func (f *Forecast) capacities() map[lag.TopicPartition]rate {
	each := func(m *Member) float64 { return m.Consume.Value / float64(max(1, f.consumersOn(m.Partitions))) }
	var speeds []float64
	var measured rate
	for _, m := range lag.Filter(f.Members, func(m *Member) bool { return m.Standing != AtEnd }) {
		speeds = append(speeds, each(m))
		for _, t := range m.trends {
			measured.doubt, measured.longestStep = max(measured.doubt, t.out.Value.unevenness()), max(measured.longestStep, t.out.Value.longestStep)
		}
	}
	capacities := map[lag.TopicPartition]rate{}
	for _, m := range f.Members {
		speed := each(m)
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

// estimateWith deals the partitions out again. Each hand must drain, and so must all together, under one quota.
func (f *Forecast) estimateWith(n int, ceiling Ceiling) lag.Maybe[Estimate] {
	s := f.Window.Latest
	if n = min(n, s.UsefulConsumers()); n == f.consumersOn(f.Partitions) {
		return f.Estimate()
	}
	// Kafka does not show how a thread's time is split between sub-topologies, so one may be far slower than the rest.
	hands, capacities, slowest := s.Deal(n), f.capacities(), Estimate{High: lag.Finite(0, !s.SeveralSubtopologies())}
	for _, together := range append(slices.Collect(slices.Chunk(hands, 1)), hands) {
		var backlog float64
		var in, out rate
		for _, hand := range together {
			for _, tp := range hand.Partitions {
				i, _ := slices.BinarySearchFunc(f.Partitions, tp, (*Partition).Compare)
				p, own, share := f.Partitions[i], capacities[tp], float64(hand.Consumers)/float64(len(hand.Partitions))
				in.perSecond, in.doubt = in.perSecond+p.Produce.Value, math.Hypot(in.doubt, p.past.in.rate.Value.doubt)
				out.perSecond, out.doubt, out.longestStep = out.perSecond+share*own.perSecond, out.doubt+share*own.doubt, own.longestStep
				if p.Behind() {
					backlog += float64(p.Pending().Value)
				}
			}
		}
		most := min(out.perSecond, ceiling.PerSecond.Or(out.perSecond))
		if out.perSecond, out.doubt = most, most*out.unevenness(); most <= in.perSecond {
			return lag.Maybe[Estimate]{}
		}
		// The rebalance may cost nothing, or a pause and the batch in hand.
		e, batch := estimateOf(backlog, in, out), most*out.longestStep.Seconds()
		e.Low, e.High = estimateOf(backlog-batch, in, out).Low, estimateOf(backlog+batch+most*rebalancePause.Seconds(), in, out).High
		slowest = slowest.slowest(e)
	}
	return lag.Some(slowest)
}
