package shape

import (
	"math"
	"slices"

	"github.com/lagquery/lagquery/service/lag"
)

// Queue is a backlog, the traffic that adds to it, and the capacity that works on it after a pause.
type Queue struct {
	Traffic                  Traffic
	Backlog, Capacity, Pause float64
}

func (q Queue) consumed(t float64) float64 { return q.Capacity * max(0, t-q.Pause) }

// left is negative once the backlog has been cleared.
func (q Queue) left(t float64) float64 { return q.Backlog + q.Traffic.By(t) - q.consumed(t) }

// Drained is when the backlog is first gone. It is unknown for never.
func (q Queue) Drained() lag.Maybe[float64] {
	t, left := q.Pause, q.left(q.Pause)
	for i := int(t/step) + 1; i < len(q.Traffic.arrived); i++ {
		next := q.left(float64(i) * step)
		if next <= 0 && next < left {
			return lag.Some(t + (float64(i)*step-t)*left/(left-next))
		}
		t, left = float64(i)*step, next
	}
	return lag.Finite(t+left/(q.Capacity-q.Traffic.Mean), q.Capacity > q.Traffic.Mean)
}

// Lag is the backlog at each of some times. It stays gone once it is, though the next peak may bring another.
func (q Queue) Lag(times []float64) []float64 {
	drained := q.Drained().Or(math.Inf(1))
	return lag.Map(times, func(t float64) float64 {
		if t >= drained {
			return 0
		}
		return max(0, q.left(t))
	})
}

// Needed is the least capacity that has the backlog gone by a time after the pause. That may be before a peak.
func (q Queue) Needed(by float64) float64 {
	needed := (q.Backlog + q.Traffic.By(by)) / (by - q.Pause)
	for i := int(q.Pause/step) + 1; i < len(q.Traffic.arrived) && float64(i)*step < by; i++ {
		needed = min(needed, (q.Backlog+q.Traffic.arrived[i])/(float64(i)*step-q.Pause))
	}
	return needed
}

// Loss is when an unread record first grows older than the retention, given the oldest one's age now.
// It is unknown where the backlog is gone by then.
func (q Queue) Loss(age, retention float64) lag.Maybe[float64] {
	const century = 100 * 365 * 24 * hour
	end, whole := q.Drained().Or(century), q.Traffic.within(age)
	// ahead is by how many offsets the consumer leads the deletions.
	ahead := func(t float64) float64 {
		switch written := t - retention; {
		case written >= 0:
			return q.consumed(t) - q.Backlog - q.Traffic.By(written)
		case whole == 0:
			return q.consumed(t)
		default:
			return q.consumed(t) - q.Backlog*(1-q.Traffic.within(-written)/whole)
		}
	}
	first := max(0, retention-age)
	times := []float64{q.Pause, retention, end}
	for i := 1; i < len(q.Traffic.arrived); i++ {
		times = append(times, first+float64(i)*step)
	}
	slices.Sort(times)
	from := first
	for _, t := range times {
		if t <= from || t > end {
			continue
		}
		if lead := ahead(t); lead < 0 {
			before := max(0, ahead(from))
			return lag.Some(from + (t-from)*before/(before-lead))
		}
		from = t
	}
	return lag.Maybe[float64]{}
}

// Replays are the queue under each past day's traffic, with a capacity that is higher and lower by its doubt,
// which is a share of it, and by what a week may not have shown.
func (p *Past) Replays(q Queue, doubt float64) (better, worse []Queue) {
	doubt = min(1, math.Hypot(doubt, unseenDay*p.thinness()))
	for _, traffic := range append(p.replays(), q.Traffic) {
		better = append(better, Queue{traffic, q.Backlog, q.Capacity * (1 + doubt), q.Pause})
		worse = append(worse, Queue{traffic, q.Backlog, q.Capacity * (1 - doubt), q.Pause})
	}
	return better, worse
}
