package kafkaclient

import (
	"context"
	"maps"
	"time"

	"github.com/lagquery/lagquery/kafkaclient/internal/parallel"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	// strayLifetime is Kafka's default offsets.retention.minutes.
	strayLifetime = 7 * 24 * time.Hour
	// strayShowsIn outlasts the time for which a deposed leader, whose log ends too soon, can be believed.
	strayShowsIn = 3 * time.Second
)

// stray is a commit that was seen to lie beyond the end of its log. It is sure once that has lasted.
type stray struct {
	topicID     [16]byte
	commit, end int64
	since       time.Time
	sure        bool
}

// strays are one group's. Readings share them, so a change makes a copy.
type strays map[lag.TopicPartition]stray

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
	changes := strays{}
	for i := range s.Partitions {
		p := &s.Partitions[i]
		old, found := known[p.TopicPartition]
		same, end := found && old.topicID == p.TopicID && p.Committed == lag.Some(old.commit), p.Fault.Visible
		if p.Log.Known {
			end = lag.Some(p.Log.Value.End)
		}
		switch beyond := p.Committed.Or(0) > end.Value; {
		case same && old.sure:
			p.OnceEndedAt = lag.Some(old.end)
		case !end.Known || s.Unconfirmed:
		case beyond && !same:
			changes[p.TopicPartition] = stray{p.TopicID, p.Committed.Value, end.Value, s.At, false}
		case beyond && s.At.Sub(old.since) >= strayShowsIn:
			old.sure = true
			changes[p.TopicPartition] = old
		case !beyond && found:
			changes[p.TopicPartition] = stray{}
		}
	}
	c.changeStrays(s.Group, changes)
}

// changeStrays forgets a partition for the zero stray.
func (c *Client) changeStrays(group string, changes strays) {
	if len(changes) == 0 {
		return
	}
	known, _ := c.strays.Recall(group)
	next := strays{}
	maps.Copy(next, known)
	maps.Copy(next, changes)
	maps.DeleteFunc(next, func(_ lag.TopicPartition, s stray) bool { return s == stray{} })
	c.strays.Keep(group, next, strayLifetime)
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
