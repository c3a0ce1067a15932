package settings

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/lagquery/lagquery/server/metrics"
	"github.com/lagquery/lagquery/service"
	"github.com/lagquery/lagquery/service/lag"
)

func TestTheMetricsPagesExampleIsReadAsWritten(t *testing.T) {
	page, err := os.ReadFile("../../docs/metrics.md")
	must(t, err)
	example := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(page)[1]
	got, err := load("--config", writeFile(t, string(example)))
	must(t, err)
	want := Monitoring{
		Lag: metrics.LagConfig{Groups: []string{"*"}, MaxAge: 5 * time.Second},
		Alerts: []service.Alert{
			{Cluster: "prod", Group: "orders-service", Topic: "orders", Thresholds: lag.Thresholds{
				MaxPending: lag.Some[int64](10000), MaxTimeLag: lag.Some(5 * time.Minute),
			}},
			{Group: "*", Topic: "*.dead-letters", Thresholds: lag.Thresholds{MaxPending: lag.Some[int64](0)}},
		},
	}
	if diff := cmp.Diff(want, got.Monitoring, cmpopts.IgnoreFields(want, "AlertOrigins")); diff != "" {
		t.Errorf("settings (-want +got):\n%s", diff)
	}
}

func TestMistakesAboutMetricsAndAlertsStopStartUp(t *testing.T) {
	for _, tc := range [][2]string{
		{"metrics: {groups: a}", "groups must be a list"},
		{"metrics: {groups: [" + strings.Repeat("a,", 101) + "]}", "100 entries at most"},
		{"metrics: {groups: [" + strings.Repeat("a", 1025) + "]}", "longer than 1,024 bytes"},
		{"metrics: {max_age: 5s}", "no effect without groups"},
		{"alerts: {group: a}", "alerts must be a list"},
		{"alerts: [{max_pending: 1}]", ":1: alerts: each needs a group"},
		{"alerts: [{group: a}]", "needs max_pending, max_time_lag or both"},
		{"alerts: [{group: a, max_pending: -1}]", "not a number of records"},
		{"alerts: [{group: a, max_pending: 10k}]", "not a number of records"},
		{"alerts: [{group: a, max_time_lag: 300}]", "has no unit"},
		{"alerts: [{group: a, topic: a b, max_pending: 1}]", "matches no topic"},
		{"alerts: [{group: a, cluster: 'pr*', max_pending: 1},\n {group: a, cluster: prd, max_pending: 1}]", `:2: alerts: no cluster matches "prd"`},
	} {
		s, err := load("--config", writeFile(t, tc[0]))
		if err == nil {
			err = s.Monitoring.checkClusters([]Cluster{{Name: "prod"}})
		}
		if err == nil || !strings.Contains(err.Error(), tc[1]) {
			t.Errorf("%.60s: got %v, want %q", tc[0], err, tc[1])
		}
	}
}

func TestTheExporterIsToldOfEveryAlert(t *testing.T) {
	s, err := load("--config", writeFile(t, "alerts: [{cluster: prod, group: g, topic: t, max_time_lag: 1m}]"))
	must(t, err)
	got := s.Monitoring.Exported().Alerts
	if len(got) != 1 || got[0].Cluster != "prod" || got[0].Group != "g" || got[0].Limits.GetTopic() != "t" || got[0].Limits.GetMaxTimeLagSeconds() != 60 {
		t.Errorf("got %v", got)
	}
}
