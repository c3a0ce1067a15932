package kafkaclient

import (
	"context"

	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/kafkaclient/internal/parallel"
	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/service/lag"
)

// readBounds gives each partition its Log or its Fault. Each leader's share is retried by itself,
// so a silent leader does not use up the time of one that has merely moved.
func (r *reading) readBounds(ctx context.Context, partitions []*lag.Partition, attempt int) {
	parallel.Each(cluster.ByLeader(r.client.cluster, partitions), func(leader *cluster.Node, led []*lag.Partition) {
		failed := r.readBoundsFrom(ctx, leader, led, attempt)
		if len(failed) > 0 && wire.BackOff(ctx, attempt) {
			r.readBounds(ctx, r.client.relocate(ctx, failed), attempt+1)
		}
	})
}

// readBoundsFrom returns the partitions that are worth another try.
func (r *reading) readBoundsFrom(ctx context.Context, leader *cluster.Node, partitions []*lag.Partition, attempt int) []*lag.Partition {
	var answers []*cluster.Bounds
	var leaderErr error = sarama.ErrLeaderNotAvailable
	if leader != nil {
		answers, leaderErr = leader.ReadBounds(ctx, names(partitions))
	}
	var failed, doubtful, shrunk []*lag.Partition
	for i, p := range partitions {
		err := leaderErr
		if err == nil {
			err = answers[i].Err
		}
		if err != nil {
			p.Fault = faultOf(p.Topic, err)
			if wire.Retriable(err) {
				failed = append(failed, p)
			}
			continue
		}
		answer := answers[i]
		if p.ShrunkTo > 0 && (!p.Fault.Visible.Known || p.Fault.Visible.Value == answer.End) { // a high watermark that moves hides nothing for long
			shrunk = append(shrunk, p)
		}
		p.Log, p.Fault = lag.Some(answer.Bounds), lag.Fault{}
		if answer.Stable < answer.End {
			if last, seen := r.route.heldBack[p.TopicPartition]; !seen || last != answer.Stable {
				doubtful = append(doubtful, p)
			}
		}
	}
	confirmHeldBack(ctx, leader, doubtful)
	return append(failed, r.client.markHidden(ctx, leader, shrunk, attempt)...)
}

// confirmHeldBack reads stable offsets again. One that lay below the end may just have been read
// a moment earlier, and would show a transaction where there is none.
func confirmHeldBack(ctx context.Context, leader *cluster.Node, partitions []*lag.Partition) {
	if len(partitions) == 0 {
		return
	}
	answers, err := leader.Stables.Ask(ctx, names(partitions)...)
	for _, p := range partitions {
		if answer, log := answers[p.TopicPartition], &p.Log.Value; err == nil && answer.Err == nil {
			log.Stable = min(max(log.Stable, answer.Offset), log.End)
		}
	}
}

// relocate finds the partitions' present leaders, and returns those that still exist.
func (c *Client) relocate(ctx context.Context, partitions []*lag.Partition) []*lag.Partition {
	topics, err := c.cluster.Metadata(ctx, topicsOf(partitions))
	if err != nil {
		return partitions
	}
	return lag.Filter(partitions, func(p *lag.Partition) bool {
		// One that has vanished stays unavailable: this broker's metadata may only be behind.
		info := topics[p.Topic]
		if info.Has(p.ID) && info.ID == p.TopicID {
			leader := info.Leaders[p.ID]
			p.Leader, p.LeaderEpoch, p.ShrunkTo = leader.ID, leader.Epoch, leader.ShrunkTo
		}
		return info.Err != nil || info.ID == p.TopicID
	})
}

func topicsOf(partitions []*lag.Partition) []string {
	var topics []string
	seen := map[string]bool{}
	for _, p := range partitions {
		if !seen[p.Topic] {
			seen[p.Topic] = true
			topics = append(topics, p.Topic)
		}
	}
	return topics
}

func names(partitions []*lag.Partition) []lag.TopicPartition {
	out := make([]lag.TopicPartition, len(partitions))
	for i, p := range partitions {
		out[i] = p.TopicPartition
	}
	return out
}
