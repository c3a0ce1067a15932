package terminal

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

func TestGroupsThatNeedALookComeFirstAndSayWhy(t *testing.T) {
	answer := parse(t, &lagv1.ListGroupsResponse{}, `
		groups {cluster: "prod" group: "a" total_lag: 9000 member_count: 2 attention {concern: CONCERN_NONE trend: TREND_STEADY oldest_unread_seconds: 5}}
		groups {group: "b" attention {concern: CONCERN_UNKNOWN trend: TREND_UNKNOWN summary: "No answer."}}
		groups {group: "c" total_lag: 20 member_count: 0 attention {concern: CONCERN_RECORDS_LOST trend: TREND_GROWING expired: 7 summary: "Lost."}}`)
	want := `3 groups on cluster prod.

GROUP  CONCERN       MEMBERS      LAG      AGE  EXPIRED  TREND
c      records lost        0       20  unknown        7  growing
b      unknown       unknown  unknown  unknown           unknown
a      none                2    9,000      ≤5s           steady

note: c: Lost.
note: b: No answer.
`
	if diff := cmp.Diff(want, render(Screen{}, func(s Screen) { s.Groups(&lagv1.ListGroupsRequest{IncludeInactive: true}, answer) })); diff != "" {
		t.Error(diff)
	}
}

func TestACommandStaysOnOneLineOfANarrowTerminal(t *testing.T) {
	const command = "kafka-topics.sh --bootstrap-server kafka:9092 --describe --unavailable-partitions"
	answer := &lagv1.ExplainStallResponse{Findings: []*lagv1.Finding{{Advice: "Look: " + command, Commands: []string{command}}}}
	got := render(Screen{Columns: 40}, func(s Screen) { s.Diagnosis(answer) })
	if !strings.Contains(got, "Look:\n    "+command+"\n") || strings.Count(got, ".sh") != 1 {
		t.Error(got)
	}
}
