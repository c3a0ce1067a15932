package diagnose

import (
	"fmt"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

var phantomLag = rule{
	cause: lagv1.Cause_CAUSE_PHANTOM_LAG,
	check: func(g group) outcome {
		phantom := g.where(func(p *partition) bool {
			return p.Status() == lagv1.PartitionStatus_PARTITION_STATUS_OK && p.Lag().Value > 0 && p.Pending().Value == 0
		})
		if len(phantom) == 0 {
			if unread := g.where(func(p *partition) bool { return p.Idle() && !p.Scan.Known }); len(unread) > 0 {
				return notChecked("the records on " + lag.List(unread) + " were not read, so they may be only transaction markers")
			}
			return g.noneAmongReadable()
		}
		offsets := lag.Sum(phantom, func(p *partition) lag.Maybe[int64] { return p.Lag() }).Value
		return found(finding{
			severity: info, confirmed: true, partitions: phantom,
			summary: fmt.Sprintf("The lag of %s on %s is only transaction markers, aborted records or compaction gaps.",
				lag.Count(offsets), lag.List(phantom)),
			advice:   "There is nothing to read. Alert on pending, not on lag.",
			evidence: evidence(number("lag", offsets, "offsets")),
		})
	},
}
