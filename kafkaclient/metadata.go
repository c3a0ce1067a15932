package kafkaclient

import (
	"context"
	"errors"

	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/service/lag"
)

// topicInfo is one topic's metadata.
type topicInfo struct {
	err error
	id  [16]byte
	// leaders is indexed by partition.
	leaders []leadership
}

type leadership struct {
	id    lag.Maybe[int32]
	epoch int32
}

func (t topicInfo) missing() bool {
	return errors.Is(t.err, sarama.ErrUnknownTopicOrPartition) || errors.Is(t.err, sarama.ErrInvalidTopic)
}

func (t topicInfo) has(partition int32) bool {
	return partition >= 0 && int(partition) < len(t.leaders)
}

// metadataSender asks for the named topics only, and never lets the broker create one.
func (c *Client) metadataSender(n *node) func(context.Context, []string) (map[string]topicInfo, error) {
	return func(ctx context.Context, topics []string) (map[string]topicInfo, error) {
		// A nil list would mean every topic.
		request := &sarama.MetadataRequest{Version: 11, Topics: append([]string{}, topics...), AllowAutoTopicCreation: false}
		response, err := call(ctx, n.pool, (*sarama.Broker).GetMetadata, request)
		if err != nil {
			return nil, err
		}
		c.learnBrokers(response.Brokers)
		infos := make(map[string]topicInfo, len(topics))
		for _, topic := range topics {
			infos[topic] = topicInfo{err: n.pool.blame(errLeftOut)}
		}
		for _, topic := range response.Topics {
			infos[topic.Name] = infoOf(topic)
		}
		return infos, nil
	}
}

func infoOf(topic *sarama.TopicMetadata) topicInfo {
	if err := check(topic.Err); err != nil {
		return topicInfo{err: err}
	}
	if len(topic.Partitions) == 0 {
		return topicInfo{err: sarama.ErrLeaderNotAvailable}
	}
	info := topicInfo{id: topic.Uuid, leaders: make([]leadership, len(topic.Partitions))}
	for _, p := range topic.Partitions {
		if !info.has(p.ID) {
			return topicInfo{err: errLeftOut}
		}
		if p.Leader >= 0 {
			info.leaders[p.ID] = leadership{lag.Some(p.Leader), p.LeaderEpoch}
		}
	}
	return info
}

func (c *Client) learnBrokers(brokers []*sarama.Broker) {
	if len(brokers) == 0 {
		return
	}
	addresses := make(map[int32]string, len(brokers))
	for _, b := range brokers {
		addresses[b.ID()] = b.Addr()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.brokers = addresses
}

// allBrokers returns addresses by id. The map is replaced when they change, and never altered.
func (c *Client) allBrokers() map[int32]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.brokers
}

// anyMetadata reads topics' metadata from whichever broker answers.
func (c *Client) anyMetadata(ctx context.Context, topics []string) (map[string]topicInfo, error) {
	return askAny(ctx, c, func(ctx context.Context, n *node) (map[string]topicInfo, error) {
		if len(topics) == 0 { // only the brokers are wanted
			return c.metadataSender(n)(ctx, nil)
		}
		return n.topics.ask(ctx, topics...)
	})
}
