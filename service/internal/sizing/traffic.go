package sizing

import (
	"slices"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	// A group shrinks only to what each part of the time before would have needed. Read from the logs, that is the same for every replica.
	part, parts = 5 * time.Minute, 6
	// Present traffic is that of the last two or three minutes, if its newest stretch is within steadyFactor of the rest.
	newest, present = 30 * time.Second, 2 * time.Minute
	steadyFactor    = 1.5
	// What is pending may be a backlog once it is more than this much traffic: three of the usual rounds of commits.
	nearEnd = 15 * time.Second
)

// Times are where to look up the ends of the logs, oldest first. They are round, so that a poller's next call needs few new ones.
func Times(now time.Time) (times []time.Time) {
	lately := now.Add(-newest).Truncate(newest)
	for i := parts - 1; i >= 0; i-- {
		times = append(times, lately.Add(-present).Truncate(part).Add(-time.Duration(i)*part))
	}
	return append(times, lately.Add(-present), lately)
}

// Ends are where each log ended at some times.
type Ends map[lag.TopicPartition][]lag.Maybe[int64]

// rates gives each partition's traffic between two of the times, or nil if any is unknown. After the ends comes the snapshot's.
func (e Ends) rates(s *lag.Snapshot, times []time.Time, from, to int) (rates []float64) {
	for _, p := range s.Partitions {
		own := append(slices.Clone(e[p.TopicPartition]), lag.Maybe[int64]{Value: p.Log.Value.End, Known: p.Log.Known})
		switch {
		case p.Status() == lagv1.PartitionStatus_PARTITION_STATUS_DELETED:
			rates = append(rates, 0)
		case len(own) < len(times) || !own[from].Known || !own[to].Known:
			return nil
		default:
			rates = append(rates, float64(max(0, own[to].Value-own[from].Value))/times[to].Sub(times[from]).Seconds())
		}
	}
	return rates
}

// NewGroup takes the ends at Times. It also reports whether they show enough: that traffic is steady, and the group keeps up with it.
func NewGroup(s *lag.Snapshot, ends Ends) (g Group, plain bool) {
	g.Snapshot = s
	times := append(Times(s.At), s.At)
	between := func(from, to int) []float64 { return ends.rates(s, times, from, to) }
	now := len(times) - 1
	for i := range parts - 1 {
		g.Earlier = append(g.Earlier, between(i, i+1))
	}
	g.Earlier = append(g.Earlier, between(parts-1, now), between(now-2, now), between(now-1, now))
	if slices.ContainsFunc(g.Earlier, func(rates []float64) bool { return rates == nil }) {
		g.Earlier = nil
	}
	g.Traffic = between(now-2, now)
	before, since := between(now-2, now-1), between(now-1, now)
	if before == nil || since == nil || max(sum(before), sum(since)) > steadyFactor*min(sum(before), sum(since))+1 {
		return g, false
	}
	for i, p := range s.Partitions {
		if float64(p.Pending().Value) > g.Traffic[i]*nearEnd.Seconds()+lag.MostMarkers {
			return g, false
		}
	}
	return g, true
}
