package diagnose

import (
	"fmt"
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

var offsetBeyondEnd = rule{
	cause: lagv1.Cause_CAUSE_OFFSET_BEYOND_END,
	check: func(g group) outcome {
		beyond := g.withStatus(lagv1.PartitionStatus_PARTITION_STATUS_BEYOND_END)
		if len(beyond) == 0 {
			return g.noneAmongReadable()
		}
		committed, end := beyond[0].Committed.Value, beyond[0].Log.Value.End
		summary := fmt.Sprintf("The commit lies beyond the end of the log on %s (%d against %d).", lag.List(beyond), committed, end)
		if committed <= end {
			summary = fmt.Sprintf("On %s, %s.", lag.List(beyond), beyond[0].Detail())
		}
		var first string
		if !slices.ContainsFunc(beyond, func(p *partition) bool { return p.Committed.Value != p.Log.Value.End+1 || p.Owner == "" }) {
			first = "It is just one past the end, so first check whether the application adds one to an offset that is already the next. "
		}
		return found(finding{
			severity: critical, confirmed: true, partitions: beyond,
			summary: summary,
			advice: first + "The topic was recreated or truncated, or offsets were copied from another cluster. A consumer that starts now falls " +
				"back on auto.offset.reset; one that starts after the log passes the commit may skip records without a word. " +
				"Stop the group and set its offsets deliberately.",
			evidence: evidence(number("committed_offset", committed, "offset"), number("end_offset", end, "offset")),
			scaling:  doesNotHelp("the commit is wrong, not slow"),
		})
	},
}
