package terminal

import (
	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

var changeColumns = []column{
	{"PARTITION", words}, {"FROM", figures}, {"TO", figures}, {"SKIPPED", figures}, {"REPLAYED", figures}, {"ERROR", words},
}

// Reset shows what a reset did, or would do.
func (s Screen) Reset(request *lagv1.ResetOffsetsRequest, answer *lagv1.ResetOffsetsResponse) {
	s.prose(span{}, span{answer.GetSummary(), bold})
	s.prose(span{}, span{"cluster " + answer.GetCluster(), dim})
	var rows []row
	for _, c := range answer.GetChanges() {
		from := count(c.PreviousOffset)
		if c.PreviousOffset == nil {
			from = span{"none", dim}
		}
		rows = append(rows, row{cells: []span{
			{text: partitionName(c.GetTopic(), c.GetPartition())}, from, count(new(c.GetNewOffset())),
			count(c.Skipped), count(c.Replayed), {c.GetError(), red},
		}})
	}
	s.table(changeColumns, rows)
	if !request.GetExecute() {
		s.line()
		s.prose(span{}, span{"Nothing was changed: add --execute.", yellow})
	}
}
