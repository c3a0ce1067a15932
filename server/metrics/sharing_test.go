package metrics_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/authz"
	"github.com/lagquery/lagquery/server/metrics"
)

// slowAPI takes a second to list the groups that the caller may see.
type slowAPI struct {
	fakeAPI
	lists atomic.Int64
}

func (s *slowAPI) ListGroups(ctx context.Context, _ *lagv1.ListGroupsRequest, _ ...grpc.CallOption) (*lagv1.ListGroupsResponse, error) {
	s.lists.Add(1)
	select {
	case <-time.After(time.Second):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	page := &lagv1.ListGroupsResponse{}
	for _, group := range []string{"ours", "theirs"} {
		if authz.From(ctx).SeesGroup(group) {
			page.Groups = append(page.Groups, &lagv1.GroupLag{Group: group})
		}
	}
	return page, nil
}

func TestScrapesAtOnceShareAReadingOnlyWithinOneScopeAndTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api, m := &slowAPI{fakeAPI: fakeAPI{pages: map[string][]string{"c": {}}}}, metrics.New()
		m.Add(metrics.Lag(exported, api))
		var scrapes sync.WaitGroup
		begin := func(ctx context.Context, scraper authz.Caller, timeout string, wantGroups int) {
			scrapes.Go(func() {
				request := httptest.NewRequestWithContext(authz.With(ctx, scraper), http.MethodGet, "/metrics", nil)
				request.Header.Set("X-Prometheus-Scrape-Timeout-Seconds", timeout)
				answer := httptest.NewRecorder()
				m.ServeHTTP(answer, request)
				if got := strings.Count(answer.Body.String(), "\nlagquery_group_complete{"); got != wantGroups {
					t.Errorf("%s with a timeout of %q got %d groups, want %d", scraper.Name, timeout, got, wantGroups)
				}
			})
			time.Sleep(10 * time.Millisecond)
		}
		leaving, leave := context.WithCancel(t.Context())
		begin(t.Context(), authz.Caller{Name: "team", Clusters: []string{"*"}, Groups: []string{"ours"}}, "", 1)
		begin(t.Context(), everyone, "0.5", 0)
		begin(leaving, everyone, "", 0)
		begin(t.Context(), everyone, "10", 2)
		leave()
		begin(t.Context(), authz.Unrestricted("another", authz.Read), "", 2)
		if scrapes.Wait(); api.lists.Load() != 3 {
			t.Errorf("%d readings, want 3", api.lists.Load())
		}
		begin(t.Context(), everyone, "", 2)
		if scrapes.Wait(); api.lists.Load() != 4 {
			t.Error("a later scrape did not read afresh")
		}
	})
}

func TestAnAlertOnAMissingGroupIsUnknown(t *testing.T) {
	cfg, limits := exported, &lagv1.Alert{MaxPending: new(int64(5))}
	for _, a := range [][2]string{{"", "nowhere"}, {"", "on-a"}, {"b", "on-a"}, {"", "glob-*"}} {
		cfg.Alerts = append(cfg.Alerts, metrics.Alert{Cluster: a[0], Group: a[1], Limits: limits})
	}
	scrapeWith := func(cfg metrics.LagConfig, pages map[string][]string) *httptest.ResponseRecorder {
		m, answer := metrics.New(), httptest.NewRecorder()
		m.Add(metrics.Lag(cfg, fakeAPI{pages: pages}))
		m.ServeHTTP(answer, httptest.NewRequestWithContext(authz.With(t.Context(), everyone), http.MethodGet, "/metrics", nil))
		return answer
	}
	wantSeries(t, scrapeWith(cfg, map[string][]string{"a": {`groups {group: "on-a"}`}, "b": {""}}), `
		lagquery_alert_known{cluster="a",consumergroup="nowhere",max_pending="5",max_time_lag_seconds="",topic=""} 0
		lagquery_alert_known{cluster="b",consumergroup="nowhere",max_pending="5",max_time_lag_seconds="",topic=""} 0
		lagquery_alert_known{cluster="b",consumergroup="on-a",max_pending="5",max_time_lag_seconds="",topic=""} 0`, "lagquery_alert")
	cfg.Alerts = cfg.Alerts[1:2]
	wantSeries(t, scrapeWith(cfg, map[string][]string{"a": {"fails"}, "b": {""}}), `
		lagquery_alert_known{cluster="a",consumergroup="on-a",max_pending="5",max_time_lag_seconds="",topic=""} 0`, "lagquery_alert")
	cfg.Groups = []string{"others-*"}
	if body := scrapeWith(cfg, map[string][]string{"a": {""}}).Body.String(); strings.Contains(body, "lagquery_alert") {
		t.Errorf("a group that is not exported has an alert in %s", body)
	}
}

func TestLagAlsoServesAnotherRegistry(t *testing.T) {
	registry, answer := prometheus.NewRegistry(), httptest.NewRecorder()
	registry.MustRegister(metrics.Lag(exported, fakeAPI{pages: map[string][]string{"c": {`groups {group: "g" member_count: 3}`}}})(t.Context()))
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/", nil))
	wantSeries(t, answer, `
		kafka_consumergroup_members{cluster="c",consumergroup="g"} 3`, "kafka_")
}
