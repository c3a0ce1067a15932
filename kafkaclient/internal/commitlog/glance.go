package commitlog

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/IBM/sarama"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/lagquery/lagquery/kafkaclient/internal/budget"
	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/kafkaclient/internal/memo"
	"github.com/lagquery/lagquery/kafkaclient/internal/parallel"
	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/kafkaclient/recordbatch"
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

// tails holds the latest commits of the partitions of __consumer_offsets that gates have asked
// about. All of a partition's groups share its tail, and a refresh reads only what is new.
type tails struct {
	held *lru.Cache[int32, *heldTail]
	// The rest are by coordinator.
	lanes      *lru.Cache[*cluster.Node, *wire.Lane[tailKey, refreshed]]
	partitions memo.Memory[int32, int]
	resting    memo.Memory[int32, struct{}]
}

func newTails() *tails {
	return &tails{
		held:       memo.NewCache[int32, *heldTail](keptTails),
		lanes:      memo.NewCache[*cluster.Node, *wire.Lane[tailKey, refreshed]](mostBrokers),
		partitions: memo.New[int32, int](mostBrokers), resting: memo.New[int32, struct{}](mostBrokers),
	}
}

type heldTail struct {
	refreshing sync.Mutex
	tail
}

// tail is every group's commits from since, up to the offset next. Copies share records, which only grow at the end.
type tail struct {
	records []recordbatch.Record
	size    int
	next    int64
	// since is zero for a tail that was never read.
	since, readAt time.Time
	complete      bool
	// cost is the bytes that its last refresh fetched.
	cost int64
}

// refreshed is a tail, or why it could not be brought up to date.
type refreshed struct {
	tail
	err error
}

// tailKey is the partition of __consumer_offsets.
type tailKey int32

// Glance gives a group's latest commits. A log that is hidden or failing is no warning, as a gate can do without it.
func (c *Reader) Glance(ctx context.Context, allowance *budget.Allowance, s *lag.Snapshot, since time.Time) (lag.Maybe[lag.CommitLog], []lag.Warning) {
	coordinator := c.cluster.Leader(s.Coordinator)
	if _, resting := c.tails.resting.Recall(s.Coordinator); resting || coordinator == nil || c.cluster.Refused(cluster.ReadACL(Topic)) {
		return lag.Maybe[lag.CommitLog]{}, nil
	}
	if allowance.Reserve.Left() < c.cluster.Budget.Limits().PerCall/8 { // half of the reserve is for markers
		return lag.Maybe[lag.CommitLog]{}, overBudget(c.cluster.Budget.Refuse(budget.ErrCall))
	}
	began := time.Now()
	t, err := c.tailOf(ctx, coordinator, s)
	if err != nil {
		if c.noteIfRefused(err); !budget.Spent(err) && (ctx.Err() == nil || time.Since(began) >= SlowGlance) {
			c.tails.resting.Keep(s.Coordinator, struct{}{}, glanceRest)
		}
		return lag.Maybe[lag.CommitLog]{}, overBudget(err)
	}
	allowance.Reserve.Refund(-t.cost)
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
	return lag.Some(log), nil
}

func (c *Reader) noteIfRefused(err error) {
	if errors.Is(err, sarama.ErrTopicAuthorizationFailed) {
		c.cluster.NoteRefusal(cluster.ReadACL(Topic))
	}
}

func (c *Reader) tailOf(ctx context.Context, coordinator *cluster.Node, s *lag.Snapshot) (tail, error) {
	partitions, known := c.tails.partitions.Recall(s.Coordinator)
	if !known {
		info, err := coordinator.Topics.AskOne(ctx, Topic)
		if err = cmp.Or(err, info.Err); err != nil {
			return tail{}, err
		}
		partitions = len(info.Leaders)
		c.tails.partitions.Keep(s.Coordinator, partitions, time.Minute)
	}
	c.tails.lanes.ContainsOrAdd(coordinator, wire.NewLane(coordinator.Pool, c.tailsSender(coordinator)))
	refreshes, found := c.tails.lanes.Get(coordinator)
	if !found {
		return tail{}, budget.ErrMemory
	}
	answer, err := refreshes.AskOne(ctx, tailKey(partitionFor(s.Group, partitions)))
	return answer.tail, cmp.Or(err, answer.err)
}

