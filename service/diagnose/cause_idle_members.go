package diagnose

import (
	"fmt"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

var idleMembers = rule{
	cause: lagv1.Cause_CAUSE_IDLE_MEMBERS,
	check: func(g group) outcome {
		if !g.stable() {
			return g.withoutAssignments()
		}
		members := g.snapshot().Members
		var idle []string
		for _, m := range members {
			if !m.OwnsAny() {
				idle = append(idle, m.ID)
			}
		}
		if len(idle) == 0 {
			return ruledOut()
		}
		return found(finding{
			severity: info, confirmed: true, members: idle,
			summary:  fmt.Sprintf("The group has %s, %d of them without a partition.", lag.Plural(len(members), "member"), len(idle)),
			advice:   "They are only standbys. Remove them, or add partitions if the group needs more parallelism.",
			evidence: evidence(number("idle_members", len(idle), ""), number("members", len(members), "")),
		})
	},
}
