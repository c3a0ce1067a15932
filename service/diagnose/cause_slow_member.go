package diagnose

import (
	"fmt"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

var slowMember = rule{
	cause:       lagv1.Cause_CAUSE_SLOW_MEMBER,
	explainedBy: append([]*rule{&hotPartition, &slowBroker}, deeperThanADeficit...),
	check: func(g group) outcome {
		s := g.stragglers()
		losing := s.losing(false)
		if len(losing) == 0 {
			return g.noDeficit()
		}
		f := finding{
			confirmed: true,
			summary: fmt.Sprintf("%s behind (%s) while others keep up with %s each.",
				g.membersThat(owners(losing), "falls", "fall"), ratesInWords(losing), lag.PerSecond(s.typicalLoad)),
			advice: "Compare its host with the others: CPU throttling, garbage collection, network, version and settings. " +
				"If the lag follows the partitions to a new owner, their records are dearer to handle.",
			evidence: evidence(number("peer_produce_rate", s.typicalLoad, perSecond)),
			scaling:  doesNotHelp("the others have capacity, so mend or replace the slow one"),
		}
		if own := lag.Filter(losing, func(p *partition) bool { return s.typicalOn(p.Topic) == 0 }); lag.Sum(own, produced).Value >= notablePart*lag.Sum(losing, produced).Value {
			f.confirmed, f.scaling = false, scaling{advice: "More consumers help only if the records of " + lag.List(own) + " are dearer to handle than those that the others read."}
		}
		return g.deficitFinding(losing, f)
	},
}
