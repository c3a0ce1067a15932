package service

import (
	"context"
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
// Its retention cannot tell the two apart, so only seeing the same end earlier counts.
func (t target) trafficEnds(ctx context.Context, s *lag.Snapshot, times []time.Time) (ends sizing.Ends, finished bool) {
	ends, finished = t.endsAt(ctx, s, times)
	empty := lag.Filter(s.Existing(), func(p *lag.Partition) bool {
		return p.Log.Known && p.Log.Value.End > 0 && p.Log.Value.Start == p.Log.Value.End
	})
	t.past.locked(func() {
		for _, p := range empty {
			log := emptyLog{idOf(p), p.Log.Value.End}
			since, seen := t.past.emptied.get(log)
			if !seen {
				since = s.At
			}
			t.past.emptied.keep(log, since, 1)
			for i, end := range ends[p.TopicPartition] {
				if !end.Known && !times[i].Before(since) {
					ends[p.TopicPartition][i] = lag.Some(log.end)
				}
			}
		}
	})
	return ends, finished
}

// recurringPeak takes many look-ups, so it is asked for only before a group shrinks. Those made are remembered,
// so what one call leaves unfinished the next can finish.
func (t target) recurringPeak(ctx context.Context, s *lag.Snapshot) (peak []float64, pending bool) {
	times := sizing.PeakTimes(s)
	if times == nil {
		return nil, false
	}
	ends, finished := t.trafficEnds(ctx, s, times)
	return sizing.RecurringPeak(s, times, ends), !finished
}
