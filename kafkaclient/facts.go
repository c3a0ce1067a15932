package kafkaclient

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/kafkaclient/internal/budget"
	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/kafkaclient/internal/parallel"
	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	// maxSuspects bounds the partitions that one diagnosis looks into, for each kind of fact that needs records.
	maxSuspects = 8
	// Facts add detail to an answer that stands without them, so they get little of its time.
	factsTimeout    = time.Second
	settingLifetime = 5 * time.Second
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
		func() { facts.Quotas = c.quotaFacts(ctx, allowance, query.Quotas) },
		func() {
			facts.Retention, facts.Compacted = map[string]time.Duration{}, map[string]bool{}
			for topic, policy := range c.cleanups(ctx, query.Retention) {
				facts.Retention[topic], facts.Compacted[topic] = policy.retention, policy.compacts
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

// cleanup is how a topic loses records. Its retention is 0 if it keeps them whatever their age.
type cleanup struct {
	retention time.Duration
	compacts  bool
}

func (c *Client) cleanups(ctx context.Context, topics []string) map[string]cleanup {
	known := map[string]cleanup{}
	request := &sarama.DescribeConfigsRequest{Version: 4}
	for _, topic := range topics {
		if policy, found := c.retentions.Recall(topic); found {
			known[topic] = policy
		} else if !c.cluster.Refused(cluster.ConfigsACL(topic)) {
			request.Resources = append(request.Resources, &sarama.ConfigResource{
				Type: sarama.TopicResource, Name: topic, ConfigNames: []string{"retention.ms", "cleanup.policy"},
			})
		}
	}
	if len(request.Resources) == 0 {
		return known
	}
	response, err := cluster.AskAny(ctx, c.cluster, func(ctx context.Context, n *cluster.Node) (*sarama.DescribeConfigsResponse, error) {
		own := *request // sarama writes the negotiated version into it
		return wire.Call(ctx, n.Pool, (*sarama.Broker).DescribeConfigs, &own)
	})
	if err != nil {
		return known
	}
	for _, resource := range response.Resources {
		policy, err := cleanupOf(resource)
		if errors.Is(err, sarama.ErrTopicAuthorizationFailed) {
			c.cluster.NoteRefusal(cluster.ConfigsACL(resource.Name))
		} else if err == nil {
			known[resource.Name] = policy
			c.retentions.Keep(resource.Name, policy, settingLifetime)
		}
	}
	return known
}

func cleanupOf(resource *sarama.ResourceResponse) (cleanup, error) {
	value := func(name string) string {
		if i := slices.IndexFunc(resource.Configs, func(e *sarama.ConfigEntry) bool { return e.Name == name }); i >= 0 {
			return resource.Configs[i].Value
		}
		return ""
	}
	millis, parseErr := strconv.ParseInt(value("retention.ms"), 10, 64)
	if err := cmp.Or(wire.Check(sarama.KError(resource.ErrorCode)), parseErr); err != nil {
		return cleanup{}, err
	}
	const century = 100 * 365 * 24 * time.Hour
	policy := cleanup{compacts: strings.Contains(value("cleanup.policy"), "compact")}
	if strings.Contains(value("cleanup.policy"), "delete") && millis >= 0 && millis <= century.Milliseconds() {
		policy.retention = time.Duration(max(1, millis)) * time.Millisecond
	}
	return policy, nil
}
