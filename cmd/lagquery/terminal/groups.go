package terminal

import (
	"cmp"
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

var groupColumns = []column{
	{"GROUP", words}, {"STATE", words}, {"MEMBERS", figures}, {"LAG", figures}, {"MIN", figures}, {"MAX", figures},
	{"PENDING", figures}, {"AGE", figures}, {"", bars},
}

// Groups shows a list of groups. The request says what was left out, and whether records were read.
func (s Screen) Groups(request *lagv1.ListGroupsRequest, answer *lagv1.ListGroupsResponse) {
	heading := lag.Plural(len(answer.GetGroups()), "group")
	if len(answer.GetGroups()) > 0 {
		heading += " on cluster " + answer.GetGroups()[0].GetCluster()
	}
	s.prose(span{}, span{heading + ".", bold})
	if !request.GetIncludeInactive() {
		s.prose(span{}, span{"Groups with no member are left out: add --include-inactive.", dim})
	}
	if len(answer.GetGroups()) == 0 {
		s.prose(span{}, span{"Kafka also hides the groups on which the service lacks Describe.", dim})
	}
	// A server from before attention ignores the request for it.
	if groups := answer.GetGroups(); len(groups) > 0 && !slices.ContainsFunc(groups, func(g *lagv1.GroupLag) bool { return g.GetAttention() == nil }) {
		s.attention(groups)
	} else {
		s.lagOfEach(groups, request.GetInspect())
	}
	s.warnings(answer.GetWarnings())
}

func (s Screen) lagOfEach(groups []*lagv1.GroupLag, inspected bool) {
	s.table(groupColumns, lag.Map(groups, func(g *lagv1.GroupLag) row { return groupRow(g, inspected) }))
	incomplete := lag.Filter(groups, func(g *lagv1.GroupLag) bool { return !g.GetComplete() })
	if len(incomplete) > 0 {
		s.line()
	}
	for _, g := range incomplete {
		s.prose(span{"note: ", yellow}, span{text: g.GetSummary()})
	}
}

func groupName(id string) span { return span{text: cmp.Or(id, `""`)} }

func totalLag(g *lagv1.GroupLag) span {
	total := count(g.TotalLag)
	if g.TotalLag == nil && g.GetKnownLag() > 0 {
		total.text = "≥" + lag.Count(g.GetKnownLag())
	}
	return total
}

func memberCount(g *lagv1.GroupLag) span {
	return figure(g.MemberCount, func(n int32) string { return lag.Count(int(n)) })
}

func groupRow(g *lagv1.GroupLag, inspected bool) row {
	r := row{size: g.TotalLag, tone: cyan}
	if g.TotalLag == nil && g.GetKnownLag() > 0 {
		r.size, r.tone = new(g.GetKnownLag()), yellow
	}
	var pending, age span
	if inspected {
		// Without its partitions, nothing vouches that a group's figures are exact.
		pending, age = bounded(g.TotalPending, false, count), bounded(g.MaxTimeLagSeconds, false, duration)
	}
	r.cells = []span{
		groupName(g.GetGroup()), {text: enumWords(g.GetState(), "GROUP_STATE_")},
		memberCount(g), totalLag(g), count(g.MinLag), count(g.MaxLag), pending, age,
	}
	return r
}
