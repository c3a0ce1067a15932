package diagnose

import (
	"fmt"
	"slices"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// freshLoss is for how long a loss outranks what is wrong now.
const freshLoss = time.Hour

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
		if !slices.ContainsFunc(expired, func(p *partition) bool { return p.Lost() > 1 || p.Pending().Value > 0 }) {
			return found(finding{
				severity: info, partitions: expired,
				summary:  fmt.Sprintf("Retention deleted the last offset of %s before it was committed. It may have been only a transaction marker.", lag.List(expired)),
				advice:   "If the topic's producers use transactions, no record was lost, and partition_slack=1 lets a gate pass. If they do not, one was.",
				evidence: evidence(number("expired", lost, "offsets")),
			})
		}
		if ago := slices.Min(lag.Map(expired, (*partition).LostAgo)); ago > freshLoss {
			return found(finding{
				severity: info, confirmed: true, partitions: expired,
				summary:  fmt.Sprintf("The group skipped %s on %s that retention had deleted, the last of them %s ago.", lag.Plural(lost, "offset"), lag.List(expired), span(ago)),
				advice:   "None are being lost now. Recover those records from their source, if nobody has.",
				evidence: evidence(number("expired", lost, "offsets")),
			})
		}
		resumes := "The consumer resumes by auto.offset.reset, and with latest it skips what is still retained too."
		if g.snapshot().Shares() {
			resumes = "The group goes on from the oldest record that is left."
		}
		sure := slices.ContainsFunc(expired, func(p *partition) bool {
			return p.Lost() > lag.MostMarkers || p.Pending().Value > 0 || p.Expired().Or(0) == 0
		})
		if !sure {
			resumes += " So few at the end of a log may have been only transaction markers."
		}
		return found(finding{
			severity: critical, confirmed: sure, partitions: expired,
			summary:  fmt.Sprintf("Retention deleted %s on %s before the group had committed them.", lag.Plural(lost, "offset"), lag.List(expired)),
			advice:   "Raise retention.ms or retention.bytes now to stop further loss. " + resumes + " Recover the lost records from their source.",
			evidence: evidence(number("expired", lost, "offsets")),
		})
	},
}
