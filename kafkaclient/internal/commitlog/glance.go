package commitlog

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/lagquery/lagquery/internal/tracing"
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

// Glance gives each group's latest commits, in Log. A log that is hidden or failing is no warning, as a gate can do without it.
func (c *Reader) Glance(ctx context.Context, allowance *budget.Allowance, groups []*lag.Snapshot, since time.Time) map[*lag.Snapshot]lag.History {
	var mu sync.Mutex
	glances := make(map[*lag.Snapshot]lag.History, len(groups))
	parallel.Each(lag.GroupBy(groups, func(s *lag.Snapshot) int32 { return s.Coordinator }), func(id int32, own []*lag.Snapshot) {
		for i, t := range c.glanceAt(ctx, allowance, id, own) {
			glance := lag.History{Warnings: overBudget(t.err)}
			if t.err == nil {
				glance.Log = lag.Some(t.logOf(own[i], since))
			}
			mu.Lock()
			glances[own[i]] = glance
			mu.Unlock()
		}
	})
	return glances
}

// glanceAt returns the tail of each of one coordinator's groups, or none if it is not to be asked.
func (c *Reader) glanceAt(ctx context.Context, allowance *budget.Allowance, id int32, groups []*lag.Snapshot) []refreshed {
	coordinator := c.cluster.Leader(id)
	if _, resting := c.tails.resting.Recall(id); resting || coordinator == nil || c.cluster.Refused(cluster.ReadACL(Topic)) {
		return nil
	}
	if allowance.Reserve.Left() < c.cluster.Budget.Limits().PerCall/8 { // half of the reserve is for markers
		return slices.Repeat([]refreshed{{err: c.cluster.Budget.Refuse(budget.ErrCall)}}, len(groups))
	}
	began := time.Now()
	keys, answers, err := c.tailsOf(ctx, id, coordinator, groups)
	for _, key := range wire.Distinct(keys) {
		allowance.Reserve.Refund(-answers[key].cost)
	}
	tails := slices.Repeat([]refreshed{{err: err}}, len(groups))
	for i := range tails {
		if err == nil {
			tails[i] = answers[keys[i]]
		}
		failure := tails[i].err
		if c.noteIfRefused(failure); failure != nil && !budget.Spent(failure) && (ctx.Err() == nil || time.Since(began) >= SlowGlance) {
			c.tails.resting.Keep(id, struct{}{}, glanceRest)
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
func (c *Reader) tailsOf(ctx context.Context, id int32, coordinator *cluster.Node, groups []*lag.Snapshot) ([]tailKey, map[tailKey]refreshed, error) {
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
	keys := lag.Map(groups, func(s *lag.Snapshot) tailKey { return tailKey(partitionFor(s.Group, partitions)) })
	answers, err := refreshes.Ask(ctx, wire.Distinct(keys)...)
	return keys, answers, err
}

// refresh is one tail on its way to being up to date.
type refresh struct {
	refreshed
	lag.TopicPartition
	held   *heldTail
	bounds lag.Bounds
}

func (c *Reader) tailsSender(n *cluster.Node) func(context.Context, []tailKey) (map[tailKey]refreshed, error) {
	return func(flight context.Context, keys []tailKey) (map[tailKey]refreshed, error) {
		// It outlasts callers who give up, so that the next find the first and longest read done.
		ctx, cancel := context.WithTimeout(tracing.Carry(c.life, flight), c.timeout)
		defer cancel()
		var all []*refresh
		for _, key := range slices.Sorted(slices.Values(keys)) { // in order, as two flights may overlap
			held := &heldTail{}
			if earlier, found, _ := c.tails.held.PeekOrAdd(int32(key), held); found {
				held = earlier
				c.tails.held.Get(int32(key)) // it is now the most recently used
			}
			held.refreshing.Lock()
			defer held.refreshing.Unlock()
			all = append(all, &refresh{refreshed: refreshed{tail: held.tail}, TopicPartition: lag.TopicPartition{Topic: Topic, ID: int32(key)}, held: held})
		}
		// Callers count back from their snapshots, which are a moment older than this.
		now := time.Now()
		since := now.Add(-lag.LongestGlance - lag.ClockSkew)
		findUnread(ctx, n, all, since)
		parallel.Do(lag.Map(lag.Filter(all, func(r *refresh) bool { return r.err == nil }), func(r *refresh) func() {
			return func() {
				if r.tail, r.err = c.extend(ctx, n, r, since, now); r.err == nil {
					r.held.tail = r.tail
				}
			}
		})...)
		answers := make(map[tailKey]refreshed, len(all))
		for _, r := range all {
			if c.noteIfRefused(r.err); r.err != nil {
				r.tail = tail{}
			}
			answers[tailKey(r.ID)] = r.refreshed
		}
		return answers, nil
	}
}

// findUnread finds what each tail has yet to read, in the requests that one would take. The bounds come
// first, so that no match means that nothing was written before their end.
func findUnread(ctx context.Context, n *cluster.Node, all []*refresh, since time.Time) {
	bounds, err := n.ReadBounds(ctx, lag.Map(all, func(r *refresh) lag.TopicPartition { return r.TopicPartition }))
	for i, r := range all {
		if r.err = err; err == nil {
			r.bounds, r.err = bounds[i].Bounds, bounds[i].Err
		}
	}
	afresh := lag.Filter(all, func(r *refresh) bool {
		return r.err == nil && (!r.readAt.After(since) || r.next > r.bounds.End) // too old to go on from, or truncated
	})
	if len(afresh) == 0 {
		return
	}
	probe := func(r *refresh) cluster.Probe {
		return cluster.Probe{TopicPartition: r.TopicPartition, Millis: since.UnixMilli()}
	}
	firsts := n.LookUpForGlance(ctx, lag.Map(afresh, probe))
	for _, r := range afresh {
		first := firsts[probe(r)]
		if r.tail, r.err = (tail{since: since, next: first.Offset}), first.Err; first.Offset < 0 {
			r.next = r.bounds.End
		}
	}
}

func (c *Reader) extend(ctx context.Context, n *cluster.Node, r *refresh, since, now time.Time) (tail, error) {
	t, tp, bounds, b := r.tail, r.TopicPartition, r.bounds, c.cluster.Budget
	allowance := b.Allowance(ctx) // its own, as no one call waits for it
	var cost int64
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
