package diagnose

import (
	"fmt"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// Lag is measured from commits, so between two of them it climbs however well the consumer does.
var commitInterval = rule{
	cause:       lagv1.Cause_CAUSE_COMMIT_INTERVAL,
	explainedBy: []*rule{&commitOffByOne},
	check: func(g group) outcome {
		busy := g.where(func(p *partition) bool { return hasTraffic(p) && p.Committing() && !p.Held })
		if g.Outcome != lagv1.Outcome_OUTCOME_CAUGHT_UP || len(busy) == 0 {
			return g.noDeficit()
		}
		if !g.Interval.Known {
			return found(finding{
				severity: info, partitions: busy,
				summary:  "The one commit that was seen landed at the end of the log, so lag is only what has arrived since.",
				advice:   "Nothing is wrong. Ask again after the next commit to learn how high lag swings.",
				evidence: evidence(number("pending", pending(busy), "records")),
			})
		}
		const inFlight = 1.5 // seconds of traffic that may be fetched and not yet handled
		produce, _ := g.rates(busy)
		ceiling := produce.Value * g.Interval.Value
		if float64(pending(busy)) > 1.25*ceiling+inFlight*produce.Value+float64(2*len(busy)) {
			return ruledOut()
		}
		return found(finding{
			severity: info, confirmed: g.Settled, partitions: busy,
			summary: fmt.Sprintf("Lag swings up to about %.0f because the group commits every %s while %s arrive.",
				ceiling, lag.Span(g.Interval.Value), lag.PerSecond(produce.Value)),
			advice: "Nothing is wrong. Set lag alerts above that figure, or alert on time lag.",
			evidence: evidence(number("commit_interval", g.Interval.Value, "s"), number("produce_rate", produce.Value, perSecond),
				number("expected_peak_lag", ceiling, "records")),
		})
	},
}
