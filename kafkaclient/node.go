package kafkaclient

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/service/lag"
)

// node is one broker: its connections, and a lane for each kind of request that callers share.
type node struct {
	pool *pool

	commits        *lane[string, groupCommits]
	classicGroups  *lane[string, *sarama.GroupDescription]
	consumerGroups *lane[string, sarama.ConsumerGroupDescription]
	otherGroups    *lane[string, sarama.GroupData]
	listings       *lane[struct{}, *sarama.ListGroupsResponse]
	topics         *lane[string, topicInfo]
	bounds         *lane[lag.TopicPartition, boundsAnswer]
	stables        *lane[lag.TopicPartition, offsetAnswer]
	probes         *lane[probe, offsetAnswer]
	fetches        *lane[fetchKey, fetched]

	// progress is how far each group was when this broker last reported on it, and inherited how
	// far when its former coordinator did.
	progress, inherited memory[string, int64]

	fetchVersion atomic.Int32
	// These are in Unix nanoseconds.
	throttledUntil, untypedUntil atomic.Int64
}

func (c *Client) node(address string) *node {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n := c.nodes[address]; n != nil {
		return n
	}
	p := newPool(c.life, address, c.sarama)
	p.open = c.config.Dial
	p.security = cmp.Or(c.config.Security, p.security)
	p.onRequest = c.config.OnRequest
	n := &node{pool: p, progress: newMemory[string, int64](rememberedGroups), inherited: newMemory[string, int64](rememberedGroups)}
	n.commits = newLane(p, c.commitsSender(n))
	n.classicGroups = newLane(p, n.sendDescribeGroups)
	n.consumerGroups = newLane(p, n.sendConsumerGroupDescribe)
	n.otherGroups = newLane(p, n.sendListOtherGroups)
	n.listings = newLane(p, n.sendListGroups)
	n.topics = newLane(p, c.metadataSender(n))
	n.bounds = newLane(p, n.sendBounds)
	n.stables = newLane(p, n.sendStables)
	n.probes = newLane(p, n.sendProbes)
	n.fetches = newLane(p, n.sendFetches)
	c.nodes[address] = n
	return n
}

// together runs the functions at once, and returns when all have.
func together(functions ...func()) {
	if len(functions) == 0 {
		return
	}
	var wg sync.WaitGroup
	for _, f := range functions[1:] {
		wg.Go(f)
	}
	functions[0]()
	wg.Wait()
}

// eachAtOnce runs visit on every entry at once, so that one slow broker does not delay another.
func eachAtOnce[K comparable, V any](entries map[K]V, visit func(K, V)) {
	visits := make([]func(), 0, len(entries))
	for key, value := range entries {
		visits = append(visits, func() { visit(key, value) })
	}
	together(visits...)
}
