package cluster

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/service/lag"
)

// Topic is one topic's metadata.
type Topic struct {
	Err error
	ID  [16]byte
	// Leaders is indexed by partition.
	Leaders []Leadership
	// Absent are the brokers that have left the cluster with its copies. They are Down too if they are half of the cluster or of a replicated partition's copies.
	Absent, Down []int32
}

type Leadership struct {
	ID    lag.Maybe[int32]
	Epoch int32
	// ShrunkTo is how many replicas are in sync, or 0 while all are.
	ShrunkTo int32
}

func (t Topic) Missing() bool {
	return errors.Is(t.Err, sarama.ErrUnknownTopicOrPartition) || errors.Is(t.Err, sarama.ErrInvalidTopic)
}

func (t Topic) Has(partition int32) bool {
	return partition >= 0 && int(partition) < len(t.Leaders)
}

// noCreationSince is the version of Metadata from which it can forbid the broker to create a topic.
const noCreationSince = 4

// sendMetadata asks for the named topics only, and never lets the broker create one.
func (n *Node) sendMetadata(ctx context.Context, topics []string) (*kmsg.MetadataResponse, error) {
	// A nil list would mean every topic.
	request := &kmsg.MetadataRequest{Version: 11, Topics: make([]kmsg.MetadataRequestTopic, len(topics)), AllowAutoTopicCreation: false}
	for i := range topics {
		request.Topics[i].Topic = &topics[i]
	}
	return wire.Send[*kmsg.MetadataResponse](ctx, n.Pool, request, wire.Terms{OldestVersion: noCreationSince})
}

// currentMetadata is the broker's own, unless another is better informed.
func (c *Cluster) currentMetadata(ctx context.Context, n *Node, topics []string) (*kmsg.MetadataResponse, error) {
	c.seekOpinions(ctx, n)
	response, err := n.sendMetadata(ctx, topics)
	if err != nil {
		return nil, err
	}
	brokers := addressesOf(response.Brokers)
	n.fencing.noteListed(brokers)
	c.seekOpinions(ctx, n) // it may have named others for the first time
	n.fencing.awaitOpinion(ctx, opinionPatience)
	if address, found := n.fencing.betterInformed(); found {
		if response, err = c.Node(address).sendMetadata(ctx, topics); err != nil {
			return nil, err
		}
		brokers = addressesOf(response.Brokers)
	}
	c.learnBrokers(brokers)
	return response, nil
}

func (c *Cluster) metadataSender(n *Node) func(context.Context, []string) (map[string]Topic, error) {
	return func(ctx context.Context, topics []string) (map[string]Topic, error) {
		response, err := c.currentMetadata(ctx, n, topics)
		if err != nil {
			return nil, err
		}
		infos := make(map[string]Topic, len(topics))
		for _, topic := range response.Topics {
			if topic.Topic != nil {
				infos[*topic.Topic] = infoOf(topic, response.Brokers)
			}
		}
		for _, topic := range topics {
			if _, answered := infos[topic]; !answered {
				infos[topic] = Topic{Err: n.Pool.Blame(wire.ErrLeftOut)}
			}
		}
		return infos, nil
	}
}

func infoOf(topic kmsg.MetadataResponseTopic, alive []kmsg.MetadataResponseBroker) Topic {
	if err := wire.CheckCode(topic.ErrorCode); err != nil {
		return Topic{Err: err}
	}
	if len(topic.Partitions) == 0 {
		return Topic{Err: sarama.ErrLeaderNotAvailable}
	}
	info := Topic{ID: topic.TopicID, Leaders: make([]Leadership, len(topic.Partitions))}
	var absent []int32
	crippled := false
	for _, p := range topic.Partitions {
		if !info.Has(p.Partition) {
			return Topic{Err: wire.ErrLeftOut}
		}
		if p.Leader >= 0 {
			info.Leaders[p.Partition] = Leadership{ID: lag.Some(p.Leader), Epoch: p.LeaderEpoch}
		}
		if len(p.ISR) < len(p.Replicas) {
			info.Leaders[p.Partition].ShrunkTo = int32(len(p.ISR))
		}
		if p.Leader < 0 || len(p.ISR) < len(p.Replicas) {
			down := lag.Filter(p.Replicas, func(id int32) bool {
				return !slices.ContainsFunc(alive, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == id })
			})
			absent, crippled = append(absent, down...), crippled || len(p.Replicas) > 1 && 2*len(down) >= len(p.Replicas)
		}
	}
	slices.Sort(absent)
	if info.Absent = slices.Compact(absent); crippled || len(info.Absent) >= len(alive) {
		info.Down = info.Absent
	}
	return info
}

func addressesOf(brokers []kmsg.MetadataResponseBroker) map[int32]string {
	addresses := make(map[int32]string, len(brokers))
	for _, b := range brokers {
		addresses[b.NodeID] = net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))
	}
	return addresses
}

func (c *Cluster) learnBrokers(addresses map[int32]string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(addresses) > 0 {
		c.brokers = addresses
	}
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

// Confirm is Node.Confirm for the broker that last answered a question that any can.
func (c *Cluster) Confirm(ctx context.Context) bool { return c.Node(c.candidates()[0]).Confirm(ctx) }
