package kafkaclient

import (
	"cmp"
	"context"
	"sync"

	"github.com/lagquery/lagquery/kafkaclient/recordbatch"
	"github.com/lagquery/lagquery/service/lag"
)

// History reads what happened before a snapshot: the group's commits, and when records arrived.
// It does not fail: what is missing is made up for by sampling.
func (c *Client) History(ctx context.Context, s *lag.Snapshot, query lag.HistoryQuery) lag.History {
	ctx, cancel := c.budget(ctx)
	defer cancel()
	var h lag.History
	together(
		func() {
			if !query.Since.IsZero() {
				h.Log, h.Warnings = c.commitLog(ctx, s, query.Since)
			}
		},
		func() { h.Arrivals = c.arrivals(ctx, s, query) },
	)
	return h
}

func (c *Client) arrivals(ctx context.Context, s *lag.Snapshot, query lag.HistoryQuery) map[lag.TopicPartition][]lag.Arrival {
	readable := lag.Filter(s.Existing(), func(p *lag.Partition) bool { return p.Log.Known && p.Log.Value.Start < p.Log.Value.End })
	if len(readable) > maxLookUps {
		return nil
	}
	var mu sync.Mutex
	arrivals := map[lag.TopicPartition][]lag.Arrival{}
	eachAtOnce(byLeader(c, readable), func(leader *node, led []*lag.Partition) {
		if leader == nil {
			return
		}
		var probes []probe
		for _, p := range led {
			for _, at := range query.Probes {
				probes = append(probes, probe{p.TopicPartition, at.UnixMilli()})
			}
		}
		answers, err := leader.probes.ask(ctx, probes...)
		mu.Lock()
		defer mu.Unlock()
		for _, p := range led {
			if found, partitionErr := arrivalsOf(p.TopicPartition, query, answers); cmp.Or(err, partitionErr) == nil {
				arrivals[p.TopicPartition] = found
			}
		}
	})
	return arrivals
}

func arrivalsOf(tp lag.TopicPartition, query lag.HistoryQuery, answers map[probe]offsetAnswer) ([]lag.Arrival, error) {
	arrivals := make([]lag.Arrival, len(query.Probes))
	for i, at := range query.Probes {
		answer := answers[probe{tp, at.UnixMilli()}]
		if answer.err != nil {
			return nil, answer.err
		}
		if arrivals[i].Probe = at; answer.offset >= 0 {
			arrivals[i].Offset, arrivals[i].Stamp = lag.Some(answer.offset), recordbatch.Time(answer.timestamp)
		}
	}
	return arrivals, nil
}
