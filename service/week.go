package service

import (
	"cmp"
	"context"
	"math/bits"
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/forecast"
	"github.com/lagquery/lagquery/service/internal/shape"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	// weekSample partitions have their every hour looked up, which takes a third of one call's look-ups.
	// The others take the shape of their topic's.
	weekSample = 32
	// weekSized is how many of those others have their last day looked up, to size that shape.
	weekSized = 500
	// pastWait is how long an answer waits for a reading of past days, before it does without.
	pastWait = 10 * time.Second
)

// withWeek gives a forecast the past week of traffic on some of its partitions.
func (s *Service) withWeek(ctx context.Context, t target, f *forecast.Forecast, partitions []*forecast.Partition) *forecast.Forecast {
	if len(partitions) == 0 {
		return f
	}
	ctx, cancel := s.patience(ctx, pastWait)
	defer cancel()
	r := weekReader{t, f.Window.Latest, f.Window.Latest.At.Truncate(time.Hour)}
	return f.WithWeek(r.read(ctx, lag.Filter(partitions, (*forecast.Partition).Datable)))
}

type weekReader struct {
	target
	latest *lag.Snapshot
	// lastHour is whole, so that the next question finds its look-ups remembered.
	lastHour time.Time
}

func (r weekReader) read(ctx context.Context, partitions []*forecast.Partition) forecast.Week {
	week := forecast.Week{}
	sample, rest := sampleOf(partitions)
	// One look-up spares a topic that has too few days all the others.
	reach := r.ends(ctx, sample, shape.FewestDays*24)
	sample = lag.Filter(sample, func(p *forecast.Partition) bool {
		return len(reach[p.TopicPartition]) > 0 && reach[p.TopicPartition][0].Or(0) > 0
	})
	var hours []int
	for ago := shape.Hours; ago >= 0; ago-- {
		hours = append(hours, ago)
	}
	ends, sampled := r.ends(ctx, sample, hours...), map[string][]*shape.Past{}
	for _, p := range sample {
		if own := ends[p.TopicPartition]; len(own) > 0 {
			past := shape.FromEnds(own, p.Log.Value.End, p.Log.Value.At.Sub(r.lastHour).Seconds())
			past.Present = p.Produce.Value
			week[p.TopicPartition], sampled[p.Topic] = past, append(sampled[p.Topic], past)
		}
	}
	rest = lag.Filter(rest, func(p *forecast.Partition) bool { return len(sampled[p.Topic]) > 0 })
	lastDay := r.ends(ctx, rest[:min(len(rest), weekSized)], 24, 0)
	for topic, unsampled := range lag.GroupBy(rest, func(p *forecast.Partition) string { return p.Topic }) {
		model := shape.Sum(sampled[topic])
		for _, p := range unsampled {
			var count lag.Maybe[float64]
			if day := lastDay[p.TopicPartition]; len(day) > 0 {
				count = lag.Finite(float64(day[1].Value-day[0].Value), day[0].Known && day[1].Known)
			}
			week[p.TopicPartition] = model.Sized(count, p.Produce)
		}
	}
	return week
}

// sampleOf takes each topic's largest log, then each one's next, and so on.
func sampleOf(partitions []*forecast.Partition) (sample, rest []*forecast.Partition) {
	partitions = slices.SortedStableFunc(slices.Values(partitions), func(a, b *forecast.Partition) int {
		// Logs of about one size keep their order from one question to the next.
		return cmp.Or(cmp.Compare(magnitude(b), magnitude(a)), a.Compare(b.TopicPartition))
	})
	taken, round := map[string]int{}, map[*forecast.Partition]int{}
	for _, p := range partitions {
		round[p] = taken[p.Topic]
		taken[p.Topic]++
	}
	slices.SortStableFunc(partitions, func(a, b *forecast.Partition) int { return cmp.Compare(round[a], round[b]) })
	n := min(len(partitions), weekSample)
	return partitions[:n], partitions[n:]
}

func magnitude(p *forecast.Partition) int {
	return bits.Len64(uint64(p.Log.Value.End - p.Log.Value.Start))
}

// ends gives where some logs ended so many hours before the last whole one, oldest first.
func (r weekReader) ends(ctx context.Context, partitions []*forecast.Partition, hoursAgo ...int) map[lag.TopicPartition][]lag.Maybe[int64] {
	if len(partitions) == 0 {
		return nil
	}
	narrowed := *r.latest
	narrowed.Partitions = lag.Map(partitions, func(p *forecast.Partition) lag.Partition { return *p.Partition })
	slices.SortFunc(narrowed.Partitions, func(a, b lag.Partition) int { return a.Compare(b.TopicPartition) })
	ends, _ := r.endsAt(ctx, &narrowed, lag.Map(hoursAgo, func(ago int) time.Time { return r.lastHour.Add(-time.Duration(ago) * time.Hour) }))
	return ends
}
