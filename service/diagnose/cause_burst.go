package diagnose

import (
	"fmt"
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/forecast"
	"github.com/lagquery/lagquery/service/lag"
)

// A backlog left by an outage arrived at the usual rate. One left by a burst arrived much faster:
// where traffic has stopped, faster than it is cleared.
var burst = rule{
	cause:       lagv1.Cause_CAUSE_BURST,
	explainedBy: []*rule{&replay},
	check: func(g group) outcome {
		draining := g.where(isDraining)
		if g.heading() == forecast.Growing && g.Standing == forecast.Draining { // the next peak comes before it clears
			return ruledOut()
		}
		if slices.ContainsFunc(draining, func(p *partition) bool { return !p.WaitKnown }) {
			return notChecked("it is unknown when the backlog arrived")
		}
		var then, busy float64
		for _, p := range draining {
			then, busy = then+p.BacklogRate(), busy+p.BusyRate()
		}
		now, cleared := forecast.Arrivals(draining), forecast.Cleared(draining)
		if len(draining) == 0 || !now.Known || !forecast.IsBurst(then, now.Value) || now.Value == 0 && busy < cleared {
			return g.noDeficit()
		}
		return found(finding{
			severity: info, partitions: draining,
			summary: fmt.Sprintf("A backlog of %s arrived in a burst, and is draining: %s in, %s out.",
				lag.Plural(pending(draining), "record"), lag.PerSecond(now.Value), lag.PerSecond(cleared)),
			advice: "That backlog clears by itself. Add capacity only if bursts must clear sooner.",
			evidence: evidence(number("backlog_arrival_rate", then, perSecond), number("produce_rate", now.Value, perSecond),
				number("pending", pending(draining), "records")),
		})
	},
}
