package forecast

import (
	"cmp"
	"math"
	"slices"

	"github.com/lagquery/lagquery/service/lag"
)

// TopicsAtRisk are those whose retention matters, because the group is behind on them.
func (f *Forecast) TopicsAtRisk() []string {
	return slices.Compact(lag.Map(lag.Filter(f.Partitions, (*Partition).Behind), func(p *Partition) string { return p.Topic }))
}

// UntilLoss is how many seconds remain until retention overtakes the consumer on this partition.
// It is unknown where that will not happen, too.
func (f *Forecast) UntilLoss(p *Partition, facts lag.Facts) lag.Maybe[float64] {
	if p.Expired().Or(0) > 0 {
		return lag.Some(0.0)
	}
	if !p.Behind() || !p.Consume.Known {
		return lag.Maybe[float64]{}
	}
	loss, estimate := p.lossByLogStart(), lag.Maybe[Estimate]{Value: p.trend.estimate, Known: p.Standing == Draining}
	age, retention := p.TimeLag(f.Window.Latest.At), facts.Retention[p.Topic].Seconds()
	if c := f.outlook.paths[p]; c != nil && c.shaped {
		if estimate = c.estimate; age.Known && retention > 0 {
			loss = lag.Least(loss, c.expected.Loss(age.Value, retention))
		}
	} else if age.Known && retention > 0 {
		// After a burst, reading on barely makes the oldest unread record any younger.
		consume := p.Consume.Value
		if IsBurst(p.BacklogRate(), p.Produce.Value) {
			consume = 0
		}
		loss = lag.Least(loss, untilTooOld(retention, age.Value, p.Produce.Value, consume))
	}
	if room := facts.Room[p.Topic]; room.Known {
		loss = lag.Least(loss, f.untilFull(p, room.Value))
	}
	if estimate.Known && loss.Value > estimate.Value.ETA {
		return lag.Maybe[float64]{}
	}
	return loss
}

// lossOn is when retention would first overtake some paths, and whether its absence can be relied on.
func (f *Forecast) lossOn(paths []path, facts lag.Facts) (first lag.Maybe[float64], sure bool) {
	sure = true
	for _, c := range paths {
		for topic, partitions := range lag.GroupBy(c.partitions, func(p *Partition) string { return p.Topic }) {
			if room, limited := facts.Room[topic]; room.Known {
				fullest := slices.MinFunc(partitions, func(a, b *Partition) int { return cmp.Compare(a.fillsIn(room.Value.Kept), b.fillsIn(room.Value.Kept)) })
				first, sure = lag.Least(first, c.untilFull(fullest, room.Value.Kept)), sure && (c.pause == 0 || fullest.Produce.Value > 0)
			} else if limited {
				sure = false
			}
			retention, known := facts.Retention[topic]
			dated := !slices.ContainsFunc(partitions, func(p *Partition) bool { return p.Behind() && !p.TimeLag(f.Window.Latest.At).Known })
			switch {
			case slices.ContainsFunc(partitions, func(p *Partition) bool { return p.Expired().Or(0) > 0 }):
				return lag.Some(0.0), true
			case !known || retention > 0 && !dated:
				sure = false
			case retention > 0:
				loss := c.expected.Loss(f.age(partitions), retention.Seconds())
				// A log that is silent now need not stay so, and what comes early in such a pause is lost.
				first, sure = lag.Least(first, loss), sure && (loss.Known || c.pause <= retention.Seconds())
			}
		}
	}
	return first, sure
}

// BacklogRate is how fast the pending records arrived, on average.
func (p *Partition) BacklogRate() float64 {
	took := p.Waited
	if written, _, seen := p.past.track.Ends.Passing(p.FirstUnread()); seen { // a transaction may have hidden them since
		took = max(took, p.past.now.Sub(written.By))
	} else if p.past.stamped.Known {
		took = max(took, p.past.now.Sub(p.past.stamped.Value))
	}
	return float64(p.Pending().Value) / max(1, took.Seconds())
}

// BusyRate is the most that BacklogRate may be without the silence since they came.
func (p *Partition) BusyRate() float64 {
	ends, busy := p.past.track.Ends, 0.0
	if len(ends) > 1 {
		busy = (p.Waited - p.past.now.Sub(ends[len(ends)-1].After)).Seconds()
	}
	return float64(p.Pending().Value) / max(1, busy)
}

// IsBurst tells a burst from an outage, whose backlog arrived at the usual rate.
func IsBurst(backlogRate, produce float64) bool { return backlogRate >= burstFactor*produce }

// untilTooOld is when the oldest unread record reaches the retention time. It ages by a second
// every second, less the seconds' worth of records that are consumed in one.
func untilTooOld(retention, age, produce, consume float64) lag.Maybe[float64] {
	ageing := 1.0
	if consume > 0 {
		ageing -= consume / produce
	}
	return timeToDrain(retention-age, ageing)
}

// lossByLogStart goes by deletions that were seen, so it covers retention by size, and needs no ACL.
func (p *Partition) lossByLogStart() lag.Maybe[float64] {
	starts, start := p.past.track.Starts, p.Log.Value.Start
	purged := slices.ContainsFunc(p.past.track.Commits, func(c lag.Commit) bool { return c.Offset == start })
	if len(starts) < fewestSteps || purged {
		return lag.Maybe[float64]{}
	}
	first, last := starts[1], starts[len(starts)-1]
	deleting := float64(last.Offset-first.Offset) / last.Time().Sub(first.Time()).Seconds()
	return lag.Finite(timeToDrain(float64(p.Resume().Value-start), deleting-p.Consume.Value).Value, deleting > (1+wander)*p.Consume.Value)
}

// untilFull is when more will be unread than the room that retention.bytes leaves.
func (f *Forecast) untilFull(p *Partition, limits lag.Room) lag.Maybe[float64] {
	room := limits.Kept
	if p.Standing <= Steady { // a backlog that does not grow is seldom there when a far larger segment goes
		room = max(room, limits.Segment)
	}
	if c := f.outlook.paths[p]; c != nil && c.shaped {
		return c.untilFull(p, room)
	}
	deficit := p.Produce.Value - p.Consume.Value
	if p.Standing == Steady { // its rates differ by chance
		deficit = 0
	}
	return timeToDrain(room-float64(p.Pending().Value), deficit)
}

// untilFull treats the room as a retention time: as long as the partition's traffic takes to bring so many offsets.
func (c path) untilFull(p *Partition, room float64) lag.Maybe[float64] {
	pending, traffic := float64(p.Pending().Value), p.Produce.Value
	if pending >= room || traffic == 0 {
		return timeToDrain(room-pending, 0)
	}
	return c.expected.Loss(pending/traffic, room/traffic)
}

// fillsIn is how many seconds that takes if nothing is read.
func (p *Partition) fillsIn(room float64) float64 {
	return timeToDrain(room-float64(p.Pending().Value), p.Produce.Value).Or(math.Inf(1))
}
