// Package ongoing marks the context of a call that reads Kafka again and again, so that all its
// reads come out of one allowance. A read whose context has no mark is a call by itself.
package ongoing

import (
	"context"
	"sync"
	"time"
)

// Call is one caller's request, from its arrival to its answer.
type Call struct {
	Began time.Time
	// Wait is the time over which the allowance must last. With none, all of it may be spent at once.
	Wait time.Duration
	// Allowances is for those who read, to keep what the call has left.
	Allowances sync.Map
}

type key struct{}

// Begin marks a context.
func Begin(ctx context.Context, wait time.Duration) context.Context {
	return For(ctx, &Call{Began: time.Now(), Wait: wait})
}

// For marks the context of work that is done on a call's behalf.
func For(ctx context.Context, call *Call) context.Context { return context.WithValue(ctx, key{}, call) }

// From is nil for a context without a mark.
func From(ctx context.Context) *Call {
	call, _ := ctx.Value(key{}).(*Call)
	return call
}
