//go:build deploytools

package deploy

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

const (
	fromLog        = lagv1.HistorySource_HISTORY_SOURCE_COMMIT_LOG
	fromPrometheus = lagv1.HistorySource_HISTORY_SOURCE_PROMETHEUS
)

func TestHistoryIsFilledInFromPrometheus(t *testing.T) {
	const (
		prod     = `pro"d\`
		oddGroup = "a\"} or {x=\\\"\n.*`'$1 %s \uFFFD é"
	)
	binary, o := build(t, "../cmd/lagquery"), newOutage()
	ended, first := o.stopped.Add(outageLength/2), o.began.Add(4*time.Second)
	p := backfilledPrometheus(t,
		// One replica is replaced during the outage, and the other's readings are 20 s old.
		scraped{prod, "a", group, first, ended, o.committed},
		scraped{prod, "a2", group, ended.Add(time.Minute), o.now, o.committed},
		scraped{prod, "b", group, first.Add(11 * time.Second), o.now, func(at time.Time) int64 { return o.committed(at.Add(-20 * time.Second)) }},
		scraped{"staging", "a", group, first, o.now, func(time.Time) int64 { return 1 << 40 }},
		scraped{prod, "a", oddGroup, first, o.now, o.committed},
		scraped{prod, "a", "ended", first, ended, o.committed},
	)
	settings := func(broker, prometheus string) string {
		return writeFile(t, filepath.Join(t.TempDir(), "lagquery.yaml"), fmt.Sprintf("clusters: [{name: test, brokers: [%q], prometheus: {%s}}]", broker, prometheus))
	}
	serve := func(t *testing.T, config string) string {
		address, _ := startOnLoopback(t, binary, []string{"serve", "--config", config})
		return address
	}
	labelled := fmt.Sprintf("url: 'http://%s', labels: {cluster: %q}", p, prod)
	noLog, hourOfLog := o.onKafka(t, 0, group, oddGroup, "ended", "unscraped"), o.onKafka(t, time.Hour, group)
	withoutLog := serve(t, settings(noLog, labelled))
	broken := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	defer broken.Close()

	t.Run("the commit log is hidden", func(t *testing.T) {
		o.wantWhole(t, o.askHistory(t, withoutLog, group, "6h"), fromPrometheus)
	})
	t.Run("the commit log reaches back an hour", func(t *testing.T) {
		o.wantWhole(t, o.askHistory(t, serve(t, settings(hourOfLog, labelled)), group, "6h"), fromLog, fromPrometheus)
	})
	t.Run("a group's name is text", func(t *testing.T) {
		o.wantWhole(t, o.askHistory(t, withoutLog, oddGroup, "6h"), fromPrometheus)
	})
	t.Run("steps are finer than scrapes", func(t *testing.T) {
		h := o.askHistory(t, withoutLog, group, "5m")
		if known := o.knownPoints(t, h); known != len(h.Points) || len(h.Events) > 0 {
			t.Errorf("%d of %d points are known, with the events %v", known, len(h.Points), h.Events)
		}
	})
	t.Run("a series ends", func(t *testing.T) {
		h := o.askHistory(t, withoutLog, "ended", "4h")
		o.knownPoints(t, h)
		for _, point := range h.Points {
			// Prometheus repeats the last sample for 5 minutes.
			since, known := point.Time.AsTime().Sub(ended), point.Lag != nil
			if since < 0 && !known || since > 130*time.Second && (known || point.MemberCount != nil) || point.ProduceRate == nil {
				t.Errorf("%v after the end: %v", since, point)
			}
		}
	})
	for name, c := range map[string]struct{ prometheus, group, warning, checked string }{
		"empty":        {labelled, "unscraped", "has no kafka_consumergroup_current_offset", "missing Prometheus's kafka_consumergroup_current_offset for group unscraped"},
		"down":         {"url: " + broken.URL, group, "503", "missing Prometheus: server_error"},
		"two clusters": {"url: http://" + string(p), group, "differ in the label cluster", "missing Prometheus: the group's series differ"},
	} {
		t.Run(name+" is a warning", func(t *testing.T) {
			config := settings(noLog, c.prometheus)
			h := o.askHistory(t, serve(t, config), c.group, "6h")
			if o.knownPoints(t, h) > 0 || h.Points[0].ProduceRate == nil || !strings.Contains(fmt.Sprint(h.Warnings), c.warning) {
				t.Errorf("want arrivals, no lag and %q: %s %v", c.warning, h.Summary, h.Warnings)
			}
			wantChecked(t, binary, config, c.group, c.checked)
		})
	}
	t.Run("check finds the group", func(t *testing.T) {
		wantChecked(t, binary, settings(noLog, labelled), group, "ok      Prometheus's kafka_consumergroup_current_offset for group "+group)
	})
}

