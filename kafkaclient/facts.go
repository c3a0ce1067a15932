package kafkaclient

import (
	"context"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/kafkaclient/internal/budget"
	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/kafkaclient/internal/parallel"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	// maxSuspects bounds the partitions that one diagnosis looks into, for each kind of fact that needs records.
	maxSuspects = 8
	// Facts add detail to an answer that stands without them, so they get little of its time.
	factsTimeout = time.Second
)

// Facts finds out what it can of a diagnosis's suspects. A missing ACL becomes a warning.
func (c *Client) Facts(ctx context.Context, query lag.FactsQuery) lag.Facts {
	ctx, cancelBounded := c.bounded(ctx)
	defer cancelBounded()
	ctx, cancel := context.WithTimeout(ctx, factsTimeout)
	defer cancel()
	facts := lag.Facts{Access: lag.Access{Bootstrap: c.cluster.Bootstrap(), Secured: c.config.Security.Protects()}}
	allowance := c.budget.Allowance(ctx)
	sampleKeys := func(ctx context.Context, leader *cluster.Node, p *lag.Partition) (lag.KeySample, error) {
		return c.sampleKeys(ctx, allowance, leader, p)
	}
	parallel.Do(
		func() { facts.Keys = aboutEach(ctx, c, query.Keys, sampleKeys) },
		func() { facts.Transactions = c.openTransactions(ctx, query.Transactions) },
		func() { facts.Unstable = c.unstableCommits(ctx, query.Stalled) },
		func() { facts.Quotas = c.quotaFacts(ctx, allowance, query.Quotas) },
		func() {
			facts.Retention, facts.Compacted = map[string]time.Duration{}, map[string]bool{}
			configs := c.configs(ctx, query.Retention)
			facts.Room = c.roomUnder(ctx, allowance, configs, query.Sizable)
			for topic, config := range configs {
				if config.Retention.Known {
					facts.Retention[topic], facts.Compacted[topic] = config.Retention.Value, config.Compacts
				}
			}
		},
	)
	refused := lag.Filter(query.Retention, func(topic string) bool { return c.cluster.Refused(cluster.ConfigsACL(topic)) })
	if len(refused) > 0 {
		facts.Warnings = append(facts.Warnings, lag.Warnf(lag.WarnACLMissing,
			"the service's Kafka principal lacks DescribeConfigs on topic %s, so it cannot tell when retention will delete records", lag.List(refused)))
	}
	return facts
}

// configs leaves out the topics that it cannot read.
func (c *Client) configs(ctx context.Context, topics []string) map[string]cluster.TopicConfig {
	if len(topics) == 0 {
		return nil
	}
	configs, _ := cluster.AskAny(ctx, c.cluster, func(ctx context.Context, n *cluster.Node) (map[string]cluster.TopicConfig, error) {
		return c.cluster.Configs(ctx, n, topics)
	})
	return configs
}

// aboutEach asks the leaders of the first few partitions something that needs Read. Inspect has
// already warned where that is missing.
func aboutEach[T any](
	ctx context.Context, c *Client, partitions []*lag.Partition, ask func(context.Context, *cluster.Node, *lag.Partition) (T, error),
) map[lag.TopicPartition]T {
	var mu sync.Mutex
	answers := map[lag.TopicPartition]T{}
	allowed := lag.Filter(partitions, func(p *lag.Partition) bool { return !c.cluster.Refused(cluster.ReadACL(p.Topic)) })
	parallel.Each(cluster.ByLeader(c.cluster, allowed[:min(len(allowed), maxSuspects)]), func(leader *cluster.Node, led []*lag.Partition) {
		if leader == nil {
			return
		}
		for _, p := range led {
			if answer, err := ask(ctx, leader, p); err == nil {
				mu.Lock()
				answers[p.TopicPartition] = answer
				mu.Unlock()
			}
		}
	})
	return answers
}

// sample fetches from an offset, or from the first after it that is not in tiered storage.
func sample(
	ctx context.Context, allowance *budget.Allowance, leader *cluster.Node, p *lag.Partition, from int64, bytes int32, use func(cluster.Fetched, int64) error,
) error {
	tiers, err := leader.Tiers(ctx, []*lag.Partition{p})
	if err != nil {
		return err
	}
	key := cluster.FetchKey{TopicPartition: p.TopicPartition, Offset: max(from, tiers[p.TopicPartition]), Bytes: bytes, Isolation: sarama.ReadCommitted}
	return leader.Fetcher(budget.Records).One(ctx, allowance.Reserve, key, func(answer cluster.Fetched) error { return use(answer, key.Offset) })
}
