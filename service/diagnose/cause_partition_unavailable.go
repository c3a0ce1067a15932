package diagnose

import (
	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

var partitionUnavailable = rule{
	cause: lagv1.Cause_CAUSE_PARTITION_UNAVAILABLE,
	check: func(g group) outcome {
		unread := g.where(func(p *partition) bool { return !p.Log.Known })
		f := finding{severity: critical, confirmed: true, partitions: unread}
		var fault lag.Fault
		switch unlisted := g.snapshot().Unlisted; {
		case len(unread) > 0:
			fault, f.summary = unread[0].Fault, lag.List(unread)
		case len(unlisted) > 0:
			fault, f.summary = unlisted[0].Fault, "Topic "+unlisted[0].Topic
		default:
			return ruledOut()
		}
		f.summary += " cannot be read: " + fault.Detail + "."
		f.evidence = evidence(text("error", fault.Detail))
		if fault.Status == lagv1.PartitionStatus_PARTITION_STATUS_DENIED {
			f.severity = warning
			f.advice = "Grant the service Describe on the topic. The consumers themselves may be fine."
			return found(f)
		}
		f.advice = "Check the leader and its replicas. If the broker is healthy, check the network between it and this service. " +
			"To list the partitions that have no leader, or too few replicas in sync:"
		f.command = g.showUnavailable()
		f.scaling = doesNotHelp("no consumer can read what Kafka does not serve")
		return found(f)
	},
}
