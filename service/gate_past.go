package service

import (
	"sync"
	"time"

	"github.com/lagquery/lagquery/service/forecast"
	"github.com/lagquery/lagquery/service/lag"
)

// gatePast is the history of the gates that have shared a reading. It gives their estimate, and has no say in a verdict.
type gatePast struct {
	began time.Time

	mu     sync.Mutex
	window lag.Window
	ends   *lag.Ends
	// eta is that of the window as it is now.
	eta func() lag.Maybe[float64]
}

// longestOf chooses the history that a reading's gates go on with. The others are dropped.
func longestOf(pasts []*gatePast, now time.Time) *gatePast {
	var longest *gatePast
	for _, p := range pasts {
		if p != nil && (longest == nil || p.began.Before(longest.began)) {
			longest = p
		}
	}
	if longest == nil {
		return &gatePast{began: now, window: lag.Window{Coarse: true}}
	}
	return longest
}

func (p *gatePast) add(s *lag.Snapshot) *lag.Ends {
	p.mu.Lock()
	defer p.mu.Unlock()
	// Slow readings overlap, and may end in any order.
	if p.window.Latest == nil || s.At.After(p.window.Latest.CommitsAt) {
		window := p.window.Add(s)
		p.window, p.eta = window, sync.OnceValue(func() lag.Maybe[float64] { return etaOf(window) })
	}
	p.ends = lag.EndsOf(s, p.ends)
	return p.ends
}

func (p *gatePast) estimate() lag.Maybe[float64] {
	p.mu.Lock()
	eta := p.eta
	p.mu.Unlock()
	return eta()
}

func etaOf(window lag.Window) lag.Maybe[float64] {
	f := forecast.Of(window, forecast.Options{StallAfter: defaultStallAfter, Window: defaultWindow})
	if f.Standing == forecast.AtEnd || f.Standing > forecast.Draining {
		return lag.Maybe[float64]{}
	}
	return lag.Some(f.Estimate().Value.ETA)
}
