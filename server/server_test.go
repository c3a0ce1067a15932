package server

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

func answerAfter(wait time.Duration) lagFunc {
	return func(ctx context.Context, req *lagv1.GetGroupLagRequest) (*lagv1.GroupLag, error) {
		select {
		case <-time.After(wait):
			return echoGroup(ctx, req)
		case <-ctx.Done():
			return nil, status.FromContextError(ctx.Err()).Err()
		}
	}
}

// callBoth starts a call over each protocol, and returns when both are waiting in the service.
func (h *harness) callBoth() (results func() (answer, error)) {
	var (
		calls    sync.WaitGroup
		overHTTP answer
		grpcErr  error
	)
	calls.Go(func() { overHTTP = h.get("/v1/groups/g/lag") })
	calls.Go(func() { _, grpcErr = h.api.GetGroupLag(h.ctx(), &lagv1.GetGroupLagRequest{}) })
	synctest.Wait()
	return func() (answer, error) {
		calls.Wait()
		return overHTTP, grpcErr
	}
}

func wantBothAnswered(t *testing.T, results func() (answer, error)) {
	t.Helper()
	if overHTTP, err := results(); overHTTP.status != http.StatusOK || err != nil {
		t.Errorf("HTTP: %d %s; gRPC: %v", overHTTP.status, overHTTP.text, err)
	}
}

func TestAFifteenMinuteWaitIsAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wantBothAnswered(t, start(t, Config{}, answerAfter(15*time.Minute)).callBoth())
	})
}

func TestACallWithNoDeadlineStillEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		overHTTP, err := start(t, Config{}, answerAfter(time.Hour)).callBoth()()
		if overHTTP.status != http.StatusGatewayTimeout || status.Code(err) != codes.DeadlineExceeded {
			t.Errorf("HTTP: %d %s; gRPC: %v", overHTTP.status, overHTTP.text, err)
		}
	})
}

func TestAnUnfinishedRequestIsDropped(t *testing.T) {
	for _, partial := range []string{"GET /healthz HTTP/1.1\r\n", "GET /healthz HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\nx"} {
		synctest.Test(t, func(t *testing.T) {
			conn, err := start(t, Config{}, nil).httpPipe.Dial()
			must(t, err)
			defer conn.Close()
			must(t, conn.SetReadDeadline(time.Now().Add(time.Minute)))
			_, err = io.WriteString(conn, partial)
			must(t, err)
			if _, err := io.ReadAll(conn); err != nil {
				t.Errorf("%q: still connected: %v", partial, err)
			}
		})
	}
}

func TestHangingUpCancelsTheCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := make(chan context.Context, 1)
		h := start(t, Config{}, func(ctx context.Context, req *lagv1.GetGroupLagRequest) (*lagv1.GroupLag, error) {
			calls <- ctx
			return answerAfter(time.Hour)(ctx, req)
		})
		h.web.Timeout = time.Second
		h.get("/v1/groups/g/lag")
		synctest.Wait()
		if (<-calls).Err() == nil {
			t.Error("the call goes on")
		}
	})
}

func TestReadinessDropsBeforeWaitingCallsAreDrained(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			h           *harness
			ready, live answer
			overGRPC    *healthpb.HealthCheckResponse
		)
		drained := make(chan struct{})
		drain := func() {
			ready, live = h.get("/readyz"), h.get("/healthz")
			overGRPC, _ = healthpb.NewHealthClient(h.conn).Check(t.Context(), &healthpb.HealthCheckRequest{})
			close(drained)
		}
		h = start(t, Config{Drain: drain}, func(ctx context.Context, req *lagv1.GetGroupLagRequest) (*lagv1.GroupLag, error) {
			<-drained
			return echoGroup(ctx, req)
		})
		results := h.callBoth()
		must(t, h.stop())

		wantBothAnswered(t, results)
		ready.wantError(t, http.StatusServiceUnavailable, "SHUTTING_DOWN")
		if live.status != http.StatusOK || overGRPC.GetStatus() != healthpb.HealthCheckResponse_NOT_SERVING {
			t.Errorf("/healthz: %d; gRPC health: %v", live.status, overGRPC)
		}
	})
}

func TestShutdownLetsShortCallsFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, Config{}, answerAfter(3*time.Second))
		results := h.callBoth()
		must(t, h.stop())
		wantBothAnswered(t, results)
		if strings.Contains(h.log.String(), "cutting off") {
			t.Errorf("it waited out the grace period:\n%s", h.log.String())
		}
	})
}

func TestShutdownCutsOffCallsAfterTheGrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		h := start(t, Config{ShutdownGrace: 4 * time.Second}, func(ctx context.Context, req *lagv1.GetGroupLagRequest) (*lagv1.GroupLag, error) {
			<-release
			return echoGroup(ctx, req)
		})
		results, began := h.callBoth(), time.Now()
		must(t, h.stop())
		overHTTP, err := results()
		if took := time.Since(began); took != 4*time.Second || overHTTP.status == http.StatusOK || err == nil {
			t.Errorf("after %v: HTTP: %d; gRPC: %v", took, overHTTP.status, err)
		}
	})
}

func TestServeReportsAFailedListener(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, Config{}, nil)
		must(t, h.httpPipe.Close())
		synctest.Wait()
		if err := h.stop(); err == nil {
			t.Error("Serve returned nil")
		}
	})
}

func TestARetiringServerIsNotReadyAndStillServes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, began := startTicking(t, Config{}), time.Now()
		streams, retired := h.watchEveryWay(t.Context(), 4*time.Second), make(chan struct{})
		go func() { h.server.Retire(t.Context(), 5*time.Second); close(retired) }()
		wantNext(t, streams, codes.OK)

		h.get("/readyz").wantError(t, http.StatusServiceUnavailable, "SHUTTING_DOWN")
		overGRPC, _ := healthpb.NewHealthClient(h.conn).Check(t.Context(), &healthpb.HealthCheckRequest{})
		if live := h.get("/healthz"); live.status != http.StatusOK || overGRPC.GetStatus() != healthpb.HealthCheckResponse_NOT_SERVING {
			t.Errorf("/healthz: %d; gRPC health: %v", live.status, overGRPC)
		}
		wantBothAnswered(t, h.connected(nil).callBoth())
		h.web.Transport.(*http.Transport).DisableKeepAlives = false
		response := h.open(http.MethodGet, "/v1/lag", "")
		defer response.Body.Close()
		if <-retired; !response.Close || time.Since(began) != 5*time.Second {
			t.Errorf("it retired for %v, and closing the connection is %t", time.Since(began), response.Close)
		}
	})
}
