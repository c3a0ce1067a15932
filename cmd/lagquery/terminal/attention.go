package terminal

import (
	"cmp"
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

var attentionColumns = []column{
	{"GROUP", words}, {"CONCERN", words}, {"MEMBERS", figures}, {"LAG", figures}, {"AGE", figures}, {"EXPIRED", figures}, {"TREND", words},
}

// attention lists the groups that need a look first, and then says why.
func (s Screen) attention(groups []*lagv1.GroupLag) {
	groups = slices.SortedStableFunc(slices.Values(groups), func(a, b *lagv1.GroupLag) int {
		x, y := a.GetAttention(), b.GetAttention()
		return cmp.Or(cmp.Compare(x.GetConcern(), y.GetConcern()), cmp.Compare(y.GetOldestUnreadSeconds(), x.GetOldestUnreadSeconds()))
	})
	s.table(attentionColumns, lag.Map(groups, attentionRow))
	noted := lag.Filter(groups, func(g *lagv1.GroupLag) bool { return g.GetAttention().GetConcern() <= lagv1.Concern_CONCERN_UNKNOWN })
	if len(noted) > 0 {
		s.line()
	}
	for _, g := range noted {
		s.prose(span{"note: ", yellow}, span{text: lag.Name(g.GetGroup()) + ": " + g.GetAttention().GetSummary()})
	}
}

func attentionRow(g *lagv1.GroupLag) row {
	a := g.GetAttention()
	concern := span{text: enumWords(a.GetConcern(), "CONCERN_")}
	if a.GetConcern() <= lagv1.Concern_CONCERN_ALERT_FIRING {
		concern.style = red
	} else if a.GetConcern() <= lagv1.Concern_CONCERN_UNKNOWN {
		concern.style = yellow
	}
	var expired span
	if a.GetExpired() > 0 {
		expired = span{lag.Count(a.GetExpired()), red}
	}
	return row{cells: []span{
		groupName(g.GetGroup()), concern, memberCount(g), totalLag(g),
		bounded(a.OldestUnreadSeconds, false, duration), expired, {text: enumWords(a.GetTrend(), "TREND_")},
	}}
}
