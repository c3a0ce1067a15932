package kafkaclient

import (
	"context"
	"errors"
	"math"
	"sync/atomic"

	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/kafkaclient/internal/commitlog"
	"github.com/lagquery/lagquery/kafkaclient/internal/parallel"
	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/service/lag"
)

// OffsetsTopic is where Kafka keeps the commits of all groups.
const OffsetsTopic = commitlog.Topic

// Access is what the service's principal may do with a topic. A permission is unknown when the topic
// does not exist, or the broker does not say.
type Access struct {
	Describe, Read, DescribeConfigs lag.Maybe[bool]
}

// TopicAccess has the broker evaluate its ACLs, without using any of them.
func (c *Client) TopicAccess(ctx context.Context, topics []string) (map[string]Access, error) {
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	response, err := cluster.AskAny(ctx, c.cluster, func(ctx context.Context, n *cluster.Node) (*sarama.MetadataResponse, error) {
		request := &sarama.MetadataRequest{Version: 11, Topics: append([]string{}, topics...), IncludeTopicAuthorizedOperations: true}
		return wire.Call(ctx, n.Pool, (*sarama.Broker).GetMetadata, request)
	})
	if err != nil {
		return nil, clusterError(err)
	}
	access := make(map[string]Access, len(topics))
	for _, topic := range response.Topics {
		access[topic.Name] = accessTo(topic)
	}
	return access, nil
}

func accessTo(topic *sarama.TopicMetadata) Access {
	operations := topic.TopicAuthorizedOperations
	switch {
	case errors.Is(topic.Err, sarama.ErrTopicAuthorizationFailed):
		return Access{Describe: lag.Some(false), Read: lag.Some(false)} // Read would imply Describe
	case wire.Check(topic.Err) != nil:
		return Access{}
	default:
		return Access{lag.Some(true), allows(operations, sarama.AclOperationRead), allows(operations, sarama.AclOperationDescribeConfigs)}
	}
}

func allows(operations int32, operation sarama.AclOperation) lag.Maybe[bool] {
	if operations == 0 || operations == math.MinInt32 { // before Kafka 2.3, or left out
		return lag.Maybe[bool]{}
	}
	return lag.Some(operations&(1<<operation) != 0)
}

// ConsumerGroups names the groups that the principal may describe, and says why any broker did not list its own.
func (c *Client) ConsumerGroups(ctx context.Context) (names []string, failures []error) {
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	groups, failures, err := c.listGroups(ctx, c.config.Timeout)
	if err != nil {
		failures = []error{err}
	}
	for i, err := range failures {
		failures[i] = clusterError(err)
	}
	return namesOf(lag.Filter(groups, listedGroup.consumes)), failures
}

// GroupRead has the group's coordinator say whether the principal may commit for it.
func (c *Client) GroupRead(ctx context.Context, group string) lag.Maybe[bool] {
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	r, err := c.routeTo(ctx, group)
	if err != nil {
		return lag.Maybe[bool]{}
	}
	request := &sarama.DescribeGroupsRequest{Version: 5, Groups: []string{group}, IncludeAuthorizedOperations: true}
	response, err := wire.Call(ctx, r.coordinator.Pool, (*sarama.Broker).DescribeGroups, request)
	if err != nil || len(response.Groups) != 1 {
		return lag.Maybe[bool]{}
	}
	return allows(response.Groups[0].AuthorizedOperations, sarama.AclOperationRead)
}

// SeesTransactions reports whether any transactional id may be described. Kafka hides the others, so
// false may also mean that there are none.
func (c *Client) SeesTransactions(ctx context.Context) bool {
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	var seen atomic.Bool
	parallel.Each(c.cluster.Brokers(), func(_ int32, address string) {
		request := &sarama.ListTransactionsRequest{DurationFilter: -1} // sarama will not send version 0 with a filter of 0
		listed, err := wire.Call(ctx, c.cluster.Node(address).Pool, (*sarama.Broker).ListTransactions, request)
		if err == nil && len(listed.TransactionStates) > 0 {
			seen.Store(true)
		}
	})
	return seen.Load()
}
