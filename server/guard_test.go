package server

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/authz"
)

var (
	team      = authz.Caller{Name: "équipe", Role: authz.Read, Clusters: []string{"prod"}, Groups: []string{"a,b", "é-*"}}
	operator  = authz.Unrestricted("operator", authz.Admin)
	anyone    = authz.Unrestricted("anonymous", authz.Read)
	twoTokens = authz.Config{Tokens: []authz.Token{{Caller: team, Secret: secret}, {Caller: operator, Secret: "other"}}}
)

// echoCaller answers with the caller that the service would see.
func echoCaller(ctx context.Context, _ *lagv1.GetGroupLagRequest) (*lagv1.GroupLag, error) {
	return &lagv1.GroupLag{Group: fmt.Sprint(authz.From(ctx))}, nil
}

func (h *harness) wantCaller(want authz.Caller) {
	h.t.Helper()
	overGRPC, err := h.api.GetGroupLag(h.ctx(), &lagv1.GetGroupLagRequest{})
	if overHTTP := h.get("/v1/lag"); overHTTP.Group != fmt.Sprint(want) || overGRPC.GetGroup() != fmt.Sprint(want) {
		h.t.Errorf("want %v; HTTP: %s; gRPC: %v, %v", want, overHTTP.text, overGRPC, err)
	}
}

func (h *harness) wantStranger(reason, phrase string) {
	h.t.Helper()
	overHTTP := h.get("/v1/lag")
	overHTTP.wantError(h.t, http.StatusUnauthorized, reason, phrase)
	if got := overHTTP.header.Get("WWW-Authenticate"); !strings.HasPrefix(got, "Bearer ") {
		h.t.Errorf("the challenge is %q", got)
	}
	_, err := h.api.GetGroupLag(h.ctx(), &lagv1.GetGroupLagRequest{})
	if status.Code(err) != codes.Unauthenticated || status.Convert(err).Message() != overHTTP.Message {
		h.t.Errorf("gRPC: %v; HTTP: %s", err, overHTTP.Message)
	}
}

func TestATokenNamesItsCallerAndIsNeverLogged(t *testing.T) {
	h := start(t, Config{Auth: twoTokens}, echoCaller)
	h.withToken(secret).wantCaller(team)
	h.with("Authorization", "bearer  other").wantCaller(operator)
	h.wantStranger("NO_CREDENTIALS", "Authorization: Bearer")
	for _, wrong := range []string{secret + "x", secret[1:], strings.ToUpper(secret), ""} {
		h.withToken(wrong).wantStranger("BAD_CREDENTIALS", "not one of")
	}
	h.with("Authorization", secret).wantStranger("BAD_CREDENTIALS", "as Bearer TOKEN")
	h.withToken(secret).withToken("other").wantStranger("BAD_CREDENTIALS", "once")
	if log := h.log.String(); strings.Contains(log, secret[1:]) || !strings.Contains(log, `"caller":"équipe"`) {
		t.Errorf("the log is %s", log)
	}
}

func TestAnonymousCallersReadButAWrongTokenIsRefused(t *testing.T) {
	h := start(t, Config{Auth: twoTokens, Anonymous: true}, echoCaller)
	h.wantCaller(anyone)
	h.withToken(secret).wantCaller(team)
	h.withToken("wrong").wantStranger("BAD_CREDENTIALS", "not one of")
	h.callHook(`"group":"g","token":"wrong"`).wantLine(t, http.StatusUnauthorized, "not one of")
}

func TestOnlyThePipeCanAssertACaller(t *testing.T) {
	h := start(t, Config{Auth: twoTokens}, echoCaller)
	posing := h.with("Grpc-Metadata-Authorization", "Bearer other")
	for key, values := range (metadata.MD{"lagquery-caller-bin": {"operator", "admin"}, "lagquery-groups-bin": {"*"}}) {
		for _, value := range values {
			posing = posing.with(key, value).with("Grpc-Metadata-"+key, base64.StdEncoding.EncodeToString([]byte(value)))
		}
	}
	posing.wantStranger("NO_CREDENTIALS", "required")
	posing.withToken(secret).wantCaller(team)
	posing.callHook(`"group":"g"`).wantLine(t, http.StatusUnauthorized, "required")

	adapter := lagv1.NewLagServiceClient(h.server.client)
	if got, err := adapter.GetGroupLag(authz.With(posing.ctx(), team), &lagv1.GetGroupLagRequest{}); got.GetGroup() != fmt.Sprint(team) {
		t.Errorf("an adapter that calls as %v got %v, %v", team, got, err)
	}
	if _, err := adapter.GetGroupLag(posing.ctx(), &lagv1.GetGroupLagRequest{}); status.Code(err) != codes.Unauthenticated {
		t.Errorf("an adapter that calls as nobody got %v", err)
	}
}

func TestARotatedTokenTakesEffect(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	synctest.Test(t, func(t *testing.T) {
		save := func(text string) {
			must(t, os.WriteFile(path, []byte(text), 0o600))
			time.Sleep(authz.RereadInterval)
		}
		save("first\n")
		h := start(t, Config{Auth: authz.Config{Tokens: []authz.Token{{Caller: team, File: path}, {Caller: operator, Secret: "other"}}}}, echoCaller)
		h.withToken("first").wantCaller(team)

		save("\ufeff" + secret + " \r\n")
		h.withToken(secret).wantCaller(team)
		h.withToken("first").wantStranger("BAD_CREDENTIALS", "not one of")

		for _, revoking := range []string{"", secret + "\nsecond line"} {
			save(revoking)
			h.withToken(secret).wantStranger("BAD_CREDENTIALS", "not one of")
			h.withToken("").wantStranger("BAD_CREDENTIALS", "not one of")
			h.withToken("other").wantCaller(operator)
		}
		if log := h.log.String(); strings.Count(log, path) != 1 || strings.Contains(log, secret) {
			t.Errorf("want one line that names the file, got %s", log)
		}

		save("other")
		h.withToken("other").wantStranger("BAD_CREDENTIALS", "not one of")
	})
}

func TestAServerThatTrustsLoopbackRefusesOtherHostNames(t *testing.T) {
	local, public := start(t, Config{}, echoCaller), start(t, Config{Anonymous: true}, echoCaller)
	for host, loopback := range map[string]bool{
		"localhost": true, "LocalHost.:8080": true, "127.0.0.1:8080": true, "[::1]:8080": true, "[::1]": true,
		"lag.example:8080": false, "localhost.example": false, "127.0.0.1.example": false, "0.0.0.0": false,
	} {
		local.baseURL, public.baseURL = "http://"+host, "http://"+host // only the header: the connection is in memory
		public.wantCaller(anyone)
		if loopback {
			local.wantCaller(anyone)
		} else {
			local.get("/v1/lag").wantError(t, http.StatusForbidden, "HOST_NOT_LOOPBACK", host)
		}
	}
}
