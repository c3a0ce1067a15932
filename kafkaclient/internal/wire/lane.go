package wire

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lagquery/lagquery/internal/tracing"
	"github.com/lagquery/lagquery/kafkaclient/internal/parallel"
)

// A flight that has been out this long no longer holds up the next, so that callers of a slow
// broker wait for one response and not for two.
const overdueFlight = 200 * time.Millisecond

// A full flight does not wait either. Otherwise a crowd of callers moves in step, and all wait
// for the network together while the processors idle.
const fullFlight, maxAloft = 28, 3

// Lane merges all the callers who want one kind of request from one broker.
//
// A caller joins the next flight, never the one in the air, so what it gets was read after it
// asked. Otherwise a gate could pass on offsets older than its caller's last write.
type Lane[K comparable, V any] struct {
	pool *Pool
	send func(context.Context, []K) (map[K]V, error)
	// prompt says that send returns as soon as its context ends.
	prompt bool
	aloft  atomic.Int32

	mu       sync.Mutex
	boarding *flight[K, V]
	leading  *flight[K, V] // in the air, and holding up the next
}

type flight[K comparable, V any] struct {
	asked   [][]K
	waiters int
	traced  tracing.Shared
	// These are set on departure.
	ctx    context.Context
	cancel context.CancelFunc

	landed   chan struct{}
	landedAt time.Time
	answers  map[K]V
	err      error
}

func NewLane[K comparable, V any](p *Pool, send func(context.Context, []K) (map[K]V, error)) *Lane[K, V] {
	return &Lane[K, V]{pool: p, send: send}
}

// NewPromptLane is for a send that returns as soon as its context ends. A caller who finds the lane empty
// then runs it, which saves starting a goroutine and being woken by it.
func NewPromptLane[K comparable, V any](p *Pool, send func(context.Context, []K) (map[K]V, error)) *Lane[K, V] {
	return &Lane[K, V]{pool: p, send: send, prompt: true}
}

// Ask returns the answers for keys, among other callers'. The map is shared, and must not change.
func (l *Lane[K, V]) Ask(ctx context.Context, keys ...K) (map[K]V, error) {
	answers, _, err := l.book(ctx, keys, l.prompt).Wait(ctx)
	return answers, err
}

// Use is Ask for answers that hold memory. The context of their request lasts until its last caller's use has returned.
func (l *Lane[K, V]) Use(ctx context.Context, keys []K, use func(map[K]V) error) error {
	t := l.book(ctx, keys, l.prompt)
	if t.flight == nil {
		return l.pool.Blame(ctx.Err())
	}
	defer l.leave(ctx, t.flight)
	if err := t.await(ctx); err != nil {
		return err
	}
	return use(t.flight.answers)
}

// Ticket is a place on a flight. It has none if nothing was asked, or too late.
type Ticket[K comparable, V any] struct {
	lane   *Lane[K, V]
	flight *flight[K, V]
	// pilot is set if the flight has departed with no other caller, and this one must fly it.
	pilot bool
}

// Start is the first half of Ask, for a caller who has more to ask meanwhile. It must Wait, once.
func (l *Lane[K, V]) Start(ctx context.Context, keys ...K) Ticket[K, V] {
	return l.book(ctx, keys, false)
}

// Wait takes the context that Start was given. It also says when the answers came.
func (t Ticket[K, V]) Wait(ctx context.Context) (answers map[K]V, at time.Time, err error) {
	if t.flight == nil {
		return nil, at, t.lane.pool.Blame(ctx.Err())
	}
	defer t.lane.leave(ctx, t.flight)
	if err := t.await(ctx); err != nil {
		return nil, at, err
	}
	return t.flight.answers, t.flight.landedAt, nil
}

func (t Ticket[K, V]) await(ctx context.Context) error {
	f := t.flight
	if t.pilot {
		stop := context.AfterFunc(ctx, func() {
			f.traced.Leave(ctx) // first, so that the trace shows why
			f.cancel()
		})
		if t.lane.fly(f); !stop() {
			return t.lane.pool.Blame(ctx.Err())
		}
	}
	select {
	case <-f.landed: // an answer that is there counts, though the time may have run out on another
		return f.err
	default:
	}
	select {
	case <-f.landed:
		return f.err
	case <-ctx.Done():
		return t.lane.pool.Blame(ctx.Err())
	}
}

// AskOne returns the answer for one key.
func (l *Lane[K, V]) AskOne(ctx context.Context, key K) (V, error) {
	answers, err := l.Ask(ctx, key)
	answer, found := answers[key]
	if err == nil && !found {
		err = l.pool.Blame(ErrLeftOut)
	}
	return answer, err
}

// book joins the next flight.
func (l *Lane[K, V]) book(ctx context.Context, keys []K, mayPilot bool) Ticket[K, V] {
	if ctx.Err() != nil || len(keys) == 0 {
		return Ticket[K, V]{lane: l}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.boarding == nil {
		l.boarding = &flight[K, V]{landed: make(chan struct{})}
	}
	f := l.boarding
	f.asked = append(f.asked, keys)
	f.waiters++
	f.traced.Join(ctx)
	pilot := l.leading == nil && mayPilot
	if pilot {
		l.depart()
	} else if l.leading == nil || f.waiters >= fullFlight && l.aloft.Load() < maxAloft {
		l.launch()
	}
	return Ticket[K, V]{l, f, pilot}
}

// leave ends a flight that nobody needs any more.
func (l *Lane[K, V]) leave(ctx context.Context, f *flight[K, V]) {
	f.traced.Leave(ctx)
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

func (l *Lane[K, V]) depart() *flight[K, V] {
	f := l.boarding
	l.leading, l.boarding = f, nil
	l.aloft.Add(1)
	f.ctx, f.cancel = context.WithCancel(l.pool.life)
	return f
}

// launch has a new goroutine fly the next flight.
func (l *Lane[K, V]) launch() {
	f := l.depart()
	go func() {
		parallel.GrowStack()
		l.fly(f)
	}()
}

func (l *Lane[K, V]) fly(f *flight[K, V]) {
	overdue := time.AfterFunc(overdueFlight, func() { l.clear(f) })
	f.answers, f.err = l.send(f.traced.Attach(f.ctx), f.keys())
	f.landedAt = time.Now()
	overdue.Stop()
	l.aloft.Add(-1)
	l.clear(f)
	close(f.landed)
}

// clear lets the next flight go.
func (l *Lane[K, V]) clear(f *flight[K, V]) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.leading != f {
		return
	}
	l.leading = nil
	if l.boarding != nil {
		l.launch()
	}
}

// keys spares a lone caller the search for repeats.
func (f *flight[K, V]) keys() []K {
	if len(f.asked) == 1 {
		return f.asked[0]
	}
	return Distinct(f.asked...)
}

// Distinct joins one list or more, with each key once.
func Distinct[K comparable](lists ...[]K) []K {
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
