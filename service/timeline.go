package service

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/lagquery/lagquery/service/internal/history"
	"github.com/lagquery/lagquery/service/lag"
)

// historyLookUps bounds the points of one timeline, times its partitions.
const historyLookUps = 16_000

// Prometheus is one that has been scraping the commits of a cluster's groups.
type Prometheus interface {
	// Samples gives those that it took just before and after each multiple of step, from one time to another.
	Samples(ctx context.Context, group string, topics []string, from, to time.Time, step time.Duration) (lag.Samples, error)
}

// timeline reads what it can of a group's past, on the grid or on a coarser one.
func (t target) timeline(ctx context.Context, s *lag.Snapshot, grid history.Grid) (*history.Timeline, []lag.Warning) {
	past := history.Past{Snapshot: s, Grid: grid, Log: history.NewLog(nil), Watched: t.observer.Seen(t.query), HasPrometheus: t.prometheus != nil}
	var warnings []lag.Warning
	var why string
	coarsen := func(to history.Grid, reason string) {
		if to.Step > past.Grid.Step {
			past.Grid, why = to, reason
		}
	}
	coarsen(grid.Within(max(2, historyLookUps/max(1, len(s.Partitions)))), "each point takes a look-up on each of "+lag.Plural(len(s.Partitions), "partition"))
	inTurn(ctx, t.past.timelines, func() {
		var most lag.Maybe[int]
		var ends sync.WaitGroup
		read := t.readCommits(ctx, s, past.Grid, func(planned history.Grid) {
			coarsen(planned, "the commit log is too busy to be read for more")
			ends.Go(func() { past.Ends, most = t.readEnds(ctx, s, past.Grid.Times(), true) })
		})
		past.Log, warnings = history.NewLog(read.stretches), read.warnings
		if ends.Wait(); most.Or(0) > 3 {
			coarsen(past.Grid.Within(most.Value-2), "look-ups in tiered storage are kept few")
			past.Ends, _ = t.readEnds(ctx, s, past.Grid.Times(), true)
		}
		// Only the records tell how old a backlog from before the range is, and a record from a marker.
		past.Snapshot = t.kafka.Inspect(ctx, s, lag.Need{Age: true, Polling: true, Only: past.WantsRecord})
	})
	timeline := past.Timeline()
	// A share group's start offset gives only an upper bound of its lag.
	if t.prometheus != nil && !s.Shares() && slices.ContainsFunc(timeline.Points, func(p history.Point) bool { return !p.Lag.Known && p.Produce.Known }) {
		var failed []lag.Warning
		past.Prometheus, failed = t.scraped(ctx, s, past.Grid)
		timeline, warnings = past.Timeline(), append(warnings, failed...)
	}
	if why != "" {
		warnings = append(warnings, lag.Warnf(lag.WarnFewerPoints, "there are %s, %s apart, because %s: a shorter range shows more detail",
			lag.Plural(len(timeline.Points), "point"), lag.Span(past.Grid.Step.Seconds()), why))
	}
	return timeline, warnings
}

func (t target) scraped(ctx context.Context, s *lag.Snapshot, grid history.Grid) (lag.Samples, []lag.Warning) {
	times, topics := grid.Times(), slices.Compact(lag.Map(s.Existing(), func(p *lag.Partition) string { return p.Topic }))
	samples, err := t.prometheus.Samples(ctx, s.Group, topics, times[0], times[len(times)-1], grid.Step)
	switch {
	case err != nil:
		return lag.Samples{}, []lag.Warning{lag.Warnf(lag.WarnPrometheus, "Prometheus did not give the group's past commits: %v", err)}
	case len(samples.Commits) == 0:
		return samples, []lag.Warning{lag.Warnf(lag.WarnPrometheus,
			"Prometheus has no kafka_consumergroup_current_offset for the group in this time: check that it is scraped, and the labels in the cluster's settings")}
	}
	return samples, nil
}
