package e2e

import (
	"context"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/lagquery/lagquery/internal/stage"
)

const notReady = "no longer ready"

// terminate returns once the server has acted on SIGTERM. Its channel tells how the process ended.
func (s *server) terminate(ctx context.Context, t *testing.T) (logged string, ended <-chan error) {
	t.Helper()
	result := make(chan error, 1)
	go func() { result <- s.process.Stop(ctx, syscall.SIGTERM) }()
	logged, err := s.process.AwaitLine(ctx, notReady)
	must(t, err)
	return logged, result
}

func serverToStop(s *scenario, flags ...string) *server {
	s.t.Helper()
	own, err := startServer(s.ctx(), s.cluster.Brokers, append(flags, patientWithKafka)...)
	must(s.t, err)
	s.t.Cleanup(func() { _ = own.conn.Close(); own.process.Kill() })
	return own
}

func TestSIGTERMEndsInAnOrderlyExitAfterADelayByDefault(t *testing.T) {
	s := newScenario(t, 1)
	logged, ended := serverToStop(s).terminate(s.ctx(), t)
	wantMention(t, logged, `"delay":"5s"`)
	must(t, <-ended)
}

func TestDuringTheDelayCallsAreServedUntilASecondSignal(t *testing.T) {
	s := newScenario(t, 1)
	s.commit(stage.Offsets{0: 0})
	own := serverToStop(s, "--shutdown-delay=1h")
	own.terminate(s.ctx(), t)
	for path, want := range map[string]int{"/readyz": http.StatusServiceUnavailable, "/healthz": http.StatusOK, "/v1/lag?group=" + s.group: http.StatusOK} {
		if got, body := own.get(t, path); got != want {
			t.Errorf("%s: got %d %s, want %d", path, got, body, want)
		}
	}
	if err := own.process.Stop(s.ctx(), syscall.SIGTERM); err == nil || !strings.Contains(err.Error(), "signal: terminated") {
		t.Errorf("the second signal gave %v", err)
	}
}

func TestCtrlCDoesNotWaitOutTheDelay(t *testing.T) {
	s := newScenario(t, 1)
	own := serverToStop(s, "--shutdown-delay=1h")
	if must(t, own.process.Stop(s.ctx(), syscall.SIGINT)); strings.Contains(own.process.Log(), notReady) {
		t.Errorf("the log is %s", own.process.Log())
	}
}
