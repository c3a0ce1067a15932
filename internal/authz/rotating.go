package authz

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// RereadInterval is how stale the contents of a secret's file can be.
const RereadInterval = time.Second

// Rotating is a value made from files, which are read again when it is used and has grown stale.
// That needs no goroutine, and follows the symbolic links that Kubernetes swaps.
type Rotating[T any] struct {
	load   func(last T) (T, error)
	log    *slog.Logger
	latest atomic.Pointer[reading[T]]
	busy   sync.Mutex
}

type reading[T any] struct {
	value   T
	problem string
	at      time.Time
}

// NewRotating fails if the first load does. A later error is logged, once, and the value that
// comes with it is used: load decides whether the last one still holds.
func NewRotating[T any](load func(last T) (T, error), log *slog.Logger) (*Rotating[T], error) {
	var none T
	value, err := load(none)
	if err != nil {
		return nil, err
	}
	r := &Rotating[T]{load: load, log: log}
	r.latest.Store(&reading[T]{value: value, at: time.Now()})
	return r, nil
}

// Get returns a value that was read within RereadInterval.
func (r *Rotating[T]) Get() T {
	if last := r.latest.Load(); last.fresh() {
		return last.value
	}
	r.busy.Lock()
	defer r.busy.Unlock()
	if last := r.latest.Load(); !last.fresh() {
		r.latest.Store(r.reread(last))
	}
	return r.latest.Load().value
}

func (r *reading[T]) fresh() bool { return time.Since(r.at) < RereadInterval }

func (r *Rotating[T]) reread(last *reading[T]) *reading[T] {
	value, err := r.load(last.value)
	next := &reading[T]{value: value, at: time.Now()}
	if err != nil {
		if next.problem = err.Error(); next.problem != last.problem {
			r.log.Error("cannot use a changed file", "error", next.problem)
		}
	}
	return next
}
