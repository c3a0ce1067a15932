package kafkaclient

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/IBM/sarama"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/kafkaclient/security"
	"github.com/lagquery/lagquery/service/lag"
)

// hedgeDelay is how long one broker may ponder a question that any can answer, before the next is asked too.
const hedgeDelay = 150 * time.Millisecond

// route is what the last reading of a group taught us. It only saves round trips: every reading
// checks all of it.
type route struct {
	coordinatorID int32
	coordinator   *node
	protocol      lagv1.GroupProtocol
	topics        []string
	// heldBack has the stable offsets that lay below their log's end.
	heldBack map[lag.TopicPartition]int64
}

// routeTo looks a coordinator up again once it is in doubt: a silent broker cannot say that the
// group has left it.
func (c *Client) routeTo(ctx context.Context, group string) (route, error) {
	r, known := c.routes.Get(group)
	if !known {
		r, known = c.awaited.recall(group)
	}
	if known && !r.coordinator.pool.doubted.Load() {
		return r, nil
	}
	coordinator, err := askAny(ctx, c, func(ctx context.Context, n *node) (*sarama.Broker, error) {
		request := &sarama.FindCoordinatorRequest{Version: 3, CoordinatorKey: group, CoordinatorType: sarama.CoordinatorGroup}
		response, err := call(ctx, n.pool, (*sarama.Broker).FindCoordinator, request)
		if err != nil {
			return nil, err
		}
		if response.Err == sarama.ErrNoError && response.Coordinator == nil {
			return nil, sarama.ErrConsumerCoordinatorNotAvailable
		}
		return response.Coordinator, check(response.Err)
	})
	if err != nil {
		return route{}, err
	}
	return route{coordinatorID: coordinator.ID(), coordinator: c.node(coordinator.Addr())}, nil
}

func (c *Client) forgetRoute(group string) {
	c.routes.Remove(group)
	c.awaited.cache.Remove(group)
}

// askAny returns the first answer from any broker. An error code counts as an answer.
func askAny[T any](ctx context.Context, c *Client, ask func(context.Context, *node) (T, error)) (T, error) {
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
				value, err := ask(ctx, c.node(address))
				replies <- reply{address, value, err}
			}()
			asked++
			hedge = time.After(hedgeDelay)
		}
		select {
		case last = <-replies:
			if answered++; !unreached(last.err) {
				c.prefer(nextToAsk(addresses, last.address, last.err))
				return last.value, last.err
			}
			if security.Refused(last.err) {
				refusal = last.err
			}
		case <-hedge:
		}
	}
	return last.value, cmp.Or(refusal, last.err)
}

// nextToAsk stays with a broker that answered, unless it said to try again: one that has just
// started, or has lost the controller, may not know what the others do.
func nextToAsk(addresses []string, answered string, err error) string {
	others := lag.Filter(addresses, func(address string) bool { return address != answered })
	if err == nil || !retriable(err) || len(others) == 0 {
		return answered
	}
	return others[rand.IntN(len(others))]
}

func (c *Client) candidates() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var preferred []string
	if c.lastGood != "" {
		preferred = []string{c.lastGood}
	}
	return distinct([][]string{preferred, slices.Collect(maps.Values(c.brokers)), c.config.Brokers})
}

func (c *Client) prefer(address string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastGood = address
}

// leader returns the node with that id, or nil if the newest metadata does not list it.
func (c *Client) leader(id int32) *node {
	address, known := c.allBrokers()[id]
	if !known {
		return nil
	}
	return c.node(address)
}

// byLeader splits partitions by their leader's node. Those without one come under nil.
func byLeader[P interface{ LeaderID() int32 }](c *Client, partitions []P) map[*node][]P {
	groups := map[*node][]P{}
	for id, led := range lag.GroupBy(partitions, P.LeaderID) {
		n := c.leader(id)
		groups[n] = append(groups[n], led...)
	}
	return groups
}
