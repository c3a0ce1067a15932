package kafkaclient

import (
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

// memory is a bounded cache whose entries lapse. Unlike the library's own, it runs no goroutine.
type memory[K comparable, V any] struct{ cache *lru.Cache[K, lapsing[V]] }

type lapsing[V any] struct {
	value V
	until time.Time
}

func newMemory[K comparable, V any](size int) memory[K, V] {
	return memory[K, V]{newCache[K, lapsing[V]](size)}
}

func (m memory[K, V]) keep(key K, value V, lifetime time.Duration) {
	m.cache.Add(key, lapsing[V]{value, time.Now().Add(lifetime)})
}

func (m memory[K, V]) recall(key K) (value V, found bool) {
	entry, found := m.cache.Get(key)
	if !found || time.Now().After(entry.until) {
		return value, false
	}
	return entry.value, true
}

// acl is a permission on a topic, by its name in Kafka's tools.
type acl struct{ operation, topic string }

// Asking again at every call would fill the brokers' authorizer logs.
const refusalLifetime = time.Minute

func (c *Client) noteRefusal(a acl) { c.refusals.keep(a, struct{}{}, refusalLifetime) }

func (c *Client) refused(a acl) bool {
	_, found := c.refusals.recall(a)
	return found
}

func readACL(topic string) acl { return acl{"Read", topic} }
