package kafkaclient

import (
	"context"
	"maps"
	"time"

	"github.com/lagquery/lagquery/kafkaclient/internal/parallel"
	"github.com/lagquery/lagquery/service/lag"
)

// strayLifetime is Kafka's default offsets.retention.minutes.
const strayLifetime = 7 * 24 * time.Hour

// stray is a commit that was seen to lie beyond the end of its log.
type stray struct {
	topicID     [16]byte
	commit, end int64
}

// checkCommits looks into those that lie outside their logs, once the offsets have been read.
func (c *Client) checkCommits(ctx context.Context, readings ...*reading) {
	confirmExpired(ctx, readings...)
	for _, r := range readings {
		c.recallStrays(r.snapshot)
	}
}

// recallStrays keeps a commit suspect once the log has grown past it, as after an unclean election: nobody read the new records before it.
// A commit's leader epoch cannot show that to a new client, since sarama and others commit stale ones.
func (c *Client) recallStrays(s *lag.Snapshot) {
	known, _ := c.strays.Recall(s.Group)
	var next map[lag.TopicPartition]stray
	for i := range s.Partitions {
		p := &s.Partitions[i]
		switch old, found := known[p.TopicPartition]; {
		case found && old.topicID == p.TopicID && p.Committed == lag.Some(old.commit):
			p.OnceEndedAt = lag.Some(old.end)
		case p.Log.Known && p.Committed.Or(0) > p.Log.Value.End && !s.Unconfirmed:
			next = copyOnce(next, known)
			next[p.TopicPartition], p.OnceEndedAt = stray{p.TopicID, p.Committed.Value, p.Log.Value.End}, lag.Some(p.Log.Value.End)
		case found && p.Log.Known:
			next = copyOnce(next, known)
			delete(next, p.TopicPartition)
		}
	}
	if next != nil {
		c.strays.Keep(s.Group, next, strayLifetime)
	}
}

// copyOnce leaves the original alone, as other readings may be using it.
func copyOnce(own, shared map[lag.TopicPartition]stray) map[lag.TopicPartition]stray {
	if own == nil {
		own = map[lag.TopicPartition]stray{}
		maps.Copy(own, shared)
	}
	return own
}

// confirmExpired reads commits again where one lies below its log's start: Kafka Streams purges
// right behind its commits, so the commit may simply be out of date.
func confirmExpired(ctx context.Context, readings ...*reading) {
	var confirmations []func()
	for _, r := range readings {
		var expired []*lag.Partition
		for i := range r.snapshot.Partitions {
			if p := &r.snapshot.Partitions[i]; p.Expired().Or(0) > 0 {
				expired = append(expired, p)
			}
		}
		if len(expired) > 0 {
			confirmations = append(confirmations, func() { r.readCommitsAgain(ctx, expired) })
		}
	}
	parallel.Do(confirmations...)
}

func (r *reading) readCommitsAgain(ctx context.Context, expired []*lag.Partition) {
	commits, err := r.route.coordinator.ReadCommits(ctx, r.query.Group)
	if err != nil {
		return
	}
	var overtaken []*lag.Partition
	for _, p := range expired {
		if newer := commits.Offset(p.TopicPartition); newer.Known && newer.Value > p.Committed.Value {
			if p.Committed = newer; newer.Value > p.Log.Value.End {
				p.Log = lag.Maybe[lag.Bounds]{}
				overtaken = append(overtaken, p)
			}
		}
	}
	r.readBounds(ctx, overtaken, 0)
}
