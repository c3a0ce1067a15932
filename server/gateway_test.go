package server

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/testing/protocmp"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

func TestOddGroupNamesArriveUnchanged(t *testing.T) {
	h := start(t, Config{}, echoGroup)
	for _, name := range []string{
		"dc-1/orders", "team a:v2", "..", ".", "a//b", "/a/", "100%", "a%2Fb", "50%/x", "a+b", "a?b#c&d=e;f", "заказы", "a\nb", "x/lag", ":",
	} {
		for _, target := range []string{"/v1/groups/" + url.PathEscape(name) + "/lag", "/v1/lag?group=" + url.QueryEscape(name)} {
			if got := h.get(target); got.status != http.StatusOK || got.Group != name {
				t.Errorf("%s: got %d %s, want group %q", target, got.status, got.text, name)
			}
		}
		if got, err := h.api.GetGroupLag(t.Context(), &lagv1.GetGroupLagRequest{Group: name}); got.GetGroup() != name {
			t.Errorf("gRPC: got %q, %v, want group %q", got.GetGroup(), err, name)
		}
	}
}

func TestQueryParametersFillTheRequest(t *testing.T) {
	seen := make(chan *lagv1.GetGroupLagRequest, 1)
	h := start(t, Config{}, func(_ context.Context, req *lagv1.GetGroupLagRequest) (*lagv1.GroupLag, error) {
		seen <- req
		return &lagv1.GroupLag{}, nil
	})
	got := h.get("/v1/groups/g/lag?group=g&cluster=a+b&topics=x,y&topics=z&exclude_topics=p&excludeTopics=q&offsetsOnly=true&limit=3&")
	if got.status != http.StatusOK {
		t.Fatal(got.text)
	}
	want := &lagv1.GetGroupLagRequest{
		Group: "g", Cluster: "a b", Topics: []string{"x,y", "z"}, ExcludeTopics: []string{"p", "q"}, OffsetsOnly: true, Limit: 3,
	}
	if diff := cmp.Diff(want, <-seen, protocmp.Transform()); diff != "" {
		t.Error(diff)
	}

	for span, seconds := range map[string]float64{"1m30s": 90, "1m+30s": 90, "7d": 604800} {
		var estimate struct{ ObservedSeconds float64 }
		must(t, json.Unmarshal([]byte(h.get("/v1/catch-up?group=g&window="+span).text), &estimate))
		if estimate.ObservedSeconds != seconds {
			t.Errorf("window=%s arrived as %vs", span, estimate.ObservedSeconds)
		}
	}
}

func TestBadParametersAreRefusedByName(t *testing.T) {
	h := start(t, Config{}, echoGroup)
	for _, tc := range []struct{ target, field, phrase string }{
		{"/v1/groups/g/lag?offsetsonly=true", "offsetsonly", "takes cluster, group, topics"},
		{"/v1/groups/g/lag?window=5s", "window", "unknown"},
		{"/v1/groups/g/lag?topics[0]=a", "topics[0]", "unknown"},
		{"/v1/groups/g/stall?window.seconds=5", "window.seconds", "unknown"},
		{"/v1/groups/g/lag?%ff=1", `\xff`, "unknown"},
		{"/v1/groups/g/lag?limit=1&limit=2", "limit", "more than once"},
		{"/v1/groups/g/lag?offsets_only=true&offsetsOnly=false", "offsetsOnly", "more than once"},
		{"/v1/lag?group=a&group=b", "group", "more than once"},
		{"/v1/groups/a/lag?group=b", "group", `the path says "a"`},
		{"/v1/groups/g/lag?limit=ten", "limit", "whole number"},
		{"/v1/groups/g/lag?limit=", "limit", "whole number"},
		{"/v1/groups/g/lag?limit=4294967296", "limit", "32 bits"},
		{"/v1/groups/g/lag?limit=1;cluster=a", "limit", "whole number"},
		{"/v1/groups/g/lag?offsets_only", "offsets_only", "true or false"},
		{"/v1/groups/g/catch-up?window=30", "window", "with a unit"},
		{"/v1/groups/g/catch-up?window=null", "window", "with a unit"},
		{"/v1/groups/g/history?start=2026-03-01T09:00:00+01:00", "start", "write + as %2B"},
		{"/v1/clusters?cluster=a", "cluster", "takes no parameters"},
		{"/v1/lag?group=100%", "group", "%25"},
		{"/v1/lag?gr%oup=a", "gr%oup", "percent escape"},
		{"/v1/lag?group=%ff", "group", "UTF-8"},
		{"/v1/groups/%ff/lag", "group", "UTF-8"},
		{"/v1/groups/g/lag?topics=a&topics=%c3", "topics", "UTF-8"},
	} {
		t.Run(tc.target, func(t *testing.T) {
			got := h.get(tc.target)
			got.wantError(t, http.StatusBadRequest, "INVALID_ARGUMENT", tc.field, tc.phrase)
			if field := got.Details[0].Metadata["field"]; field != tc.field {
				t.Errorf("field = %q, want %q", field, tc.field)
			}
		})
	}
}

