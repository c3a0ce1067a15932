package metrics_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/prototext"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/authz"
	"github.com/lagquery/lagquery/server/metrics"
)

// fakeAPI has each cluster's pages, as protobuf text. A page may also be "fails" or "hangs",
// and a cluster without pages is silent.
type fakeAPI struct {
	lagv1.LagServiceClient
	pages map[string][]string
}

func (f fakeAPI) ListClusters(ctx context.Context, _ *lagv1.ListClustersRequest, _ ...grpc.CallOption) (*lagv1.ListClustersResponse, error) {
	answer := &lagv1.ListClustersResponse{}
	for name, pages := range f.pages {
		if pages == nil {
			<-ctx.Done()
		}
		answer.Clusters = append(answer.Clusters, &lagv1.Cluster{Name: name, Reachable: pages != nil})
	}
	return answer, nil
}

func (f fakeAPI) ListGroups(ctx context.Context, request *lagv1.ListGroupsRequest, _ ...grpc.CallOption) (*lagv1.ListGroupsResponse, error) {
	if !slices.Equal(request.GetNames(), exported.Groups) || request.GetMaxAge().AsDuration() != exported.MaxAge {
		return nil, errors.New("not what the settings ask for")
	}
	pages := f.pages[request.GetCluster()]
	number, _ := strconv.Atoi(request.GetPageToken())
	if pages[number] == "hangs" {
		<-ctx.Done()
	}
	if ctx.Err() != nil || pages[number] == "fails" {
		return nil, errors.New("no answer")
	}
	page := &lagv1.ListGroupsResponse{}
	if err := prototext.Unmarshal([]byte(pages[number]), page); err != nil {
		panic(err)
	}
	if number+1 < len(pages) {
		page.NextPageToken = strconv.Itoa(number + 1)
	}
	return page, nil
}

var (
	everyone = authz.Unrestricted("prometheus", authz.Read)
	exported = metrics.LagConfig{Groups: []string{"a-*", "*"}, MaxAge: 5 * time.Second}
)

func scrape(scraper authz.Caller, timeout string, pages map[string][]string) *httptest.ResponseRecorder {
	m := metrics.New()
	m.Add(metrics.Lag(exported, fakeAPI{pages: pages}))
	request := httptest.NewRequestWithContext(authz.With(context.Background(), scraper), http.MethodGet, "/metrics", nil)
	request.Header.Set("X-Prometheus-Scrape-Timeout-Seconds", timeout)
	answer := httptest.NewRecorder()
	m.ServeHTTP(answer, request)
	return answer
}

func scrapePages(pages ...string) *httptest.ResponseRecorder {
	return scrape(everyone, "", map[string][]string{"c": pages})
}

// wantSeries compares all the series that start with one of the prefixes.
func wantSeries(t *testing.T, answer *httptest.ResponseRecorder, want string, prefixes ...string) {
	t.Helper()
	if answer.Code != http.StatusOK {
		t.Fatalf("status %d: %s", answer.Code, answer.Body)
	}
	got := slices.DeleteFunc(strings.Split(answer.Body.String(), "\n"), func(line string) bool {
		return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(line, prefix) })
	})
	if diff := cmp.Diff(strings.Split(want, "\n\t\t")[1:], got); diff != "" {
		t.Errorf("series (-want +got):\n%s", diff)
	}
}

