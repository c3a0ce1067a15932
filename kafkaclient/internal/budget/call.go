package budget

import (
	"context"
	"sync"
	"time"

	"github.com/lagquery/lagquery/internal/ongoing"
	"github.com/lagquery/lagquery/kafkaclient/recordbatch"
)

const (
	// A call gets a timestamp look-up for each so many of its bytes, and may decompress twice its bytes.
	bytesPerCallLookUp, inflation = 512, 2
	// remoteReads is how many fetches and age searches of one call may go to tiered storage.
	remoteReads = 16
	// A call that waits gets half of its allowance at once, and the rest in this many parts over its
	// wait. It then has something left when the group at last catches up.
	instalments = 16
)

// Allowance is what one call may still spend.
type Allowance struct {
	Bytes, Decompressed, LookUps, RemoteReads *recordbatch.Budget
	// Reserve is the quarter of an ongoing call's bytes that is kept for what comes last: markers, the
	// commit log and key samples. For any other call it is Bytes itself.
	Reserve *recordbatch.Budget
	// Overdue has the brokers for whose records the call has stopped waiting.
	Overdue sync.Map

	mu sync.Mutex
	// paid counts the parts so far, of 2*instalments.
	paid int64
}

// Allowance returns that of the call that ctx belongs to.
func (c *Cluster) Allowance(ctx context.Context) *Allowance {
	none := func() *recordbatch.Budget { return recordbatch.NewBudget(0) }
	a, limit := &Allowance{Bytes: none(), Decompressed: none(), LookUps: none(), RemoteReads: none()}, c.limits.PerCall
	call := ongoing.From(ctx)
	if call == nil {
		a.Reserve = a.Bytes
		a.payUpTo(2*instalments, limit, limit)
		return a
	}
	a.Reserve = recordbatch.NewBudget(limit / 4)
	first, _ := call.Allowances.LoadOrStore(c, a)
	a = first.(*Allowance)
	due := int64(instalments)
	if call.Wait > 0 { // the last comes a step before the end
		due = min(due, int64(time.Since(call.Began)*(instalments+1)/call.Wait))
	}
	a.payUpTo(instalments+due, limit, limit-limit/4)
	return a
}

func (a *Allowance) payUpTo(parts, limit, bytes int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if parts <= a.paid {
		return
	}
	pay := func(to *recordbatch.Budget, whole int64) {
		to.Refund(whole*parts/(2*instalments) - whole*a.paid/(2*instalments))
	}
	pay(a.Bytes, bytes)
	pay(a.Decompressed, limit*inflation)
	pay(a.LookUps, limit/bytesPerCallLookUp)
	pay(a.RemoteReads, remoteReads)
	a.paid = parts
}
