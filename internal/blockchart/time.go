package blockchart

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

const day = 24 * time.Hour

var tickSpans = []time.Duration{
	time.Second, 5 * time.Second, 15 * time.Second, time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 15 * time.Minute,
	30 * time.Minute, time.Hour, 2 * time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour, day, 2 * day, 4 * day,
}

// Start is the time of the first point, in UTC as the API's summaries have it.
func (c Chart) Start() time.Time { return c.points[0].GetTime().AsTime() }

// End is the time of the last point.
func (c Chart) End() time.Time { return c.points[len(c.points)-1].GetTime().AsTime() }

// column has the point nearest to a time.
func (c Chart) column(at time.Time) int {
	point := int(math.Round(at.Sub(c.Start()).Seconds() / c.stepSeconds))
	return min(max(point, 0), len(c.points)-1) / c.pointsAColumn * c.columnsAPoint
}

// Axis is a rule with ticks at round times, and a line that names them.
func (c Chart) Axis() (rule, labels string) {
	marks, every := []rune(strings.Repeat("─", c.Width())), tickSpans[len(tickSpans)-1]
	for _, span := range slices.Backward(tickSpans) {
		columns := span.Seconds() / c.stepSeconds / float64(c.pointsAColumn) * float64(c.columnsAPoint)
		if columns >= float64(len(tickLabel(c.Start(), span))+3) && span.Seconds() >= c.stepSeconds {
			every = span
		}
	}
	for at := c.Start().Add(every - 1).Truncate(every); !at.After(c.End()); at = at.Add(every) {
		if column := c.column(at); column > len(labels) || labels == "" {
			marks[column] = '┬'
			labels += strings.Repeat(" ", column-len(labels)) + tickLabel(at, every)
		}
	}
	return string(marks), labels
}

func tickLabel(at time.Time, every time.Duration) string {
	switch {
	case every < time.Minute:
		return at.Format(time.TimeOnly)
	case at.Equal(at.Truncate(day)):
		return at.Format("Jan 2")
	}
	return at.Format("15:04")
}

// Event is one that the chart marks. Those in one column share a mark.
type Event struct{ Mark, Time, Summary string }

// Events marks at most this many, which is 9 or fewer: the newest, and changes of members last,
// since a restless group has hundreds. It returns a line of marks, and the events oldest first.
func (c Chart) Events(all []*lagv1.HistoryEvent, most int) (marks string, events []Event) {
	layout := time.TimeOnly
	if c.Start().YearDay() != c.End().YearDay() {
		layout = "Jan _2 " + layout
	}
	number := 0
	for _, e := range notable(all, most) {
		at := e.GetTime().AsTime()
		if column := c.column(at); column >= len(marks) {
			number++
			marks += strings.Repeat(" ", column-len(marks)) + strconv.Itoa(number)
		}
		events = append(events, Event{strconv.Itoa(number), at.Format(layout), e.GetSummary()})
	}
	return marks, events
}

func notable(all []*lagv1.HistoryEvent, most int) []*lagv1.HistoryEvent {
	kept := slices.Clone(all)
	for len(kept) > most {
		drop := max(0, slices.IndexFunc(kept, func(e *lagv1.HistoryEvent) bool { return e.GetKind() == lagv1.EventKind_EVENT_KIND_MEMBERS_CHANGED }))
		kept = slices.Delete(kept, drop, drop+1)
	}
	return kept
}
