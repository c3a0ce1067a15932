package diagnose

import (
	"fmt"
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

var unsubscribedTopic = rule{
	cause: lagv1.Cause_CAUSE_UNSUBSCRIBED_TOPIC,
	check: func(g group) outcome {
		if !g.stable() {
			return g.withoutAssignments()
		}
		var topics []string
		var unwanted []*partition
		for topic, partitions := range lag.GroupBy(g.open, func(p *partition) string { return p.Topic }) {
			if g.snapshot().Subscribed(topic) == lag.Some(false) {
				topics, unwanted = append(topics, topic), append(unwanted, partitions...)
			}
		}
		if len(unwanted) == 0 {
			return ruledOut()
		}
		slices.Sort(topics)
		slices.SortFunc(unwanted, func(a, b *partition) int { return a.Compare(b.TopicPartition) })
		f := finding{
			severity: info, confirmed: true, partitions: unwanted,
			summary: fmt.Sprintf("No member subscribes to %s, where %s pending.", lag.List(topics), areWaiting(unwanted)),
			advice: "If the group should read it, check the members' subscriptions. " +
				"If it has stopped on purpose, pass exclude_topics, or remove the old commits:",
			command:  g.deleteCommits(topics),
			evidence: evidence(number("pending", pending(unwanted), "records")),
		}
		if pending(unwanted) > 0 {
			f.severity, f.scaling = warning, doesNotHelp("they would not subscribe to it either")
		}
		return found(f)
	},
}

func areWaiting(partitions []*partition) string {
	if n := pending(partitions); n != 1 {
		return lag.Count(n) + " records are"
	}
	return "1 record is"
}
