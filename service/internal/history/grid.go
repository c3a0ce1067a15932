// Package history works out a group's past from what Kafka's logs still hold. It does no I/O and reads no clock.
package history

import "time"

const day = 24 * time.Hour

var steps = []time.Duration{
	time.Second, 2 * time.Second, 5 * time.Second, 10 * time.Second, 15 * time.Second, 20 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 3 * time.Minute, 4 * time.Minute, 5 * time.Minute, 6 * time.Minute, 10 * time.Minute, 12 * time.Minute,
	15 * time.Minute, 20 * time.Minute, 30 * time.Minute,
	time.Hour, 90 * time.Minute, 2 * time.Hour, 3 * time.Hour, 4 * time.Hour, 6 * time.Hour, 12 * time.Hour, day, 2 * day, 4 * day, 8 * day,
}

// Grid is the multiples of a round step within a range. Asked again, most of its times are the same.
type Grid struct {
	From, To time.Time
	Step     time.Duration
}

// NewGrid has about so many points, and no more than most.
func NewGrid(from, to time.Time, about, most int) Grid {
	return Grid{from, to, time.Second}.Within(min(most, about+about/5))
}

// Within is the finest grid with at most so many points, all of which are among this one's.
func (g Grid) Within(points int) Grid {
	own := g.Step
	for _, step := range steps {
		if step%own == 0 && step <= g.To.Sub(g.From) { // a longer step may have no multiple in the range
			if g.Step = step; g.To.Sub(g.From) < time.Duration(points)*step {
				break
			}
		}
	}
	return g
}

// Times are its points, after one more that gives the first its rates.
func (g Grid) Times() []time.Time {
	var times []time.Time
	for at := (g.From.UnixNano() - 1) / int64(g.Step) * int64(g.Step); at <= g.To.UnixNano(); at += int64(g.Step) {
		times = append(times, time.Unix(0, at))
	}
	return times
}
