package terminal

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/rivo/uniseg"
	"google.golang.org/protobuf/types/known/timestamppb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

func TestHistoryShadesWhatIsUnknown(t *testing.T) {
	answer := parse(t, &lagv1.GetLagHistoryResponse{}, `summary: "It grew." cluster: "prod" step_seconds: 3600 sources: HISTORY_SOURCE_COMMIT_LOG
		points {time {seconds: 3600} produce_rate: 10}
		points {time {seconds: 7200} produce_rate: 10 lag: 0 member_count: 2}
		points {time {seconds: 10800} produce_rate: 10 consume_rate: 0 lag: 36000 member_count: 0}
		points {time {seconds: 14400} produce_rate: 10 consume_rate: 20 lag: 1 member_count: 2}
		events {time {seconds: 7260} summary: "Commits stopped."} warnings {code: "CODE" message: "mind this"}`)
	want := `It grew.
cluster prod · Jan 1 01:00 to Jan 1 04:00 UTC · a point
every 1h · commit log

 36,000 ┤░░░░░░░░░░          ██████████
` + strings.Repeat("        │░░░░░░░░░░          ██████████\n", 6) + `    lag │░░░░░░░░░░__________██████████▁▁▁▁▁▁▁▁▁▁
        └┬─────────┬─────────┬─────────┬─────────
         01:00     02:00     03:00     04:00
 events            1
     in  ▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄▄
    out  ░░░░░░░░░░░░░░░░░░░░__________██████████
members  ░░░░░░░░░░██████████__________██████████

lag 0 to 36,000 · in 10/s · out 0/s to 20/s · members 0
to 2 · ░ is unknown

1  02:01:00  Commits stopped.

warning: mind this (CODE)
`
	if diff := cmp.Diff(want, render(Screen{Columns: 56}, func(s Screen) { s.History(answer) })); diff != "" {
		t.Error(diff)
	}
}

func TestAHistoryOfArrivalsAloneShowsNoZeros(t *testing.T) {
	answer := parse(t, &lagv1.GetLagHistoryResponse{}, `step_seconds: 60 points {produce_rate: 5} points {time {seconds: 60} produce_rate: 7}`)
	got := render(Screen{}, func(s Screen) { s.History(answer) })
	if strings.Contains(got, "_") || !strings.Contains(got, "lag unknown · in 5/s to 7/s · out unknown · members unknown") || !strings.Contains(got, "Events are unknown") {
		t.Error(got)
	}
}

func TestALongHistoryFitsTheTerminal(t *testing.T) {
	answer := &lagv1.GetLagHistoryResponse{StepSeconds: 1200, Events: slices.Repeat([]*lagv1.HistoryEvent{{Summary: "A member left."}}, 200)}
	for i := range int64(505) {
		answer.Points = append(answer.Points, &lagv1.HistoryPoint{Time: timestamppb.New(time.Unix(1200*i, 0)), Lag: new(i * 1e7)})
	}
	for columns := 40; columns < 200; columns += 7 {
		got := render(Screen{Columns: columns}, func(s Screen) { s.History(answer) })
		for line := range strings.Lines(got) {
			if uniseg.StringWidth(line) > columns || !strings.Contains(got, "191 more events") {
				t.Fatalf("%d columns:\n%s", columns, got)
			}
		}
	}
}
