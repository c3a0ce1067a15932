package terminal

import (
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"github.com/rivo/uniseg"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

func render(s Screen, show func(Screen)) string {
	var out strings.Builder
	s.Out = &out
	show(s)
	return out.String()
}

func parse[M proto.Message](t *testing.T, message M, text string) M {
	t.Helper()
	if err := prototext.Unmarshal([]byte(text), message); err != nil {
		t.Fatal(err)
	}
	return message
}

func TestLagMarksWhatIsUnknownOrInexact(t *testing.T) {
	answer := parse(t, &lagv1.GroupLag{}, `
		summary: "Behind." cluster: "prod" state: GROUP_STATE_STABLE protocol: GROUP_PROTOCOL_CLASSIC known_lag: 4100
		warnings {code: "CODE" message: "mind this"}
		partitions {topic: "t" partition: 0 status: PARTITION_STATUS_OK committed_offset: 0 end_offset: 4000 lag: 4000 pending: 4000 time_lag_seconds: 90}
		partitions {topic: "t" partition: 1 status: PARTITION_STATUS_OK committed_offset: 0 end_offset: 100 lag: 100 pending: 1 pending_exact: true time_lag_seconds: 5 time_lag_exact: true}
		partitions {topic: "t" partition: 2 status: PARTITION_STATUS_OK committed_offset: 7 end_offset: 7 lag: 0 pending: 0 time_lag_seconds: 0}
		partitions {topic: "t" partition: 3 status: PARTITION_STATUS_UNAVAILABLE detail: "no leader"}`)
	want := `Behind.
cluster prod · state stable · protocol classic · members unknown

PARTITION  COMMITTED      END      LAG  PENDING      AGE                            STATUS
t/0                0    4,000    4,000   ≤4,000  ≤1m 30s  ████████████████████████
t/1                0      100      100        1       5s  ▏
t/2                7        7        0        0       0s  ·
t/3          unknown  unknown  unknown  unknown  unknown                            unavailable
total                           ≥4,100  unknown  unknown
≤ marks an upper bound: the records themselves were not all read.

note: t/3: no leader

warning: mind this (CODE)
`
	if diff := cmp.Diff(want, render(Screen{}, func(s Screen) { s.Lag(nil, answer) })); diff != "" {
		t.Error(diff)
	}
}

func TestAnEmptyEstimateShowsNoZeros(t *testing.T) {
	answer := parse(t, &lagv1.EstimateCatchUpResponse{}, `outcome: OUTCOME_UNKNOWN observed_seconds: 3 partitions {topic: "t" partition: 1}`)
	got := render(Screen{}, func(s Screen) { s.Estimate(answer) })
	if strings.Contains(got, "0") || !strings.Contains(got, "unknown in, unknown out") {
		t.Error(got)
	}
}

func TestTablesFitANarrowTerminal(t *testing.T) {
	answer := parse(t, &lagv1.GroupLag{}, `summary: "`+strings.Repeat("word ", 40)+`"
		partitions {topic: "orders" status: PARTITION_STATUS_OK pending: 5 member_id: "consumer-orders-service-in-the-west-1-0a1b2c3d-1111-2222-3333-444455556666"}`)
	got := render(Screen{Columns: 80}, func(s Screen) { s.Lag(nil, answer) })
	for line := range strings.Lines(got) {
		if uniseg.StringWidth(line) > 80 || !strings.Contains(got, "1-0a1b2c3d\n") {
			t.Fatal(got)
		}
	}
}

func TestOneLongNameDoesNotPadEveryRow(t *testing.T) {
	long := strings.Repeat("a", 2000)
	answer := &lagv1.ListGroupsResponse{Groups: []*lagv1.GroupLag{{Group: long, Complete: true}, {Group: "b", Complete: true}}}
	if got := render(Screen{}, func(s Screen) { s.Groups(nil, answer) }); !strings.Contains(got, long) || len(got) > 2*len(long) {
		t.Error(got)
	}
}

// withEveryText puts text in every string that a message can hold.
func withEveryText[M proto.Message](message M, text string) M {
	m := message.ProtoReflect()
	for i := range m.Descriptor().Fields().Len() {
		switch field := m.Descriptor().Fields().Get(i); {
		case field.Kind() == protoreflect.StringKind && field.IsList():
			m.Mutable(field).List().Append(protoreflect.ValueOfString(text))
		case field.Kind() == protoreflect.StringKind:
			m.Set(field, protoreflect.ValueOfString(text))
		case field.Kind() == protoreflect.MessageKind && field.IsList():
			withEveryText(m.Mutable(field).List().AppendMutable().Message().Interface(), text)
		case field.Kind() == protoreflect.MessageKind:
			withEveryText(m.Mutable(field).Message().Interface(), text)
		}
	}
	return message
}

func TestNoTextCanControlTheTerminal(t *testing.T) {
	const text, shown = "a\x1b[2J\r\n\u009b\u202ez", `a\x1b[2J\r\n\u009b\u202ez`
	ourColours := regexp.MustCompile("\x1b\\[[0-9;]+m")
	for name, show := range map[string]func(Screen){
		"lag":       func(s Screen) { s.Lag(nil, withEveryText(&lagv1.GroupLag{}, text)) },
		"estimate":  func(s Screen) { s.Estimate(withEveryText(&lagv1.EstimateCatchUpResponse{}, text)) },
		"diagnosis": func(s Screen) { s.Diagnosis(withEveryText(&lagv1.ExplainStallResponse{}, text)) },
		"history":   func(s Screen) { s.History(withEveryText(&lagv1.GetLagHistoryResponse{}, text)) },
		"gate":      func(s Screen) { s.Gate(withEveryText(&lagv1.CheckCaughtUpResponse{}, text)) },
		"gates":     func(s Screen) { s.Gates(withEveryText(&lagv1.CheckGroupsCaughtUpResponse{}, text)) },
		"progress":  func(s Screen) { s.Progress(time.Time{}).Note(text) },
	} {
		uncoloured, coloured := render(Screen{Columns: 80}, show), render(Screen{Columns: 80, Colour: true}, show)
		if coloured == uncoloured || ourColours.ReplaceAllString(coloured, "") != uncoloured {
			t.Errorf("%s: colour should add only colour: %q", name, coloured)
		}
		for _, got := range []string{uncoloured, render(Screen{}, show)} {
			if !strings.Contains(got, shown) || strings.ContainsFunc(got, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
				t.Errorf("%s: %q", name, got)
			}
		}
	}
}

func TestProgressRedrawsOneLineOnATerminal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got := render(Screen{Columns: 41}, func(s Screen) {
			p := s.Progress(time.Now().Add(time.Minute))
			for _, pending := range []int64{1000, 500} {
				p.Update([]Standing{{Pending: &pending, Estimate: &lagv1.EstimateCatchUpResponse{Outcome: lagv1.Outcome_OUTCOME_STALLED, ObservedSeconds: float64(1000 - pending)}}})
				time.Sleep(time.Second)
			}
			p.Close()
		})
		want := []string{"", "[1m left] ░░░░░░░░░░ 1,000 pending, no e", "[59s left] █████░░░░░ 500 pending, looks", ""}
		if diff := cmp.Diff(want, strings.Split(got, eraseLine)); diff != "" {
			t.Error(diff)
		}
	})
}

func TestProgressRedrawsALineForEachGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got := render(Screen{Columns: 80}, func(s Screen) {
			p := s.Progress(time.Now().Add(time.Minute))
			p.Update([]Standing{{Group: "a\x1b", Pending: new(int64(10))}, {Group: "b"}})
			p.Update([]Standing{{Group: "a\x1b", Pending: new(int64(5))}})
			p.Close()
		})
		want := []string{"", "[1m left] a\\x1b  ░░░░░░░░░░ 10 pending\n[1m left] b      unknown pending", lineUp, "[1m left] a\\x1b  █████░░░░░ 5 pending", ""}
		if diff := cmp.Diff(want, strings.Split(got, eraseLine)); diff != "" {
			t.Error(diff)
		}
	})
}

func TestEvidenceIsWrittenInItsUnit(t *testing.T) {
	for text, want := range map[string]string{
		`number: 834.043 unit: "s"`:      "13m 54s",
		`number: 0.8 unit: "fraction"`:   "80%",
		`number: 1200 unit: "offset"`:    "1200",
		`number: 1200.4 unit: "records"`: "1,200 records",
		`number: 1.5 unit: "other"`:      "1.5 other",
		`text: "key"`:                    "key",
		`unit: "records"`:                "unknown",
	} {
		if got := evidenceValue(parse(t, &lagv1.Evidence{}, text)); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestAWhatIfShowsItsRange(t *testing.T) {
	for figures, want := range map[string]string{
		"eta_low_seconds: 50 eta_high_seconds: 90": "in 1m (50s to 1m 30s)",
		"eta_low_seconds: 50":                      "in 1m (50s at best, and perhaps never)",
	} {
		answer := parse(t, &lagv1.EstimateCatchUpResponse{}, `what_if {eta_seconds: 60 `+figures+`}`)
		if got := render(Screen{}, func(s Screen) { s.Estimate(answer) }); !strings.Contains(got, want) {
			t.Errorf("%q is not in:\n%s", want, got)
		}
	}
}

func TestAnEstimateNamesItsTrafficAndCapacityWhereTheyMatter(t *testing.T) {
	const shape, constant = "traffic: TRAFFIC_MODEL_DAILY_SHAPE ", "traffic: TRAFFIC_MODEL_PRESENT_RATE "
	news := regexp.MustCompile(`(?m)^(?:Traffic|Capacity|Lag to come) +(.*)$`)
	for fields, want := range map[string]string{
		constant + "eta_seconds: 60 eta_at_present_rate_seconds: 60 capacity: 90 consume_rate: 91": "",
		constant + "eta_seconds: 7200":               "taken to stay at its present rate",
		constant + "capacity: 300 consume_rate: 100": "300/s when it has a backlog",
		shape + "eta_at_present_rate_seconds: 5400":  "taken to follow its daily shape; at the present rate the group would catch up in 1h 30m",
		shape + "projection {lag: 400} projection {time {seconds: 3600} lag: 700} projection {time {seconds: 7200}} projection {time {seconds: 9000}}": "taken to follow its daily shape|400 ▅█▁ 0 in 2h, after a peak of 700 in 1h",
	} {
		var got []string
		for _, match := range news.FindAllStringSubmatch(render(Screen{}, func(s Screen) { s.Estimate(parse(t, &lagv1.EstimateCatchUpResponse{}, fields)) }), -1) {
			got = append(got, match[1])
		}
		if strings.Join(got, "|") != want {
			t.Errorf("%s: got %q, want %q", fields, got, want)
		}
	}
}

func TestAGroupThatHoldsItsDistanceIsYellow(t *testing.T) {
	answer := parse(t, &lagv1.ExplainStallResponse{}, `health: HEALTH_BEHIND findings {cause: CAUSE_STEADY_DELAY} not_checked {cause: CAUSE_PERIODIC_JOB}`)
	got := render(Screen{Colour: true}, func(s Screen) { s.Diagnosis(answer) })
	for _, want := range []string{string(yellow) + "mBEHIND", "STEADY_DELAY", "periodic job"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in %q", want, got)
		}
	}
}

func TestAGateListsEveryTopicThatItJudged(t *testing.T) {
	answer := parse(t, &lagv1.CheckCaughtUpResponse{}, `verdict: VERDICT_CAUGHT_UP summary: "Yes." topics: ["a", "b", "c", "d"]`)
	if diff := cmp.Diff("CAUGHT UP  Yes.\n\nTopics judged  a, b, c, d\n", render(Screen{}, func(s Screen) { s.Gate(answer) })); diff != "" {
		t.Error(diff)
	}
}

func TestLagShowsTheAlertsThatFireOrMay(t *testing.T) {
	answer := parse(t, &lagv1.GroupLag{}, `
		alerts {topic: "orders" max_pending: 10000 max_time_lag_seconds: 300 firing: true}
		alerts {max_pending: 7}
		alerts {max_pending: 99 firing: false}`)
	want := "alert: it is over max_pending 10,000 or max_time_lag 5m on orders\nalert: it is unknown whether it is over max_pending 7\n"
	if got := render(Screen{}, func(s Screen) { s.Lag(nil, answer) }); !strings.Contains(got, want) || strings.Contains(got, "99") {
		t.Error(got)
	}
}
