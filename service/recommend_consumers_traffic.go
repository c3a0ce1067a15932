package service

import (
	"context"
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/internal/sizing"
	"github.com/lagquery/lagquery/service/lag"
)

// emptyLog is a log all of whose records have been deleted.
type emptyLog struct {
	logID
	end int64
}

// trafficEnds adds to the look-ups what is known of empty logs, which have no record to look up. One may
// be idle, or busy and purged as soon as it is read, as a Streams application's repartition topic is.
func (t target) trafficEnds(ctx context.Context, s *lag.Snapshot, times []time.Time) sizing.Ends {
	ends := t.endsAt(ctx, s, times)
	empty := lag.Filter(s.Existing(), func(p *lag.Partition) bool {
		return p.Log.Known && p.Log.Value.End > 0 && p.Log.Value.Start == p.Log.Value.End
	})
	if len(empty) == 0 {
		return ends
	}
	facts := t.kafka.Facts(ctx, lag.FactsQuery{Retention: slices.Compact(lag.Map(empty, func(p *lag.Partition) string { return p.Topic }))})
	t.past.locked(func() {
		for _, p := range empty {
			log := emptyLog{idOf(p), p.Log.Value.End}
			since, seen := t.past.emptied.get(log)
			if !seen {
				since = s.At
			}
			t.past.emptied.keep(log, since, 1)
			for i, end := range ends[p.TopicPartition] {
				// Retention deletes nothing younger than itself.
				if !end.Known && (!times[i].Before(since) || s.At.Sub(times[i]) < facts.Retention[p.Topic]) {
					ends[p.TopicPartition][i] = lag.Some(log.end)
				}
			}
		}
	})
	return ends
}

// recurringPeak takes many look-ups, so it is asked for only before a group shrinks.
func (t target) recurringPeak(ctx context.Context, s *lag.Snapshot) []float64 {
	times := sizing.PeakTimes(s)
	if times == nil {
		return nil
	}
	return sizing.RecurringPeak(s, times, t.trafficEnds(ctx, s, times))
}