func TestEachFigureHasItsSeries(t *testing.T) {
	wantSeries(t, scrapePages(`groups {group: "g" complete: true member_count: 0 topics {topic: "t" lag: 70 pending: 55}
		partitions {topic: "t" partition: 3 committed_offset: 30 start_offset: 40 end_offset: 100 lag: 70
			pending: 55 pending_exact: true expired: 10 time_lag_seconds: 1.5}
		partitions {topic: "t" partition: 4 committed_offset: 9 status: PARTITION_STATUS_DELETED}}`), `
		kafka_consumergroup_current_offset{cluster="c",consumergroup="g",partition="3",topic="t"} 30
		kafka_consumergroup_current_offset_sum{cluster="c",consumergroup="g",topic="t"} 30
		kafka_consumergroup_lag{cluster="c",consumergroup="g",partition="3",topic="t"} 70
		kafka_consumergroup_lag_sum{cluster="c",consumergroup="g",topic="t"} 70
		kafka_consumergroup_members{cluster="c",consumergroup="g"} 0
		kafka_topic_partition_current_offset{cluster="c",partition="3",topic="t"} 100
		kafka_topic_partition_oldest_offset{cluster="c",partition="3",topic="t"} 40
		lagquery_cluster_groups_listed{cluster="c"} 1
		lagquery_cluster_reachable{cluster="c"} 1
		lagquery_group_complete{cluster="c",consumergroup="g"} 1
		lagquery_partition_expired_offsets{cluster="c",consumergroup="g",partition="3",topic="t"} 10
		lagquery_partition_pending_exact{cluster="c",consumergroup="g",partition="3",topic="t"} 1
		lagquery_partition_pending_records{cluster="c",consumergroup="g",partition="3",topic="t"} 55
		lagquery_partition_time_lag_seconds{cluster="c",consumergroup="g",partition="3",topic="t"} 1.5
		lagquery_topic_pending_records{cluster="c",consumergroup="g",topic="t"} 55`, "kafka_", "lagquery_")
}

func TestUnknownFiguresAndSumsOverThemAreLeftOut(t *testing.T) {
	wantSeries(t, scrapePages(`groups {group: "g" topics {topic: "t"} topics {topic: "empty" lag: 0}
		partitions {topic: "t" partition: 0 committed_offset: 1 lag: 5} partitions {topic: "t" partition: 1 committed_offset: 2}
		partitions {topic: "empty" lag: 0}}`), `
		kafka_consumergroup_current_offset{cluster="c",consumergroup="g",partition="0",topic="t"} 1
		kafka_consumergroup_current_offset{cluster="c",consumergroup="g",partition="1",topic="t"} 2
		kafka_consumergroup_lag{cluster="c",consumergroup="g",partition="0",topic="empty"} 0
		kafka_consumergroup_lag{cluster="c",consumergroup="g",partition="0",topic="t"} 5
		kafka_consumergroup_lag_sum{cluster="c",consumergroup="g",topic="empty"} 0
		lagquery_group_complete{cluster="c",consumergroup="g"} 0`, "kafka_", "lagquery_group", "lagquery_partition", "lagquery_topic")
}

func TestASharedPartitionIsShownOnceAndAnInternalOneNever(t *testing.T) {
	wantSeries(t, scrapePages(
		`groups {group: "a" topics {topic: "t"} partitions {topic: "t"}} groups {group: "b" topics {topic: "t"} partitions {topic: "t" end_offset: 7}}`,
		`groups {group: "c" topics {topic: "t"} partitions {topic: "t" end_offset: 8} alerts {topic: "__consumer_offsets" firing: true}
			topics {topic: "__consumer_offsets" lag: 1} partitions {topic: "__consumer_offsets" end_offset: 1 lag: 1}}`), `
		kafka_topic_partition_current_offset{cluster="c",partition="0",topic="t"} 7`, "kafka_", "lagquery_alert")
}

func TestAlertsOnOneTopicAreToldApartByTheirLimits(t *testing.T) {
	wantSeries(t, scrapePages(`groups {group: "g" alerts {topic: "t" max_pending: 0 firing: true} alerts {topic: "t" max_pending: 0 firing: true}
		alerts {topic: "t" max_pending: 9 firing: false} alerts {max_time_lag_seconds: 0.5}}`), `
		lagquery_alert_firing{cluster="c",consumergroup="g",max_pending="0",max_time_lag_seconds="",topic="t"} 1
		lagquery_alert_firing{cluster="c",consumergroup="g",max_pending="9",max_time_lag_seconds="",topic="t"} 0
		lagquery_alert_known{cluster="c",consumergroup="g",max_pending="",max_time_lag_seconds="0.5",topic=""} 0
		lagquery_alert_known{cluster="c",consumergroup="g",max_pending="0",max_time_lag_seconds="",topic="t"} 1
		lagquery_alert_known{cluster="c",consumergroup="g",max_pending="9",max_time_lag_seconds="",topic="t"} 1`, "lagquery_alert")
}

