package observe

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/lagquery/lagquery/internal/ongoing"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	// History is read after this many samples, which give it some live arrivals to be checked against.
	backfillAfter = 3
	// Partitions that had none are checked once they do, this many times at most.
	maxLateChecks = 3
	// A read that got no budget is tried again after so many samples, this many times in all.
	retryAfter, maxRetries = 8, 5
	// Sampling waits for a later retry, which reads next to nothing and so needs only a few round trips.
	retryTime = 2500 * time.Millisecond
)

// historian reads what happened before one loop began.
type historian struct {
	source                       Source
	samples, lateChecks, retries int
	// due is the sample from which the commit log may be read again.
	due        int
	backfilled bool
	// wantsMore is set by a caller with a suspicion. History is then read further back, once, and after that for what sampling missed.
	wantsMore atomic.Bool
	// payer is the latest caller, out of whose allowance the history is read.
	payer atomic.Pointer[ongoing.Call]
}

// fillIn is given the window after each sample.
func (h *historian) fillIn(ctx context.Context, window lag.Window) lag.Window {
	ctx = ongoing.For(ctx, h.payer.Load())
	switch h.samples++; {
	case h.samples < max(h.due, backfillAfter):
	case !h.backfilled:
		history := h.source.History(ctx, window.Latest, window.HistoryQuery())
		h.backfilled = !h.willRetry(history)
		return window.Backfill(history)
	case window.RetryIsDue():
		ctx, cancel := context.WithTimeout(ctx, retryTime)
		defer cancel()
		return window.Retried(h.source.History(ctx, window.Latest, window.RetryQuery()))
	case h.wantsMore.Load() && !window.LookedFurther:
		return h.lookFurther(ctx, window)
	case h.wantsMore.Swap(false) && window.MayHaveMissedMembers():
		return window.Reread(h.source.History(ctx, window.Latest, window.RereadQuery()))
	}
	if checkable := window.Checkable(); len(checkable.Partitions) > 0 && h.lateChecks < maxLateChecks {
		h.lateChecks++
		return window.CheckTimestamps(h.source.History(ctx, checkable, lag.HistoryQuery{Probes: window.HistoryQuery().Probes}))
	}
	return window
}

// lookFurther reads the commits first, since they say where arrivals are worth looking up.
func (h *historian) lookFurther(ctx context.Context, window lag.Window) lag.Window {
	if window.Reach == lag.RecentLog {
		history := h.source.History(ctx, window.Latest, window.FurtherQuery())
		if h.willRetry(history) {
			return window
		}
		window = window.BackfillFurther(history)
	}
	window.LookedFurther = true
	if suspects, query := window.FurtherProbes(); len(suspects.Partitions) > 0 {
		return window.WithArrivals(h.source.History(ctx, suspects, query))
	}
	return window
}

func (h *historian) willRetry(history lag.History) bool {
	if !history.OverBudget() || h.retries == maxRetries {
		return false
	}
	h.retries, h.due = h.retries+1, h.samples+retryAfter
	return true
}
