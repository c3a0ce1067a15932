package cluster

import (
	"context"
	"sync/atomic"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/kafkaclient/internal/budget"
	"github.com/lagquery/lagquery/kafkaclient/internal/memo"
	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/service/lag"
)

// Node is one broker: its connections, and a lane for each kind of request that callers share.
type Node struct {
	Pool    *wire.Pool
	address string
	fencing fencing

	Commits        *wire.Lane[string, Commits]
	Unstable       *wire.Lane[string, []lag.TopicPartition]
	ClassicGroups  *wire.Lane[string, *kmsg.DescribeGroupsResponseGroup]
	ConsumerGroups *wire.Lane[string, *kmsg.ConsumerGroupDescribeResponseGroup]
	ShareGroups    *wire.Lane[string, kmsg.ShareGroupDescribeResponseGroup]
	ShareOffsets   *wire.Lane[string, Commits]
	StreamsGroups  *wire.Lane[string, kmsg.StreamsGroupDescribeResponseGroup]
	OtherGroups    *wire.Lane[string, sarama.GroupData]
	Listings       *wire.Lane[struct{}, *sarama.ListGroupsResponse]
	Topics         *wire.Lane[string, Topic]
	Stables        *wire.Lane[lag.TopicPartition, Offset]
	Written        *wire.Lane[lag.TopicPartition, Offset]
	configs        *wire.Lane[string, TopicConfig]
	bounds         *wire.Lane[partitionList, []*Bounds]

	// Records and timestamps are read within the budget, by Fetcher and LookUp.
	life    context.Context
	budget  *budget.Cluster
	probes  *wire.Lane[Probe, Offset]
	fetches [budget.Shares]*wire.Lane[FetchKey, Fetched]
	tiers   *wire.Lane[lag.TopicPartition, tier]
	// localStarts are unknown for a log that is not tiered.
	localStarts memo.Memory[lag.TopicPartition, lag.Maybe[int64]]
	// These leave half of the connections to offsets. gateSlots are for the small shares.
	recordSlots, gateSlots, remoteTurn chan struct{}
	// shareTurn is held while a share group's offsets are read.
	shareTurn chan struct{}

	// progress is how far each group was when this broker last reported on it, and inherited how
	// far when its former coordinator did.
	progress, inherited memo.Memory[string, int64]

	// These are in Unix nanoseconds.
	throttledUntil, untypedUntil, remoteRestsUntil atomic.Int64
}

// Node returns the broker at an address.
func (c *Cluster) Node(address string) *Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n := c.nodes[address]; n != nil {
		return n
	}
	p := wire.NewPool(c.life, address, c.options)
	n := &Node{Pool: p, address: address, progress: memo.New[string, int64](rememberedGroups), inherited: memo.New[string, int64](rememberedGroups)}
	n.Commits = wire.NewPromptLane(p, c.commitsSender(n))
	n.Unstable = wire.NewLane(p, n.sendStableOffsetFetch)
	n.ClassicGroups = wire.NewPromptLane(p, n.sendDescribeGroups)
	n.ConsumerGroups = wire.NewPromptLane(p, n.sendConsumerGroupDescribe)
	n.ShareGroups = wire.NewLane(p, n.sendShareGroupDescribe)
	n.ShareOffsets = wire.NewLane(p, n.sendDescribeShareGroupOffsets)
	n.StreamsGroups = wire.NewLane(p, n.sendStreamsGroupDescribe)
	n.OtherGroups = wire.NewLane(p, n.sendListOtherGroups)
	n.Listings = wire.NewLane(p, n.sendListGroups)
	n.Topics = wire.NewPromptLane(p, c.metadataSender(n))
	n.configs = wire.NewLane(p, c.configsSender(n))
	n.bounds = wire.NewPromptLane(p, n.sendBounds)
	n.Stables = wire.NewPromptLane(p, n.sendStables)
	n.Written = wire.NewPromptLane(p, n.sendWritten)
	n.life, n.budget, n.localStarts = c.life, c.Budget, memo.New[lag.TopicPartition, lag.Maybe[int64]](rememberedTiers)
	n.recordSlots, n.gateSlots = make(chan struct{}, wire.MaxConnections/2-gateConnections), make(chan struct{}, gateConnections)
	n.remoteTurn, n.shareTurn = make(chan struct{}, 1), make(chan struct{}, 1)
	n.probes = wire.NewLane(p, n.sendProbes)
	n.tiers = wire.NewLane(p, n.sendTiers)
	for share := range budget.Shares {
		n.fetches[share] = wire.NewPromptLane(p, n.fetchesSender(share))
	}
	c.nodes[address] = n
	return n
}

const gateConnections = 2

func (n *Node) enter(ctx context.Context, share budget.Share) (leave func(), err error) {
	slots := n.gateSlots
	if share == budget.Records {
		slots = n.recordSlots
	}
	select {
	case slots <- struct{}{}:
		return func() { <-slots }, nil
	case <-ctx.Done():
		return nil, n.Pool.Blame(ctx.Err())
	}
}
