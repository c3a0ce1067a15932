package history

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// Lag has risen once it is riseFactor times what is usual, which is its lowest quarter.
const riseFactor = 3

// clock writes a time as a summary has it: in UTC, and with its day if that is not now's.
func (t *Timeline) clock(at time.Time) string {
	layout := "15:04"
	if t.Grid.Step < time.Minute {
		layout += ":05"
	}
	if layout += " UTC"; at.UTC().YearDay() != t.Snapshot.At.UTC().YearDay() {
		layout += " on Jan 2"
	}
	return at.UTC().Format(layout)
}

func (t *Timeline) summary(events []Event) string {
	known := lag.Filter(t.Points, func(p Point) bool { return p.Lag.Known })
	var now, unknown string
	total := t.Snapshot.Total((*lag.Partition).Lag)
	if total.Known {
		now = " It is " + lag.Count(total.Value) + " now."
	}
	if len(known) == 0 {
		return "'s lag over this time is unknown, for the reasons in the warnings." + now
	}
	if missing := len(t.Points) - len(known); missing > 0 {
		unknown = fmt.Sprintf(" It is unknown at %d of %s.", missing, lag.Plural(len(t.Points), "point"))
	}
	if now += unknown; total.Known && t.Grid.To.Equal(t.Snapshot.At) {
		known = append(known, Point{Time: t.Snapshot.At, Lag: total, waiting: total.Value > lag.MostMarkers*int64(len(t.tracks))})
	}
	peak, top := known[0], 0
	for i, p := range known {
		if p.Lag.Value > peak.Lag.Value {
			peak, top = p, i
		}
	}
	lags := slices.Sorted(slices.Values(lag.Map(known, func(p Point) int64 { return p.Lag.Value })))
	start := riseStart(known[:top+1], lags[len(lags)/4])
	grew := peak.Lag.Value - known[start].Lag.Value
	between := fmt.Sprintf("between %s and %s since %s.%s", lag.Count(lags[0]), lag.Count(peak.Lag.Value), t.clock(known[0].Time), now)
	if lags[0] == peak.Lag.Value {
		between = fmt.Sprintf("%s at every point since %s.%s", lag.Count(lags[0]), t.clock(known[0].Time), now)
	}
	calm := lags[0] == peak.Lag.Value || !peak.waiting || float64(peak.Lag.Value) <= t.ordinaryLag() || t.readPromptly(peak) ||
		peak.Lag.Value < riseFactor*lags[len(lags)/4] && (top-start < len(known)/4 || grew < peak.Lag.Value/10)
	switch {
	case calm && slices.ContainsFunc(t.Points, func(p Point) bool { return !p.Lag.Known && p.Time.After(known[0].Time) }):
		return "'s lag may have been higher where it is unknown. Elsewhere it was " + between
	case lags[0] == peak.Lag.Value:
		return "'s lag was " + between
	case calm:
		return "'s lag stayed " + between
	case humps(known, peak.Lag.Value) >= habit && !slices.ContainsFunc(events, func(e Event) bool { return e.Kind == lagv1.EventKind_EVENT_KIND_COMMITS_STOPPED }):
		return "'s lag rose and fell again and again, " + between
	}
	peaked := fmt.Sprintf("peaked at %s at %s", lag.Count(peak.Lag.Value), t.clock(peak.Time))
	switch {
	case peak.Time.Equal(t.Snapshot.At):
		peaked, now = "is at its peak of "+lag.Count(peak.Lag.Value)+" now", unknown
	case top == 0:
		peaked = "is not known to have been higher since"
	case slices.ContainsFunc(t.Points, func(p Point) bool { return !p.Lag.Known && p.Time.Sub(peak.Time).Abs() <= t.Grid.Step }):
		peaked = fmt.Sprintf("was %s at %s, next to a time in which it may have been higher", lag.Count(peak.Lag.Value), t.clock(peak.Time))
	}
	if start == top || start == 0 && top > 0 && known[1].Lag.Value > known[0].Lag.Value && known[0].waiting {
		return fmt.Sprintf("'s lag was already %s at %s, and %s.%s", lag.Count(known[0].Lag.Value), t.clock(known[0].Time), peaked, now)
	}
	text := fmt.Sprintf("'s lag began to grow at %s, and %s.", t.clock(known[start].Time), peaked)
	if len(events) > 0 {
		began := known[start].Time.Add(t.Grid.Step / 2)
		e := slices.MinFunc(events, func(a, b Event) int { return cmp.Compare(a.Time.Sub(began).Abs(), b.Time.Sub(began).Abs()) })
		text += fmt.Sprintf(" The event nearest to that start is at %s: %s%s", t.clock(e.Time), strings.ToLower(e.Summary[:1]), e.Summary[1:])
	}
	return text + now
}

// riseStart is the last point before the peak at which lag was as usual, and not yet on its way up.
func riseStart(untilPeak []Point, usual int64) int {
	top := len(untilPeak) - 1
	peak, lowest := untilPeak[top].Lag.Value, top
	for i := top - 1; i >= 0; i-- {
		own := untilPeak[i].Lag.Value
		if own < untilPeak[lowest].Lag.Value {
			// Among usual values, a fall far less steep than the rise is the ripple of commits.
			if rise := (peak - own) / int64(top-i); untilPeak[lowest].Lag.Value <= riseFactor*usual && untilPeak[lowest].Lag.Value-own < rise*int64(lowest-i)/4 {
				break
			}
			lowest = i
		} else if untilPeak[lowest].Lag.Value <= usual {
			break
		}
	}
	return lowest
}

// humps counts the times that lag came near its peak, having been well below it.
func humps(points []Point, peak int64) (count int) {
	low := true
	for _, p := range points {
		switch {
		case low && 4*p.Lag.Value >= 3*peak:
			count, low = count+1, false
		case 3*p.Lag.Value <= 2*peak:
			low = true
		}
	}
	return count
}

// ordinaryWait is two of the default rounds of commits.
const ordinaryWait = 10 * time.Second

// readPromptly reports whether no record waited for long, as when a healthy group meets a burst. Points further apart could miss the wait.
func (t *Timeline) readPromptly(peak Point) bool {
	return t.Grid.Step <= ordinaryWait && peak.TimeLag.Known && !slices.ContainsFunc(t.Points, func(p Point) bool {
		return p.TimeLag.Or(0) > ordinaryWait.Seconds() || !p.TimeLag.Known && p.Time.After(peak.Time)
	})
}

// ordinaryLag is what arrives within an ordinary wait, which points may all miss.
func (t *Timeline) ordinaryLag() float64 {
	return ordinaryWait.Seconds() * lag.Median(lag.Map(t.Points, func(p Point) float64 { return p.Produce.Value }))
}
