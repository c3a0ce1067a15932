package history

import (
	"fmt"
	"slices"
	"sort"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	// Commits have stopped once records have waited for leastStop, and for stopFactor times the group's usual pause.
	leastStop, stopFactor = 20 * time.Second, 3
	// unproven is the least where the usual pause is unknown: stall_after's default.
	unproven = 2 * time.Minute
	// So many stops of about one length are the group's rhythm.
	habit, habitSpread = 3, 1.5
)

// pause is a time around one point or more in which no commit moved.
type pause struct {
	// The moves before and after it are zero where none was seen.
	span
	// waited is for how long records are known to have waited in it.
	waited time.Duration
	// lag is that of its last point, and zero if only markers may have waited.
	lag int64
	// timed is set if both moves are exact.
	timed bool
}

func (t *Timeline) pauses(moves []change) (all []pause) {
	for i := 0; i < len(t.Points); i++ {
		first := t.Points[i]
		for i+1 < len(t.Points) && t.Points[i+1].Consume == lag.Some(0.0) {
			i++
		}
		last := t.Points[i]
		if !last.Lag.Known {
			continue
		}
		var p pause
		next := sort.Search(len(moves), func(j int) bool { return !moves[j].Time.Before(last.Time) })
		proven, exact := span{first.Time, last.Time}, 0
		if next > 0 {
			p.from = moves[next-1].Time
			if own, found := t.Log.spanAt(first.Time); found && own.holds(p.from) || p.from.After(first.Time) {
				proven.from, exact = p.from, exact+1
			}
		}
		if next < len(moves) {
			p.to = moves[next].Time
			if own, found := t.Log.spanAt(last.Time); found && own.holds(p.to) {
				proven.to, exact = p.to, exact+1
			}
		}
		p.timed, p.waited = exact == 2, proven.to.Sub(proven.from)
		if last.TimeLag.Known {
			p.waited = min(p.waited, proven.to.Sub(last.Time)+lag.Seconds(last.TimeLag.Value))
		}
		if last.waiting {
			p.lag = last.Lag.Value
		}
		if n := len(all); n > 0 && all[n-1].span == p.span { // an unknown point lay between
			p.waited, all = max(p.waited, all[n-1].waited), all[:n-1]
		}
		all = append(all, p)
	}
	return all
}

// stops holds each pause against the group's others, so that a slow committer or a periodic job is not accused.
func (t *Timeline) stops(moves []change) (events []Event) {
	pauses, least := t.pauses(moves), unproven
	if timed := lag.Filter(pauses, func(p pause) bool { return p.timed }); len(timed) >= habit {
		least = max(leastStop, stopFactor*lag.Median(lag.Map(timed, func(p pause) time.Duration { return p.waited })))
	}
	long := lag.Filter(pauses, func(p pause) bool { return p.lag > 0 && p.waited >= least })
	for _, p := range long {
		alike := lag.Filter(long, func(other pause) bool {
			return other.waited.Seconds()*habitSpread >= p.waited.Seconds() && other.waited.Seconds() <= p.waited.Seconds()*habitSpread
		})
		if len(alike) >= habit && evenlySpaced(alike) {
			continue
		}
		resumed := Event{p.to, lagv1.EventKind_EVENT_KIND_COMMITS_RESUMED, fmt.Sprintf("Commits resumed, with %s or more waiting.", lag.Plural(p.lag, "record"))}
		stopped := Event{p.from, lagv1.EventKind_EVENT_KIND_COMMITS_STOPPED, "Commits stopped, while records waited."}
		if !p.from.IsZero() && !p.to.IsZero() {
			stopped.Summary = "Commits stopped for " + lag.Span(p.to.Sub(p.from).Seconds()) + ", while records waited."
		}
		events = append(events, stopped, resumed) // one with no time lies outside the range
	}
	return events
}

// evenlySpaced tells a schedule from a few outages that happened to last as long.
func evenlySpaced(pauses []pause) bool {
	var periods []time.Duration
	for i := 1; i < len(pauses); i++ {
		if !pauses[i].from.IsZero() && !pauses[i-1].from.IsZero() {
			periods = append(periods, pauses[i].from.Sub(pauses[i-1].from))
		}
	}
	return len(periods) > 0 && slices.Max(periods).Seconds() <= habitSpread*slices.Min(periods).Seconds()
}
