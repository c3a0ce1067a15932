package diagnose

import (
	"fmt"
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

var noCommit = rule{
	cause:       lagv1.Cause_CAUSE_NO_COMMIT,
	explainedBy: []*rule{&unsubscribedTopic, &unassignedPartition, &restoringState},
	check: func(g group) outcome {
		uncommitted := lag.Filter(g.withStatus(lagv1.PartitionStatus_PARTITION_STATUS_NO_COMMIT), isBehind)
		if len(uncommitted) == 0 {
			return g.noneAmongReadable()
		}
		// An owner that is not stalled has only yet to make its first commit, and a job between its runs has none.
		severity := info
		if slices.ContainsFunc(uncommitted, func(p *partition) bool { return isStalled(p) || p.Owner == "" && g.Abandoned && !g.Job.Known }) {
			severity = warning
		}
		advice := "A consumer starts there by auto.offset.reset, and with latest it never reads those records. Check that setting, " +
			"that the application commits at all, and whether its commits expired (after 7 idle days by default)."
		var command string
		if g.snapshot().Shares() {
			advice = "Kafka shows a share group's start offset only once a record is acknowledged there. Unless the group's " +
				"share.auto.offset.reset says otherwise, it skips the records from before it began."
		} else if stuck := lag.Filter(uncommitted, func(p *partition) bool { return isStalled(p) && p.Owner != "" }); len(stuck) > 0 {
			advice, command = advice+" Its owner may also keep failing on the first record. To see that record:", g.showRecord(stuck[0])
			if g.onlyOthersCommit(stuck[0]) {
				advice = "Other members commit on that topic and this owner does not, so it may have hung before its first commit: take a thread dump. " + advice
			}
		}
		return found(finding{
			severity: severity, confirmed: slices.ContainsFunc(uncommitted, func(p *partition) bool { return p.Owner == "" && !isStalled(p) || isSurelyStuck(p) }), partitions: uncommitted,
			summary:  fmt.Sprintf("The group has no commit on %s, with %s retained.", lag.List(uncommitted), lag.Plural(pending(uncommitted), "record")),
			advice:   advice,
			command:  command,
			evidence: evidence(number("retained", pending(uncommitted), "records")),
		})
	},
}

func (g group) onlyOthersCommit(p *partition) bool {
	committing := lag.Filter(g.Partitions, func(other *partition) bool { return other.CommittedWithin(g.Options.StallAfter) })
	return !slices.Contains(owners(committing), p.Owner) && slices.Contains(lag.Map(committing, topicOf), p.Topic)
}
