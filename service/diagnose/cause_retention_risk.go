package diagnose

import (
	"fmt"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

var retentionRisk = rule{
	cause:       lagv1.Cause_CAUSE_RETENTION_RISK,
	explainedBy: []*rule{&unsubscribedTopic, &recordsExpired},
	check: func(g group) outcome {
		const soon, imminent = 6 * 3600.0, 15 * 60.0
		first := soon
		atRisk := g.where(func(p *partition) bool {
			loss := g.UntilLoss(p, g.facts).Or(2 * soon)
			first = min(first, loss)
			return loss <= soon
		})
		if len(atRisk) == 0 {
			return g.noRisk()
		}
		severity := warning
		if first <= imminent {
			severity = critical
		}
		lead, command := g.buyTime(atRisk[0].Topic)
		return found(finding{
			severity: severity, partitions: atRisk,
			summary:  fmt.Sprintf("At these rates, retention may start to delete unread records on %s in %s.", lag.List(atRisk), lag.Span(first)),
			advice:   "Buy time first: check that the brokers have the disk, and raise retention.ms, and retention.bytes if it is set. Then deal with the lag. " + lead,
			command:  command,
			evidence: evidence(number("until_loss", first, "s")),
		})
	},
}

func (g group) noRisk() outcome {
	for _, p := range g.where(isBehind) {
		retention, known := g.facts.Retention[p.Topic]
		if !known {
			return notChecked("the retention of topic " + p.Topic + " could not be read")
		}
		room, bySize := g.facts.Room[p.Topic]
		if bySize && !room.Known {
			return notChecked("topic " + p.Topic + " has retention.bytes, and its records were not sized, as happens without Read on it")
		}
		if bySize && !p.Produce.Known {
			return notChecked(fmt.Sprintf("topic %s has retention.bytes, and the traffic on %s is unknown", p.Topic, p))
		}
		if retention > 0 && !p.TimeLag(g.snapshot().At).Known || (retention > 0 || bySize) && !p.Consume.Known {
			return notChecked(fmt.Sprintf("the age of the backlog on %s, or its consume rate, is unknown", p))
		}
	}
	return g.noneAmongReadable()
}
