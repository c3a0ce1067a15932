// Package cluster routes requests to a cluster's brokers, and merges those that callers make at once.
package cluster

import (
	"context"
	"sync"

	"github.com/lagquery/lagquery/kafkaclient/internal/budget"
	"github.com/lagquery/lagquery/kafkaclient/internal/memo"
	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/service/lag"
)

const rememberedGroups = 10_000

// Cluster is what is known of the brokers. It sends nothing unless it is asked.
type Cluster struct {
	Budget *budget.Cluster

	life      context.Context
	bootstrap []string
	options   wire.Options
	refusals  memo.Memory[ACL, struct{}]
	configs   memo.Memory[string, lag.Maybe[TopicConfig]]

	mu      sync.Mutex
	nodes   map[string]*Node // by address
	brokers map[int32]string // addresses by id, from the newest metadata
	// lastGood is the address that most recently answered a question that any broker can.
	lastGood string
}

// New does not connect. Requests end with life.
func New(life context.Context, bootstrap []string, options wire.Options, b *budget.Cluster) *Cluster {
	return &Cluster{
		Budget: b, life: life, bootstrap: bootstrap, options: options, nodes: map[string]*Node{},
		refusals: memo.New[ACL, struct{}](rememberedGroups), configs: memo.New[string, lag.Maybe[TopicConfig]](rememberedGroups),
	}
}

// Close closes the connections, once life has ended.
func (c *Cluster) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range c.nodes {
		n.Pool.Close()
	}
}
