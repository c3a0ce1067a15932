package server

import (
	"cmp"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
)

const defaultConcurrency = 2000

// Limits hold for each caller, by name, over both protocols together.
type Limits struct {
	// Rate is in calls a second: no limit if zero.
	Rate float64
	// Burst is how many calls may come at once after a pause: a second's worth if zero.
	Burst int
	// Concurrency is how many calls may be under way: 2,000 if zero.
	Concurrency int
}

// budgets never forgets a caller. Names come from the settings, so there are few.
type budgets struct {
	limits Limits
	byName sync.Map
}

func (b *budgets) of(name string) *budget {
	known, found := b.byName.Load(name)
	if !found {
		known, _ = b.byName.LoadOrStore(name, newBudget(name, b.limits))
	}
	return known.(*budget)
}

// budget is what is left of one caller's limits.
type budget struct {
	caller      string
	concurrency int64
	underWay    atomic.Int64
	// bucket is nil when the rate has no limit.
	bucket *rate.Limiter
}

func newBudget(caller string, limits Limits) *budget {
	b := &budget{caller: caller, concurrency: int64(cmp.Or(limits.Concurrency, defaultConcurrency))}
	if limits.Rate > 0 {
		oneSecond := int(min(math.Ceil(limits.Rate), math.MaxInt32))
		b.bucket = rate.NewLimiter(rate.Limit(limits.Rate), cmp.Or(limits.Burst, oneSecond))
	}
	return b
}

// take never waits. Unless it fails, release must follow.
func (b *budget) take() error {
	if b.underWay.Add(1) > b.concurrency {
		b.release()
		return b.exhausted("TOO_MANY_CALLS", time.Second, "has %d calls under way: retry when one ends, or raise limits.concurrency", b.concurrency)
	}
	if b.bucket != nil && !b.bucket.Allow() {
		b.release()
		perSecond := float64(b.bucket.Limit())
		refill := time.Duration((1 - b.bucket.Tokens()) / perSecond * float64(time.Second))
		return b.exhausted("RATE_LIMITED", max(refill, time.Millisecond), "is over %g calls a second: slow down, or raise limits.rate", perSecond)
	}
	return nil
}

func (b *budget) release() { b.underWay.Add(-1) }

func (b *budget) exhausted(reason string, retryAfter time.Duration, format string, args ...any) error {
	message := fmt.Sprintf("caller %q ", b.caller) + fmt.Sprintf(format, args...)
	return &failure{code: codes.ResourceExhausted, reason: reason, message: message, retryAfter: retryAfter}
}
