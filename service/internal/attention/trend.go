package attention

import (
	"slices"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// total is one reading, summed over a group's partitions.
type total struct {
	at       lag.Time
	lag, end int64
	// pause is the longest that offsets had waited for a commit, as of the reading before.
	pause time.Duration
}

// totals are oldest first.
type totals []total

func (all totals) with(latest total) totals {
	// However many callers list the group, this bounds the readings that are kept.
	const apart = 4 * time.Second
	if n := len(all); n > 1 && all[n-1].at.Sub(all[n-2].at) < apart {
		latest.pause, all = max(latest.pause, all[n-1].pause), all[:n-1]
	}
	for len(all) > 0 && latest.at.Sub(all[0].at) > memory {
		all = all[1:]
	}
	return slices.Concat(all, totals{latest})
}

// trend looks back for the latest change that commits and bursts do not explain. Between two commits lag rises by all
// that arrives, and then falls by as much, so only a change greater than any such step counts.
// One pause shows too little of that rhythm, so it looks over two.
func (all totals) trend() lagv1.Trend {
	const leastToChange, leastToHold, pausesToHold, ripple = 10 * time.Second, 30 * time.Second, 4, 8
	var watched, pause time.Duration
	var step int64
	// Growth must show in what the last commit left. What has come since may be only the next one's.
	var left lag.Maybe[int64]
	for i := len(all) - 2; i >= 0; i-- {
		from, next, latest := all[i], all[i+1], all[len(all)-1]
		arrived := next.end - from.end
		step = max(step, arrived, abs(arrived-(next.lag-from.lag)))
		watched, pause = latest.at.Sub(from.at), max(pause, next.pause, next.at.Sub(from.at))
		noise := max(float64(step), float64(latest.end-from.end)*pause.Seconds()/watched.Seconds())
		if !left.Known && next.lag-from.lag != arrived {
			left = lag.Some(next.lag)
		}
		change := latest.lag - from.lag
		switch {
		case watched < max(leastToChange, min(2*pause, old)) || float64(abs(change)) <= noise:
		case change < 0:
			return lagv1.Trend_TREND_SHRINKING
		case left.Known && float64(left.Value-from.lag) > noise/ripple:
			return lagv1.Trend_TREND_GROWING
		}
	}
	if len(all) > 1 && step == 0 || watched >= max(leastToHold, pausesToHold*pause) {
		return lagv1.Trend_TREND_STEADY
	}
	return lagv1.Trend_TREND_UNKNOWN
}

func abs(n int64) int64 { return max(n, -n) }
