package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/kafkaclient/security"
	"github.com/lagquery/lagquery/service/lag"
)

// HedgeDelay is how long one broker may ponder a question that any can answer, before the next is asked too.
const HedgeDelay = 150 * time.Millisecond

// AskAny returns the first answer from any broker. An error code counts as an answer.
func AskAny[T any](ctx context.Context, c *Cluster, ask func(context.Context, *Node) (T, error)) (T, error) {
	type reply struct {
		address string
		value   T
		err     error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	addresses := c.candidates()
	replies := make(chan reply, len(addresses))
	var last reply
	var refusal error // says more than another broker's being down
	for asked, answered := 0, 0; answered < len(addresses); {
		var hedge <-chan time.Time
		if asked < len(addresses) {
			address := addresses[asked]
			go func() {
				value, err := ask(ctx, c.Node(address))
				replies <- reply{address, value, err}
			}()
			asked++
			hedge = time.After(HedgeDelay)
		}
		select {
		case last = <-replies:
			if answered++; !wire.Unreached(last.err) {
				c.prefer(nextToAsk(addresses, last.address, last.err))
				return last.value, last.err
			}
			if security.Refused(last.err) {
				refusal = last.err
			}
		case <-hedge:
		}
	}
	if refusal == nil && len(addresses) > 1 {
		return last.value, fmt.Errorf("no broker answered, and the last to be tried was %w", last.err)
	}
	return last.value, cmp.Or(refusal, last.err)
}

// nextToAsk stays with a broker that answered, unless it said to try again: one that has just
// started, or has lost the controller, may not know what the others do.
func nextToAsk(addresses []string, answered string, err error) string {
	others := lag.Filter(addresses, func(address string) bool { return address != answered })
	if err == nil || !wire.Retriable(err) || len(others) == 0 {
		return answered
	}
	return others[rand.IntN(len(others))]
}

func (c *Cluster) candidates() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var preferred []string
	if c.lastGood != "" {
		preferred = []string{c.lastGood}
	}
	byOutdated := lag.GroupBy(wire.Distinct(preferred, slices.Collect(maps.Values(c.brokers)), c.bootstrap), func(address string) bool {
		return c.nodes[address] != nil && c.nodes[address].Outdated()
	})
	return append(byOutdated[false], byOutdated[true]...)
}

// Bootstrap is the first configured address that is not in doubt, for a command that someone will run while another is down.
func (c *Cluster) Bootstrap() string {
	return c.bootstrap[max(0, slices.IndexFunc(c.bootstrap, func(address string) bool { return !c.Node(address).Pool.Doubted() }))]
}

func (c *Cluster) prefer(address string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastGood = address
}

// Leader returns the node with that id, or nil if the newest metadata does not list it.
func (c *Cluster) Leader(id int32) *Node {
	address, known := c.Brokers()[id]
	if !known {
		return nil
	}
	return c.Node(address)
}

// ByLeader splits partitions by their leader's node. Those without one come under nil.
func ByLeader[P interface{ LeaderID() int32 }](c *Cluster, partitions []P) map[*Node][]P {
	groups := map[*Node][]P{}
	for id, led := range lag.GroupBy(partitions, P.LeaderID) {
		n := c.Leader(id)
		groups[n] = append(led, groups[n]...)
	}
	return groups
}

// Coordinator asks any broker which one has a group.
func (c *Cluster) Coordinator(ctx context.Context, group string) (id int32, n *Node, err error) {
	coordinator, err := AskAny(ctx, c, func(ctx context.Context, n *Node) (*sarama.Broker, error) {
		request := &sarama.FindCoordinatorRequest{Version: 3, CoordinatorKey: group, CoordinatorType: sarama.CoordinatorGroup}
		response, err := wire.Call(ctx, n.Pool, (*sarama.Broker).FindCoordinator, request)
		if err != nil {
			return nil, err
		}
		if response.Err == sarama.ErrNoError && response.Coordinator == nil {
			return nil, sarama.ErrConsumerCoordinatorNotAvailable
		}
		return response.Coordinator, wire.Check(response.Err)
	})
	if err != nil {
		return 0, nil, err
	}
	return coordinator.ID(), c.Node(coordinator.Addr()), nil
}
