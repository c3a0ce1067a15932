package observe

import (
	"context"

	"github.com/lagquery/lagquery/service/lag"
)

const (
	// History is read after this many samples, which give it some live arrivals to be checked against.
	backfillAfter = 3
	// Partitions that had none are checked once they do, this many times at most.
	maxLateChecks = 3
)

// historian reads what happened before one loop began.
type historian struct {
	source              Source
	samples, lateChecks int
}

// fillIn is given the window after each sample.
func (h *historian) fillIn(ctx context.Context, window lag.Window) lag.Window {
	if h.samples++; h.samples == backfillAfter {
		return window.Backfill(h.source.History(ctx, window.Latest, window.HistoryQuery()))
	}
	if checkable := window.Checkable(); len(checkable.Partitions) > 0 && h.lateChecks < maxLateChecks {
		h.lateChecks++
		return window.CheckTimestamps(h.source.History(ctx, checkable, lag.HistoryQuery{Probes: window.HistoryQuery().Probes}))
	}
	return window
}