func TestErrorsDoNotEchoLongInput(t *testing.T) {
	got := start(t, Config{}, echoGroup).get("/v1/lag?" + strings.Repeat("é", 50_000) + "=1")
	got.wantError(t, http.StatusBadRequest, "INVALID_ARGUMENT")
	if len(got.text) > 1000 {
		t.Errorf("the error is %d bytes long", len(got.text))
	}
}

func TestZerosAreWrittenAndUnknownsLeftOut(t *testing.T) {
	h := start(t, Config{}, func(context.Context, *lagv1.GetGroupLagRequest) (*lagv1.GroupLag, error) {
		return &lagv1.GroupLag{MinLag: new(int64(0))}, nil
	})
	var got map[string]any
	must(t, json.Unmarshal([]byte(h.get("/v1/groups/g/lag").text), &got))
	for key, want := range map[string]any{"complete": false, "knownLag": "0", "minLag": "0", "partitions": []any{}} {
		if !cmp.Equal(got[key], want) {
			t.Errorf("%s = %#v, want %#v", key, got[key], want)
		}
	}
	for _, key := range []string{"totalLag", "maxTimeLagSeconds", "observedAt"} {
		if value, present := got[key]; present {
			t.Errorf("%s = %v, want it absent", key, value)
		}
	}
}

func TestJSONEscapesWhatATerminalWouldObey(t *testing.T) {
	const name = "é\x1b[2J\x7f\u009b\u202e\u2028\U000e0041"
	got := start(t, Config{}, echoGroup).get("/v1/lag?group=" + url.QueryEscape(name))
	if got.Group != name || !strings.Contains(got.text, `é\u001b[2J\u007f\u009b\u202e\u2028\udb40\udc41`) {
		t.Errorf("got %q", got.text)
	}
}

func TestLargeAnswersGetThrough(t *testing.T) {
	large := strings.Repeat("x", 5<<20)
	h := start(t, Config{}, func(context.Context, *lagv1.GetGroupLagRequest) (*lagv1.GroupLag, error) {
		return &lagv1.GroupLag{Group: large}, nil
	})
	if got := h.get("/v1/groups/g/lag"); got.Group != large {
		t.Errorf("got %d %.200s", got.status, got.text)
	}
}

func TestBodiesAreLimitedToOneMiB(t *testing.T) {
	h := start(t, Config{}, echoGroup)
	atLimit := strings.Repeat(" ", 1<<20)
	if got := h.send(http.MethodGet, "/v1/groups/g/lag", strings.NewReader(atLimit)); got.status != http.StatusOK {
		t.Errorf("at the limit: got %d %s", got.status, got.text)
	}
	sized, chunked := strings.NewReader(atLimit+" "), io.MultiReader(strings.NewReader(atLimit+" "))
	for _, body := range []io.Reader{sized, chunked} {
		h.send(http.MethodGet, "/v1/groups/g/lag", body).wantError(t, http.StatusRequestEntityTooLarge, "BODY_TOO_LARGE", "1 MiB")
	}
}

func TestUnknownRoutesNameTheRealOnes(t *testing.T) {
	h := start(t, Config{}, echoGroup)
	for _, target := range []string{"/assets", "/v1/groups/g", "/v1/groups/dc-1/orders/lag", "/v1/groups/a//b/lag", "/%ff"} {
		h.get(target).wantError(t, http.StatusNotFound, "ROUTE_NOT_FOUND", "GET /v1/groups/{group}/lag", "GET /v1/stall", "GET /readyz", "%2F")
	}
	h.send(http.MethodPost, "/v1/groups/g/lag", nil).wantError(t, http.StatusMethodNotAllowed, "METHOD_NOT_ALLOWED", "GET /v1/groups/{group}/lag")
}

func TestServiceErrorsKeepTheirDetails(t *testing.T) {
	h := start(t, Config{}, func(context.Context, *lagv1.GetGroupLagRequest) (*lagv1.GroupLag, error) {
		return nil, &failure{code: codes.NotFound, reason: "GROUP_NOT_FOUND", message: "no such group"}
	})
	h.get("/v1/groups/g/lag").wantError(t, http.StatusNotFound, "GROUP_NOT_FOUND", "no such group")
}

func TestPlainRoutesAnswerWithoutTheService(t *testing.T) {
	h := start(t, Config{}, nil)
	for target, want := range map[string]string{"/healthz": "ok", "/readyz": "ready", "/openapi.json": "/v1/groups/{group}/catch-up"} {
		if got := h.get(target); got.status != http.StatusOK || !strings.Contains(got.text, want) {
			t.Errorf("%s: got %d %.200s", target, got.status, got.text)
		}
	}
}
