package diagnose

import (
	"fmt"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

var memberStuck = rule{
	cause:       lagv1.Cause_CAUSE_MEMBER_STUCK,
	explainedBy: append([]*rule{&commitsStopped}, deeperThanAStall...),
	check: func(g group) outcome {
		var stalled []*partition
		for _, m := range g.Members {
			own := g.where(func(p *partition) bool { return p.Owner == m.ID && isStalled(p) })
			if m.ID != "" && g.allFrozen(own, m.Partitions) {
				stalled = append(stalled, own...)
			}
		}
		if len(stalled) == 0 {
			return g.noStall()
		}
		return stallFinding(stalled, finding{
			summary: fmt.Sprintf("Member %s has not committed for at least %s on %s, with %s waiting.", g.describeMembers(owners(stalled)),
				lag.Span(shortestStall(stalled)), lag.List(stalled), lag.Plural(pending(stalled), "record")),
			advice: "It still heartbeats, so Kafka leaves its partitions with it. Take a thread dump, then restart it. If the stall " +
				"follows a partition to its next owner, the record at that commit is the cause.",
			evidence: evidence(number("committed_offset", stalled[0].Committed.Value, "offset")),
			scaling:  doesNotHelp("one member is stuck, and would keep some partitions"),
		})
	},
}
