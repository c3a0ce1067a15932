// Package memo remembers a bounded number of things for a while.
package memo

import (
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

// Memory is a bounded cache whose entries lapse. Unlike the library's own, it runs no goroutine.
type Memory[K comparable, V any] struct{ cache *lru.Cache[K, lapsing[V]] }

type lapsing[V any] struct {
	value V
	until time.Time
}

func New[K comparable, V any](size int) Memory[K, V] {
	return Memory[K, V]{NewCache[K, lapsing[V]](size)}
}

func (m Memory[K, V]) Keep(key K, value V, lifetime time.Duration) {
	m.cache.Add(key, lapsing[V]{value, time.Now().Add(lifetime)})
}

func (m Memory[K, V]) Recall(key K) (value V, found bool) {
	entry, found := m.cache.Get(key)
	if !found || time.Now().After(entry.until) {
		return value, false
	}
	return entry.value, true
}

func NewCache[K comparable, V any](size int) *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](size) // fails only for a size below one
	return cache
}

// Forget drops an entry before its time.
func (m Memory[K, V]) Forget(key K) { m.cache.Remove(key) }