func TestAnOddNameStaysInItsLabel(t *testing.T) {
	wantSeries(t, scrapePages(`groups {group: "é\\\"} 1\nlagquery_group_complete 2"}`), `
		lagquery_group_complete{cluster="c",consumergroup="é\\\"} 1\nlagquery_group_complete 2"} 0`, "lagquery_group")
}

func TestAGroupWithAnEmptyIDHasNoSeries(t *testing.T) {
	wantSeries(t, scrapePages(`groups {group: ""} groups {group: "g"}`), `
		lagquery_group_complete{cluster="c",consumergroup="g"} 0`, "lagquery_group_complete")
}

func TestAScraperSeesOnlyItsOwnClustersAndGroups(t *testing.T) {
	pages := []string{`groups {group: "ours"} groups {group: "theirs"}`}
	scraper := authz.Caller{Clusters: []string{"a"}, Groups: []string{"our*"}}
	wantSeries(t, scrape(scraper, "", map[string][]string{"a": pages, "b": pages}), `
		lagquery_group_complete{cluster="a",consumergroup="ours"} 0`, "lagquery_group")
}

func TestTroubledClustersLeaveTheOthersWholeAndInTime(t *testing.T) {
	const group = `groups {group: "g" complete: true}`
	for header, timeout := range map[string]time.Duration{"": 10 * time.Second, "0.5": time.Second / 2, "1e300": 5 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			wantSeries(t, scrape(everyone, header, map[string][]string{
				"cut": {group, "fails"}, "down": nil, "gaps": {`warnings {code: "GROUPS_MISSING"}`, group}, "slow": {"hangs"}, "well": {"", group},
			}), `
		lagquery_cluster_groups_listed{cluster="cut"} 0
		lagquery_cluster_groups_listed{cluster="down"} 0
		lagquery_cluster_groups_listed{cluster="gaps"} 0
		lagquery_cluster_groups_listed{cluster="slow"} 0
		lagquery_cluster_groups_listed{cluster="well"} 1
		lagquery_cluster_reachable{cluster="cut"} 1
		lagquery_cluster_reachable{cluster="down"} 0
		lagquery_cluster_reachable{cluster="gaps"} 1
		lagquery_cluster_reachable{cluster="slow"} 1
		lagquery_cluster_reachable{cluster="well"} 1
		lagquery_group_complete{cluster="cut",consumergroup="g"} 1
		lagquery_group_complete{cluster="gaps",consumergroup="g"} 1
		lagquery_group_complete{cluster="well",consumergroup="g"} 1`, "lagquery_")
			if took := time.Since(began); took >= timeout || took < timeout/2 {
				t.Errorf("with %q the scrape took %v: want most of %v", header, took, timeout)
			}
		})
	}
}

func TestABadTimeoutIsRefused(t *testing.T) {
	for _, header := range []string{"soon", "0", "-1", "NaN"} {
		if answer := scrape(everyone, header, nil); answer.Code != http.StatusBadRequest || !strings.Contains(answer.Body.String(), "Timeout-Seconds") {
			t.Errorf("%s: got %d %s", header, answer.Code, answer.Body)
		}
	}
}

func TestWithoutGroupsTheAPIIsNotCalled(t *testing.T) {
	m := metrics.New()
	m.Add(metrics.Lag(metrics.LagConfig{}, nil))
	answer := httptest.NewRecorder()
	m.ServeHTTP(answer, httptest.NewRequestWithContext(authz.With(t.Context(), everyone), http.MethodGet, "/metrics", nil))
	if answer.Code != http.StatusOK || strings.Contains(answer.Body.String(), "lagquery_cluster") {
		t.Errorf("got %d %s", answer.Code, answer.Body)
	}
}
