package kafkaclient

import (
	"cmp"
	"context"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/service/lag"
)

// Under min.insync.replicas, Kafka acknowledges acks=1 writes but holds the high watermark, so that they would pass for no lag.

// hiddenLooks give records that are only on their way to a follower time to get there.
const hiddenLooks = 3

// markHidden takes away the log of those partitions with a shrunk ISR whose leader has written past the high watermark.
// It returns the ones that are worth another look.
func (c *Client) markHidden(ctx context.Context, leader *cluster.Node, shrunk []*lag.Partition, attempt int) (again []*lag.Partition) {
	suspects := c.mayBeUnderMinInSync(ctx, leader, shrunk)
	if len(suspects) == 0 {
		return nil
	}
	written, askErr := leader.Written.Ask(ctx, names(suspects)...)
	for _, p := range suspects {
		own, visible := written[p.TopicPartition], p.Log.Value.End
		err := cmp.Or(askErr, own.Err)
		switch {
		case err != nil:
			p.Fault = faultOf(p.Topic, err)
		case own.Offset > visible:
			p.Fault = lag.Fault{
				Status: lagv1.PartitionStatus_PARTITION_STATUS_UNAVAILABLE, Visible: lag.Some(visible),
				Detail: "Kafka hides its newest records until min.insync.replicas are in sync",
			}
		default:
			continue
		}
		if p.Log = (lag.Maybe[lag.Bounds]{}); err == nil && attempt < hiddenLooks || err != nil && wire.Retriable(err) {
			again = append(again, p)
		}
	}
	return again
}

// mayBeUnderMinInSync spares a rolling restart most of the requests. Where the setting cannot be read, it keeps
// the partitions with a lone leader, and those that would seem to have nothing left to read.
func (c *Client) mayBeUnderMinInSync(ctx context.Context, leader *cluster.Node, shrunk []*lag.Partition) []*lag.Partition {
	if len(shrunk) == 0 {
		return nil
	}
	configs, _ := c.cluster.Configs(ctx, leader, topicsOf(shrunk))
	return lag.Filter(shrunk, func(p *lag.Partition) bool {
		if config, known := configs[p.Topic]; known {
			return int(p.ShrunkTo) < config.MinInSync
		}
		return p.ShrunkTo == 1 || p.Pending() == lag.Some[int64](0)
	})
}

// noteRefusedCommits names even a single broker that is down, where commits need three replicas in sync.
func (r *reading) noteRefusedCommits(ctx context.Context) {
	const usualReplicas = 3
	for _, topic := range r.scope {
		if absent := r.topics[topic].Absent; len(absent) > 0 && len(r.snapshot.BrokersDown) == 0 {
			configs, _ := r.client.cluster.Configs(ctx, r.route.coordinator, []string{OffsetsTopic})
			if configs[OffsetsTopic].MinInSync >= usualReplicas {
				r.snapshot.BrokersDown = absent
			}
			return
		}
	}
}
