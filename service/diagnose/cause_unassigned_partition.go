package diagnose

import (
	"fmt"
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

var unassignedPartition = rule{
	cause:       lagv1.Cause_CAUSE_UNASSIGNED_PARTITION,
	explainedBy: []*rule{&rebalanceLoop, &unsubscribedTopic},
	check: func(g group) outcome {
		if !g.stable() {
			return g.withoutAssignments()
		}
		orphans := g.where(func(p *partition) bool { return p.Owner == "" })
		if len(orphans) == 0 {
			return ruledOut()
		}
		severity := warning
		if slices.ContainsFunc(orphans, isStalled) {
			severity = critical
		}
		advice := "Members notice new partitions only when they refresh metadata (metadata.max.age.ms, 5 minutes by default). " +
			"If it lasts longer, restart one member to force a rebalance, and check any custom assignor."
		if fresh := lag.Filter(orphans, func(p *partition) bool { return !p.Committed.Known && p.Behind() }); len(fresh) > 0 && !g.snapshot().Shares() {
			advice = fmt.Sprintf("The group has no commit on %s. With auto.offset.reset=latest, most clients' default, the first owner will skip the records there. "+
				"To keep them, stop the consumers and reset those partitions to their earliest offsets. ", lag.List(fresh)) + advice
		}
		return found(finding{
			severity: severity, confirmed: true, partitions: orphans,
			summary:  fmt.Sprintf("The group is stable, yet nobody owns %s, where %s pending.", lag.List(orphans), areWaiting(orphans)),
			advice:   advice,
			evidence: evidence(number("pending", pending(orphans), "records")),
			scaling:  doesNotHelp("the partition needs a rebalance, not capacity"),
		})
	},
}
