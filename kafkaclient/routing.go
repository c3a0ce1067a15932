package kafkaclient

import (
	"context"

	"github.com/IBM/sarama"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/service/lag"
)

// route is what the last reading of a group taught us. It only saves round trips: every reading
// checks all of it.
type route struct {
	coordinatorID int32
	coordinator   *cluster.Node
	protocol      lagv1.GroupProtocol
	topics        []string
	// heldBack has the stable offsets that lay below their log's end.
	heldBack map[lag.TopicPartition]int64
}

// routeTo looks a coordinator up again once it is in doubt: a silent or fenced broker cannot say that the
// group has left it.
func (c *Client) routeTo(ctx context.Context, group string) (route, error) {
	if r, known := c.knownRoute(group); known {
		return r, nil
	}
	id, coordinator, err := c.cluster.Coordinator(ctx, group)
	return route{coordinatorID: id, coordinator: coordinator}, err
}

// checkCoordinator fails a reading whose coordinator turned out to be fenced, so that its successor is asked.
func (r *reading) checkCoordinator(ctx context.Context) error {
	if len(r.scope) == 0 { // its metadata was not asked for
		return nil
	}
	r.snapshot.Unconfirmed = !r.route.coordinator.Confirm(ctx)
	if r.route.coordinator.Outdated() && !r.knownOutdated {
		return sarama.ErrNotCoordinatorForConsumer
	}
	return nil
}

func (c *Client) knownRoute(group string) (route, bool) {
	r, known := c.routes.Get(group)
	if !known {
		r, known = c.awaited.Recall(group)
	}
	return r, known && !r.coordinator.Pool.Doubted() && !r.coordinator.Outdated()
}

// learnRoute saves looking up a group that a broker has just listed.
func (c *Client) learnRoute(g listedGroup) {
	if _, known := c.knownRoute(g.name); !known {
		c.routes.Add(g.name, route{coordinatorID: g.coordinatorID, coordinator: g.coordinator, protocol: g.protocol()})
	}
}

func (c *Client) forgetRoute(group string) {
	c.routes.Remove(group)
	c.awaited.Forget(group)
}
