package diagnose

import (
	"fmt"
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

func heldTooLong(p *partition) bool { return p.Held && isStalled(p) }

var openTransaction = rule{
	cause:       lagv1.Cause_CAUSE_OPEN_TRANSACTION,
	explainedBy: []*rule{&noMembers},
	check: func(g group) outcome {
		held := g.where(heldTooLong)
		if len(held) == 0 {
			// Where some of them keep committing, those are the group's own transactions, in flight.
			unstable := g.where(func(p *partition) bool { return slices.Contains(g.facts.Unstable, p.TopicPartition) })
			if stalled := lag.Filter(unstable, isStalled); len(stalled) > 0 && !g.movedSince(stalled, unstable) {
				return g.commitInTransaction(stalled)
			}
			if ageless := g.where(func(p *partition) bool { return p.Held && isUnjudged(p) }); len(ageless) > 0 {
				return notChecked("a transaction is open on " + lag.List(ageless) + ", and its age is unknown")
			}
			if young := g.where((*partition).HeldBack); len(young) > 0 {
				return notChecked(fmt.Sprintf("a transaction has held back %s for %s, which is less than stall_after", lag.List(young), span(young[0].Waited)))
			}
			return g.noneAmongReadable()
		}
		p := held[0]
		proof, whose := evidence(number("last_stable_offset", p.Log.Value.Stable, "offset")), ""
		age := p.Waited.Seconds()
		if txn, known := g.facts.Transactions[p.TopicPartition]; known {
			whose = fmt.Sprintf(" of producer %d", txn.ProducerID)
			if txn.ID != "" {
				whose += " (" + lag.Name(txn.ID) + ")"
			}
			if !txn.Started.IsZero() {
				age = max(0, g.snapshot().At.Sub(txn.Started).Seconds())
			}
			// As text: producer ids do not fit a double.
			proof = append(proof, text("producer_id", fmt.Sprint(txn.ProducerID)), text("transactional_id", txn.ID))
		}
		return stallFinding(held, finding{
			summary: fmt.Sprintf("A transaction%s, open for %s, hides %s on %s from read_committed consumers.",
				whose, lag.Span(age), lag.Plural(pending(held), "record"), lag.List(held)),
			advice: "The consumer is waiting correctly. Have the producer commit or abort; restarting it with the same transactional.id aborts. " +
				"If it outlives transaction.timeout.ms it is hanging, and must be aborted by hand. To check:",
			command:  g.findHanging(p),
			evidence: append(proof, number("transaction_age", age, "s")),
			scaling:  doesNotHelp("no read_committed consumer can pass an open transaction"),
		})
	},
}

// commitInTransaction is never confirmed: one look can also catch a transaction of the group's own, on its way to an abort.
func (g group) commitInTransaction(unstable []*partition) outcome {
	result := stallFinding(unstable, finding{
		summary: fmt.Sprintf("An open transaction holds the group's next commit on %s, and %s wait there.", lag.List(unstable), lag.Plural(pending(unstable), "record")),
		advice: "Until it ends, Kafka gives no new member those offsets. If its producer has died, it lasts until transaction.timeout.ms, " +
			"or until another starts with the same transactional.id. Look for an old one that is Ongoing:",
		command: g.command("kafka-transactions.sh", "list"),
		scaling: doesNotHelp("they could not fetch their offsets either"),
	})
	result.finding.confirmed = false
	return result
}
