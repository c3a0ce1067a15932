// Package merge lets callers who want the same work done share one run of it.
package merge

import (
	"context"
	"sync"
	"time"

	"github.com/lagquery/lagquery/internal/tracing"
)

// Terms say when a caller's work may run. Those of the caller who opens a run decide its start.
type Terms struct {
	// NotBefore holds the run back, and all who ask meanwhile join it.
	NotBefore time.Time
	// Queue is how long it is held back, at most, for an earlier run of the same key to end.
	Queue time.Duration
	// Late lets the caller join a run that has begun. Otherwise no result rests on work older than its call.
	Late bool
	// Deadline, unless zero, ends the run's context. The earliest among its callers holds.
	Deadline time.Time
}

// Runs holds the runs under way, by key. Its zero value is ready for use.
type Runs[K comparable, In, Out any] struct {
	mu     sync.Mutex
	latest map[K]*run[In, Out]
}

type run[In, Out any] struct {
	// The lock of Runs guards these. Only waiting changes once the run has begun.
	begun    bool
	inputs   []In
	values   context.Context
	deadline time.Time
	waiting  int

	// wanted ends when the last caller leaves.
	wanted  context.Context
	abandon context.CancelFunc
	done    chan struct{}
	out     Out
	traced  tracing.Shared
}

// Do returns what work makes of the inputs of all who share the run, and fails only if ctx ends first.
// Work's context has the values of the last caller to join before it began, and ends when all have left.
func (r *Runs[K, In, Out]) Do(ctx context.Context, key K, terms Terms, in In, work func(context.Context, []In) Out) (out Out, err error) {
	if ctx.Err() != nil {
		return out, ctx.Err()
	}
	r.mu.Lock()
	shared := r.latest[key]
	if shared == nil || shared.waiting == 0 || shared.begun && !terms.Late {
		shared = r.open(key, terms, work)
	}
	if shared.waiting++; !shared.begun {
		shared.inputs, shared.values = append(shared.inputs, in), context.WithoutCancel(ctx)
		if !terms.Deadline.IsZero() && (shared.deadline.IsZero() || terms.Deadline.Before(shared.deadline)) {
			shared.deadline = terms.Deadline
		}
	}
	shared.traced.Join(ctx)
	r.mu.Unlock()

	defer r.leave(shared)
	defer shared.traced.Leave(ctx)
	select {
	case <-shared.done:
		return shared.out, nil
	case <-ctx.Done():
		return out, ctx.Err()
	}
}

func (r *Runs[K, In, Out]) leave(shared *run[In, Out]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if shared.waiting--; shared.waiting == 0 {
		shared.abandon()
	}
}

func (r *Runs[K, In, Out]) open(key K, terms Terms, work func(context.Context, []In) Out) *run[In, Out] {
	earlier, shared := r.latest[key], &run[In, Out]{done: make(chan struct{})}
	shared.wanted, shared.abandon = context.WithCancel(context.Background())
	if r.latest == nil {
		r.latest = map[K]*run[In, Out]{}
	}
	r.latest[key] = shared
	go func() {
		defer r.end(key, shared)
		if earlier != nil {
			shared.hold(terms.Queue, earlier.done)
		}
		shared.hold(time.Until(terms.NotBefore), nil)
		r.perform(shared, work)
	}()
	return shared
}

func (shared *run[In, Out]) hold(atMost time.Duration, until <-chan struct{}) {
	if atMost <= 0 {
		return
	}
	select {
	case <-time.After(atMost):
	case <-until:
	case <-shared.wanted.Done():
	}
}

func (r *Runs[K, In, Out]) perform(shared *run[In, Out], work func(context.Context, []In) Out) {
	r.mu.Lock()
	shared.begun = true
	r.mu.Unlock()
	if shared.wanted.Err() != nil {
		return
	}
	ctx, cancel := context.WithCancel(shared.traced.Attach(shared.values))
	defer cancel()
	defer context.AfterFunc(shared.wanted, cancel)()
	if !shared.deadline.IsZero() {
		var stop context.CancelFunc
		ctx, stop = context.WithDeadline(ctx, shared.deadline)
		defer stop()
	}
	shared.out = work(ctx, shared.inputs)
}

func (r *Runs[K, In, Out]) end(key K, shared *run[In, Out]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.latest[key] == shared {
		delete(r.latest, key)
	}
	close(shared.done)
}
