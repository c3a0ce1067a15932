package terminal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/blockchart"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	chartHeight   = 8
	minChartWidth = 10
	maxEvents     = 9
	// lastLabel is how far the last label of the axis may reach past the chart.
	lastLabel = 7
)

// History shows how a group's lag has moved.
func (s Screen) History(answer *lagv1.GetLagHistoryResponse) {
	s.prose(span{}, span{answer.GetSummary(), bold})
	if len(answer.GetPoints()) > 0 {
		s.historyChart(answer)
	}
	s.warnings(answer.GetWarnings())
}

// lane is a figure, and how it is drawn.
type lane struct {
	name   string
	figure blockchart.Figure
	format func(float64) string
}

func wholeNumber(n float64) string { return lag.Count(int64(n)) }

var (
	lagLane     = lane{"lag", blockchart.Lag, wholeNumber}
	inLane      = lane{"in", blockchart.Arriving, lag.PerSecond}
	outLane     = lane{"out", blockchart.Consumed, lag.PerSecond}
	membersLane = lane{"members", blockchart.Members, wholeNumber}
)

func (s Screen) historyChart(answer *lagv1.GetLagHistoryResponse) {
	lags := blockchart.New(answer, 1).Extent(blockchart.Lag)
	margin := max(len(membersLane.name), len(wholeNumber(lags.Most)))
	chart := blockchart.New(answer, max(minChartWidth, cmp.Or(s.Columns, plainWidth)-margin-2-lastLabel))
	draw := func(label, edge string, spans ...span) {
		s.line(append([]span{{fmt.Sprintf("%*s %s", margin, label, edge), dim}}, spans...)...)
	}
	s.prose(span{}, span{rangeOfHistory(answer, chart), dim})
	s.line()

	height := chartHeight
	if lags.Most == 0 {
		height = 1
	}
	for i, row := range chart.Rows(blockchart.Lag, lags.Most, height) {
		switch i {
		case height - 1:
			draw(lagLane.name, "│", shaded(row, cyan)...)
		case 0:
			draw(wholeNumber(lags.Most), "┤", shaded(row, cyan)...)
		default:
			draw("", "│", shaded(row, cyan)...)
		}
	}
	rule, labels := chart.Axis()
	draw("", "└", span{rule, dim})
	draw("", " ", span{labels, dim})
	marks, events := chart.Events(answer.GetEvents(), maxEvents)
	if marks != "" {
		draw("events", " ", span{marks, bold})
	}
	// The two rates share a scale, so that a deficit shows.
	fastest := max(chart.Extent(inLane.figure).Most, chart.Extent(outLane.figure).Most)
	draw(inLane.name, " ", shaded(chart.Rows(inLane.figure, fastest, 1)[0], plain)...)
	draw(outLane.name, " ", shaded(chart.Rows(outLane.figure, fastest, 1)[0], plain)...)
	draw(membersLane.name, " ", shaded(chart.Rows(membersLane.figure, chart.Extent(membersLane.figure).Most, 1)[0], plain)...)
	s.line()
	s.prose(span{}, span{extentsInWords(chart), dim})
	s.events(events, answer)
}

// shaded keeps the colour of figures off what is unknown.
func shaded(row string, tone style) (spans []span) {
	for _, mark := range row {
		next := span{string(mark), tone}
		if mark == blockchart.Unknown {
			next.style = dim
		}
		if last := len(spans) - 1; last >= 0 && spans[last].style == next.style {
			spans[last].text += next.text
		} else {
			spans = append(spans, next)
		}
	}
	return spans
}

func rangeOfHistory(answer *lagv1.GetLagHistoryResponse, chart blockchart.Chart) string {
	const layout = "Jan 2 15:04"
	parts := []string{
		"cluster " + answer.GetCluster(),
		chart.Start().Format(layout) + " to " + chart.End().Format(layout) + " UTC",
		"a point every " + lag.Span(answer.GetStepSeconds()),
	}
	for _, source := range answer.GetSources() {
		parts = append(parts, enumWords(source, "HISTORY_SOURCE_"))
	}
	return strings.Join(parts, " · ")
}

func extentsInWords(chart blockchart.Chart) string {
	var parts []string
	gaps := false
	for _, l := range []lane{lagLane, inLane, outLane, membersLane} {
		e := chart.Extent(l.figure)
		words := strings.Join(slices.Compact([]string{l.format(e.Least), l.format(e.Most)}), " to ")
		if e.Known == 0 {
			words = unknown.text
		}
		parts, gaps = append(parts, l.name+" "+words), gaps || e.Unknown > 0
	}
	if gaps {
		parts = append(parts, string(blockchart.Unknown)+" is unknown")
	}
	return strings.Join(parts, " · ")
}

func (s Screen) events(events []blockchart.Event, answer *lagv1.GetLagHistoryResponse) {
	if len(events) == 0 {
		if !slices.Contains(answer.GetSources(), lagv1.HistorySource_HISTORY_SOURCE_COMMIT_LOG) {
			s.prose(span{}, span{"Events are unknown, because they come from the commit log.", dim})
		}
		return
	}
	s.line()
	for _, e := range events {
		s.prose(span{e.Mark + "  " + e.Time + "  ", dim}, span{text: e.Summary})
	}
	if more := len(answer.GetEvents()) - len(events); more > 0 {
		s.prose(span{}, span{"Not shown: " + lag.Plural(more, "more event") + ". Narrow the range, or add -o json.", dim})
	}
}
