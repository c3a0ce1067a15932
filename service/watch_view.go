package service

import (
	"context"
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/forecast"
	"github.com/lagquery/lagquery/service/lag"
	"github.com/lagquery/lagquery/service/observe"
)

// besideTime is the longest that a sample of topics outside the scope may hold up an answer.
const besideTime = 250 * time.Millisecond

// view adds the records at the commits to a shared window, for one caller.
type view struct {
	target
	options   forecast.Options
	inspected *lag.Snapshot
	// beside is the last that besideWatch gave.
	besideWatch *observe.Watch
	beside      *lag.Window
}

// forecast reads records only for an answer that may be the last. In between, it reuses what it read.
func (v *view) forecast(ctx, patience context.Context, window lag.Window, final bool) *forecast.Forecast {
	if final && (v.inspected == nil || !v.inspected.At.Equal(window.Latest.At)) {
		v.inspected = v.kafka.Inspect(ctx, window.Latest, lag.Need{Age: true, Polling: true})
		rewound := slices.ContainsFunc(window.Tracks, func(t lag.Track) bool { return len(t.Rewinds) > 0 })
		if window.Latest.Memberless() && window.Reach != lag.NoLog && (rewound || window.Watched() > time.Second) {
			v.gates.conflicts(ctx, window.Latest) // what the commit log has gained since it was read, and what came before a rewind
		}
	}
	if v.inspected.At.Equal(window.Latest.At) {
		window.Latest = v.inspected
	} else {
		window.Latest = window.Latest.WithRecordsFrom(v.inspected)
	}
	window = window.WithConflicts(v.gates.kafka.conflicts(window.Latest))
	f := forecast.Of(window, v.options)
	if len(f.Outside(forecast.Frozen)) > 0 {
		window.Beside = v.lookBeside(ctx, patience, window.Latest.Outside(window.Latest.Members...))
		f = forecast.Of(window, v.options)
	}
	suspects := lag.Filter(f.Partitions, func(p *forecast.Partition) bool { return p.Held && p.Standing >= forecast.Unknown })
	if !final || len(suspects) == 0 {
		return f
	}
	open := v.kafka.Facts(ctx, lag.FactsQuery{Transactions: forecast.AsRead(suspects)}).Transactions
	return forecast.Of(window.WithTransactions(open), v.options)
}

// lookBeside watches topics outside the scope, from the first time that an owner's work there could explain a stall.
// If they cannot be watched, the stall stays unconfirmed.
func (v *view) lookBeside(ctx, patience context.Context, topics []string) *lag.Window {
	if v.besideWatch == nil {
		watch, err := v.observer.Watch(ctx, lag.Query{Group: v.query.Group, Topics: topics})
		if err != nil {
			return nil
		}
		v.besideWatch = watch
		watch.LookFurtherBack()
	}
	patience, cancel := context.WithTimeout(patience, besideTime)
	defer cancel()
	if window, err := v.besideWatch.Next(patience); err == nil {
		v.beside = &window
	}
	return v.beside
}

func (v *view) close() {
	if v.besideWatch != nil {
		v.besideWatch.Close()
	}
}