func wantChecked(t *testing.T, binary, config, group, line string) {
	output, err := exec.CommandContext(t.Context(), binary, "check", "--config", config, group).CombinedOutput()
	if err != nil || !strings.Contains(string(output), line) {
		t.Errorf("check lacks %q: %v\n%s", line, err, output)
	}
}

func (o outage) askHistory(t *testing.T, address, group, since string) *lagv1.GetLagHistoryResponse {
	query := url.Values{"group": {group}, "since": {since}, "end": {o.now.UTC().Format(time.RFC3339)}}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+"/v1/history?"+query.Encode(), nil)
	must(t, err)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	h := &lagv1.GetLagHistoryResponse{}
	if protojson.Unmarshal(body, h) != nil || len(h.Points) < 50 {
		t.Fatalf("%s: %s", response.Status, body)
	}
	return h
}

// knownPoints counts those with a lag, each of which must be within 2% of the peak of the truth.
func (o outage) knownPoints(t *testing.T, h *lagv1.GetLagHistoryResponse) (known int) {
	var worst int64
	for _, point := range h.Points {
		if point.Lag == nil {
			continue
		}
		known++
		want := o.lag(point.Time.AsTime())
		if worst = max(worst, *point.Lag-want, want-*point.Lag); max(*point.Lag-want, want-*point.Lag) > peakLag/50 {
			t.Errorf("want a lag of %d: %v", want, point)
		}
	}
	t.Logf("%d points are known, and the worst is off by %d, of a peak of %d", known, worst, peakLag)
	return known
}

func (o outage) wantWhole(t *testing.T, h *lagv1.GetLagHistoryResponse, sources ...lagv1.HistorySource) {
	if known := o.knownPoints(t, h); known != len(h.Points) || !slices.Equal(h.Sources, sources) {
		t.Errorf("%d of %d points are known, from %v: %v", known, len(h.Points), h.Sources, h.Warnings)
	}
	if h.Points[0].GetMemberCount() != pastMembers {
		t.Errorf("want %d members: %v", pastMembers, h.Points[0])
	}
	near := func(e *lagv1.HistoryEvent, kind lagv1.EventKind, at time.Time) bool {
		return e.Kind == kind && e.Time.AsTime().Sub(at).Abs().Seconds() <= h.StepSeconds+30
	}
	events := slices.DeleteFunc(h.Events, func(e *lagv1.HistoryEvent) bool { return near(e, lagv1.EventKind_EVENT_KIND_MEMBERS_CHANGED, o.now) })
	if len(events) != 2 || !near(events[0], lagv1.EventKind_EVENT_KIND_COMMITS_STOPPED, o.stopped) ||
		!near(events[1], lagv1.EventKind_EVENT_KIND_COMMITS_RESUMED, o.stopped.Add(outageLength)) {
		t.Errorf("commits stopped at %v for %v, and the events are %v", o.stopped, outageLength, events)
	}
	t.Log(h.Summary, h.Warnings)
}
