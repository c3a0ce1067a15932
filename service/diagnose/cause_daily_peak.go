package diagnose

import (
	"fmt"
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/forecast"
	"github.com/lagquery/lagquery/service/lag"
)

// A group that is sized for the day and not for its busiest hours falls behind in them, and catches up after.
var dailyPeak = rule{
	cause:       lagv1.Cause_CAUSE_DAILY_PEAK,
	explainedBy: slices.Concat([]*rule{&trafficSurge, &hotPartition, &slowBroker, &slowMember}, deeperThanADeficit),
	check: func(g group) outcome {
		passing := g.Passing()
		// A backlog that no longer grows may as well be an outage's, unless it is of the usual size.
		peaking := g.where(func(p *partition) bool { return passing[p].Daily() && (isLosing(p) || passing[p].Usual) })
		if len(peaking) == 0 {
			return g.nothingInPastDays()
		}
		// Past days are replayed at today's speed, so they cannot show that the speed itself has dropped.
		yesterday := g.facts.PaceYesterday
		if yesterday.Known && g.Consume().Or(yesterday.Value) <= slowerShare*yesterday.Value {
			return ruledOut()
		}
		var last forecast.Passing
		for _, p := range peaking {
			if passing[p].ETA >= last.ETA {
				last = passing[p]
			}
		}
		produce, consume := rates(peaking)
		what := "This is the daily peak"
		if !slices.ContainsFunc(peaking, func(p *partition) bool { return !isDraining(p) }) {
			what = "This backlog is left from the daily peak"
		}
		return found(finding{
			severity: info, partitions: peaking, confirmed: g.Settled && yesterday.Known && last.Usual && last.Behind == last.Days,
			summary: fmt.Sprintf("%s: %s. At this speed it would have been behind at this hour on %d of the last %s. It should clear by itself %s.",
				what, ratesInWords(peaking), last.Behind, lag.Plural(last.Days, "day"), g.When(last.ETA)),
			advice: "Nothing needs doing if that delay is acceptable. If it is not, add capacity ahead of the peak.",
			evidence: evidence(measured("produce_rate", produce, perSecond), measured("consume_rate", consume, perSecond),
				number("days_behind", last.Behind, "days"), number("days_compared", last.Days, "days"),
				number("clears_in", last.ETA, "s"), number("pending", pending(peaking), "records")),
			scaling: g.scaleOut(),
		})
	},
}

// nothingInPastDays is the outcome of a rule about the usual traffic that found nothing.
func (g group) nothingInPastDays() outcome {
	switch losing := g.where(isLosing); {
	case len(losing) == 0 || g.PastOf(losing) != nil:
		return g.noDeficit()
	case g.Standing == forecast.Frozen:
		return notChecked("past traffic is not looked up while the group is stalled")
	default:
		return notChecked(forecast.WhyPastUnknown)
	}
}

// shortOverADay is the outcome for a group that gains now, but will not get to the end before the traffic returns.
func (g group) shortOverADay() outcome {
	short, mean, capacity := g.Shortfall()
	if short = lag.Filter(short, func(p *partition) bool { return slices.Contains(g.open, p) }); len(short) == 0 {
		return g.noDeficit()
	}
	return found(finding{
		severity: warning, partitions: short,
		summary: fmt.Sprintf("It gains at this hour, but over a whole day %s arrive on %s, and %s can be cleared.", lag.PerSecond(mean), lag.List(short), lag.PerSecond(capacity)),
		advice:  "Add capacity before the traffic returns, or the backlog grows from day to day.",
		evidence: evidence(number("mean_produce_rate", mean, perSecond), number("consume_rate", capacity, perSecond),
			number("pending", pending(short), "records")),
		scaling: g.scaleOut(),
	})
}
