package diagnose

import (
	"fmt"
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/forecast"
	"github.com/lagquery/lagquery/service/lag"
)

// A deliberate delay and exactly enough capacity look alike, until a change in the traffic reaches the consumer.
var steadyDelay = rule{
	cause:       lagv1.Cause_CAUSE_STEADY_DELAY,
	explainedBy: append([]*rule{&dailyPeak}, deeperThanADeficit...),
	check: func(g group) outcome {
		steady := g.where(func(p *partition) bool { return p.Standing == forecast.Steady })
		if len(steady) == 0 {
			return g.noDeficit()
		}
		produce, consume := rates(steady)
		f := finding{
			severity: info, partitions: steady, confirmed: g.Settled,
			summary: fmt.Sprintf("Commits hold a distance of about %s on %s: %s.", span(forecast.Farthest(steady)), lag.List(steady), ratesInWords(steady)),
			advice: "Either the application delays records on purpose, as for retries, or it has exactly enough capacity and none for its backlog. " +
				"If its code has no such delay, add capacity.",
			evidence: evidence(number("distance", forecast.Farthest(steady).Seconds(), "s"), measured("produce_rate", produce, perSecond),
				measured("consume_rate", consume, perSecond), number("pending", pending(steady), "records")),
			scaling: scaling{advice: "More consumers help only if the delay is not deliberate."},
		}
		if !slices.ContainsFunc(steady, func(p *partition) bool { return !p.FollowsTraffic }) {
			f.advice = "It kept that distance while the traffic changed, so the delay is deliberate. Set time lag alerts above it."
			f.scaling = doesNotHelp("each would wait as long")
		} else if g.Otherwise() != g.Standing {
			f.confirmed, f.advice = false, "Either the application delays records on purpose, as for retries, or it had exactly enough capacity until the traffic changed. "+
				"If its code has no such delay, go by the rates, and add capacity where more arrives than is cleared."
		}
		return found(f)
	},
}
