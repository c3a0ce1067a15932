package server

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/authz"
)

// ticking answers each interval, with a summary that is as long as the limit, until its context ends.
type ticking struct{ fakeAPI }

func (ticking) WatchGroupLag(request *lagv1.WatchGroupLagRequest, stream lagv1.LagService_WatchGroupLagServer) error {
	if request.GetGroup() == "panic" {
		panic("private")
	}
	answer := &lagv1.GroupLag{Group: request.GetGroup(), Summary: strings.Repeat("x", int(request.GetLimit()))}
	for stream.Send(answer) == nil {
		select {
		case <-time.After(request.GetInterval().AsDuration()):
		case <-stream.Context().Done():
		}
	}
	return statusOf(stream.Context())
}

func startTicking(t *testing.T, cfg Config) *harness {
	return startAPI(t, cfg, ticking{fakeAPI{lag: echoGroup}})
}

// watcher gives the code of a stream's next message, which is OK for an answer.
type watcher func() codes.Code

// watchEveryWay opens three streams, and takes the first answer of each.
func (h *harness) watchEveryWay(ctx context.Context, interval time.Duration) map[string]watcher {
	h.t.Helper()
	stream, err := h.api.WatchGroupLag(ctx, &lagv1.WatchGroupLagRequest{Group: "g", Interval: durationpb.New(interval)})
	must(h.t, err)
	all := map[string]watcher{"gRPC": func() codes.Code { _, err := stream.Recv(); return status.Code(err) }}
	for _, accept := range []string{"application/json", "text/event-stream"} {
		body := h.with("Accept", accept).open(http.MethodGet, "/v1/watch?group=g&interval="+interval.String(), "").Body //nolint:bodyclose // when ctx ends
		context.AfterFunc(ctx, func() { _ = body.Close() })
		lines := bufio.NewScanner(body)
		all[accept] = func() codes.Code {
			for lines.Scan() {
				var message struct{ Error struct{ Code codes.Code } }
				if text := strings.TrimPrefix(lines.Text(), "data: "); text != "" && text != ":" {
					must(h.t, json.Unmarshal([]byte(text), &message))
					return message.Error.Code
				}
			}
			return codes.DataLoss // it ended without saying why
		}
	}
	wantNext(h.t, all, codes.OK)
	return all
}

func wantNext(t *testing.T, all map[string]watcher, want codes.Code) {
	t.Helper()
	for way, next := range all {
		if got := next(); got != want {
			t.Errorf("%s: got %v, want %v", way, got, want)
		}
	}
}

func TestAStreamIsFlushedAndNeverSilentForLong(t *testing.T) {
	for accept, want := range map[string]struct{ contentType, start, end string }{
		"*/*":                    {"application/json", `{"result":{`, "}}\n"},
		"text/event-stream, */*": {"text/event-stream", `data: {"result":{`, "}}\n\n"},
	} {
		synctest.Test(t, func(t *testing.T) {
			response := startTicking(t, Config{}).with("Accept", accept).open(http.MethodGet, "/v1/groups/a%0Ab/watch?interval=5m", "")
			defer response.Body.Close()
			if response.Header.Get("Content-Type") != want.contentType || response.Header.Get("X-Accel-Buffering") != "no" {
				t.Errorf("%s: %v", accept, response.Header)
			}
			buffer, answers, began := make([]byte, 4096), 0, time.Now()
			for last := began; time.Since(began) < 59*time.Minute; last = time.Now() {
				n, err := response.Body.Read(buffer)
				must(t, err)
				text := strings.TrimLeft(string(buffer[:n]), " :\n")
				if time.Since(last) > 30*time.Second {
					t.Fatalf("%s: silent for %v", accept, time.Since(last))
				}
				if text == "" {
					continue
				}
				if !strings.HasPrefix(text, want.start) || !strings.Contains(text, want.end) || !strings.Contains(text, `"a\nb"`) || time.Since(began) != time.Duration(answers)*5*time.Minute {
					t.Fatalf("%s: answer %d, after %v, is %q", accept, answers, time.Since(began), text)
				}
				answers++
			}
			if answers != 12 {
				t.Errorf("%s: %d answers in an hour", accept, answers)
			}
		})
	}
}

