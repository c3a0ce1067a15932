package server

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

const secret = "s3cret-token"

func (h *harness) callHook(entries string) answer {
	body := `{"name":"app","namespace":"shop","phase":"Progressing","checksum":"1","new":{"a":[1]},"metadata":{` + entries + `}}`
	return h.send(http.MethodPost, "/hooks/flagger", strings.NewReader(body))
}

func (a answer) wantLine(t *testing.T, status int, phrase string) {
	t.Helper()
	isLine := strings.HasPrefix(a.header.Get("Content-Type"), "text/plain") && strings.Index(a.text, "\n") == len(a.text)-1
	if a.status != status || !isLine || !strings.Contains(a.text, phrase) || strings.Contains(a.text, secret) {
		t.Errorf("got %d %q, want %d and one line of text with %q", a.status, a.text, status, phrase)
	}
}

func TestFlaggerPassesOnlyOnAYes(t *testing.T) {
	h := startAPI(t, Config{}, fakeGate{check: verdictByName})
	for group, want := range map[string]int{"CAUGHT_UP": 200, "BEHIND": 412, "UNKNOWN": 412} {
		h.callHook(`"group":"`+group+`"`).wantLine(t, want, "It is "+group)
		h.callHook(`"soft":"true","group":"`+group+`"`).wantLine(t, want, "It is "+group)
	}
	h.callHook(`"group":"a\nb\u001b\u202ec"`).wantLine(t, 412, "It is a b  c.")
}

func TestFlaggerAsksAboutSeveralGroups(t *testing.T) {
	h := startAPI(t, Config{}, fakeGate{})
	h.callHook(`"groups":"a,b","in_order":"true"`).wantLine(t, http.StatusOK, "It is a,b.")
	h.callHook(`"topic":"orders","soft":"true"`).wantLine(t, http.StatusPreconditionFailed, "It is orders.")
	h.callHook(`"groups":"a","group":"b"`).wantLine(t, http.StatusBadRequest, `"group" is unknown`)
}

func TestFlaggersMetadataBecomesTheCall(t *testing.T) {
	want := &lagv1.CheckCaughtUpRequest{Group: "a&b=c +%", Topics: []string{"x,y"}, MaxPending: new(int64(0)), Wait: durationpb.New(70 * time.Second)}
	h := startAPI(t, Config{}, fakeGate{check: func(ctx context.Context, req *lagv1.CheckCaughtUpRequest) (*lagv1.CheckCaughtUpResponse, error) {
		sent, _ := metadata.FromOutgoingContext(ctx)
		if diff := cmp.Diff(want, req, protocmp.Transform()); diff != "" {
			t.Error(diff)
		}
		if got := sent.Get("authorization"); !cmp.Equal(got, []string{"Bearer " + secret}) {
			t.Errorf("authorization is %q", got)
		}
		return nil, status.Error(codes.ResourceExhausted, "too busy")
	}})
	got := h.callHook(`"group":"a&b=c +%","topics":"x,y","max_pending":"0","wait":"70s","token":"` + secret + `\n"`)
	got.wantLine(t, http.StatusTooManyRequests, "too busy")
	if got.header.Get("Retry-After") == "" || strings.Contains(h.log.String(), secret) {
		t.Errorf("headers %v, log %s", got.header, h.log.String())
	}
}

func TestFlaggersMistakesAreRefusedWithoutTheToken(t *testing.T) {
	h := startAPI(t, Config{}, fakeGate{check: verdictByName})
	for entry, phrase := range map[string]string{
		`"maxpending":"5"`:                   `"maxpending" is unknown`,
		`"max_pending":"ten"`:                "whole number",
		`"max_pending":""`:                   "whole number",
		`"max_pending":null`:                 "whole number",
		`"max_pending":5`:                    "quote numbers",
		`"max_pending":"1","maxPending":"2"`: "more than once",
		`"wait":"30"`:                        "with a unit",
		`"Token":"` + secret + `"`:           `"Token" is unknown`,
		`"token":"` + secret + `\u0000"`:     "printable ASCII",
		`"token":` + secret:                  "JSON object",
	} {
		h.callHook(`"group":"CAUGHT_UP","token":"`+secret+`",`+entry).wantLine(t, http.StatusBadRequest, phrase)
	}
	h.callHook("").wantLine(t, http.StatusBadRequest, "needs group")
	h.send(http.MethodPost, "/hooks/flagger?token="+secret, strings.NewReader(`{"metadata":{"group":"CAUGHT_UP"}}`)).
		wantLine(t, http.StatusBadRequest, "no query")
	if strings.Contains(h.log.String(), secret) {
		t.Errorf("the log has the token: %s", h.log.String())
	}
}