func (c *Reader) tailsSender(n *cluster.Node) func(context.Context, []tailKey) (map[tailKey]refreshed, error) {
	return func(_ context.Context, keys []tailKey) (map[tailKey]refreshed, error) {
		// It outlasts callers who give up, so that the next find the first and longest read done.
		ctx, cancel := context.WithTimeout(c.life, c.timeout)
		defer cancel()
		var mu sync.Mutex
		answers := make(map[tailKey]refreshed, len(keys))
		refreshes := make([]func(), len(keys))
		for i, key := range keys {
			refreshes[i] = func() {
				t, err := c.refresh(ctx, n, int32(key))
				c.noteIfRefused(err)
				mu.Lock()
				defer mu.Unlock()
				answers[key] = refreshed{t, err}
			}
		}
		parallel.Do(refreshes...)
		return answers, nil
	}
}

func (c *Reader) refresh(ctx context.Context, n *cluster.Node, partition int32) (tail, error) {
	c.tails.held.ContainsOrAdd(partition, &heldTail{})
	held, found := c.tails.held.Get(partition)
	if !found {
		return tail{}, budget.ErrMemory
	}
	held.refreshing.Lock()
	defer held.refreshing.Unlock()
	t, err := c.extend(ctx, n, lag.TopicPartition{Topic: Topic, ID: partition}, held.tail)
	if err == nil {
		held.tail = t
	}
	return t, err
}

func (c *Reader) extend(ctx context.Context, n *cluster.Node, tp lag.TopicPartition, t tail) (tail, error) {
	// Callers count back from their snapshots, which are a moment older than this.
	now := time.Now()
	since := now.Add(-lag.ConflictSpan - lag.ClockSkew)
	b := c.cluster.Budget
	allowance := b.Allowance(ctx) // its own, as no one call waits for it
	var bounds lag.Bounds
	var cost int64
	if t.readAt.After(since) {
		answer, err := n.Bounds.AskOne(ctx, tp)
		if bounds, err = answer.Bounds, cmp.Or(err, answer.Err); err != nil {
			return t, err
		}
	}
	if !t.readAt.After(since) || t.next > bounds.End { // too old to go on from, or truncated
		var err error
		t = tail{since: since}
		if t.next, bounds, err = rangeSince(ctx, n, tp, since, n.LookUpForGlance); err != nil {
			return t, err
		}
	}
	if t.next < bounds.Stable {
		backward := backwardReader{budget: b, fetch: n.Fetcher(budget.Glances), tp: tp, purse: allowance.Bytes, left: TailBytes}
		read, err := backward.readNewest(ctx, t.next, bounds.Stable)
		if cost = TailBytes - backward.left; err != nil {
			return t, err
		}
		if read.from > t.next {
			t = tail{}
		}
		if err := read.visit(ctx, b, allowance.Decompressed, t.add); err != nil {
			return t, err
		}
	}
	t.next, t.readAt, t.complete = max(t.next, bounds.Stable), now, bounds.Stable == bounds.End
	t.since, t.cost = cmp.Or(t.since, now), cost
	t.trim(since)
	return t, nil
}

func (t *tail) add(r recordbatch.Record) {
	t.since = cmp.Or(t.since, r.Time)
	if kind := versionOf(r.Key); kind == keyCommit || kind == keyCommitV0 {
		r.Key, r.Value = bytes.Clone(r.Key), bytes.Clone(r.Value)
		t.records, t.size = append(t.records, r), t.size+sizeOf(r)
	}
}

func (t *tail) trim(since time.Time) {
	for len(t.records) > 0 && (t.size > TailBytes || t.records[0].Time.Before(since)) {
		oldest := t.records[0]
		t.records, t.size, t.since = t.records[1:], t.size-sizeOf(oldest), oldest.Time
	}
}

func sizeOf(r recordbatch.Record) int { return len(r.Key) + len(r.Value) + recordOverhead }
