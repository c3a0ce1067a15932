package forecast

import (
	"cmp"
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// transactions is how long a topic's producers keep one open, and so hide its records from a read_committed consumer.
type transactions struct {
	// Kafka keeps no past of the stable offset. So until one is seen to end, assumed is a producer's default timeout.
	seen, assumed time.Duration
}

// transactionsOf goes by the one that is open, and by the last move of the stable offset.
func transactionsOf(t timeline) transactions {
	stables := t.track.Stables
	_, opened := t.written(t.Log.Value.Stable)
	open := t.now.Sub(opened)
	if n := len(stables); n > 1 && t.now.Sub(stables[n-1].By) <= longestTransaction {
		_, first := t.written(stables[n-2].Offset)
		last := stables[n-1].After.Sub(first)
		return transactions{last, max(last, open)}
	}
	switch {
	case open <= lateSlack:
		return transactions{}
	case open > transactionTimeout: // more likely one that hangs than one of many
		return transactions{assumed: open}
	default:
		return transactions{open, transactionTimeout}
	}
}

// allowForTransactions lets one partition of a topic speak for the others, as they have the same producers.
func allowForTransactions(topic []*Partition) {
	var x transactions
	for _, p := range topic {
		if own := transactionsOf(p.past); p.past.readsCommitted() && own.assumed <= longestTransaction {
			x = transactions{max(x.seen, own.seen), max(x.assumed, own.assumed)}
		}
	}
	if x.assumed == 0 {
		return
	}
	hidden := lag.Map(topic, func(p *Partition) time.Duration { return p.past.hiddenBy(x) })
	most := slices.Max(hidden)
	for i, p := range topic { // one with no past to go by must not seem left behind by the others
		p.past.transactions, p.past.hidden = x, cmp.Or(hidden[i], most)
	}
}

// hiddenBy is how much of a record's wait they account for: no more than records waited before the present one can have begun.
func (t timeline) hiddenBy(x transactions) (hidden time.Duration) {
	for _, c := range lag.Later(t.track.Commits, t.now.Add(-longestWindow)) {
		if t.now.Sub(c.By) > x.assumed && !c.Jump {
			_, written := t.written(c.From)
			hidden = max(hidden, c.By.Sub(written))
		}
	}
	return min(hidden, x.assumed)
}

// released is until when a transaction may have hidden the record at an offset. A bulk load is a backlog, hidden or not.
func (t timeline) released(offset int64) lag.Time {
	if t.hidden == 0 {
		return 0
	}
	usual := t.in.rate.Value.perSecond*t.hidden.Seconds() + t.in.rate.Value.turn
	_, own := t.written(offset)
	_, beyond := t.written(offset + int64(burstFactor*usual) + smallBurst)
	return min(own.Add(t.hidden), beyond)
}

// awaitsTransaction holds where only the end of one would show whether the records that wait are a backlog.
func (p *Partition) awaitsTransaction() bool {
	t := p.past
	if p.position.backlog && t.transactions.assumed == 0 { // it may have only just opened
		return p.Blocked().Value > 0 && t.watched() < briefLook && len(t.track.Stables) == 1
	}
	return p.Standing == AtEnd && p.waiting() > strayOffsets && t.hidden > t.transactions.seen && len(t.track.Stables) == 1
}
