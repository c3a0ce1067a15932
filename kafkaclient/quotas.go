package kafkaclient

import (
	"context"
	"errors"

	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/kafkaclient/internal/budget"
	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/service/lag"
)

const consumerByteRate = "consumer_byte_rate"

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
	return lag.QuotaFacts{Known: true, Quotas: quotas, OffsetBytes: c.sizesOn(ctx, allowance, drawing, false)}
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
