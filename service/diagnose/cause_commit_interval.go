package diagnose

import (
	"fmt"
	"math"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/forecast"
	"github.com/lagquery/lagquery/service/lag"
)

// Lag is measured from commits, so between two of them it climbs however well the consumer does.
var commitInterval = rule{
	cause:       lagv1.Cause_CAUSE_COMMIT_INTERVAL,
	explainedBy: []*rule{&commitOffByOne, &periodicJob},
	check: func(g group) outcome {
		busy := g.where(func(p *partition) bool { return hasTraffic(p) && p.Committing() && !p.Held })
		if g.Standing != forecast.AtEnd || len(busy) == 0 || len(g.where((*partition).HeldBack)) > 0 {
			return g.noDeficit()
		}
		interval := g.IntervalOn(busy)
		if !interval.Known {
			return found(finding{
				severity: info, partitions: busy,
				summary:  "The one commit that was seen landed at the end of the log, so lag is only what has arrived since.",
				advice:   "Ask again after the next commit to learn how high lag swings.",
				evidence: evidence(number("pending", pending(busy), "records")),
			})
		}
		const inFlight = 1.5 // seconds of traffic that may be fetched and not yet handled
		produce, _ := rates(busy)
		ceiling := produce.Value * interval.Value
		if float64(pending(busy)) > 1.25*ceiling+inFlight*produce.Value+float64(2*len(busy)) {
			return ruledOut()
		}
		return found(finding{
			severity: info, confirmed: g.Settled, partitions: busy,
			summary: fmt.Sprintf("Lag swings up to about %s because the group commits every %s while %s arrive.",
				lag.Count(int64(max(1, math.Round(ceiling)))), lag.Span(interval.Value), lag.PerSecond(produce.Value)),
			advice: "This much lag is no backlog. Set lag alerts above that figure, or alert on time lag.",
			evidence: evidence(number("commit_interval", interval.Value, "s"), number("produce_rate", produce.Value, perSecond),
				number("expected_peak_lag", ceiling, "records")),
		})
	},
}
