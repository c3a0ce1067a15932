package kafkaclient

import (
	"context"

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

// routeTo looks a coordinator up again once it is in doubt: a silent broker cannot say that the
// group has left it.
func (c *Client) routeTo(ctx context.Context, group string) (route, error) {
	r, known := c.routes.Get(group)
	if !known {
		r, known = c.awaited.Recall(group)
	}
	if known && !r.coordinator.Pool.Doubted() {
		return r, nil
	}
	id, coordinator, err := c.cluster.Coordinator(ctx, group)
	return route{coordinatorID: id, coordinator: coordinator}, err
}

func (c *Client) forgetRoute(group string) {
	c.routes.Remove(group)
	c.awaited.Forget(group)
}
