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
		larger, of := s.largerShare(m).Value, ""
		advice := "Choose a member count that divides the partitions evenly. "
		switch {
		case larger.topic != "":
			of = " of " + lag.Name(larger.topic)
			advice += "It gets no more records in all, so either that topic's records take longer to handle or the member is slow: compare its host with the others."
		case g.snapshot().Streams():
			advice += "Kafka Streams deals out tasks by their number, whatever their load."
		case s.ownsMore(m):
			advice += "With several topics, the range assignor loads the first members most: cooperative-sticky and uniform do not."
		default:
			advice = "It has no more partitions than the others, but busier ones, and assignors count only partitions. Check the producers' keys and partitioner."
		}
		peers := "a typical member gets " + lag.PerSecond(larger.typical)
		if larger.typical == 0 {
			peers = "those that keep up get none of it"
		}
		return g.deficitFinding(losing, finding{
			confirmed: larger.topic == "",
			summary: fmt.Sprintf("%s behind on a larger share%s: %s on %s, where %s.",
				g.membersThat([]string{m.ID}, "falls", "fall"), of, lag.PerSecond(larger.own), lag.Plural(larger.partitions, "partition"), peers),
			advice:   advice,
			evidence: evidence(number("partitions_owned", larger.partitions, "partitions"), number("peer_produce_rate", larger.typical, perSecond)),
			scaling:  g.scaleOut(),
		})
	},
}
