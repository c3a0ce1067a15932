package slack

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/blockchart"
)

const (
	// chartWidth keeps a line short, since Slack wraps code on a narrow screen.
	chartWidth  = 32
	chartHeight = 4
	maxEvents   = 4
)

func (q question) historyRequest() *lagv1.GetLagHistoryRequest {
	request := &lagv1.GetLagHistoryRequest{Cluster: q.cluster, Group: q.group}
	if q.since > 0 {
		request.Since = durationpb.New(q.since)
	}
	return request
}

func (q question) history(answer *lagv1.GetLagHistoryResponse) *message {
	if !slices.ContainsFunc(answer.GetPoints(), func(p *lagv1.HistoryPoint) bool { return p.Lag != nil }) {
		return opening(unsure, "Lag history unknown", answer).warnings(answer.GetWarnings())
	}
	chart := blockchart.New(answer, chartWidth)
	marks, events := chart.Events(answer.GetEvents(), maxEvents)
	m := opening(neutral, "Lag history", answer).markup(drawing(chart, marks)).note(caption(chart))
	for _, e := range events {
		m.note(fmt.Sprintf("%s · %s · %s", e.Mark, e.Time, e.Summary))
	}
	if more := len(answer.GetEvents()) - len(events); more > 0 {
		m.note("Not shown: " + plural(more, "more event"))
	}
	return m.warnings(answer.GetWarnings())
}

func drawing(chart blockchart.Chart, marks string) string {
	most, height := chart.Extent(blockchart.Lag).Most, chartHeight
	if most == 0 {
		height = 1
	}
	rule, labels := chart.Axis()
	lines := append(chart.Rows(blockchart.Lag, most, height), rule, labels)
	if marks != "" {
		lines = append(lines, marks)
	}
	return "```\n" + strings.Join(lines, "\n") + "\n```"
}

func caption(chart blockchart.Chart) string {
	const layout = "Jan 2 15:04"
	lags := chart.Extent(blockchart.Lag)
	text := grouped.Sprintf("Lag of up to %.0f, from %s to %s UTC.", lags.Most, chart.Start().Format(layout), chart.End().Format(layout))
	if lags.Unknown > 0 {
		text += " " + string(blockchart.Unknown) + " is unknown."
	}
	return text
}
