package diagnose

import (
	"fmt"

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
