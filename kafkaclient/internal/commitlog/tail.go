package commitlog

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lagquery/lagquery/internal/tracing"
	"github.com/lagquery/lagquery/kafkaclient/internal/budget"
	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/kafkaclient/internal/parallel"
	"github.com/lagquery/lagquery/kafkaclient/recordbatch"
	"github.com/lagquery/lagquery/service/lag"
)

type heldTail struct {
	refreshing sync.Mutex
	tail
}

// tail is every group's commits from since, up to the offset next. Copies share records, which only grow at the end.
type tail struct {
	records []recordbatch.Record
	size    int
	next    int64
	// since is zero for a tail that was never read. asked is how far back it was meant to reach, though a busy log may have cut it.
	since, asked, readAt time.Time
	complete             bool
	// cost is the bytes that its last refresh fetched.
	cost int64
}

// refreshed is a tail, or why it could not be brought up to date.
type refreshed struct {
	tail
	err error
}

// tailKey is a partition of __consumer_offsets, and how much of it is wanted.
type tailKey struct {
	partition int32
	span      time.Duration
}

func (k tailKey) id() int32 { return k.partition }

// refresh is one tail on its way to being up to date.
type refresh struct {
	refreshed
	lag.TopicPartition
	held   *heldTail
	bounds lag.Bounds
	keys   []tailKey
	// wanted is how far back the longest of them reaches.
	wanted time.Time
}

func (c *Reader) tailsSender(n *cluster.Node) func(context.Context, []tailKey) (map[tailKey]refreshed, error) {
	return func(flight context.Context, keys []tailKey) (map[tailKey]refreshed, error) {
		// It outlasts callers who give up, so that the next find the first and longest read done.
		ctx, cancel := context.WithTimeout(tracing.Carry(c.life, flight), c.timeout)
		defer cancel()
		var all []*refresh
		byPartition := lag.GroupBy(keys, tailKey.id)
		for _, id := range slices.Sorted(maps.Keys(byPartition)) { // in order, as two flights may overlap
			held := &heldTail{}
			if earlier, found, _ := c.tails.held.PeekOrAdd(id, held); found {
				held = earlier
				c.tails.held.Get(id) // it is now the most recently used
			}
			held.refreshing.Lock()
			defer held.refreshing.Unlock()
			all = append(all, &refresh{refreshed: refreshed{tail: held.tail}, TopicPartition: lag.TopicPartition{Topic: Topic, ID: id}, held: held, keys: byPartition[id]})
		}
		// Callers count back from their snapshots, which are a moment older than this.
		now := time.Now()
		for _, r := range all {
			r.wanted = now.Add(-slices.Max(lag.Map(r.keys, func(k tailKey) time.Duration { return k.span })) - lag.ClockSkew)
		}
		findUnread(ctx, n, all)
		parallel.Do(lag.Map(lag.Filter(all, func(r *refresh) bool { return r.err == nil }), func(r *refresh) func() {
			return func() {
				if r.tail, r.err = c.extend(ctx, n, r, now); r.err == nil {
					r.held.tail = r.tail
				}
			}
		})...)
		answers := make(map[tailKey]refreshed, len(all))
		for _, r := range all {
			if c.noteIfRefused(r.err); r.err != nil {
				r.tail = tail{}
			}
			for _, key := range r.keys {
				answers[key] = r.refreshed
			}
		}
		return answers, nil
	}
}

// findUnread finds what each tail has yet to read, in the requests that one would take. The bounds come
// first, so that no match means that nothing was written before their end.
func findUnread(ctx context.Context, n *cluster.Node, all []*refresh) {
	bounds, err := n.ReadBounds(ctx, lag.Map(all, func(r *refresh) lag.TopicPartition { return r.TopicPartition }))
	for i, r := range all {
		if r.err = err; err == nil {
			r.bounds, r.err = bounds[i].Bounds, bounds[i].Err
		}
	}
	afresh := lag.Filter(all, func(r *refresh) bool {
		return r.err == nil && (!r.readAt.After(r.wanted) || r.asked.After(r.wanted) || r.next > r.bounds.End) // too old to go on from, too short, or truncated
	})
	if len(afresh) == 0 {
		return
	}
	probe := func(r *refresh) cluster.Probe {
		return cluster.Probe{TopicPartition: r.TopicPartition, Millis: r.wanted.UnixMilli()}
	}
	firsts := n.LookUpForGlance(ctx, lag.Map(afresh, probe))
	for _, r := range afresh {
		first := firsts[probe(r)]
		if r.tail, r.err = (tail{since: r.wanted, asked: r.wanted, next: first.Offset}), first.Err; first.Offset < 0 {
			r.next = r.bounds.End
		}
	}
}

func (c *Reader) extend(ctx context.Context, n *cluster.Node, r *refresh, now time.Time) (tail, error) {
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
			t = tail{asked: t.asked}
		}
		if err := read.visit(ctx, b, allowance.Decompressed, t.add); err != nil {
			return t, err
		}
	}
	t.next, t.readAt, t.complete = max(t.next, bounds.Stable), now, bounds.Stable == bounds.End
	t.since, t.cost = cmp.Or(t.since, now), cost
	t.trim(now.Add(-lag.LongestGlance - lag.ClockSkew))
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
