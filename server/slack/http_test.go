package slack

import (
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/authz"
)

func TestOnlyAFreshSignatureIsAccepted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		h := start(t, Config{}, func(context.Context, proto.Message) (proto.Message, error) { calls++; return ordersLag, nil })
		body, now := form("orders", responseURL), time.Now()
		changed := func(change func(*http.Request)) *http.Request {
			r := signed(body, signingSecret, now)
			change(r)
			return r
		}
		for name, r := range map[string]*http.Request{
			"another secret": signed(body, "other", now),
			"no secret":      signed(body, "", now),
			"stale":          signed(body, signingSecret, now.Add(-301*time.Second)),
			"future":         signed(body, signingSecret, now.Add(301*time.Second)),
			"unsigned":       changed(func(r *http.Request) { r.Header.Del("X-Slack-Signature") }),
			"not hex":        changed(func(r *http.Request) { r.Header.Set("X-Slack-Signature", "v0=zz") }),
			"no time":        changed(func(r *http.Request) { r.Header.Set("X-Slack-Request-Timestamp", "soon") }),
			"another body":   changed(func(r *http.Request) { r.Body = io.NopCloser(strings.NewReader(body + "x")) }),
		} {
			if w := h.send(r); w.Code != http.StatusUnauthorized || !strings.Contains(w.Body.String(), "X-Slack-") || calls > 0 {
				t.Errorf("%s: got %d %s after %d calls", name, w.Code, w.Body, calls)
			}
		}
		for _, skew := range []time.Duration{-299 * time.Second, 299 * time.Second} {
			if w := h.send(signed(body, signingSecret, now.Add(skew))); w.Code != http.StatusOK {
				t.Errorf("signed at %v: got %d %s", skew, w.Code, w.Body)
			}
		}
	})
}

func TestACertificateCheckGetsNothingButAnEmptyOK(t *testing.T) {
	w := start(t, Config{}, answering(ordersLag)).send(signed("ssl_check=1&"+form("orders", responseURL), "other", time.Now()))
	if w.Code != http.StatusOK || w.Body.Len() > 0 {
		t.Errorf("got %d %s", w.Code, w.Body)
	}
}

func TestASignedBodyThatIsNoCommandIsRefused(t *testing.T) {
	h := start(t, Config{}, answering(ordersLag))
	for body, phrase := range map[string]string{
		"payload=%7B%7D":                            "expected a slash command",
		"command=/lag&text=%zz":                     "expected a slash command",
		form(strings.Repeat("a", maxBodyBytes), ""): "128 KiB",
	} {
		if w := h.send(signed(body, signingSecret, time.Now())); w.Code != http.StatusBadRequest || !strings.Contains(w.Body.String(), phrase) {
			t.Errorf("%.30s: got %d %s", body, w.Code, w.Body)
		}
	}
}

func TestTheSigningSecretFollowsItsFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "secret")
		must(t, os.WriteFile(file, []byte("first\n"), 0o600))
		h := start(t, Config{SigningSecret: Secret{File: file}}, nil)
		for _, held := range []string{"first", "second", ""} {
			must(t, os.WriteFile(file, []byte(held), 0o600))
			time.Sleep(authz.RereadInterval)
			for _, used := range []string{"first", "second", ""} {
				if w := h.send(signed(form("help", ""), used, time.Now())); (w.Code == http.StatusOK) != (used == held && held != "") {
					t.Errorf("the file has %q, and %q got %d", held, used, w.Code)
				}
			}
		}
	})
}

func TestEachCommandMakesItsCallAsTheScopedReader(t *testing.T) {
	reader := authz.Caller{Name: "slack", Role: authz.Read, Clusters: []string{"prod"}, Groups: []string{"o*"}}
	for text, call := range map[string][2]proto.Message{
		"o cluster=p":         {&lagv1.GetGroupLagRequest{Group: "o", Cluster: "p", Limit: 5}, &lagv1.GroupLag{}},
		"eta o cluster=p":     {&lagv1.EstimateCatchUpRequest{Group: "o", Cluster: "p"}, &lagv1.EstimateCatchUpResponse{}},
		"why o cluster=p":     {&lagv1.ExplainStallRequest{Group: "o", Cluster: "p"}, &lagv1.ExplainStallResponse{}},
		"groups o* cluster=p": {&lagv1.ListGroupsRequest{Names: []string{"o*"}, Cluster: "p", IncludeInactive: true}, &lagv1.ListGroupsResponse{}},
	} {
		var request proto.Message
		var caller authz.Caller
		start(t, Config{Clusters: reader.Clusters, Groups: reader.Groups}, func(ctx context.Context, got proto.Message) (proto.Message, error) {
			request, caller = got, authz.From(ctx)
			return call[1], nil
		}).command(text)
		if diff := cmp.Diff(call[0], request, protocmp.Transform()) + cmp.Diff(reader, caller); diff != "" {
			t.Errorf("%s (-want +got):\n%s", text, diff)
		}
	}
}
