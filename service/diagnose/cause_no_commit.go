package diagnose

import (
	"fmt"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

var noCommit = rule{
	cause:       lagv1.Cause_CAUSE_NO_COMMIT,
	explainedBy: []*rule{&unsubscribedTopic, &unassignedPartition},
	check: func(g group) outcome {
		uncommitted := lag.Filter(g.withStatus(lagv1.PartitionStatus_PARTITION_STATUS_NO_COMMIT), isBehind)
		if len(uncommitted) == 0 {
			return g.noneAmongReadable()
		}
		return found(finding{
			severity: warning, confirmed: true, partitions: uncommitted,
			summary: fmt.Sprintf("The group has no commit on %s, which retain %s.", lag.List(uncommitted), lag.Plural(pending(uncommitted), "record")),
			advice: "A consumer starts there by auto.offset.reset, and with latest it never reads those records. Check that setting, " +
				"that the application commits at all, and whether its commits expired (after 7 idle days by default).",
			evidence: evidence(number("retained", pending(uncommitted), "records")),
		})
	},
}
