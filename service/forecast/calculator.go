package forecast

import (
	"fmt"
	"math"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// Figures are what a caller typed: finite, and not negative. Rates are per second, and spans in seconds.
type Figures struct {
	Backlog, Produce, Consume float64
	Consumers, Partitions     lag.Maybe[int32]
	Retention, Target         lag.Maybe[float64]
}

// Calculate applies the forecast's arithmetic to figures, taking the load to be evenly spread.
func Calculate(in Figures) *lagv1.CalculateCatchUpResponse {
	surplus := in.Consume - in.Produce
	delay := timeToDrain(in.Backlog, in.Produce)
	out := &lagv1.CalculateCatchUpResponse{
		SurplusRate:  surplus,
		Margin:       margin(in.Produce, in.Consume).Ptr(),
		DelaySeconds: delay.Ptr(),
	}
	eta := timeToDrain(in.Backlog, surplus)
	switch {
	case in.Backlog == 0 && surplus >= 0:
		out.Outcome, out.EtaSeconds, out.Summary = outcomeOf[AtEnd], new(0.0), "Caught up."
	case in.Consume == 0:
		out.Outcome, out.Summary = outcomeOf[Frozen], "Stalled: nothing is consumed."
	case surplus <= 0 || !eta.Known:
		out.Outcome = outcomeOf[Growing]
		out.Summary = fmt.Sprintf("Never catches up: %s arrive and %s are consumed.", lag.PerSecond(in.Produce), lag.PerSecond(in.Consume))
	default:
		out.Outcome, out.EtaSeconds = outcomeOf[Draining], eta.Ptr()
		out.Summary = fmt.Sprintf("Catches up in %s, on a surplus of %s.", lag.Span(eta.Value), lag.PerSecond(surplus))
	}
	if in.Retention.Known && delay.Known && out.Outcome != outcomeOf[AtEnd] {
		if loss := untilTooOld(in.Retention.Value, delay.Value, in.Produce, in.Consume); loss.Known {
			out.SecondsUntilLoss = loss.Ptr()
			out.Summary += " Retention " + deletesInWords(loss.Value) + "."
		}
	}
	if in.Consumers.Known && in.Partitions.Known {
		out.IdleConsumers = new(max(0, in.Consumers.Value-in.Partitions.Value))
	}
	if in.Target.Known {
		in.reach(out)
	}
	return out
}

func deletesInWords(seconds float64) string {
	if seconds == 0 {
		return "is already deleting unread records"
	}
	return "deletes unread records in " + lag.Span(seconds)
}

func (in Figures) reach(out *lagv1.CalculateCatchUpResponse) {
	required := lag.Finite(in.Produce+in.Backlog/in.Target.Value, true)
	if out.RequiredConsumeRate = required.Ptr(); !required.Known {
		return
	}
	out.Summary += fmt.Sprintf(" Catching up in %s takes %s", lag.Span(in.Target.Value), lag.PerSecond(required.Value))
	if in.Consumers.Known && in.Consume > 0 {
		most := in.Partitions.Or(math.MaxInt32)
		each := in.Consume / float64(min(in.Consumers.Value, most))
		if needed := max(1, math.Ceil(required.Value/each-1e-9)); needed <= float64(most) {
			out.ConsumersNeeded = new(int32(needed))
			out.Summary += ", or " + lag.Plural(int(needed), "consumer")
			// The busiest has a whole number of partitions.
			if whole := math.Ceil(float64(most) / math.Floor(float64(most)*each/required.Value+1e-9)); in.Partitions.Known && whole > needed {
				out.Summary += fmt.Sprintf(" if they share the load evenly. As partitions cannot be split, use %.0f", whole)
			}
		} else {
			out.Summary += ", which needs more consumers than there are partitions"
		}
	}
	out.Summary += "."
}
