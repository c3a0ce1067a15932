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

// sizeKey is where records were sized: at the end of a log, or else at a commit.
type sizeKey struct {
	lag.TopicPartition
	newest bool
}

// sizesOn gives the bytes of an offset on a few partitions. The first of each topic goes before the second of any.
func (c *Client) sizesOn(ctx context.Context, allowance *budget.Allowance, partitions []*lag.Partition, newest bool) map[lag.TopicPartition]float64 {
	seen, rank := map[string]int{}, map[*lag.Partition]int{}
	for _, p := range partitions {
		rank[p], seen[p.Topic] = seen[p.Topic], seen[p.Topic]+1
	}
	sampled := slices.SortedStableFunc(slices.Values(partitions), func(a, b *lag.Partition) int { return cmp.Compare(rank[a], rank[b]) })
	return aboutEach(ctx, c, sampled, func(ctx context.Context, leader *cluster.Node, p *lag.Partition) (float64, error) {
		key := sizeKey{p.TopicPartition, newest}
		if size, found := c.offsetSizes.Recall(key); found {
			return size, nil
		}
		from := p.Log.Value.Stable - sizeSampleOffsets
		if !newest {
			from = min(from, p.Resume().Value)
		}
		size, err := offsetBytes(ctx, allowance, leader, p, max(from, p.Log.Value.Start))
		if err == nil {
			c.offsetSizes.Keep(key, size, sizeLifetime)
		}
		return size, err
	})
}

// roomUnder turns each retention.bytes into offsets like the newest, which are those that fill it.
func (c *Client) roomUnder(
	ctx context.Context, allowance *budget.Allowance, configs map[string]cluster.TopicConfig, partitions []*lag.Partition,
) map[string]lag.Maybe[lag.Room] {
	sizes := lag.OffsetBytesByTopic(c.sizesOn(ctx, allowance, lag.Filter(partitions, func(p *lag.Partition) bool {
		return configs[p.Topic].RetentionBytes > 0 && p.Resume().Known && p.Log.Value.Stable > p.Log.Value.Start
	}), true))
	room := map[string]lag.Maybe[lag.Room]{}
	for topic, config := range configs {
		if size := sizes[topic]; size > 0 {
			room[topic] = lag.Some(lag.Room{Kept: float64(config.RetentionBytes) / size, Segment: float64(config.SegmentBytes) / size})
		} else if config.RetentionBytes > 0 {
			room[topic] = lag.Maybe[lag.Room]{}
		}
	}
	return room
}

// offsetBytes is what an offset takes on the wire, compressed, as a quota and retention.bytes count it.
func offsetBytes(ctx context.Context, allowance *budget.Allowance, leader *cluster.Node, p *lag.Partition, from int64) (each float64, err error) {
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
