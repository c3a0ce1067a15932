package tracing

import (
	"context"
	"errors"
	"sync"
)

// Shared is work that runs on a context of its own, for all who have joined it. It passes its requests
// on to them, and they may be shared work in turn. Its zero value is ready for use.
type Shared struct {
	// mu is held while those who joined are told, so locks are taken from the request towards the call.
	mu sync.Mutex
	// joined counts each one's joins, as a call on many groups may join the same work once for each.
	joined map[*Shared]int
	// open are the requests that are out, and by how many ways each is awaited.
	open map[*Request]int
	// call is set where the requests end up.
	call *Call
}

type waiterKey struct{}

func waiterOf(ctx context.Context) *Shared {
	if !inUse.Load() {
		return nil
	}
	waiter, _ := ctx.Value(waiterKey{}).(*Shared)
	return waiter
}

// Attach gives the context in which to do the work.
func (s *Shared) Attach(ctx context.Context) context.Context {
	if s == nil || !inUse.Load() {
		return ctx
	}
	return context.WithValue(ctx, waiterKey{}, s)
}

// Carry is for work that one caller starts and that may outlast it: its requests in detached count as those of from.
func Carry(detached, from context.Context) context.Context { return waiterOf(from).Attach(detached) }

// Join shows ctx's call the work's requests, those already out included, until Leave is called with the same ctx.
func (s *Shared) Join(ctx context.Context) {
	waiter := waiterOf(ctx)
	if waiter == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.joined == nil {
		s.joined = map[*Shared]int{}
	}
	if s.joined[waiter]++; s.joined[waiter] == 1 {
		for r := range s.open {
			waiter.begin(r)
		}
	}
}

// Leave shows the requests that are still out as abandoned, and as failed if ctx ran out of time.
func (s *Shared) Leave(ctx context.Context) {
	waiter := waiterOf(ctx)
	if waiter == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.joined[waiter] > 1 {
		s.joined[waiter]--
		return
	}
	delete(s.joined, waiter)
	how := Outcome{Abandoned: true}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		how.Failure = "no answer in time"
	}
	for r := range s.open {
		waiter.end(r, how)
	}
}

func (s *Shared) begin(r *Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == nil {
		s.open = map[*Request]int{}
	}
	if s.open[r]++; s.open[r] == 1 {
		for waiter := range s.joined {
			waiter.begin(r)
		}
	}
}

// end passes a request on once, when the last way by which it was awaited has ended.
func (s *Shared) end(r *Request, how Outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch ways := s.open[r]; {
	case ways > 1:
		s.open[r]--
	case ways == 1:
		delete(s.open, r)
		if s.call != nil {
			s.call.write(r, how)
		}
		for waiter := range s.joined {
			waiter.end(r, how)
		}
	}
}
