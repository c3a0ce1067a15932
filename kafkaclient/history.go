package kafkaclient

import (
	"context"
	"sync"
	"time"

	"github.com/lagquery/lagquery/kafkaclient/internal/budget"
	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/kafkaclient/internal/parallel"
	"github.com/lagquery/lagquery/kafkaclient/recordbatch"
	"github.com/lagquery/lagquery/service/lag"
)

// History reads what happened before a snapshot: the group's commits, and when records arrived.
// It does not fail: what is missing is made up for by sampling.
func (c *Client) History(ctx context.Context, s *lag.Snapshot, query lag.HistoryQuery) lag.History {
	var h lag.History
	allowance := c.budget.Allowance(ctx)
	if query.Glance {
		logged := lag.Filter(append([]*lag.Snapshot{s}, query.Beside...), func(s *lag.Snapshot) bool { return !s.Shares() })
		glances := c.commitLog.Glance(ctx, allowance, logged, query)
		h = glances[s]
		h.Beside = glances
		return h
	}
	if s.Shares() { // its progress is kept in another topic
		query.Since, query.Ranges = time.Time{}, nil
	}
	if query.Long {
		c.budget.AwaitLookUps(ctx, len(s.Partitions)*len(query.Probes))
	}
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	parallel.Do(
		func() {
			if !query.Since.IsZero() {
				h.Log, h.Warnings = c.commitLog.Read(ctx, allowance, s, query.Since)
			} else if len(query.Ranges) > 0 {
				h.Stretches, h.Warnings = c.commitLog.ReadRanges(ctx, allowance, s, query.Ranges, query.Step)
			}
		},
		func() { h.Arrivals, h.MostProbes = c.arrivals(ctx, allowance, s, query) },
	)
	h.BytesLeft = allowance.Bytes.Left()
	return h
}

// tieredLookUps bounds the Long probes of one query that a broker's tiered storage serves.
const tieredLookUps = 128

func (c *Client) arrivals(
	ctx context.Context, allowance *budget.Allowance, s *lag.Snapshot, query lag.HistoryQuery,
) (arrivals map[lag.TopicPartition][]lag.Arrival, mostProbes lag.Maybe[int]) {
	readable := lag.Filter(s.Existing(), func(p *lag.Partition) bool { return p.Log.Known && p.Log.Value.Start < p.Log.Value.End })
	if len(readable) > maxLookUps && !query.Long || len(query.Probes) == 0 {
		return nil, mostProbes
	}
	var mu sync.Mutex
	arrivals = map[lag.TopicPartition][]lag.Arrival{}
	parallel.Each(cluster.ByLeader(c.cluster, readable), func(leader *cluster.Node, led []*lag.Partition) {
		if leader == nil {
			return
		}
		tiers, err := leader.Tiers(ctx, led)
		if err != nil {
			return
		}
		if query.Long && len(tiers)*len(query.Probes) > tieredLookUps {
			mu.Lock()
			defer mu.Unlock()
			mostProbes = lag.Some(min(mostProbes.Or(len(query.Probes)), tieredLookUps/len(tiers)))
			return
		}
		var probes []cluster.Probe
		for _, p := range led {
			for _, at := range query.Probes {
				probes = append(probes, cluster.Probe{TopicPartition: p.TopicPartition, Millis: at.UnixMilli()})
			}
		}
		answers := leader.LookUp(ctx, allowance, tiers, probes...)
		mu.Lock()
		defer mu.Unlock()
		for _, p := range led {
			if found, err := arrivalsOf(p.TopicPartition, query, answers); err == nil {
				arrivals[p.TopicPartition] = found
			}
		}
	})
	return arrivals, mostProbes
}

func arrivalsOf(tp lag.TopicPartition, query lag.HistoryQuery, answers map[cluster.Probe]cluster.Offset) ([]lag.Arrival, error) {
	arrivals := make([]lag.Arrival, len(query.Probes))
	for i, at := range query.Probes {
		answer := answers[cluster.Probe{TopicPartition: tp, Millis: at.UnixMilli()}]
		if answer.Err != nil {
			return nil, answer.Err
		}
		if arrivals[i].Probe = at; answer.Offset >= 0 {
			arrivals[i].Offset, arrivals[i].Stamp = lag.Some(answer.Offset), recordbatch.Time(answer.Timestamp)
		}
	}
	return arrivals, nil
}
