package diagnose

import (
	"fmt"
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

var slowBroker = rule{
	cause:       lagv1.Cause_CAUSE_SLOW_BROKER,
	explainedBy: append([]*rule{&hotPartition}, deeperThanADeficit...),
	check: func(g group) outcome {
		losing := g.where(isLosing)
		if len(losing) < 2 {
			return g.noDeficit()
		}
		leader, affected, interval := losing[0].Leader, owners(losing), lag.Seconds(g.Interval().Value)
		led := g.where(func(p *partition) bool { return p.Leader == leader && hasTraffic(p) })
		// In a slow poll loop all partitions wait, and those whose turn comes last are only the first to show it.
		fine := g.where(func(p *partition) bool {
			return p.Leader != leader && hasTraffic(p) && isCaughtUp(p) && p.Waited-interval < losing[0].Waited/4
		})
		// Unless an affected member does well on another broker, the members may just as well be slow.
		ownersFineElsewhere := slices.ContainsFunc(fine, func(p *partition) bool { return p.Owner == "" || slices.Contains(affected, p.Owner) })
		if slices.ContainsFunc(losing, func(p *partition) bool { return p.Leader != leader }) || 4*len(losing) < 3*len(led) ||
			!ownersFineElsewhere && (len(affected) < 2 || len(fine) == 0) {
			return g.noDeficit()
		}
		return g.deficitFinding(losing, finding{
			confirmed: ownersFineElsewhere && len(affected) > 1,
			summary:   fmt.Sprintf("Only partitions led by broker %d fall behind (%s): %s.", leader.Value, lag.List(losing), ratesInWords(losing)),
			advice: "Check that broker's fetch latency, disk and network, and any quota that it applies. " +
				"Moving leadership off it shows quickly whether it is the cause.",
			evidence: evidence(number("leader_id", leader.Value, "")),
			scaling:  doesNotHelp("they would fetch from the same broker"),
		})
	},
}
