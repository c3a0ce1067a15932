package server

import (
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/authz"
	"github.com/lagquery/lagquery/internal/authz/testpki"
)

func startWithTLS(t *testing.T, ca testpki.Identity) (*harness, TLSFiles) {
	own := ca.Issue(t, "server")
	files := TLSFiles{CertFile: own.CertFile, KeyFile: own.KeyFile, ClientCAFile: ca.CertFile}
	known := authz.Config{Tokens: twoTokens.Tokens, Certificates: []authz.Certificate{
		{Caller: team, Subject: "team.example"}, {Caller: operator, Subject: "spiffe://example/operator"},
	}}
	return start(t, Config{TLS: files, Auth: known}, echoCaller), files
}

func (h *harness) wantNoConnection() {
	h.t.Helper()
	_, err := h.api.GetGroupLag(h.ctx(), &lagv1.GetGroupLagRequest{})
	if overHTTP := h.get("/healthz"); overHTTP.status != 0 || status.Code(err) != codes.Unavailable {
		h.t.Errorf("HTTP: %d %s; gRPC: %v", overHTTP.status, overHTTP.text, err)
	}
}

func TestAVerifiedCertificateNamesItsCaller(t *testing.T) {
	ca := testpki.NewAuthority(t)
	h, _ := startWithTLS(t, ca)
	as := func(client testpki.Identity) *harness { return h.connected(ca.ClientConfig(client)) }

	byName := as(ca.Issue(t, "team.example"))
	byName.wantCaller(team)
	byName.withToken("other").wantCaller(operator)
	byName.withToken("wrong").wantStranger("BAD_CREDENTIALS", "token")
	as(ca.Issue(t, "", "x.example", "Team.example")).wantCaller(team)
	as(ca.Issue(t, "x", "spiffe://example/operator")).wantCaller(operator)
	as(ca.Issue(t, "x", "spiffe://example/operator2", "*.example")).wantStranger("BAD_CREDENTIALS", "auth.certificates")
	as(testpki.Identity{}).wantStranger("NO_CREDENTIALS", "required")
	as(testpki.Identity{}).withToken(secret).wantCaller(team)
	as(testpki.NewAuthority(t).Issue(t, "team.example")).wantNoConnection()
}

func TestRotatedCertificatesTakeEffect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		replace := func(path, with string) {
			must(t, os.Rename(with, path))
			time.Sleep(authz.RereadInterval)
		}
		old, next := testpki.NewAuthority(t), testpki.NewAuthority(t)
		oldClient, nextClient, nextServer := old.Issue(t, "team.example"), next.Issue(t, "team.example"), next.Issue(t, "server")
		h, files := startWithTLS(t, old)

		replace(files.CertFile, nextServer.CertFile) // without its key so far
		h.connected(old.ClientConfig(oldClient)).wantCaller(team)
		if !strings.Contains(h.log.String(), files.KeyFile) {
			t.Errorf("the log does not name the file: %s", h.log.String())
		}

		replace(files.KeyFile, nextServer.KeyFile)
		h.connected(next.ClientConfig(oldClient)).wantCaller(team)

		replace(files.ClientCAFile, next.CertFile)
		h.connected(next.ClientConfig(nextClient)).wantCaller(team)
		h.connected(next.ClientConfig(oldClient)).wantNoConnection()
	})
}

func TestAnExpiredCertificateIsLoggedAndDoesNotReplaceAValidOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		expired := testpki.NewAuthority(t).Issue(t, "server")
		time.Sleep(2 * time.Hour)
		ca := testpki.NewAuthority(t)
		h, files := startWithTLS(t, ca)
		must(t, files.Expired())
		must(t, os.Rename(expired.CertFile, files.CertFile))
		must(t, os.Rename(expired.KeyFile, files.KeyFile))
		time.Sleep(authz.RereadInterval)
		h.connected(ca.ClientConfig(ca.Issue(t, "team.example"))).wantCaller(team)
		if files.Expired() == nil || files.Check() != nil || !strings.Contains(h.log.String(), "expired at 2000-01-01T01:00:00Z") {
			t.Errorf("expired: %v; check: %v; log: %s", files.Expired(), files.Check(), h.log.String())
		}
	})
}
