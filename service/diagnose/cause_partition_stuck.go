package diagnose

import (
	"fmt"
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// A frozen commit matters only while records wait, so an idle partition never matches.
var partitionStuck = rule{
	cause:       lagv1.Cause_CAUSE_PARTITION_STUCK,
	explainedBy: append([]*rule{&commitsStopped, &memberStuck}, deeperThanAStall...),
	check: func(g group) outcome {
		stalled := g.where(isStalled)
		if pinned := g.where(g.pinned); len(pinned) > 0 && !slices.ContainsFunc(stalled, func(p *partition) bool { return !g.pinned(p) }) {
			return g.pinnedFinding(pinned)
		}
		if len(stalled) == 0 {
			return g.noStall()
		}
		p, advice := stalled[0], "Search the owner's logs for a record that fails again and again, a blocked worker or a paused partition. To see the record:"
		if p.Owner == "" {
			advice = "Kafka does not show who reads it, so first check that the process for that partition still runs. " + advice
		}
		if g.joined(p) {
			advice = "Its task reads another topic too, and takes both in order of time, so it may only be waiting out max.task.idle.ms. " + advice
		}
		return stallFinding(stalled, finding{
			summary: fmt.Sprintf("The commit has been frozen %s on %s, with %s waiting.",
				forAtLeast(shortestStall(stalled)), atOffsets(stalled), lag.Plural(pending(stalled), "record")),
			advice:   advice,
			command:  g.showRecord(p),
			evidence: evidence(number("committed_offset", p.StoredOffset(), "offset")),
			scaling:  doesNotHelp("the partition's next owner would start at the same offset"),
		})
	},
}

func (g group) joined(p *partition) bool {
	s := g.snapshot()
	return slices.ContainsFunc(g.Partitions, func(other *partition) bool {
		return other != p && s.TaskOf(other.TopicPartition) == s.TaskOf(p.TopicPartition)
	})
}
