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
		var standbys int
		for _, m := range members {
			if !m.OwnsAny() {
				idle, standbys = append(idle, m.ID), standbys+m.Standbys
			}
		}
		advice := "They are only standbys. Remove them, or add partitions if the group needs more parallelism."
		switch {
		case len(idle) == 0, g.snapshot().Shares(): // which gives every member a partition at its next heartbeat
			return ruledOut()
		case len(idle) == len(members):
			advice = "No member reads anything. Check the topics that they subscribe to, and restart them if they started before a topic existed."
		case g.limitedByRange():
			advice = "The range assignor deals each topic from the same member. If the group needs more parallelism, switch to cooperative-sticky or uniform, unless it joins topics by partition."
		case standbys > 0:
			advice = "These Streams threads hold " + lag.Plural(standbys, "standby task") + ". Keep them: they spare a failover the restoring of state."
		case g.snapshot().Streams():
			advice = "There are more Streams threads than tasks. Idle ones may hold standbys, so check num.standby.replicas before you remove any."
		}
		return found(finding{
			severity: info, confirmed: true, members: idle,
			summary:  fmt.Sprintf("The group has %s, %d of them without a partition.", lag.Plural(len(members), "member"), len(idle)),
			advice:   advice,
			evidence: evidence(number("idle_members", len(idle), ""), number("members", len(members), "")),
		})
	},
}
