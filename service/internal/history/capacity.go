package history

import (
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

const (
	// backlogAge is more than the slowest usual round of commits leaves waiting.
	backlogAge = 90 * time.Second
	// busyShare of the traffic must have a backlog, or idle members would hide some of the capacity.
	busyShare = 0.8
	// A consumer that delays records on purpose clears just what arrives, and one that drains clears more.
	leastImbalance = 0.05
)

// busy reports whether nearly all of the group had a backlog at a point.
func (t *Timeline) busy(times []time.Time, point int) bool {
	i := point + 1
	var all, behind int64
	for _, k := range t.tracks {
		if !k.lagAt(i).Known || k.ends[i-1].Doubt != Exact {
			return false
		}
		weight := max(k.ends[i].Offset-k.ends[i-1].Offset, k.commits[i].low-k.commits[i-1].low)
		if all += weight; k.lagAt(i).Value > lag.MostMarkers && k.timeLagAt(times, i, true).Or(backlogAge.Seconds()) >= backlogAge.Seconds() {
			behind += weight
		}
	}
	return all > 0 && float64(behind) >= busyShare*float64(all)
}

// Capacity is how fast the present members cleared their last backlog. If they had one that was
// too brief for these points, it gives a finer grid around it.
func (t *Timeline) Capacity() (capacity lag.Maybe[lag.PastCapacity], closer lag.Maybe[Grid]) {
	var since time.Time
	if replaced := rollouts(t.members); len(replaced) > 0 {
		since = replaced[len(replaced)-1].to
	}
	times, members := t.Grid.Times(), len(t.Snapshot.Members)
	var rates []float64
	for i, p := range slices.Backward(t.Points) {
		busy := p.Time.After(since) && t.busy(times, i)
		if !busy && len(rates) > 0 {
			break
		}
		if busy && !closer.Known {
			around := span{p.Time.Add(-t.Grid.Step), p.Time.Add(t.Grid.Step)}
			closer = lag.Some(NewGrid(around.from, slices.MinFunc([]time.Time{around.to, t.Grid.To}, time.Time.Compare), 40, 48))
		}
		// The step before must show work too, or this one may hold the end of an outage.
		if !busy || i == 0 || !t.busy(times, i-1) || t.Points[i-1].Consume.Or(0) == 0 || p.Consume.Or(0) == 0 || members > 0 && p.Members.Or(members) != members {
			continue
		}
		// The slow spell that made a backlog says nothing of the speed that cleared it.
		if p.Consume.Value-p.Produce.Value > leastImbalance*p.Consume.Value {
			if rates = append(rates, p.Consume.Value); len(rates) == 1 {
				capacity.Value = lag.PastCapacity{Members: p.Members, Until: p.Time}
			}
		}
	}
	if len(rates) == 0 {
		return lag.Maybe[lag.PastCapacity]{}, closer
	}
	capacity.Value.PerSecond, capacity.Value.Low, capacity.Value.High = lag.Median(rates), slices.Min(rates), slices.Max(rates)
	return lag.Some(capacity.Value), lag.Maybe[Grid]{}
}
