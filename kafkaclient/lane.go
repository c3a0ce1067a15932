package kafkaclient

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// A flight that has been out this long no longer holds up the next, so that callers of a slow
// broker wait for one response and not for two.
const overdueFlight = 200 * time.Millisecond

// A full flight does not wait either. Otherwise a crowd of callers moves in step, and all wait
// for the network together while the processors idle.
const fullFlight, maxAloft = 28, 3

// lane merges all the callers who want one kind of request from one broker.
//
// A caller joins the next flight, never the one in the air, so what it gets was read after it
// asked. Otherwise a gate could pass on offsets older than its caller's last write.
type lane[K comparable, V any] struct {
	pool  *pool
	send  func(context.Context, []K) (map[K]V, error)
	aloft atomic.Int32

	mu       sync.Mutex
	boarding *flight[K, V]
	leading  *flight[K, V] // in the air, and holding up the next
}

type flight[K comparable, V any] struct {
	asked   [][]K
	waiters int
	cancel  context.CancelFunc // set on departure

	landed  chan struct{}
	answers map[K]V
	err     error
}

func newLane[K comparable, V any](p *pool, send func(context.Context, []K) (map[K]V, error)) *lane[K, V] {
	return &lane[K, V]{pool: p, send: send}
}

// ask returns the answers for keys, among other callers'. The map is shared, and must not change.
func (l *lane[K, V]) ask(ctx context.Context, keys ...K) (map[K]V, error) {
	if ctx.Err() != nil || len(keys) == 0 {
		return nil, l.pool.blame(ctx.Err())
	}
	f := l.board(keys)
	select {
	case <-f.landed:
		return f.answers, f.err
	case <-ctx.Done():
		l.leave(f)
		return nil, l.pool.blame(ctx.Err())
	}
}

// askOne returns the answer for one key.
func (l *lane[K, V]) askOne(ctx context.Context, key K) (V, error) {
	answers, err := l.ask(ctx, key)
	answer, found := answers[key]
	if err == nil && !found {
		err = l.pool.blame(errLeftOut)
	}
	return answer, err
}

func (l *lane[K, V]) board(keys []K) *flight[K, V] {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.boarding == nil {
		l.boarding = &flight[K, V]{landed: make(chan struct{})}
	}
	f := l.boarding
	f.asked = append(f.asked, keys)
	f.waiters++
	if l.leading == nil || f.waiters >= fullFlight && l.aloft.Load() < maxAloft {
		l.depart()
	}
	return f
}

// leave cancels a flight that nobody waits for any more.
func (l *lane[K, V]) leave(f *flight[K, V]) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if f.waiters--; f.waiters > 0 {
		return
	}
	if f == l.boarding {
		l.boarding = nil
	} else {
		f.cancel()
	}
}

func (l *lane[K, V]) depart() {
	f := l.boarding
	l.leading, l.boarding = f, nil
	l.aloft.Add(1)
	var ctx context.Context
	ctx, f.cancel = context.WithCancel(l.pool.life)
	go func() {
		overdue := time.AfterFunc(overdueFlight, func() { l.clear(f) })
		f.answers, f.err = l.send(ctx, distinct(f.asked))
		overdue.Stop()
		f.cancel()
		l.aloft.Add(-1)
		l.clear(f)
		close(f.landed)
	}()
}

// clear lets the next flight go.
func (l *lane[K, V]) clear(f *flight[K, V]) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.leading != f {
		return
	}
	l.leading = nil
	if l.boarding != nil {
		l.depart()
	}
}

func distinct[K comparable](lists [][]K) []K {
	if len(lists) == 1 {
		return lists[0]
	}
	seen := make(map[K]bool, len(lists[0]))
	keys := make([]K, 0, len(lists[0]))
	for _, list := range lists {
		for _, key := range list {
			if !seen[key] {
				seen[key] = true
				keys = append(keys, key)
			}
		}
	}
	return keys
}
