package diagnose

import (
	"fmt"
	"slices"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// On an idle topic the habit cannot be watched, but every partition resting one short gives it away.
var commitOffByOne = rule{
	cause:       lagv1.Cause_CAUSE_COMMIT_OFF_BY_ONE,
	explainedBy: []*rule{&noMembers, &unsubscribedTopic},
	check: func(g group) outcome {
		short := g.where(func(p *partition) bool { return p.OneShort && !p.Behind() })
		watched := len(short) > 0
		if used := g.where(func(p *partition) bool { return p.Log.Value.End > 0 }); !watched && len(used) > 1 &&
			!slices.ContainsFunc(used, func(p *partition) bool {
				return !p.Idle() || !isStalled(p) && p.Waited < time.Minute || !p.Committed.Known || p.Pending().Value != 1 || p.Share != nil
			}) {
			short = used
		}
		if len(short) == 0 {
			return g.noneAmongReadable()
		}
		advice := "The application probably commits the offset of the last record that it handled. Commit that offset plus one, " +
			"or the record is handled again after every restart."
		severity := warning
		if short[0].ReadDenied {
			severity = info
			advice += " It could also be a transaction marker, which the service needs Read on the topic to tell."
		}
		return found(finding{
			severity: severity, confirmed: watched && short[0].Scan.Known, partitions: short,
			summary:  fmt.Sprintf("Commits rest exactly one record short of the end on %s.", lag.List(short)),
			advice:   advice,
			evidence: evidence(number("partitions_one_short", len(short), "partitions")),
			scaling:  doesNotHelp("the records are probably handled already"),
		})
	},
}
