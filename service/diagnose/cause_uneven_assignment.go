package diagnose

import (
	"fmt"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

var unevenAssignment = rule{
	cause:       lagv1.Cause_CAUSE_UNEVEN_ASSIGNMENT,
	explainedBy: append([]*rule{&hotPartition, &slowBroker}, deeperThanADeficit...),
	check: func(g group) outcome {
		s := g.stragglers()
		losing := s.losing(true)
		if len(losing) == 0 {
			return g.noDeficit()
		}
		m := g.member(losing[0].Owner)
		return g.deficitFinding(losing, finding{
			confirmed: true,
			summary: fmt.Sprintf("%s behind on a larger share: %s on %s, where a typical member gets %s.",
				g.membersThat([]string{m.ID}, "falls", "fall"), lag.PerSecond(m.Produce.Value), lag.Plural(len(m.Partitions), "partition"), lag.PerSecond(s.typicalLoad)),
			advice: "Choose a member count that divides the partitions evenly. With several topics, the range assignor loads " +
				"the first members most: cooperative-sticky and uniform do not.",
			evidence: evidence(number("partitions_owned", len(m.Partitions), "partitions"), number("peer_produce_rate", s.typicalLoad, perSecond)),
			scaling:  g.scaleOut(),
		})
	},
}
