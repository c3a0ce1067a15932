package server

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

type countedResets struct {
	lagv1.UnimplementedOffsetServiceServer
	calls atomic.Int64
}

func (c *countedResets) ResetOffsets(_ context.Context, req *lagv1.ResetOffsetsRequest) (*lagv1.ResetOffsetsResponse, error) {
	c.calls.Add(1)
	return &lagv1.ResetOffsetsResponse{Group: req.GetGroup()}, nil
}

func (h *harness) reset(query, body string) answer {
	return h.send(http.MethodPost, "/v1/groups/dc%2Forders/offsets/reset"+query, strings.NewReader(body))
}

func TestAnAmbiguousResetNeverReachesTheService(t *testing.T) {
	resets := &countedResets{}
	h := start(t, Config{Offsets: resets}, echoGroup)
	for _, tc := range []struct{ query, body, phrase string }{
		{"", `{"group": "payments"}`, `"payments" in the body`},
		{"?execute=true", `{}`, `"execute" is in the query`},
		{"?cluster=staging", `{"cluster": "prod"}`, `"cluster" is in the query`},
		{"", `{"dryRun": true}`, "dryRun"},
		{"", `{"offsets": [{"topic": "t", "partiton": 3, "offset": 1}]}`, "partiton"},
		{"", `{"offsets": [{"topic": "t", "offset": 1}, {"topic": "u", "partition": null, "offset": 1}]}`, "null as the partition of entry 2"},
		{"", `{"target": "EARLIEST"}`, "EARLIEST"},
		{"", `{"execute": false, "execute": true}`, "duplicate"},
		{"", `{"time": "2026-01-02T03:04:05"}`, "2026-01-02T03:04:05"},
		{"", `{} {"execute": true}`, "not a reset request"},
		{"", ``, "not a reset request"},
	} {
		h.reset(tc.query, tc.body).wantError(t, http.StatusBadRequest, "INVALID_ARGUMENT", tc.phrase)
	}
	if calls := resets.calls.Load(); calls != 0 {
		t.Errorf("%d reached the service", calls)
	}
	for _, body := range []string{`{"execute": true}`, `{"group": "dc/orders"}`, `{"offsets": [{"topic": "t", "offset": 1}]}`} {
		if got := h.reset("", body); got.Group != "dc/orders" {
			t.Errorf("%s: got %d %s", body, got.status, got.text)
		}
	}
}

func TestOnlyPagesAtNamedOriginsMayReset(t *testing.T) {
	const portal, stranger = "https://portal.example.com", "https://stranger.example.com"
	for _, tc := range []struct {
		trusted, origin, site string
		allowed               bool
	}{
		{portal, portal, "cross-site", true},
		{portal, "http://localhost", "same-origin", true},
		{portal, stranger, "cross-site", false},
		{portal, stranger, "same-site", false},
		{portal, stranger, "", false}, // an old browser
		{"*", stranger, "cross-site", false},
	} {
		resets := &countedResets{}
		h := start(t, Config{Offsets: resets, CORSOrigins: []string{tc.trusted}}, echoGroup)
		got := h.with("Origin", tc.origin).with("Sec-Fetch-Site", tc.site).reset("", `{}`)
		if reached := resets.calls.Load() > 0; reached != tc.allowed {
			t.Errorf("%+v: got %d %s", tc, got.status, got.text)
		}
		if !tc.allowed {
			got.wantError(t, http.StatusForbidden, "CROSS_ORIGIN", "cors_origins")
		}
	}
}
