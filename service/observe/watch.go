package observe

import (
	"context"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// Watch is one caller's view of a loop.
type Watch struct {
	observer  *Observer
	loop      *loop
	caller    context.Context
	notBefore time.Time
	seen      *sample
}

// Next waits for a sample that this caller has not had, and that began after the caller arrived.
// It returns the history up to that sample, or the sample's error.
func (w *Watch) Next(ctx context.Context) (lag.Window, error) {
	for {
		w.observer.mu.Lock()
		s := w.loop.latest
		w.observer.mu.Unlock()
		if s != w.seen && !s.began.Before(w.notBefore) {
			w.seen = s
			return s.window, s.err
		}
		select {
		case <-s.next:
		case <-ctx.Done():
			return lag.Window{}, ctx.Err()
		}
	}
}

// LookFurtherBack has a coming sample bring more history, if there is more.
func (w *Watch) LookFurtherBack() { w.loop.past.wantsMore.Store(true) }

// Close lets the loop slow down, and in time stop.
func (w *Watch) Close() {
	w.loop.traced.Leave(w.caller)
	w.observer.leave(w.loop)
}
