package forecast

import (
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// hiding is for how long transactions keep a topic's records from a read_committed consumer as a rule.
// A consumer that keeps up is never further behind than that.
type hiding struct {
	// least has been seen. Kafka keeps no past of the stable offset, so until a transaction ends, most is a producer's default timeout.
	least, most time.Duration
}

// hidingOf goes by the last transaction that was seen to end, and by the one that is open.
func hidingOf(t timeline) (h hiding) {
	stables := t.track.Stables
	_, opened := t.written(t.Log.Value.Stable)
	if h.least = t.now.Sub(opened); !t.readsCommitted() || h.least > longestTransaction {
		return hiding{}
	}
	if n := len(stables); n > 1 {
		_, first := t.written(stables[n-2].Offset)
		if last := stables[n-1].After.Sub(first); max(last, t.now.Sub(stables[n-1].By)) <= longestTransaction {
			h.least = max(h.least, last)
		}
	} else if t.Blocked().Value > 0 && h.least > lateSlack {
		h.most = transactionTimeout
	}
	return hiding{h.least, max(h.least, h.most)}
}

// hidingByTopic lets one partition speak for the others, as they have the same producers.
func hidingByTopic(partitions []*Partition) map[string]hiding {
	byTopic := map[string]hiding{}
	for _, p := range lag.Filter(partitions, isReadable) {
		own, others := hidingOf(p.past), byTopic[p.Topic]
		byTopic[p.Topic] = hiding{max(own.least, others.least), max(own.most, others.most)}
	}
	return byTopic
}

// released is until when a transaction may have hidden the record at an offset. A bulk load is a backlog, hidden or not.
func (t timeline) released(offset int64) lag.Time {
	if t.hiding.most == 0 {
		return 0
	}
	usual := t.in.rate.Value.perSecond*t.hiding.most.Seconds() + t.in.rate.Value.turn
	_, own := t.written(offset)
	_, beyond := t.written(offset + int64(burstFactor*usual) + smallBurst)
	return min(own.Add(t.hiding.most), beyond)
}

// awaitsTransaction holds where it has records to read, and only the end of a transaction would show whether they are a backlog.
func (p *Partition) awaitsTransaction() bool {
	t := p.past
	unseen := t.hiding.most > t.hiding.least || t.Blocked().Value > 0 && len(t.track.Stables) == 1 && t.hiding.least <= lateSlack
	return unseen && p.waiting() > strayOffsets && p.Waited < t.hiding.most+longestTransaction
}
