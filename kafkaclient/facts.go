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

	"github.com/lagquery/lagquery/service/lag"
)

const (
	// maxSuspects bounds the partitions that one diagnosis looks into, for each kind of fact.
	maxSuspects = 8
	// Facts add detail to an answer that stands without them, so they get little of its time.
	factsTimeout      = time.Second
	retentionLifetime = 5 * time.Second
)

// Facts finds out what it can of a diagnosis's suspects. A missing ACL becomes a warning.
func (c *Client) Facts(ctx context.Context, query lag.FactsQuery) lag.Facts {
	ctx, cancelBudget := c.budget(ctx)
	defer cancelBudget()
	ctx, cancel := context.WithTimeout(ctx, factsTimeout)
	defer cancel()
	var facts lag.Facts
	together(
		func() { facts.Keys = aboutEach(ctx, c, query.Keys, c.sampleKeys) },
		func() { facts.Transactions = aboutEach(ctx, c, query.Transactions, c.openTransaction) },
		func() { facts.Retention = c.retention(ctx, query.Retention) },
	)
	refused := lag.Filter(query.Retention, func(topic string) bool { return c.refused(configsACL(topic)) })
	if len(refused) > 0 {
		facts.Warnings = append(facts.Warnings, lag.Warnf(lag.WarnACLMissing,
			"the service's Kafka principal lacks DescribeConfigs on topic %s, so it cannot tell when retention will delete records", lag.List(refused)))
	}
	return facts
}

// aboutEach asks the leaders of the first few partitions something that needs Read. Inspect has
// already warned where that is missing.
func aboutEach[T any](
	ctx context.Context, c *Client, partitions []*lag.Partition, ask func(context.Context, *node, *lag.Partition) (T, error),
) map[lag.TopicPartition]T {
	var mu sync.Mutex
	answers := map[lag.TopicPartition]T{}
	allowed := lag.Filter(partitions, func(p *lag.Partition) bool { return !c.refused(readACL(p.Topic)) })
	eachAtOnce(byLeader(c, allowed[:min(len(allowed), maxSuspects)]), func(leader *node, led []*lag.Partition) {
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

func configsACL(topic string) acl { return acl{"DescribeConfigs", topic} }

func (c *Client) retention(ctx context.Context, topics []string) map[string]time.Duration {
	known := map[string]time.Duration{}
	request := &sarama.DescribeConfigsRequest{Version: 4}
	for _, topic := range topics {
		if retention, found := c.retentions.recall(topic); found {
			known[topic] = retention
		} else if !c.refused(configsACL(topic)) {
			request.Resources = append(request.Resources, &sarama.ConfigResource{
				Type: sarama.TopicResource, Name: topic, ConfigNames: []string{"retention.ms", "cleanup.policy"},
			})
		}
	}
	if len(request.Resources) == 0 {
		return known
	}
	response, err := askAny(ctx, c, func(ctx context.Context, n *node) (*sarama.DescribeConfigsResponse, error) {
		own := *request // sarama writes the negotiated version into it
		return call(ctx, n.pool, (*sarama.Broker).DescribeConfigs, &own)
	})
	if err != nil {
		return known
	}
	for _, resource := range response.Resources {
		retention, err := retentionOf(resource)
		if errors.Is(err, sarama.ErrTopicAuthorizationFailed) {
			c.noteRefusal(configsACL(resource.Name))
		} else if err == nil {
			known[resource.Name] = retention
			c.retentions.keep(resource.Name, retention, retentionLifetime)
		}
	}
	return known
}

// retentionOf is 0 for a topic that keeps records whatever their age.
func retentionOf(resource *sarama.ResourceResponse) (time.Duration, error) {
	value := func(name string) string {
		if i := slices.IndexFunc(resource.Configs, func(e *sarama.ConfigEntry) bool { return e.Name == name }); i >= 0 {
			return resource.Configs[i].Value
		}
		return ""
	}
	millis, parseErr := strconv.ParseInt(value("retention.ms"), 10, 64)
	if err := cmp.Or(check(sarama.KError(resource.ErrorCode)), parseErr); err != nil {
		return 0, err
	}
	const century = 100 * 365 * 24 * time.Hour
	if !strings.Contains(value("cleanup.policy"), "delete") || millis < 0 || millis > century.Milliseconds() {
		return 0, nil
	}
	return time.Duration(max(1, millis)) * time.Millisecond, nil
}
