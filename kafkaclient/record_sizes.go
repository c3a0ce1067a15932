package kafkaclient

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/lagquery/lagquery/kafkaclient/internal/budget"
	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/kafkaclient/recordbatch"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	sizeSampleBytes = 128 << 10
	// A sample starts this many offsets before the end at the latest, so that it is more than a marker.
	sizeSampleOffsets = 20
	sizeLifetime      = time.Minute
)

// sizesOn gives the bytes of an offset on a few partitions. The first of each topic goes before the second of any.
func (c *Client) sizesOn(ctx context.Context, allowance *budget.Allowance, partitions []*lag.Partition) map[lag.TopicPartition]float64 {
	seen, rank := map[string]int{}, map[*lag.Partition]int{}
	for _, p := range partitions {
		rank[p], seen[p.Topic] = seen[p.Topic], seen[p.Topic]+1
	}
	sampled := slices.SortedStableFunc(slices.Values(partitions), func(a, b *lag.Partition) int { return cmp.Compare(rank[a], rank[b]) })
	return aboutEach(ctx, c, sampled, func(ctx context.Context, leader *cluster.Node, p *lag.Partition) (float64, error) {
		if size, found := c.offsetSizes.Recall(p.TopicPartition); found {
			return size, nil
		}
		size, err := offsetBytes(ctx, allowance, leader, p)
		if err == nil {
			c.offsetSizes.Keep(p.TopicPartition, size, sizeLifetime)
		}
		return size, err
	})
}

// roomUnder turns each retention.bytes into offsets.
func (c *Client) roomUnder(
	ctx context.Context, allowance *budget.Allowance, configs map[string]cluster.TopicConfig, partitions []*lag.Partition,
) map[string]lag.Maybe[float64] {
	sizes := lag.OffsetBytesByTopic(c.sizesOn(ctx, allowance, lag.Filter(partitions, func(p *lag.Partition) bool {
		return configs[p.Topic].RetentionBytes > 0 && p.Resume().Known && p.Log.Value.Stable > p.Log.Value.Start
	})))
	room := map[string]lag.Maybe[float64]{}
	for topic, config := range configs {
		if config.RetentionBytes > 0 {
			room[topic] = lag.Finite(float64(config.RetentionBytes)/sizes[topic], true)
		}
	}
	return room
}

// offsetBytes is what an offset near the commit takes on the wire, compressed, as a quota and retention.bytes count it.
func offsetBytes(ctx context.Context, allowance *budget.Allowance, leader *cluster.Node, p *lag.Partition) (each float64, err error) {
	from := max(p.Log.Value.Start, min(p.Resume().Value, p.Log.Value.Stable-sizeSampleOffsets))
	err = sample(ctx, allowance, leader, p, from, sizeSampleBytes, func(answer cluster.Fetched, _ int64) error {
		var bytes, first, next int64
		for batch, err := range recordbatch.All(answer.Data, nil) {
			if err != nil {
				return err
			}
			if bytes == 0 {
				first = batch.First()
			}
			bytes, next = bytes+batch.Size(), batch.Last()+1
		}
		if bytes == 0 {
			return errNoRecord
		}
		each = float64(bytes) / float64(next-first)
		return nil
	})
	return each, err
}
