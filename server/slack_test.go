package server

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lagquery/lagquery/server/slack"
)

// slackIsDown counts requests, and sends none.
type slackIsDown struct{ attempts atomic.Int32 }

func (s *slackIsDown) RoundTrip(*http.Request) (*http.Response, error) {
	s.attempts.Add(1)
	return nil, errors.New("down")
}

func TestSocketModeRunsWithTheServerWhichOutlastsSlack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down := &slackIsDown{}
		h := start(t, Config{Slack: slack.Config{AppToken: slack.Secret{Value: "xapp-1"}, Transport: down, APIURL: "http://127.0.0.1/"}}, echoGroup)
		time.Sleep(time.Hour)
		if ready, lag := h.get("/readyz"), h.get("/v1/lag?group=g"); !strings.Contains(ready.text, `"ready"`) || lag.Group != "g" {
			t.Errorf("with Slack down: %s and %s", ready.text, lag.text)
		}
		must(t, h.stop())
		attempts := down.attempts.Load()
		if time.Sleep(time.Hour); attempts < 60 || down.attempts.Load() != attempts {
			t.Errorf("%d attempts in an hour, and %d an hour after shutdown", attempts, down.attempts.Load())
		}
	})
}

func TestSlacksHookIsOpenOnlyWithASigningSecret(t *testing.T) {
	secret := slack.Config{SigningSecret: slack.Secret{Value: "s3"}}
	for name, tc := range map[string]struct {
		cfg    Config
		phrase string
	}{
		"callers":                {Config{Auth: twoTokens}, "NO_CREDENTIALS"},
		"loopback":               {Config{}, "HOST_NOT_LOOPBACK"},
		"callers, and a secret":  {Config{Auth: twoTokens, Slack: secret}, "X-Slack-Signature is missing"},
		"loopback, and a secret": {Config{Slack: secret}, "X-Slack-Signature is missing"},
	} {
		w := httptest.NewRecorder()
		start(t, tc.cfg, echoGroup).server.http.Handler.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "https://lagquery.example"+slack.Path, nil))
		if !strings.Contains(w.Body.String(), tc.phrase) {
			t.Errorf("%s: got %d %s", name, w.Code, w.Body)
		}
	}
}
