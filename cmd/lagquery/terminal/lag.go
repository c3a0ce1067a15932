package terminal

import (
	"cmp"
	"slices"
	"strings"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

var partitionColumns = []column{
	{"PARTITION", words}, {"COMMITTED", figures}, {"END", figures}, {"LAG", figures}, {"PENDING", figures},
	{"AGE", figures}, {"", bars}, {"MEMBER", names}, {"STATUS", words},
}

// Lag shows how far behind a group is. The request says whether partitions may be left out.
func (s Screen) Lag(request *lagv1.GetGroupLagRequest, answer *lagv1.GroupLag) {
	s.prose(span{}, span{answer.GetSummary(), bold})
	s.prose(span{}, span{groupInWords(answer), dim})
	for _, alert := range answer.GetAlerts() {
		if alert.GetFiring() {
			s.prose(span{"alert: ", red}, span{text: "it is over " + lag.AlertInWords(alert)})
		} else if alert.Firing == nil {
			s.prose(span{"alert: ", yellow}, span{text: "it is unknown whether it is over " + lag.AlertInWords(alert)})
		}
	}

	listed := answer.GetPartitions()
	limited := request.GetLimit() > 0 && len(listed) >= int(request.GetLimit())
	rows := partitionRows(listed)
	if len(rows) > 1 || limited {
		rows = append(rows, totalRow(answer, limited))
	}
	s.table(partitionColumns, rows)
	if limited {
		s.prose(span{}, span{"Showing the worst " + lag.Plural(len(listed), "partition") + ". The total covers all.", dim})
	}
	s.partitionNotes(listed)
	s.members(answer.GetMembers(), answer.GetProtocol() == lagv1.GroupProtocol_GROUP_PROTOCOL_SHARE)
	s.warnings(answer.GetWarnings())
}

func groupInWords(answer *lagv1.GroupLag) string {
	members := "members unknown"
	if answer.MemberCount != nil {
		members = lag.Plural(int(answer.GetMemberCount()), "member")
	}
	return strings.Join([]string{
		"cluster " + answer.GetCluster(),
		"state " + enumWords(answer.GetState(), "GROUP_STATE_"),
		"protocol " + enumWords(answer.GetProtocol(), "GROUP_PROTOCOL_"),
		members,
	}, " · ")
}

func partitionRows(partitions []*lagv1.PartitionLag) []row {
	var rows []row
	for _, p := range partitions {
		committed, status, tone := count(p.CommittedOffset), span{}, cyan
		if p.GetStatus() != lagv1.PartitionStatus_PARTITION_STATUS_OK {
			status, tone = span{enumWords(p.GetStatus(), "PARTITION_STATUS_"), red}, red
		}
		if p.GetStatus() == lagv1.PartitionStatus_PARTITION_STATUS_NO_COMMIT {
			committed, status.style, tone = span{"none", dim}, yellow, yellow
		}
		rows = append(rows, row{size: p.Pending, tone: tone, cells: []span{
			{text: partitionName(p.GetTopic(), p.GetPartition())}, committed, count(p.EndOffset), count(p.Lag),
			bounded(p.Pending, p.GetPendingExact(), count), bounded(p.TimeLagSeconds, p.GetTimeLagExact(), duration),
			{shortMember(p.GetMemberId()), dim}, status,
		}})
	}
	return rows
}

// totalRow calls a total exact only if every partition is there to vouch for it.
func totalRow(answer *lagv1.GroupLag, limited bool) row {
	pendingExact, ageExact := !limited, !limited
	for _, p := range answer.GetPartitions() {
		pendingExact = pendingExact && (p.GetPendingExact() || p.GetPending() == 0)
		ageExact = ageExact && (p.GetTimeLagExact() || p.GetTimeLagSeconds() == 0)
	}
	total := count(answer.TotalLag)
	if answer.TotalLag == nil && answer.GetKnownLag() > 0 {
		total.text = "≥" + lag.Count(answer.GetKnownLag())
	}
	cells := []span{
		{text: "total"}, {}, {}, total,
		bounded(answer.TotalPending, pendingExact, count), bounded(answer.MaxTimeLagSeconds, ageExact, duration), {}, {},
	}
	for i := range cells {
		cells[i].style = cmp.Or(cells[i].style, bold)
	}
	return row{cells: cells}
}

// partitionNotes says each thing once, however many partitions it is true of.
func (s Screen) partitionNotes(partitions []*lagv1.PartitionLag) {
	if slices.ContainsFunc(partitions, hasUpperBound) {
		s.prose(span{}, span{"≤ marks an upper bound: the records themselves were not all read.", dim})
	}
	var notes []string
	about := map[string][]string{}
	for _, p := range partitions {
		for _, note := range notesOn(p) {
			if about[note] == nil {
				notes = append(notes, note)
			}
			about[note] = append(about[note], partitionName(p.GetTopic(), p.GetPartition()))
		}
	}
	if len(notes) > 0 {
		s.line()
	}
	for _, note := range notes {
		s.prose(span{"note: ", yellow}, span{text: lag.List(about[note]) + ": " + note})
	}
}

func hasUpperBound(p *lagv1.PartitionLag) bool {
	return p.GetPending() > 0 && !p.GetPendingExact() || p.GetTimeLagSeconds() > 0 && !p.GetTimeLagExact()
}

func notesOn(p *lagv1.PartitionLag) []string {
	var notes []string
	if p.GetDetail() != "" {
		notes = append(notes, p.GetDetail())
	}
	if p.GetBlocked() > 0 {
		notes = append(notes, "an open transaction hides "+lag.Plural(p.GetBlocked(), "offset")+" from read_committed consumers")
	}
	return notes
}

func (s Screen) members(members []*lagv1.MemberLag, shared bool) {
	var rows []row
	for _, m := range members {
		own := count(m.Lag)
		if shared {
			own = span{"shared", dim}
		}
		rows = append(rows, row{cells: []span{
			{text: shortMember(m.GetMemberId())}, {text: m.GetInstanceId()}, {text: m.GetHost()},
			{text: lag.Count(int(m.GetPartitionCount()))}, own,
		}})
	}
	s.table([]column{{"MEMBER", words}, {"INSTANCE", words}, {"HOST", words}, {"PARTITIONS", figures}, {"LAG", figures}}, rows)
}

// Gate shows a gate's answer, and the partitions in its way.
func (s Screen) Gate(answer *lagv1.CheckCaughtUpResponse) {
	verdict := verdictWords(answer.GetVerdict())
	s.headline(verdict.text, verdict.style, answer.GetSummary())
	s.table(partitionColumns, partitionRows(answer.GetBlocking()))
	s.partitionNotes(answer.GetBlocking())
	var facts []fact
	if answer.GetEtaSeconds() > 0 {
		facts = append(facts, fact{"Catches up", ifKnown(answer.EtaSeconds, "in about %s")})
	}
	if topics := answer.GetTopics(); len(topics) > 0 {
		facts = append(facts, fact{"Topics judged", strings.Join(topics, ", ")})
	}
	if len(facts) > 0 {
		s.line()
		s.facts(0, facts...)
	}
	s.warnings(answer.GetWarnings())
}
