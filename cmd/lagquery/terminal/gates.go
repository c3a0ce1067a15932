package terminal

import (
	"cmp"
	"strings"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

var gateColumns = []column{{"GROUP", names}, {"VERDICT", words}, {"PENDING", figures}, {"TOPICS", words}}

func verdictWords(verdict lagv1.Verdict) span {
	tone := map[lagv1.Verdict]style{lagv1.Verdict_VERDICT_CAUGHT_UP: green, lagv1.Verdict_VERDICT_BEHIND: red}[verdict]
	return span{enumWords(verdict, "VERDICT_"), cmp.Or(tone, yellow)}
}

// Gates shows the answer for several groups, and why each that the summary leaves out is in the way.
func (s Screen) Gates(answer *lagv1.CheckGroupsCaughtUpResponse) {
	verdict := verdictWords(answer.GetVerdict())
	s.headline(verdict.text, verdict.style, answer.GetSummary())
	s.table(gateColumns, lag.Map(answer.GetGroups(), func(g *lagv1.CheckCaughtUpResponse) row {
		return row{cells: []span{groupName(g.GetGroup()), verdictWords(g.GetVerdict()), count(g.TotalPending), {text: lag.List(g.GetTopics())}}}
	}))
	warnings, spaced := answer.GetWarnings(), false
	for _, g := range answer.GetGroups() {
		if !g.GetCaughtUp() && !strings.Contains(answer.GetSummary(), g.GetSummary()) {
			if !spaced {
				s.line()
			}
			spaced = true
			s.prose(span{}, span{text: g.GetSummary()})
		}
		for _, w := range g.GetWarnings() {
			warnings = append(warnings, &lagv1.Warning{Code: w.GetCode(), Message: lag.Name(g.GetGroup()) + ": " + w.GetMessage()})
		}
	}
	s.warnings(warnings)
}
