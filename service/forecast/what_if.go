package forecast

import (
	"fmt"
	"math"
	"slices"
	"strings"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// WhatIf answers for another number of consumers, and for a target in seconds. It returns nil when
// neither is asked about.
func (f *Forecast) WhatIf(consumers lag.Maybe[int32], target lag.Maybe[float64]) *lagv1.WhatIf {
	if !consumers.Known && !target.Known {
		return nil
	}
	out := &lagv1.WhatIf{}
	capacities, obstacle := f.capacities()
	var sentences []string
	if consumers.Known {
		sentences = append(sentences, f.withConsumers(out, int(consumers.Value), capacities, obstacle))
	}
	if target.Known {
		sentences = append(sentences, f.withTarget(out, target.Value, capacities, obstacle))
	}
	if obstacle == "" {
		sentences = append(sentences, "This takes each consumer to be as fast as those measured.")
	}
	out.Summary = strings.Join(sentences, " ")
	return out
}

// capacities gives, for each partition, the speed of a consumer like its owner, or says why not.
// Only a member with a backlog shows its capacity; the others are taken to be like those.
func (f *Forecast) capacities() (map[*Partition]float64, string) {
	switch {
	case f.Outcome == caughtUp:
		return nil, "a group that keeps up does not show its capacity"
	case f.Outcome == stalled:
		return nil, "the group is stalled, which capacity does not mend"
	case len(f.With(unknown)) > 0 || !f.Produce().Known || !f.Consume().Known:
		return nil, "the rates could not all be measured"
	case slices.ContainsFunc(f.Members, func(m *Member) bool { return m.ID == "" }):
		return nil, "it is unknown which consumer reads which partition"
	}
	saturated := lag.Filter(f.Members, func(m *Member) bool { return m.Outcome != caughtUp })
	typical := medianOf(saturated, func(m *Member) lag.Maybe[float64] { return m.Consume }).Value
	capacities := map[*Partition]float64{}
	for _, m := range f.Members {
		for _, p := range m.Partitions {
			if capacities[p] = m.Consume.Value; m.Outcome == caughtUp {
				capacities[p] = max(typical, m.Consume.Value)
			}
		}
	}
	return capacities, ""
}

func (f *Forecast) withConsumers(out *lagv1.WhatIf, n int, capacities map[*Partition]float64, obstacle string) string {
	idle := max(0, n-f.UsefulConsumers())
	opening := "With " + lag.Plural(n, "consumer")
	if len(f.Partitions) > 0 && len(f.Window.Latest.Unlisted) == 0 {
		out.IdleConsumers = new(int32(idle))
		if idle > 0 {
			opening += fmt.Sprintf(", %d of them idle,", idle)
		}
	}
	switch {
	case f.Outcome == caughtUp && f.Members[0].ID != "" && n >= len(f.Members):
		out.EtaSeconds = new(0.0)
		return opening + " it stays caught up."
	case obstacle != "":
		return opening + " the time is unknown: " + obstacle + "."
	}
	eta := f.etaWith(n, capacities)
	if out.EtaSeconds = Rounded(eta); !eta.Known {
		return opening + " it never catches up."
	}
	return opening + " it catches up in about " + lag.Span(eta.Value) + "."
}

func (f *Forecast) withTarget(out *lagv1.WhatIf, target float64, capacities map[*Partition]float64, obstacle string) string {
	sentence := "Catching up in " + lag.Span(target)
	pending, produce := f.Window.Latest.Total((*lag.Partition).Pending), f.Produce()
	if !pending.Known || !produce.Known {
		return sentence + " takes an unknown rate, as the backlog or the traffic is unknown."
	}
	required := requiredRate(float64(pending.Value), produce.Value, target)
	out.RequiredConsumeRate = Rounded(required)
	sentence += " takes " + lag.PerSecond(required.Value)
	if obstacle != "" {
		return sentence + "; how many consumers is unknown, as " + obstacle + "."
	}
	useful := f.UsefulConsumers()
	for n := 1; ; n = min(useful, n+1+n/100) {
		if f.etaWith(n, capacities).Or(math.Inf(1)) <= target {
			out.ConsumersNeeded = new(int32(n))
			return sentence + ", or " + lag.Plural(n, "consumer") + "."
		}
		if n == useful {
			return sentence + ", which no number of consumers reaches: each partition has only one."
		}
	}
}

func requiredRate(backlog, produce, target float64) lag.Maybe[float64] {
	return finite(produce+backlog/target, true)
}

// etaWith deals the partitions out as an assignor does, by count and blind to load.
func (f *Forecast) etaWith(n int, capacities map[*Partition]float64) lag.Maybe[float64] {
	if n = min(n, f.UsefulConsumers()); n == len(f.Members) {
		estimate := f.Estimate()
		return lag.Maybe[float64]{Value: estimate.Value.ETA, Known: estimate.Known}
	}
	var slowest float64
	for _, hand := range f.deal(n) {
		var backlog, surplus float64
		for _, p := range hand {
			if surplus += capacities[p]/float64(len(hand)) - p.Produce.Value; p.Behind {
				backlog += float64(p.Pending().Value)
			}
		}
		eta := timeToDrain(backlog, surplus)
		if !eta.Known || surplus < 0 {
			return lag.Maybe[float64]{}
		}
		slowest = max(slowest, eta.Value)
	}
	return lag.Some(slowest)
}

func (f *Forecast) deal(n int) [][]*Partition {
	hands := make([][]*Partition, n)
	if !f.assignsByRange() {
		for i, p := range f.Partitions {
			hands[i%n] = append(hands[i%n], p)
		}
		return hands
	}
	for _, rest := range lag.GroupBy(f.Partitions, func(p *Partition) string { return p.Topic }) {
		for i := 0; len(rest) > 0; i++ {
			share := (len(rest) + n - i - 1) / (n - i)
			hands[i], rest = append(hands[i], rest[:share]...), rest[share:]
		}
	}
	return hands
}
