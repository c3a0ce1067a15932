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

	"github.com/lagquery/lagquery/internal/authz"
)

const (
	defaultConcurrency = 2000
	sweepInterval      = time.Minute
)

// Limits hold for each caller, by name, over both protocols together. Under a rule
// for identity tokens, each subject has its own.
type Limits struct {
	// Rate is in calls a second: no limit if zero.
	Rate float64
	// Burst is how many calls may come at once after a pause: a second's worth if zero.
	Burst int
	// Concurrency is how many calls may be under way: 2,000 if zero.
	Concurrency int
}

// budgets forgets idle callers, since the subjects of identity tokens come and go without end.
type budgets struct {
	limits Limits

	mu       sync.Mutex
	byCaller map[budgetKey]*budget
	swept    time.Time
}

type budgetKey struct{ name, subject string }

// take never waits. Unless it fails, the budget's release must follow.
func (b *budgets) take(caller authz.Caller) (*budget, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.swept) >= sweepInterval {
		b.sweep()
	}
	key := budgetKey{caller.Name, caller.TokenSubject}
	known, found := b.byCaller[key]
	if !found {
		known = newBudget(caller.Name, b.limits)
		b.byCaller[key] = known
	}
	return known, known.take()
}

// sweep makes a new map, as one never gives memory back.
func (b *budgets) sweep() {
	inUse := map[budgetKey]*budget{}
	for key, known := range b.byCaller {
		if !known.asNew() {
			inUse[key] = known
		}
	}
	b.byCaller, b.swept = inUse, time.Now()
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

// asNew reports whether the caller would gain nothing by being forgotten.
func (b *budget) asNew() bool {
	return b.underWay.Load() == 0 && (b.bucket == nil || b.bucket.Tokens() >= float64(b.bucket.Burst()))
}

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
