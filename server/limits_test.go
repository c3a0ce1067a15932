package server

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/server/metrics"
)

// wantExhausted runs on a fake clock, where any wait would show.
func (h *harness) wantExhausted(reason, retryAfter string) {
	h.t.Helper()
	began := time.Now()
	for _, path := range []string{"/v1/lag", "/metrics"} {
		got := h.get(path)
		if got.status != http.StatusTooManyRequests || !strings.Contains(got.text, reason) || got.header.Get("Retry-After") != retryAfter {
			h.t.Errorf("%s: got %d %v %s", path, got.status, got.header, got.text)
		}
	}
	if _, err := h.api.GetGroupLag(h.ctx(), &lagv1.GetGroupLagRequest{}); status.Code(err) != codes.ResourceExhausted {
		h.t.Errorf("gRPC: %v", err)
	}
	if probe := h.get("/readyz"); probe.status != http.StatusOK || time.Since(began) != 0 {
		h.t.Errorf("after %v, the probe has %d", time.Since(began), probe.status)
	}
}

func TestEachCallerHasItsOwnRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, Config{Auth: twoTokens, Limits: Limits{Rate: 0.25, Burst: 2}}, echoCaller)
		for range 2 {
			h.withToken(secret).wantCaller(team)
			h.withToken(secret).wantExhausted("RATE_LIMITED", "4")
			h.withToken("other").wantCaller(operator)
			time.Sleep(8 * time.Second)
		}
	})
}

func TestEachCallerHasItsOwnConcurrency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, Config{Auth: twoTokens, Limits: Limits{Concurrency: 2}}, answerAfter(time.Minute))
		for range 2 {
			waiting := h.withToken(secret).callBoth()
			h.withToken(secret).wantExhausted("TOO_MANY_CALLS", "1")
			wantBothAnswered(t, h.withToken("other").callBoth())
			wantBothAnswered(t, waiting)
		}
	})
}

func TestTwoThousandCallsMayWaitAndCancellingFreesTheirPlaces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, Config{}, answerAfter(time.Minute))
		ctx, cancel := context.WithCancel(t.Context())
		var calls sync.WaitGroup
		for range 2000 {
			calls.Go(func() {
				if _, err := h.api.GetGroupLag(ctx, &lagv1.GetGroupLagRequest{}); status.Code(err) != codes.Canceled {
					t.Errorf("a waiting call got %v", err)
				}
			})
		}
		synctest.Wait()
		h.wantExhausted("TOO_MANY_CALLS", "1")
		cancel()
		calls.Wait()
		synctest.Wait()
		wantBothAnswered(t, h.callBoth())
	})
}

func TestAPanicFreesItsPlace(t *testing.T) {
	h := start(t, Config{Limits: Limits{Concurrency: 1}}, func(context.Context, *lagv1.GetGroupLagRequest) (*lagv1.GroupLag, error) { panic("oops") })
	for range 2 {
		h.get("/v1/lag").wantError(t, http.StatusInternalServerError, "INTERNAL")
	}
}

type oneCluster struct {
	lagv1.UnimplementedLagServiceServer
}

func (oneCluster) ListClusters(context.Context, *lagv1.ListClustersRequest) (*lagv1.ListClustersResponse, error) {
	return &lagv1.ListClustersResponse{Clusters: []*lagv1.Cluster{{Name: "prod", Reachable: true}}}, nil
}

func (oneCluster) ListGroups(context.Context, *lagv1.ListGroupsRequest) (*lagv1.ListGroupsResponse, error) {
	return &lagv1.ListGroupsResponse{}, nil
}

func TestAScrapeCountsAsOneCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := startAPI(t, Config{Limits: Limits{Rate: 1, Concurrency: 1}, ExportedLag: metrics.LagConfig{Groups: []string{"*"}}}, oneCluster{})
		if got := h.get("/metrics").text; !strings.Contains(got, `lagquery_cluster_groups_listed{cluster="prod"} 1`) {
			t.Errorf("the scrape is partial:\n%s", got)
		}
		h.wantExhausted("RATE_LIMITED", "1")
	})
}

func TestOnlyCallersWithNothingToGainAreForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := budgets{limits: Limits{Rate: 0.01, Burst: 2, Concurrency: 1}}
		call := func(subject string) error {
			budget, err := b.take(teamMember(subject))
			if err == nil && subject != "waiting" {
				budget.release()
			}
			return err
		}
		for i := range 1000 {
			must(t, call(strconv.Itoa(i)))
		}
		must(t, errors.Join(call("waiting"), call("spent"), call("spent")))
		time.Sleep(110 * time.Second) // enough to earn one call back
		if must(t, call("spent")); len(b.byCaller) != 2 || call("spent") == nil || call("waiting") == nil {
			t.Errorf("%d callers are remembered, or one got round its limit", len(b.byCaller))
		}
	})
}
