package service

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/lagquery/lagquery/service/internal/history"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	// pastReadsAtOnce bounds the memory of long reads, and lets a crowd's later callers use what the first have read.
	pastReadsAtOnce = 2
	// These keep each memory of the past to about 10 MB.
	rememberedEnds, rememberedCommits = 150_000, 150_000
	endsLifetime, commitsLifetime     = time.Hour, 10 * time.Minute
	speedLifetime, searchLifetime     = 30 * 24 * time.Hour, time.Hour
)

// past remembers what was read of one cluster's past, which does not change.
type past struct {
	// Each kind of read has turns of its own, so that no crowd of histories changes a diagnosis.
	timelines, diagnoses chan struct{}

	mu   sync.Mutex
	ends *weighed[logID, *history.Ends]
	// emptied is when each was first seen so.
	emptied  *weighed[emptyLog, time.Time]
	logs     *weighed[string, commitsRead]
	rollouts *weighed[string, lag.RolloutFacts]
	paces    *weighed[string, lag.Maybe[float64]]
	// speeds are those of one consumer, and speedSearches the groups whose past was lately searched for that.
	speeds        *weighed[string, float64]
	speedSearches *weighed[string, struct{}]
}

// logID tells a recreated topic from the one before it.
type logID struct {
	lag.TopicPartition
	topic [16]byte
}

func newPast() *past {
	return &past{
		timelines:     make(chan struct{}, pastReadsAtOnce),
		diagnoses:     make(chan struct{}, pastReadsAtOnce),
		paces:         newWeighed[string, lag.Maybe[float64]](rememberedCommits/10, rolloutLifetime),
		ends:          newWeighed[logID, *history.Ends](rememberedEnds, endsLifetime),
		emptied:       newWeighed[emptyLog, time.Time](rememberedEnds, speedLifetime),
		logs:          newWeighed[string, commitsRead](rememberedCommits, commitsLifetime),
		rollouts:      newWeighed[string, lag.RolloutFacts](rememberedCommits/10, rolloutLifetime),
		speeds:        newWeighed[string, float64](rememberedCommits/10, speedLifetime),
		speedSearches: newWeighed[string, struct{}](rememberedCommits/10, searchLifetime),
	}
}

// keepSpeed needs the lock.
func (p *past) keepSpeed(key string, speed float64) {
	p.speeds.entries.Remove(key)
	p.speeds.keep(key, speed, 1)
}

// inTurn does not run read if the caller has gone by then.
func inTurn(ctx context.Context, turns chan struct{}, read func()) {
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
		read()
	case <-ctx.Done():
	}
}

func (p *past) locked(use func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	use()
}

// weighed is a cache that is bounded by the size of its entries. One lapses a fixed time after it was first kept.
type weighed[K comparable, V any] struct {
	entries     *simplelru.LRU[K, weighedEntry[V]]
	total, most int
	lifetime    time.Duration
}

type weighedEntry[V any] struct {
	value  V
	weight int
	since  time.Time
}

func newWeighed[K comparable, V any](most int, lifetime time.Duration) *weighed[K, V] {
	w := &weighed[K, V]{most: most, lifetime: lifetime}
	// It fails only for a size below one.
	w.entries, _ = simplelru.NewLRU(most, func(_ K, e weighedEntry[V]) { w.total -= e.weight })
	return w
}

func (w *weighed[K, V]) get(key K) (value V, found bool) {
	e, found := w.entries.Get(key)
	if found && time.Since(e.since) > w.lifetime {
		w.entries.Remove(key)
		return value, false
	}
	return e.value, found
}

func (w *weighed[K, V]) keep(key K, value V, size int) {
	const overhead = 8 // of an entry, in units of size
	e := weighedEntry[V]{value, size + overhead, time.Now()}
	if old, found := w.entries.Peek(key); found {
		e.since = old.since
		w.entries.Remove(key)
	}
	w.entries.Add(key, e)
	for w.total += e.weight; w.total > w.most; {
		w.entries.RemoveOldest()
	}
}