func TestAStreamThatFailsAtOnceIsAnOrdinaryError(t *testing.T) {
	h := startTicking(t, Config{}).with("Accept", "text/event-stream")
	h.get("/v1/watch?group=g&intervall=1s").wantError(t, http.StatusBadRequest, "INVALID_ARGUMENT", "intervall")
	h.get("/v1/watch?group=panic").wantError(t, http.StatusInternalServerError, "INTERNAL")
	for _, series := range []string{`calls_total{code="INTERNAL",method="WatchGroupLag"} 1`, `seconds_count{method="WatchGroupLag"} 1`} {
		if !strings.Contains(h.get("/metrics").text, series) {
			t.Errorf("the metrics lack %s", series)
		}
	}
	if !strings.Contains(h.log.String(), `"method":"WatchGroupLag","code":"Internal"`) {
		t.Errorf("the log is %s", h.log)
	}
}

func TestAStreamHoldsAPlaceUntilItsReaderLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := startTicking(t, Config{Limits: Limits{Concurrency: 3}})
		for range 2 {
			ctx, leave := context.WithCancel(t.Context())
			h.watchEveryWay(ctx, time.Hour)
			h.wantExhausted("TOO_MANY_CALLS", "1")
			if refused := h.get("/v1/watch?group=g"); refused.status != http.StatusTooManyRequests || refused.header.Get("Retry-After") == "" {
				t.Errorf("a fourth stream got %d %v", refused.status, refused.header)
			}
			leave()
			synctest.Wait()
		}
	})
}

func TestAStreamEndsWhenItsTokenIsRevokedOrPassesToAnother(t *testing.T) {
	for _, handedOn := range []bool{false, true} {
		wide, narrow := filepath.Join(t.TempDir(), "wide"), filepath.Join(t.TempDir(), "narrow")
		must(t, os.WriteFile(wide, []byte(secret), 0o600))
		must(t, os.WriteFile(narrow, []byte("other"), 0o600))
		synctest.Test(t, func(t *testing.T) {
			h := startTicking(t, Config{Auth: authz.Config{Tokens: []authz.Token{{Caller: operator, File: wide}, {Caller: team, File: narrow}, {Caller: anyone, Secret: "kept"}}}})
			revoked, kept := h.withToken(secret), h.withToken("kept")
			ending, lasting := revoked.watchEveryWay(revoked.ctx(), time.Minute), kept.watchEveryWay(kept.ctx(), time.Minute)
			must(t, os.WriteFile(wide, []byte("new"), 0o600))
			if handedOn {
				must(t, os.WriteFile(narrow, []byte(secret), 0o600))
			}
			began := time.Now()
			if wantNext(t, ending, codes.Unauthenticated); time.Since(began) > 2*authz.RereadInterval {
				t.Errorf("they ended after %v", time.Since(began))
			}
			wantNext(t, lasting, codes.OK)
		})
	}
}

func TestShutdownEndsStreamsAtOnceThoughAReaderHasStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := startTicking(t, Config{})
		stopped := h.open(http.MethodGet, "/v1/watch?group=g&interval=1s&limit=1000000", "")
		defer stopped.Body.Close()
		all := h.watchEveryWay(t.Context(), time.Hour)
		synctest.Wait()
		began, served := time.Now(), make(chan error)
		go func() { served <- h.stop() }()
		wantNext(t, all, codes.Unavailable)
		if must(t, <-served); time.Since(began) > 2*lastWriteTime || strings.Contains(h.log.String(), "cutting off") {
			t.Errorf("shutdown took %v:\n%s", time.Since(began), h.log)
		}
	})
}

func TestAnHTTPReaderThatHasStoppedLosesItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := startTicking(t, Config{Limits: Limits{Concurrency: 1}})
		stopped := h.open(http.MethodGet, "/v1/watch?group=g&interval=1s&limit=1000000", "")
		defer stopped.Body.Close()
		time.Sleep(answerTimeout + time.Second)
		if _, err := io.ReadAll(stopped.Body); err == nil || h.get("/v1/lag?group=g").Group != "g" {
			t.Errorf("the stream ended with %v, or still holds its place", err)
		}
	})
}
