package kafkaclient

import (
	"cmp"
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
	var written map[lag.TopicPartition]cluster.Offset
	var leaderErr error = sarama.ErrLeaderNotAvailable
	if leader != nil {
		written = r.client.writtenEnds(ctx, leader, partitions)
		answers, leaderErr = leader.ReadBounds(ctx, names(partitions))
	}
	var failed, doubtful []*lag.Partition
	for i, p := range partitions {
		own, err := written[p.TopicPartition], leaderErr
		if err == nil {
			err = cmp.Or(answers[i].Err, own.Err)
		}
		if err != nil {
			p.Fault = faultOf(p.Topic, err)
			if wire.Retriable(err) {
				failed = append(failed, p)
			}
			continue
		}
		answer := answers[i]
		if own.Offset > answer.End {
			if p.Fault = underMinInSync(answer.End); attempt < secondLooks { // a replica may be just joining
				failed = append(failed, p)
			}
			continue
		}
		p.Log, p.Fault = lag.Some(answer.Bounds), lag.Fault{}
		if answer.Stable < answer.End {
			if last, seen := r.route.heldBack[p.TopicPartition]; !seen || last != answer.Stable {
				doubtful = append(doubtful, p)
			}
		}
	}
	confirmHeldBack(ctx, leader, doubtful)
	return failed
}

// secondLooks take some 50 ms in all.
const secondLooks = 2

// writtenEnds is where the leader's own copies end, of the partitions that may be under min.insync.replicas. Kafka then
// acknowledges acks=1 writes but holds the high watermark, so that they would pass for no lag.
func (c *Client) writtenEnds(ctx context.Context, leader *cluster.Node, partitions []*lag.Partition) map[lag.TopicPartition]cluster.Offset {
	shrunk := lag.Filter(partitions, func(p *lag.Partition) bool { return p.ShrunkTo > 0 })
	if len(shrunk) == 0 {
		return nil
	}
	// With a follower in sync, records past the high watermark are mostly on their way to it, so only the setting tells.
	followed := lag.Filter(shrunk, func(p *lag.Partition) bool { return p.ShrunkTo > 1 })
	configs, configErr := c.cluster.Configs(ctx, leader, topicsOf(followed), cluster.ConfigLifetime)
	short := lag.Filter(shrunk, func(p *lag.Partition) bool {
		return p.ShrunkTo == 1 || int(p.ShrunkTo) < configs[p.Topic].MinInSync || configErr != nil
	})
	if len(short) == 0 {
		return nil
	}
	answers, err := leader.Written.Ask(ctx, names(short)...)
	ends := map[lag.TopicPartition]cluster.Offset{}
	for _, p := range short { // the answers hold other callers' too
		end := answers[p.TopicPartition]
		ends[p.TopicPartition] = cluster.Offset{Offset: end.Offset, Err: cmp.Or(err, end.Err)}
	}
	return ends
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
