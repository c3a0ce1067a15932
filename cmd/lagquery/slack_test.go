package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/lagquery/lagquery/internal/demo"
)

// slashCommand has no response_url, so nothing can be posted anywhere. An answer that comes too
// late to be the reply is asked for again.
func slashCommand(t *testing.T, hook, secret, text string) (status int, reply string) {
	t.Helper()
	for range 10 {
		body, now := url.Values{"command": {"/lag"}, "text": {text}}.Encode(), fmt.Sprint(time.Now().Unix())
		mac := hmac.New(sha256.New, []byte(secret))
		fmt.Fprintf(mac, "v0:%s:%s", now, body)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, hook, strings.NewReader(body))
		must(t, err)
		request.Header = http.Header{
			"Content-Type": {"application/x-www-form-urlencoded"}, "X-Slack-Request-Timestamp": {now}, "X-Slack-Signature": {fmt.Sprintf("v0=%x", mac.Sum(nil))},
		}
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		answer, err := io.ReadAll(response.Body)
		_ = response.Body.Close()
		must(t, err)
		if status, reply = response.StatusCode, string(answer); !strings.Contains(reply, "response_url") {
			break
		}
	}
	return status, reply
}

func TestSlackSeesOnlyItsOwnGroups(t *testing.T) {
	cluster, err := demo.Start(t.Context())
	must(t, err)
	t.Cleanup(func() { must(t, cluster.Close()) })
	hookFor := func(groups string) string {
		config := writeFile(t, "auth: {tokens: [{name: other, token: other}]}\nslack: {signing_secret: s3, groups: "+groups+"}")
		lines := startCommand(t, "serve", "--config", config, "--brokers", strings.Join(cluster.Brokers(), ","))
		return "http://" + awaitLine(t, lines, `"msg":"listening","http":"([^"]+)"`) + "/hooks/slack"
	}
	// Both scopes take in the misspelt name, so that only the scope of the suggestion differs.
	wide, narrow := hookFor(`["orders-*", "pdf-*"]`), hookFor(`[orders-servic, "pay*"]`)

	for _, tc := range []struct{ hook, text, audience, has, lacks string }{
		{wide, "orders-service", "in_channel", "Lag 5,800", "may not"},
		{wide, "pdf-renderer", "in_channel", "3 members", "unknown"},
		{wide, "groups", "in_channel", "orders-service", "payments"},
		{wide, "orders-servic", "ephemeral", `did you mean \"orders-service\"`, "5,800"},
		{narrow, "orders-service", "ephemeral", "may not ask about group", "5,800"},
		{narrow, "why orders-service", "ephemeral", "may not ask about group", "stalled"},
		{narrow, "groups", "in_channel", "payments", "orders-service"},
		{narrow, "orders-servic", "ephemeral", "orders-servic", "orders-service"},
		// The query is not signed, so it must not reach the call.
		{wide + "?group=orders-service", "orders-x", "ephemeral", "orders-x", "5,800"},
	} {
		status, reply := slashCommand(t, tc.hook, "s3", tc.text)
		if status != http.StatusOK || !strings.Contains(reply, tc.audience) || !strings.Contains(reply, tc.has) || strings.Contains(reply, tc.lacks) {
			t.Errorf("%+v: got %d %s", tc, status, reply)
		}
	}
	if status, reply := slashCommand(t, wide, "wrong", "orders-service"); status != http.StatusUnauthorized {
		t.Errorf("a wrong signature got %d %s", status, reply)
	}
}
