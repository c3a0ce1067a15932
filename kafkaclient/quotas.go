package kafkaclient

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/kafkaclient/internal/budget"
	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/kafkaclient/recordbatch"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	consumerByteRate = "consumer_byte_rate"
	sizeSampleBytes  = 128 << 10
	// A sample starts this many offsets before the end at the latest, so that it is more than a marker.
	sizeSampleOffsets = 20
	sizeLifetime      = time.Minute
)

// quotaFacts samples record sizes only where the cluster has a quota on consumers.
func (c *Client) quotaFacts(ctx context.Context, allowance *budget.Allowance, drawing []*lag.Partition) (facts lag.QuotaFacts) {
	if len(drawing) == 0 {
		return facts
	}
	quotas, err := c.consumerQuotas(ctx)
	switch {
	case errors.Is(err, sarama.ErrClusterAuthorizationFailed):
		return lag.QuotaFacts{Denied: true}
	case err != nil:
		return facts
	case len(quotas) == 0:
		return lag.QuotaFacts{Known: true}
	}
	// The first partition of each topic goes before the second of any.
	seen, rank := map[string]int{}, map[*lag.Partition]int{}
	for _, p := range drawing {
		rank[p], seen[p.Topic] = seen[p.Topic], seen[p.Topic]+1
	}
	sampled := slices.SortedStableFunc(slices.Values(drawing), func(a, b *lag.Partition) int { return cmp.Compare(rank[a], rank[b]) })
	return lag.QuotaFacts{Known: true, Quotas: quotas, OffsetBytes: aboutEach(ctx, c, sampled,
		func(ctx context.Context, leader *cluster.Node, p *lag.Partition) (float64, error) {
			if size, found := c.offsetSizes.Recall(p.TopicPartition); found {
				return size, nil
			}
			size, err := offsetBytes(ctx, allowance, leader, p)
			if err == nil {
				c.offsetSizes.Keep(p.TopicPartition, size, sizeLifetime)
			}
			return size, err
		})}
}

func (c *Client) consumerQuotas(ctx context.Context) ([]lag.Quota, error) {
	if quotas, found := c.quotas.Recall(struct{}{}); found {
		return quotas, nil
	}
	if c.cluster.Refused(cluster.QuotasACL()) {
		return nil, sarama.ErrClusterAuthorizationFailed
	}
	response, err := cluster.AskAny(ctx, c.cluster, func(ctx context.Context, n *cluster.Node) (*sarama.DescribeClientQuotasResponse, error) {
		return wire.Call(ctx, n.Pool, (*sarama.Broker).DescribeClientQuotas, &sarama.DescribeClientQuotasRequest{})
	})
	if err != nil {
		return nil, err
	}
	if err = wire.Check(response.ErrorCode); err != nil {
		if errors.Is(err, sarama.ErrClusterAuthorizationFailed) {
			c.cluster.NoteRefusal(cluster.QuotasACL())
		}
		return nil, err
	}
	var quotas []lag.Quota
	for _, entry := range response.Entries {
		if limit := entry.Values[consumerByteRate]; limit > 0 {
			quotas = append(quotas, quotaOf(entry.Entity, limit))
		}
	}
	c.quotas.Keep(struct{}{}, quotas, cluster.SettingLifetime)
	return quotas, nil
}

func quotaOf(entity []sarama.QuotaEntityComponent, limit float64) lag.Quota {
	quota := lag.Quota{BytesPerSecond: limit}
	for _, part := range entity {
		match := lag.QuotaMatch{Set: true, Default: part.MatchType == sarama.QuotaMatchDefault, Name: wire.Text(part.Name)}
		if part.EntityType == sarama.QuotaEntityUser {
			quota.User = match
		} else {
			quota.Client = match
		}
	}
	return quota
}

// offsetBytes is what an offset near the commit takes on the wire, compressed, which is what a quota counts.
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
