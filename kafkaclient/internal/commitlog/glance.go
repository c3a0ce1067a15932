package commitlog

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/lagquery/lagquery/kafkaclient/internal/budget"
	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/kafkaclient/internal/memo"
	"github.com/lagquery/lagquery/kafkaclient/internal/parallel"
	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	// TailBytes bounds one read of a partition, and what is kept of it.
	TailBytes = 512 << 10
	// keptTails is Kafka's default number of partitions.
	keptTails   = 50
	mostBrokers = 1000
	// recordOverhead is roughly what a kept record takes beyond its key and value.
	recordOverhead = 100
	// glanceRest is how long a coordinator whose log was slow, absent or failing is left alone.
	glanceRest = 5 * time.Second
	// A caller who gives up sooner than SlowGlance shows nothing of the log, and must not blind the others.
	SlowGlance = 400 * time.Millisecond
)

var errSlow = errors.New("its broker was too slow")

// tails holds the latest commits of the partitions of __consumer_offsets that gates have asked
// about. All of a partition's groups share its tail, and a refresh reads only what is new.
type tails struct {
	held *lru.Cache[int32, *heldTail]
	// The rest are by coordinator.
	lanes      *lru.Cache[*cluster.Node, *wire.Lane[tailKey, refreshed]]
	partitions memo.Memory[int32, int]
	// resting has the failure for which each is left alone.
	resting memo.Memory[int32, error]
}

func newTails() *tails {
	return &tails{
		held:       memo.NewCache[int32, *heldTail](keptTails),
		lanes:      memo.NewCache[*cluster.Node, *wire.Lane[tailKey, refreshed]](mostBrokers),
		partitions: memo.New[int32, int](mostBrokers), resting: memo.New[int32, error](mostBrokers),
	}
}

// Glance gives each group's latest commits, in Log. A log that is hidden or failing is no warning, as a gate can do without it.
// One that is only slow is, where the group may have a second writer.
func (c *Reader) Glance(ctx context.Context, allowance *budget.Allowance, groups []*lag.Snapshot, query lag.HistoryQuery) map[*lag.Snapshot]lag.History {
	var mu sync.Mutex
	glances := make(map[*lag.Snapshot]lag.History, len(groups))
	parallel.Each(lag.GroupBy(groups, func(s *lag.Snapshot) int32 { return s.Coordinator }), func(id int32, own []*lag.Snapshot) {
		for i, t := range c.glanceAt(ctx, allowance, id, own, query) {
			glance := lag.History{Warnings: overBudget(t.err)}
			switch {
			case t.err == nil:
				glance.Log = lag.Some(t.logOf(own[i], query.For(own[i]).Since))
			case errors.Is(t.err, context.DeadlineExceeded) && own[i].Memberless():
				glance.Warnings = notRead(errSlow)
			}
			mu.Lock()
			glances[own[i]] = glance
			mu.Unlock()
		}
	})
	return glances
}

// glanceAt returns the tail of each of one coordinator's groups, or none if it is not to be asked.
func (c *Reader) glanceAt(ctx context.Context, allowance *budget.Allowance, id int32, groups []*lag.Snapshot, query lag.HistoryQuery) []refreshed {
	coordinator := c.cluster.Leader(id)
	if coordinator == nil || c.cluster.Refused(cluster.ReadACL(Topic)) {
		return nil
	}
	if failure, resting := c.tails.resting.Recall(id); resting {
		return slices.Repeat([]refreshed{{err: failure}}, len(groups))
	}
	if allowance.Reserve.Left() < c.cluster.Budget.Limits().PerCall/8 { // half of the reserve is for markers
		return slices.Repeat([]refreshed{{err: c.cluster.Budget.Refuse(budget.ErrCall)}}, len(groups))
	}
	began := time.Now()
	keys, answers, err := c.tailsOf(ctx, id, coordinator, groups, query)
	for _, same := range lag.GroupBy(keys, tailKey.id) {
		allowance.Reserve.Refund(-answers[same[0]].cost)
	}
	tails := slices.Repeat([]refreshed{{err: err}}, len(groups))
	for i := range tails {
		if err == nil {
			tails[i] = answers[keys[i]]
		}
		failure := tails[i].err
		if c.noteIfRefused(failure); failure != nil && !budget.Spent(failure) && (ctx.Err() == nil || time.Since(began) >= SlowGlance) {
			c.tails.resting.Keep(id, failure, glanceRest)
		}
	}
	return tails
}

func (t tail) logOf(s *lag.Snapshot, since time.Time) lag.CommitLog {
	cut := t.since.After(since)
	if cut {
		since = t.since
	}
	reader := newGroupLog(s, since)
	for _, r := range t.records {
		if !r.Time.Before(since) {
			reader.add(r)
		}
	}
	log := reader.result(t.complete)
	log.Cut = cut
	return log
}

func (c *Reader) noteIfRefused(err error) {
	if errors.Is(err, sarama.ErrTopicAuthorizationFailed) {
		c.cluster.NoteRefusal(cluster.ReadACL(Topic))
	}
}

// tailsOf returns keys that run parallel to the groups.
func (c *Reader) tailsOf(ctx context.Context, id int32, coordinator *cluster.Node, groups []*lag.Snapshot, query lag.HistoryQuery) ([]tailKey, map[tailKey]refreshed, error) {
	partitions, known := c.tails.partitions.Recall(id)
	if !known {
		info, err := coordinator.Topics.AskOne(ctx, Topic)
		if err = cmp.Or(err, info.Err); err != nil {
			return nil, nil, err
		}
		partitions = len(info.Leaders)
		c.tails.partitions.Keep(id, partitions, time.Minute)
	}
	c.tails.lanes.ContainsOrAdd(coordinator, wire.NewLane(coordinator.Pool, c.tailsSender(coordinator)))
	refreshes, found := c.tails.lanes.Get(coordinator)
	if !found {
		return nil, nil, budget.ErrMemory
	}
	keys := lag.Map(groups, func(s *lag.Snapshot) tailKey {
		key := tailKey{partitionFor(s.Group, partitions), lag.ConflictSpan}
		if s.At.Sub(query.For(s).Since) > key.span {
			key.span = lag.LongestGlance
		}
		return key
	})
	answers, err := refreshes.Ask(ctx, wire.Distinct(keys)...)
	return keys, answers, err
}
