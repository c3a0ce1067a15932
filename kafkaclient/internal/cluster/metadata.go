package cluster

import (
	"context"
	"errors"

	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/service/lag"
)

// Topic is one topic's metadata.
type Topic struct {
	Err error
	ID  [16]byte
	// Leaders is indexed by partition.
	Leaders []Leadership
}

type Leadership struct {
	ID    lag.Maybe[int32]
	Epoch int32
}

func (t Topic) Missing() bool {
	return errors.Is(t.Err, sarama.ErrUnknownTopicOrPartition) || errors.Is(t.Err, sarama.ErrInvalidTopic)
}

func (t Topic) Has(partition int32) bool {
	return partition >= 0 && int(partition) < len(t.Leaders)
}

// metadataSender asks for the named topics only, and never lets the broker create one.
func (c *Cluster) metadataSender(n *Node) func(context.Context, []string) (map[string]Topic, error) {
	return func(ctx context.Context, topics []string) (map[string]Topic, error) {
		// A nil list would mean every topic.
		request := &sarama.MetadataRequest{Version: 11, Topics: append([]string{}, topics...), AllowAutoTopicCreation: false}
		response, err := wire.Call(ctx, n.Pool, (*sarama.Broker).GetMetadata, request)
		if err != nil {
			return nil, err
		}
		c.learnBrokers(response.Brokers)
		infos := make(map[string]Topic, len(topics))
		for _, topic := range topics {
			infos[topic] = Topic{Err: n.Pool.Blame(wire.ErrLeftOut)}
		}
		for _, topic := range response.Topics {
			infos[topic.Name] = infoOf(topic)
		}
		return infos, nil
	}
}

func infoOf(topic *sarama.TopicMetadata) Topic {
	if err := wire.Check(topic.Err); err != nil {
		return Topic{Err: err}
	}
	if len(topic.Partitions) == 0 {
		return Topic{Err: sarama.ErrLeaderNotAvailable}
	}
	info := Topic{ID: topic.Uuid, Leaders: make([]Leadership, len(topic.Partitions))}
	for _, p := range topic.Partitions {
		if !info.Has(p.ID) {
			return Topic{Err: wire.ErrLeftOut}
		}
		if p.Leader >= 0 {
			info.Leaders[p.ID] = Leadership{lag.Some(p.Leader), p.LeaderEpoch}
		}
	}
	return info
}

func (c *Cluster) learnBrokers(brokers []*sarama.Broker) {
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

// Brokers returns addresses by id. The map is replaced when they change, and never altered.
func (c *Cluster) Brokers() map[int32]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.brokers
}

// Metadata reads topics' metadata from whichever broker answers.
func (c *Cluster) Metadata(ctx context.Context, topics []string) (map[string]Topic, error) {
	return AskAny(ctx, c, func(ctx context.Context, n *Node) (map[string]Topic, error) {
		if len(topics) == 0 { // only the brokers are wanted
			return c.metadataSender(n)(ctx, nil)
		}
		return n.Topics.Ask(ctx, topics...)
	})
}
