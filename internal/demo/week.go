package demo

import (
	"math"
	"time"

	"github.com/lagquery/lagquery/internal/stage"
)

const (
	// weekSpan holds seven whole days of whole hours, whenever it begins.
	weekSpan      = (7*24 + 2) * time.Hour
	weekSendEvery = 5 * time.Second
)

// week is a past of seven days, in which each member owns one partition. Times count back from the start.
type week struct {
	// swing is how far traffic rises above its mean, as a share of it, to a peak at the start of each 24 hours.
	swing float64
	// The group had no members from stopped until resumed.
	stopped, resumed time.Duration
	// At rollout its members were replaced, which had cleared formerCapacity records a second.
	rollout        time.Duration
	formerCapacity float64
}

// shape is the traffic as a multiple of its mean.
func (w week) shape(start time.Time) stage.Rate {
	return func(at time.Time) float64 {
		const wander, wanderDays = 0.05, 3.3 // no two days are quite alike
		days := at.Sub(start).Hours() / 24
		return 1 + w.swing*(math.Cos(2*math.Pi*days)+wander*math.Sin(2*math.Pi*days/wanderDays))
	}
}

func (w week) capacity(start time.Time, present float64) stage.Rate {
	return func(at time.Time) float64 {
		switch age := start.Sub(at); {
		case age > w.resumed && age <= w.stopped:
			return 0
		case w.rollout > 0 && age > w.rollout:
			return w.formerCapacity
		default:
			return present
		}
	}
}
