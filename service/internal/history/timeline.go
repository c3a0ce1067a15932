package history

import (
	"slices"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	// A point's commits may be open by this share of the peak lag, or by a second of traffic, and still give a lag.
	openShare = 0.02
	// freshSample is the oldest that Prometheus's last sample may be, to say where a commit stood.
	freshSample = 2*time.Minute + 10*time.Second
	// pacedScrapes hold a commit even of a group that commits once a minute.
	pacedScrapes = 4
)

// Past is all that was read.
type Past struct {
	// Snapshot has only the partitions that were asked about.
	Snapshot *lag.Snapshot
	Grid     Grid
	// Ends has one for each of the grid's times.
	Ends          map[lag.TopicPartition][]End
	Log           *Log
	Prometheus    lag.Samples
	HasPrometheus bool
	// Watched has no Latest unless the process is sampling the group.
	Watched lag.Window
}

// WantsRecord reports whether the ends cannot date the first offset that is unread now, or if a log that has gone idle may end in no record.
func (p Past) WantsRecord(partition *lag.Partition) bool {
	ends := p.Ends[partition.TopicPartition]
	first := slices.IndexFunc(ends, func(e End) bool { return e.Doubt == Exact })
	return first >= 0 && partition.Committed.Known &&
		(partition.Committed.Value < ends[first].Offset || ends[max(0, len(ends)-2)].Offset == partition.Log.Value.End && partition.Lag().Or(0) > 1)
}

// Timeline is a group's past.
type Timeline struct {
	Past
	// Whole is set if the caller asked about all of the group's partitions.
	Whole   bool
	Points  []Point
	members []roster
	tracks  []track
	sources map[lagv1.HistorySource]bool
}

// Point is the group at one time, with its rates over the step before.
type Point struct {
	Time                      time.Time
	Lag                       lag.Maybe[int64]
	TimeLag, Produce, Consume lag.Maybe[float64]
	Members                   lag.Maybe[int]
	// waiting leaves out what may be only transaction markers.
	waiting bool
}

// Timeline puts the commits beside the ends.
func (p Past) Timeline() *Timeline {
	t := &Timeline{Past: p, members: p.Log.rosters(p.Snapshot), sources: map[lagv1.HistorySource]bool{}}
	times := p.Grid.Times()
	for _, partition := range p.Snapshot.Existing() {
		t.tracks = append(t.tracks, t.trackOf(partition, times))
	}
	t.settle(times)
	for i := 1; i < len(times); i++ {
		t.Points = append(t.Points, t.pointAt(times, i))
	}
	return t
}

// commitAt prefers the commit log, wherever that is exact.
func (t *Timeline) commitAt(p *lag.Partition, at time.Time) position {
	logged := t.Log.at(t.Snapshot, p, at)
	if !logged.known || logged.low < logged.high {
		if seen := t.Watched.SeenCommitted(p.TopicPartition, at); seen.Known {
			t.sources[lagv1.HistorySource_HISTORY_SOURCE_SAMPLED] = true
			return exactly(seen)
		}
		if scraped := scrapedAt(t.Prometheus.Commits[p.TopicPartition], lag.LoggedCommit{Time: t.Snapshot.At, Offset: p.Committed}, at); scraped.Known {
			t.sources[lagv1.HistorySource_HISTORY_SOURCE_PROMETHEUS] = true
			return exactly(scraped)
		}
	}
	if logged.known {
		t.sources[lagv1.HistorySource_HISTORY_SOURCE_COMMIT_LOG] = true
	}
	return logged
}

