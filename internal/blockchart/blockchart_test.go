package blockchart

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/types/known/timestamppb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

const absent = -1

var start = time.Date(2026, 3, 1, 22, 0, 0, 0, time.UTC)

func history(step time.Duration, lags ...int64) *lagv1.GetLagHistoryResponse {
	answer := &lagv1.GetLagHistoryResponse{StepSeconds: step.Seconds()}
	for i, lag := range lags {
		point := &lagv1.HistoryPoint{Time: timestamppb.New(start.Add(time.Duration(i) * step))}
		if lag != absent {
			point.Lag = &lag
		}
		answer.Points = append(answer.Points, point)
	}
	return answer
}

func TestUnknownZeroAndALittleAllDiffer(t *testing.T) {
	got := New(history(time.Minute, absent, 0, 1, 800, 1200, 1600), 6).Rows(Lag, 1600, 2)
	if diff := cmp.Diff([]string{"░   ▄█", "░_▁███"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestSqueezingLosesNeitherAPeakNorAGap(t *testing.T) {
	got := New(history(time.Minute, 0, 16, 0, absent, 4, absent, 16, absent, 0), 5).Rows(Lag, 16, 2)
	if diff := cmp.Diff([]string{"█░░░ ", "█░▄█_"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestTicksFallOnRoundTimesAndMidnightHasItsDate(t *testing.T) {
	rule, labels := New(history(6*time.Minute, make([]int64, 31)...), 31).Axis()
	if rule != "┬─────────┬─────────┬─────────┬" || labels != "22:00     23:00     Mar 2     01:00" {
		t.Errorf("\n%s\n%s", rule, labels)
	}
}

func TestChangesOfMembersGiveWayToOtherEvents(t *testing.T) {
	event := func(minute int, kind lagv1.EventKind, summary string) *lagv1.HistoryEvent {
		return &lagv1.HistoryEvent{Time: timestamppb.New(start.Add(time.Duration(minute) * time.Minute)), Kind: kind, Summary: summary}
	}
	const members = lagv1.EventKind_EVENT_KIND_MEMBERS_CHANGED
	marks, events := New(history(10*time.Minute, make([]int64, 6)...), 6).Events([]*lagv1.HistoryEvent{
		event(10, lagv1.EventKind_EVENT_KIND_COMMITS_STOPPED, "stopped"), event(20, members, "old"),
		event(49, members, "new"), event(58, lagv1.EventKind_EVENT_KIND_REWIND, "after the last point"),
	}, 3)
	want := []Event{{"1", "22:10:00", "stopped"}, {"2", "22:49:00", "new"}, {"2", "22:58:00", "after the last point"}}
	if diff := cmp.Diff(want, events); diff != "" || marks != " 1   2" {
		t.Errorf("%q\n%s", marks, diff)
	}
}

func TestAnyHistoryFitsAnyRoom(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		lags := make([]int64, 1+random.IntN(500))
		lags[random.IntN(len(lags))] = 1 << random.IntN(63)
		room := 10 + random.IntN(150)
		c := New(history(time.Duration(1+random.IntN(1400))*time.Second, lags...), room)
		rows := c.Rows(Lag, c.Extent(Lag).Most, 3)
		rule, _ := c.Axis()
		for _, line := range append(rows, rule) {
			if width := utf8.RuneCountInString(line); width != c.Width() || width > room || width < room/2 || !strings.Contains(rows[0], "█") {
				t.Fatalf("%d points in %d columns:\n%s\n%s", len(lags), room, strings.Join(rows, "\n"), rule)
			}
		}
	}
}
