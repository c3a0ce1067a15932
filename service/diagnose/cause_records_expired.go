package diagnose

import (
	"fmt"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// Lost records are worth knowing of whatever caused the lag, so nothing hides this.
var recordsExpired = rule{
	cause:       lagv1.Cause_CAUSE_RECORDS_EXPIRED,
	explainedBy: []*rule{&unsubscribedTopic},
	check: func(g group) outcome {
		expired := g.where(func(p *partition) bool { return p.Lost() > 0 })
		if len(expired) == 0 {
			return g.noneAmongReadable()
		}
		var lost int64
		for _, p := range expired {
			lost += p.Lost()
		}
		return found(finding{
			severity: critical, confirmed: true, partitions: expired,
			summary: fmt.Sprintf("Retention deleted %s on %s before the group had committed them.", lag.Plural(lost, "offset"), lag.List(expired)),
			advice: "Raise retention.ms or retention.bytes now to stop further loss. The consumer resumes by auto.offset.reset, " +
				"and with latest it skips what is still retained too. Recover the lost records from their source.",
			evidence: evidence(number("expired", lost, "offsets")),
		})
	},
}
