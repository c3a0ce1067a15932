package diagnose

import (
	"fmt"
	"slices"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/forecast"
	"github.com/lagquery/lagquery/service/lag"
)

const perSecond = "records/s"

func number[T int | int32 | int64 | float64](name string, value T, unit string) *lagv1.Evidence {
	return &lagv1.Evidence{Name: name, Value: &lagv1.Evidence_Number{Number: lag.Round(float64(value))}, Unit: unit}
}

// measured is number for a figure that may be unknown. Nil evidence is left out of the answer.
func measured(name string, value lag.Maybe[float64], unit string) *lagv1.Evidence {
	if !value.Known {
		return nil
	}
	return number(name, value.Value, unit)
}

func text(name, value string) *lagv1.Evidence {
	if value == "" {
		return nil
	}
	return &lagv1.Evidence{Name: name, Value: &lagv1.Evidence_Text{Text: value}}
}

func span(d time.Duration) string { return lag.Span(d.Seconds()) }

func atOffsets(partitions []*partition) string {
	return lag.List(lag.Map(partitions, func(p *partition) string { return fmt.Sprintf("%s at offset %d", p, p.StoredOffset()) }))
}

func evidence(items ...*lagv1.Evidence) []*lagv1.Evidence { return items }

// stallFinding fills in what all findings about frozen commits have in common.
func stallFinding(stalled []*partition, f finding) outcome {
	var oldest lag.Maybe[float64]
	for _, p := range stalled {
		if p.WaitKnown {
			oldest = lag.Some(max(oldest.Value, p.Waited.Seconds()))
		}
	}
	if f.partitions == nil {
		f.partitions = stalled
	}
	f.severity, f.confirmed = critical, slices.ContainsFunc(stalled, isSurelyStuck)
	f.lasted = lag.Some(shortestStall(stalled))
	f.evidence = append(f.evidence,
		number("pending", pending(f.partitions), "records"),
		number("frozen_for", f.lasted.Value.Seconds(), "s"),
		measured("oldest_record_age", oldest, "s"))
	return found(f)
}

// rates sums what arrives on some partitions, and what is consumed from them.
func rates(partitions []*partition) (produce, consume lag.Maybe[float64]) {
	return forecast.Arrivals(partitions), lag.Sum(partitions, func(p *partition) lag.Maybe[float64] { return p.Consume })
}

func ratesInWords(partitions []*partition) string {
	produce, consume := rates(partitions)
	// Rates of different stretches can hide a small deficit that the backlog shows.
	if !produce.Known || !consume.Known || consume.Value >= produce.Value && slices.ContainsFunc(partitions, isLosing) {
		return "lag grows from commit to commit"
	}
	return lag.PerSecond(produce.Value) + " in, " + lag.PerSecond(consume.Value) + " out"
}

// deficitFinding fills in what all findings about falling behind have in common.
func (g group) deficitFinding(losing []*partition, f finding) outcome {
	produce, consume := rates(losing)
	f.severity, f.partitions, f.confirmed = warning, losing, f.confirmed && g.Settled && g.plainlyLosing(losing)
	f.evidence = append(f.evidence,
		measured("produce_rate", produce, perSecond),
		measured("consume_rate", consume, perSecond),
		number("pending", pending(losing), "records"))
	return found(f)
}

// plainDeficit is the share of the traffic by which commits must fall short, whatever the doubt of its rate, to be sure.
const plainDeficit = 0.03

func (g group) plainlyLosing(losing []*partition) bool {
	// Without members, one reader may have them all, and more time for these once the others have drained.
	if g.snapshot().Memberless() && len(g.With(forecast.Draining)) > 0 {
		return false
	}
	var least, consume float64
	for _, p := range losing {
		least, consume = least+p.LeastProduce(), consume+p.Consume.Value
	}
	return consume < (1-plainDeficit)*least && slices.ContainsFunc(losing, func(p *partition) bool { return p.PlainlyLosing })
}
