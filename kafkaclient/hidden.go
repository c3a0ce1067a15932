package kafkaclient

import (
	"cmp"
	"context"
	"slices"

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
	configs := c.configsAtOnce(ctx, leader, topicsOf(shrunk))
	return lag.Filter(shrunk, func(p *lag.Partition) bool {
		if config, known := configs[p.Topic]; known {
			return int(p.ShrunkTo) < config.MinInSync
		}
		return p.ShrunkTo == 1 || p.Pending() == lag.Some[int64](0)
	})
}

// configsAtOnce does not let a broker that is slow to give settings, or that fails to, hold up the offsets.
func (c *Client) configsAtOnce(ctx context.Context, n *cluster.Node, topics []string) map[string]cluster.TopicConfig {
	if _, failing := c.noConfigs.Recall(n); failing {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, min(factsTimeout, c.config.Timeout/5))
	defer cancel()
	configs, err := c.cluster.Configs(ctx, n, topics)
	if err != nil {
		c.noConfigs.Keep(n, struct{}{}, cluster.SettingLifetime)
	}
	return configs
}

// noteRefusedCommits names even a single broker that is down, if that leaves the coordinator's logs under min.insync.replicas.
func (r *reading) noteRefusedCommits(ctx context.Context) {
	i := slices.IndexFunc(r.scope, func(topic string) bool { return len(r.topics[topic].Absent) > 0 })
	if i < 0 || len(r.snapshot.BrokersDown) > 0 {
		return
	}
	// Up to two, it takes half of the copies, which the group's own topics show.
	if least := r.client.configsAtOnce(ctx, r.route.coordinator, []string{OffsetsTopic})[OffsetsTopic].MinInSync; least > 2 {
		logs, _ := r.route.coordinator.Topics.AskOne(ctx, OffsetsTopic)
		if slices.ContainsFunc(logs.Leaders, func(l cluster.Leadership) bool {
			return l.ID == lag.Some(r.route.coordinatorID) && l.ShrunkTo > 0 && int(l.ShrunkTo) < least
		}) {
			r.snapshot.BrokersDown = r.topics[r.scope[i]].Absent
		}
	}
}
