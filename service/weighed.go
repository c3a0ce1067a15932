package service

import (
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// weighed is a cache that is bounded by the size of its entries, and drops the least recently used. Its user holds a lock.
type weighed[K comparable, V any] struct {
	entries     *simplelru.LRU[K, weighedEntry[V]]
	total, most int
	// overhead is added to the size of each entry.
	overhead int
	// lifetime, unless zero, is how long after it was first kept an entry lapses.
	lifetime time.Duration
}

type weighedEntry[V any] struct {
	value  V
	weight int
	since  time.Time
}

func newWeighed[K comparable, V any](entries, most int) *weighed[K, V] {
	w := &weighed[K, V]{most: most}
	// It fails only for a size below one.
	w.entries, _ = simplelru.NewLRU(entries, func(_ K, e weighedEntry[V]) { w.total -= e.weight })
	return w
}

// newLapsing bounds the number of entries by charging for each.
func newLapsing[K comparable, V any](most int, lifetime time.Duration) *weighed[K, V] {
	w := newWeighed[K, V](most, most)
	w.overhead, w.lifetime = 8, lifetime
	return w
}

func (w *weighed[K, V]) get(key K) (value V, found bool) {
	e, found := w.entries.Get(key)
	if found && w.lifetime > 0 && time.Since(e.since) > w.lifetime {
		w.forget(key)
		return value, false
	}
	return e.value, found
}

func (w *weighed[K, V]) keep(key K, value V, size int) {
	e := weighedEntry[V]{value, size + w.overhead, time.Now()}
	if old, found := w.entries.Peek(key); found {
		e.since = old.since
		w.forget(key)
	}
	w.entries.Add(key, e)
	for w.total += e.weight; w.total > w.most; {
		w.entries.RemoveOldest()
	}
}

func (w *weighed[K, V]) forget(key K) { w.entries.Remove(key) }
