package slack

import (
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/slack-go/slack/socketmode"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// wantMessage takes the API's answer as prototext, and the message with ' for each backtick.
func wantMessage(t *testing.T, text string, answer proto.Message, fields, want string) {
	t.Helper()
	must(t, prototext.Unmarshal([]byte(fields), answer))
	got := start(t, Config{}, answering(answer)).command(text).String()
	if diff := cmp.Diff(strings.ReplaceAll(want, "'", "`"), got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", text, diff)
	}
}

const about = `cluster: "prod" group: "orders" summary: "The summary." `

func TestLagShowsTheWorstPartitionsAndNeverZeroForUnknown(t *testing.T) {
	wantMessage(t, "orders cluster=prod", &lagv1.GroupLag{}, about+`known_lag: 5800 warnings {message: "A broker is silent."}
		partitions {topic: "o" partition: 2 status: PARTITION_STATUS_UNAVAILABLE}
		partitions {topic: "o" partition: 1 status: PARTITION_STATUS_OK lag: 5500 time_lag_seconds: 627 time_lag_exact: true}
		partitions {topic: "o" partition: 0 status: PARTITION_STATUS_OK lag: 300 time_lag_seconds: 30}
		partitions {topic: "o" partition: 3 status: PARTITION_STATUS_OK lag: 0}`, `in_channel
:grey_question: *Lag at least 5,800* · 'orders' on 'prod'
The summary.
'''
    LAG   OLDEST  WORST PARTITIONS
unknown  unknown  o/2 (unavailable)
  5,500  10m 27s  o/1
    300     ≤30s  o/0
'''
Next: '/lag eta orders cluster=prod' or '/lag why orders cluster=prod'
Warning: A broker is silent.`)
	wantMessage(t, "orders", &lagv1.GroupLag{}, about, `in_channel
:grey_question: *Lag unknown* · 'orders' on 'prod'
The summary.
Next: '/lag eta orders' or '/lag why orders'`)
	wantMessage(t, "orders", &lagv1.GroupLag{}, about+`total_lag: 0`, "in_channel\n:white_check_mark: *No lag* · 'orders' on 'prod'\nThe summary.")
}

func TestAnEstimateListsTheWorstOutcomesFirst(t *testing.T) {
	wantMessage(t, "eta orders", &lagv1.EstimateCatchUpResponse{}, about+`outcome: OUTCOME_NEVER seconds_until_loss: 7500
		partitions {topic: "o" partition: 0 outcome: OUTCOME_CAUGHT_UP}
		partitions {topic: "o" partition: 1 outcome: OUTCOME_CATCHING_UP pending: 90 produce_rate: 0.5 consume_rate: 2 eta_seconds: 60}
		partitions {topic: "o" partition: 2 outcome: OUTCOME_UNKNOWN}
		partitions {topic: "o" partition: 3 outcome: OUTCOME_NEVER pending: 7 produce_rate: 1200 consume_rate: 800}`, `in_channel
:red_circle: *Not catching up* · 'orders' on 'prod'
The summary.
'''
PENDING       IN      OUT  CATCHES UP  WORST PARTITIONS
      7  1,200/s    800/s       never  o/3
unknown  unknown  unknown     unknown  o/2
     90    0.5/s      2/s          1m  o/1
'''
:warning: Retention overtakes the group in about 2h 5m.
Next: '/lag why orders'`)
	wantMessage(t, "eta orders", &lagv1.EstimateCatchUpResponse{}, about+`outcome: OUTCOME_UNKNOWN suggested_window_seconds: 45`, `in_channel
:grey_question: *Unknown* · 'orders' on 'prod'
The summary.
A surer answer takes about 45s of watching. lagquery goes on watching for a while, so ask again soon.
Next: '/lag why orders'`)
}

func TestAnEstimateSaysWhenItFollowsTheDailyShape(t *testing.T) {
	wantMessage(t, "eta orders", &lagv1.EstimateCatchUpResponse{}, about+`outcome: OUTCOME_CATCHING_UP
		traffic: TRAFFIC_MODEL_DAILY_SHAPE eta_at_present_rate_seconds: 5400`, `in_channel
:chart_with_downwards_trend: *Catching up* · 'orders' on 'prod'
The summary.
Traffic is taken to follow its daily shape. At the present rate the group would catch up in 1h 30m.`)
}

func TestAStallIsNotCalledSurerThanItsSummarySays(t *testing.T) {
	wantMessage(t, "eta orders", &lagv1.EstimateCatchUpResponse{}, about+`outcome: OUTCOME_STALLED seconds_until_loss: 0`, `in_channel
:red_circle: *Not catching up* · 'orders' on 'prod'
The summary.
:warning: Retention has reached unread records.
Next: '/lag why orders'`)
}

func TestADiagnosisGivesTheNextStepAndWhatWasNotChecked(t *testing.T) {
	wantMessage(t, "why orders", &lagv1.ExplainStallResponse{}, about+`health: HEALTH_STALLED confidence: CONFIDENCE_LIKELY
		findings {advice: "Read its log." partitions {topic: "o" partition: 1}} findings {summary: "Two members are idle."}
		scaling_advice: "More consumers will not help." not_checked {cause: CAUSE_RETENTION_RISK}`, `in_channel
:red_circle: *Probably stalled* · 'orders' on 'prod'
The summary.
Partitions: 'o/1'
Next: Read its log. More consumers will not help.
Also: Two members are idle.
Could not be checked: retention risk`)
}

func TestAGroupThatHoldsItsDistanceIsNeitherGoodNorBad(t *testing.T) {
	wantMessage(t, "why orders", &lagv1.ExplainStallResponse{}, about+`health: HEALTH_BEHIND confidence: CONFIDENCE_CONFIRMED
		findings {cause: CAUSE_STEADY_DELAY advice: "Check for a delay."}
		not_checked {cause: CAUSE_PERIODIC_JOB} not_checked {cause: CAUSE_CONFLICTING_COMMITS}`, `in_channel
:large_yellow_circle: *Behind* · 'orders' on 'prod'
The summary.
Next: Check for a delay.
Could not be checked: periodic job, conflicting commits`)
}

func TestGroupsAreListedFurthestBehindFirst(t *testing.T) {
	wantMessage(t, "groups", &lagv1.ListGroupsResponse{}, `
		groups {cluster: "prod" group: "a" total_lag: 0 member_count: 2 state: GROUP_STATE_STABLE}
		groups {cluster: "prod" group: "b"}
		groups {cluster: "prod" group: "c c" total_lag: 1234567 member_count: 0 state: GROUP_STATE_EMPTY}`, `in_channel
:bar_chart: *3 groups* on 'prod'
'''
      LAG  MEMBERS    STATE  GROUP
1,234,567        0    empty  c c
  unknown  unknown  unknown  b
        0        2   stable  a
'''
Next: '/lag why "c c"'`)
	wantMessage(t, "groups x", &lagv1.ListGroupsResponse{}, `warnings {message: "A broker is silent."}`,
		"ephemeral\nNo group was found for '/lag groups x'. In a glob, '*' stands for any text.\nWarning: A broker is silent.")

	many := &lagv1.ListGroupsResponse{Groups: slices.Repeat([]*lagv1.GroupLag{{Group: "g"}}, 1000), NextPageToken: "more"}
	start(t, Config{}, answering(many)).command("groups").want(t, "in_channel", "985 more groups, 985 with unknown lag", "only the first 1,000 by name")
}

// everyMessageWith has the text in every field that is shown, and more of each list than fits.
func everyMessageWith(text string) []*message {
	const many = 60
	q := question{slash: text, verb: verbWhy, group: text, cluster: text, nearVerb: verbETA}
	warnings, huge, fast := slices.Repeat([]*lagv1.Warning{{Message: text}}, many), new(int64(1<<63-1)), new(1e18)
	lag := &lagv1.GroupLag{Cluster: text, Group: text, Summary: text, Warnings: warnings, KnownLag: *huge, State: lagv1.GroupState_GROUP_STATE_REBALANCING,
		Partitions: slices.Repeat([]*lagv1.PartitionLag{{Topic: text, Lag: huge, TimeLagSeconds: fast}}, many)}
	finding := &lagv1.Finding{Summary: text, Advice: text, Partitions: slices.Repeat([]*lagv1.TopicPartition{{Topic: text}}, many)}
	return []*message{
		q.lag(lag),
		q.groups(&lagv1.ListGroupsResponse{Groups: slices.Repeat([]*lagv1.GroupLag{lag}, many), Warnings: warnings, NextPageToken: text}),
		q.groups(&lagv1.ListGroupsResponse{}),
		q.estimate(&lagv1.EstimateCatchUpResponse{Cluster: text, Group: text, Summary: text, Warnings: warnings, SecondsUntilLoss: fast,
			Partitions: slices.Repeat([]*lagv1.PartitionForecast{{Topic: text, Pending: huge, ProduceRate: fast, ConsumeRate: fast}}, many)}),
		q.diagnosis(&lagv1.ExplainStallResponse{Cluster: text, Group: text, Summary: text, Warnings: warnings, ScalingAdvice: text,
			Findings: slices.Repeat([]*lagv1.Finding{finding}, many), NotChecked: slices.Repeat([]*lagv1.NotChecked{{}}, many)}),
		q.history(&lagv1.GetLagHistoryResponse{Cluster: text, Group: text, Summary: text, Warnings: warnings, StepSeconds: 60,
			Points: slices.Repeat([]*lagv1.HistoryPoint{{Lag: huge}}, 128), Events: slices.Repeat([]*lagv1.HistoryEvent{{Summary: text}}, many)}),
		q.failure(status.Error(codes.NotFound, text)),
		q.help(errors.New(text)),
	}
}

func TestNoAnswerOutgrowsSlacksLimits(t *testing.T) {
	brokenEntity := regexp.MustCompile(`&[a-z]*([^a-z;]|$)`)
	for _, unit := range []string{"a", "<", "&", `"`, "😀", "\x00", "\xff", "`"} {
		for _, m := range everyMessageWith(strings.Repeat(unit, 5000)) {
			frame, err := json.Marshal(socketmode.Response{EnvelopeID: strings.Repeat("e", 64), Payload: m})
			if err != nil || len(frame) >= 20000 || len(m.Blocks.BlockSet) > 50 {
				t.Errorf("%q in %q: %d bytes, %d blocks, %v", unit, m.Text, len(frame), len(m.Blocks.BlockSet), err)
			}
			for _, text := range m.texts() {
				if text.Text == "" || len(text.Text) > 3000 || !utf8.ValidString(text.Text) || brokenEntity.MatchString(text.Text) {
					t.Errorf("%q in %q: a block of %d bytes: %s", unit, m.Text, len(text.Text), text.Text)
				}
			}
		}
	}
}

func TestOtherPeoplesTextStaysText(t *testing.T) {
	inCode := regexp.MustCompile("(?s)```.*?```|`[^`\n]+`")
	for _, m := range everyMessageWith("``` `@here <!channel> <@U1>\n*https://a.example*\u202e") {
		if strings.Contains(m.Text, "@here") || *m.UnfurlLinks || !strings.Contains(m.String(), "&lt;!channel&gt;") {
			t.Errorf("gist %q: %s", m.Text, m)
		}
		for _, text := range m.texts() {
			if strings.ContainsAny(text.Text, "<>\u202e") || strings.Contains(text.Text, "\n*https") {
				t.Errorf("not escaped: %s", text.Text)
			}
			if text.Type == "mrkdwn" && (!text.Verbatim || strings.ContainsAny(inCode.ReplaceAllString(text.Text, ""), "@`")) {
				t.Errorf("open to formatting or links: %s", text.Text)
			}
		}
	}
}
