package diagnose

import (
	"fmt"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// Whatever falls behind with no narrower explanation is short of capacity.
var underCapacity = rule{
	cause:       lagv1.Cause_CAUSE_UNDER_CAPACITY,
	explainedBy: append([]*rule{&hotPartition, &slowBroker, &unevenAssignment, &slowMember, &trafficSurge, &dailyPeak}, deeperThanADeficit...),
	check: func(g group) outcome {
		losing := g.where(isLosing)
		if len(losing) == 0 {
			return g.shortOverADay()
		}
		return g.deficitFinding(losing, finding{
			confirmed: 2*len(losing) > len(g.where(hasTraffic)),
			summary: fmt.Sprintf("Commits move, but more slowly than records arrive on %d of %s: %s.",
				len(losing), lag.Plural(len(g.Partitions), "partition"), ratesInWords(losing)),
			advice: "Offsets cannot tell a slow handler from a slow database, or from a quota that others share. Check the time spent per record, " +
				"downstream latency and the consumers' fetch-throttle-time; then add capacity where it is short.",
			evidence: evidence(number("members", len(g.snapshot().Members), ""), number("useful_consumers", g.snapshot().UsefulConsumers(), "")),
			scaling:  g.scaleOut(),
		})
	},
}