// scrapedAt carries a fresh sample on to the time at the pace around it, or the scrape's age would show as lag.
func scrapedAt(samples []lag.LoggedCommit, present lag.LoggedCommit, at time.Time) lag.Maybe[int64] {
	i := firstFrom(samples, at.Add(time.Millisecond))
	if i == 0 || at.Sub(samples[i-1].Time) > freshSample {
		return lag.Maybe[int64]{}
	}
	last, next := samples[i-1], present
	if i < len(samples) {
		next = samples[i]
	}
	if !last.Offset.Known || next.Offset.Or(-1) <= last.Offset.Value || !next.Time.After(at) {
		return last.Offset
	}
	between := func(a, b lag.LoggedCommit) float64 {
		return float64(max(0, b.Offset.Value-a.Offset.Value)) / b.Time.Sub(a.Time).Seconds()
	}
	pace := between(last, next)
	var after float64
	if i+1 < len(samples) {
		after = between(next, samples[i+1])
	}
	// Nothing says when in between it changed, if the next is late or a lone leap.
	if i > 1 && (next.Time.Sub(last.Time) > freshSample || pace > riseFactor*max(after, between(samples[max(0, i-1-pacedScrapes)], last))) {
		pace = min(pace, between(samples[i-2], last))
	}
	return lag.Some(last.Offset.Value + int64(pace*at.Sub(last.Time).Seconds()))
}

// settle decides what a commit or an end that was not seen exactly is worth.
func (t *Timeline) settle(times []time.Time) {
	var peak, arrived float64
	for i := range times {
		var total int64
		for _, k := range t.tracks {
			if k.commits[i].known && k.ends[i].Doubt == Exact {
				total += k.ends[i].Offset - k.commits[i].high
			}
		}
		peak = max(peak, float64(total))
	}
	for _, k := range t.tracks {
		arrived += float64(k.ends[len(times)-1].Known().Or(0) - k.ends[0].Known().Or(k.ends[len(times)-1].Known().Or(0)))
	}
	room := int64(max(openShare*peak, arrived/(t.Grid.Step.Seconds()*float64(len(times)))))
	for i := range times {
		if !slices.ContainsFunc(t.tracks, func(k track) bool { return k.commits[i].known && k.ends[i].Doubt == Exact }) {
			continue
		}
		var open, skipped int64
		for _, k := range t.tracks {
			c := &k.commits[i]
			if !c.known && i > k.replaced {
				*c = k.unseen(i, room)
			}
			open, skipped = open+c.high-c.low, skipped+k.skipped(times, i)
		}
		for _, k := range t.tracks {
			switch c := &k.commits[i]; {
			case open <= room:
			case float64(open) <= 2*openShare*peak: // the middle is within that share of either end
				c.low = (c.low + c.high) / 2
			case c.low < c.high:
				*c = position{}
			}
			if skipped > room && k.skipped(times, i) > 0 {
				k.ends[i].Doubt = Compacted
			}
		}
	}
}

func (t *Timeline) pointAt(times []time.Time, i int) Point {
	p := Point{Time: times[i], Members: t.membersAt(times[i])}
	if len(t.tracks) == 0 || len(t.Snapshot.Unlisted) > 0 {
		return p
	}
	perSecond := func(moved func(track) lag.Maybe[int64]) lag.Maybe[float64] {
		total := lag.Sum(t.tracks, moved)
		return lag.Finite(float64(total.Value)/t.Grid.Step.Seconds(), total.Known)
	}
	p.Produce = perSecond(func(k track) lag.Maybe[int64] {
		return lag.Maybe[int64]{Value: max(0, k.ends[i].Offset-k.ends[i-1].Offset), Known: k.ends[i].Doubt == Exact && k.ends[i-1].Doubt == Exact}
	})
	p.Consume = perSecond(func(k track) lag.Maybe[int64] {
		before, now := k.commits[i-1], k.commits[i]
		return lag.Maybe[int64]{Value: now.low - before.low, Known: before.known && now.known && now.low >= before.low && i-1 != k.replaced}
	})
	if p.Lag = lag.Sum(t.tracks, func(k track) lag.Maybe[int64] { return k.lagAt(i) }); !p.Lag.Known {
		return p
	}
	p.TimeLag = lag.Some(0.0)
	for _, k := range t.tracks {
		age := k.timeLagAt(times, i, p.Consume.Or(0) > 0)
		p.TimeLag = lag.Finite(max(p.TimeLag.Value, age.Value), p.TimeLag.Known && age.Known)
		p.waiting = p.waiting || k.ends[i].Offset-k.commits[i].high > lag.MostMarkers
	}
	return p
}
