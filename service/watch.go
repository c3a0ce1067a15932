package service

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lagquery/lagquery/service/forecast"
)

const (
	defaultWindow     = 12 * time.Second
	maxWindow         = 5 * time.Minute
	defaultStallAfter = 2 * time.Minute
	// historyTime is the least window before an accusation. It is enough to read the commit log.
	historyTime = time.Second
	// judgeEvery, for each partition, keeps a caller who waits on a large group from filling a core.
	judgeEvery = 500 * time.Microsecond
)

// watchRequest is a request that needs a group's history.
type watchRequest interface {
	groupRequest
	GetWindow() *durationpb.Duration
	GetStallAfter() *durationpb.Duration
}

func watchOptions(request watchRequest) (forecast.Options, error) {
	window, windowErr := span("window", request.GetWindow(), defaultWindow, maxWindow)
	stallAfter, stallErr := span("stall_after", request.GetStallAfter(), defaultStallAfter, 0)
	if stallErr == nil && stallAfter == 0 {
		stallErr = invalid("stall_after", "must be more than 0s, or every record not yet committed would be a stall")
	}
	return forecast.Options{Window: window, StallAfter: stallAfter, Floor: request.GetStallAfter() != nil}, cmp.Or(windowErr, stallErr)
}

func (s *Service) watch(ctx context.Context, request watchRequest) (target, *forecast.Forecast, error) {
	t, targetErr := s.target(ctx, request)
	options, optionsErr := watchOptions(request)
	if err := cmp.Or(targetErr, optionsErr); err != nil {
		return t, nil, err
	}
	f, err := s.follow(ctx, t, options, max(options.Window, historyTime))
	return t, f, err
}

// follow watches a group until more watching would add little, or the caller's time is up. An accusation that awaits history has until longest.
func (s *Service) follow(ctx context.Context, t target, options forecast.Options, longest time.Duration) (*forecast.Forecast, error) {
	watch, err := t.observer.Watch(ctx, t.query)
	if err != nil {
		return nil, err
	}
	defer watch.Close()
	asked, cancel := s.patience(ctx, options.Window)
	defer cancel()
	beforeAccusing, cancel := s.patience(ctx, longest)
	defer cancel()

	// The first sample is awaited even when the window is 0s.
	window, err := watch.Next(ctx)
	if err != nil {
		return nil, t.explain(ctx, err)
	}
	options.Narrowed = len(t.query.Topics)+len(t.query.Exclude) > 0
	view := view{target: t, options: options}
	defer view.close()
	f := view.forecast(ctx, beforeAccusing, window, true)
	// When the records unsettle an answer, they are not read again at once.
	var doubtUntil time.Time
	for !f.Settled || err != nil {
		if f.WantsMoreHistory() {
			watch.LookFurtherBack()
		}
		patience := asked
		if f.AccusesTooSoon() {
			patience = beforeAccusing
		}
		next, nextErr := watch.Next(patience)
		if patience.Err() != nil {
			f = view.forecast(ctx, beforeAccusing, f.Window, true)
			break
		}
		// Kafka may recover within the window. If it does not, an older picture is no answer.
		if err = nextErr; err != nil || patience == asked && next.Latest.At.Sub(f.Window.Latest.At) < time.Duration(len(next.Tracks))*judgeEvery {
			continue
		}
		if f = view.forecast(ctx, beforeAccusing, next, false); f.Settled && next.Latest.At.After(doubtUntil) {
			f, doubtUntil = view.forecast(ctx, beforeAccusing, next, true), next.Latest.At.Add(time.Second)
		} else {
			f.Settled = false
		}
	}
	return f, cmp.Or(ctx.Err(), err)
}
