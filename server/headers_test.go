package server

import (
	"context"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

func TestOnlyListedOriginsMayReadAnswers(t *testing.T) {
	const portal = "https://portal.example"
	listing := start(t, Config{Auth: twoTokens, CORSOrigins: []string{portal}}, echoCaller)
	for _, tc := range []struct {
		server       *harness
		origin, want string
	}{
		{listing, portal, portal},
		{listing, portal + ".example", ""},
		{start(t, Config{}, echoCaller), portal, ""},
	} {
		page := tc.server.with("Origin", tc.origin)
		for name, got := range map[string]answer{
			"preflight":  page.with("Access-Control-Request-Method", "GET").with("Access-Control-Request-Headers", "authorization").send(http.MethodOptions, "/v1/lag", nil),
			"with token": page.withToken(secret).get("/v1/lag"),
			"without":    page.get("/v1/lag"),
		} {
			if got.status == 0 || got.header.Get("Access-Control-Allow-Origin") != tc.want || got.header.Get("Access-Control-Allow-Credentials") != "" {
				t.Errorf("%s from %s: got %d %v", name, tc.origin, got.status, got.header)
			}
		}
	}
	listing.with("Origin", portal).wantStranger("NO_CREDENTIALS", "required")
}

func TestARequestIDIsReturnedAndInEveryLogLine(t *testing.T) {
	const made = `^[0-9a-f]{16}$`
	for given, want := range map[string]string{"deploy-42.a_B": `^deploy-42\.a_B$`, "": made, `a "b"`: made, strings.Repeat("a", 65): made} {
		h := start(t, Config{}, func(context.Context, *lagv1.GetGroupLagRequest) (*lagv1.GroupLag, error) { panic("oops") }).with("X-Request-Id", given)
		var header metadata.MD
		_, _ = h.api.GetGroupLag(h.ctx(), &lagv1.GetGroupLagRequest{}, grpc.Header(&header))
		ids := append(header.Get("x-request-id"), h.get("/v1/lag").header.Get("X-Request-Id"), h.get("/nowhere").header.Get("X-Request-Id"))
		lines := strings.Split(strings.TrimSpace(h.log.String()), "\n")
		if len(ids) != 3 || len(lines) != 5 || want == made && ids[0] == ids[1] {
			t.Fatalf("%q: got %q and the log %q", given, ids, lines)
		}
		for i, line := range lines { // a panic and its call's end, twice, and then the refusal
			if id := ids[i/2]; !regexp.MustCompile(want).MatchString(id) || strings.Count(line, `"request_id":"`+id+`"`) != 1 {
				t.Errorf("%q: got id %q and the line %.200s", given, id, line)
			}
		}
	}
}
