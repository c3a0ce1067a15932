package server

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/authz"
	"github.com/lagquery/lagquery/internal/authz/testissuer"
)

// withIssuer takes all of the issuer's tokens for the team's, beside twoTokens.
func withIssuer(issuer *testissuer.Issuer) authz.Config {
	rules := []authz.Rule{{Caller: team, Claims: map[string][]string{"sub": {"*"}}}}
	return authz.Config{Tokens: twoTokens.Tokens, Issuers: []authz.Issuer{{URL: issuer.URL, Audience: testissuer.Audience, Rules: rules}}}
}

func teamMember(subject string) authz.Caller {
	member := team
	member.TokenSubject = subject
	return member
}

func expiringIn(d time.Duration) testissuer.Claims {
	return testissuer.Claims{"exp": time.Now().Add(d).Unix()}
}

func TestTheLogNamesTheRuleAndSubjectButNoIdentityToken(t *testing.T) {
	issuer := testissuer.Start(t)
	h := start(t, Config{Auth: withIssuer(issuer)}, echoCaller)
	good, bad := issuer.Token(testissuer.Claims{"sub": "job-1"}), issuer.Token(testissuer.Claims{"sub": "job-2", "aud": "vault"})
	h.withToken(good).wantCaller(teamMember("job-1"))
	h.withToken(bad).wantStranger("BAD_CREDENTIALS", "audience")
	log := h.log.String()
	if strings.Count(log, `"caller":"équipe","subject":"job-1"`) != 2 || strings.Count(log, "job-2") != 2 || strings.Contains(log, "eyJ") {
		t.Errorf("the log is %s", log)
	}
}

func TestAnIssuerThatIsDownIsNoWrongToken(t *testing.T) {
	issuer := testissuer.Start(t)
	issuer.SetDown(true)
	synctest.Test(t, func(t *testing.T) {
		h, token, began := start(t, Config{Auth: withIssuer(issuer)}, echoCaller), issuer.Token(nil), time.Now()
		h.withToken(secret).wantCaller(team)
		for range 2 * freeMistakes {
			refused := h.withToken(token).get("/v1/lag")
			if refused.status != http.StatusServiceUnavailable || refused.Details[0].Reason != "ISSUER_UNAVAILABLE" {
				t.Fatalf("got %d %s", refused.status, refused.text)
			}
			if _, err := h.api.GetGroupLag(h.withToken(token).ctx(), &lagv1.GetGroupLagRequest{}); status.Code(err) != codes.Unavailable || refused.header.Get("Retry-After") != "5" {
				t.Fatalf("gRPC: %v; HTTP: %v", err, refused.header)
			}
		}
		h.callHook(`"group":"g","token":"`+token+`"`).wantLine(t, http.StatusServiceUnavailable, "issuer")
		if ready := h.get("/readyz"); ready.status != http.StatusOK || time.Since(began) != 0 {
			t.Errorf("after %v, /readyz has %d", time.Since(began), ready.status)
		}
		issuer.SetDown(false)
		time.Sleep(authz.IssuerRetryInterval)
		h.withToken(token).wantCaller(teamMember("someone"))
	})
}

func TestAStreamEndsWhenItsIdentityTokenExpires(t *testing.T) {
	issuer := testissuer.Start(t)
	synctest.Test(t, func(t *testing.T) {
		const life = authz.KeyRefreshInterval + time.Minute
		h, began := startTicking(t, Config{Auth: withIssuer(issuer)}).withToken(issuer.Token(expiringIn(life))), time.Now()
		streams := h.watchEveryWay(h.ctx(), time.Hour)
		issuer.SetDown(true) // which must not end them sooner
		if wantNext(t, streams, codes.Unauthenticated); time.Since(began) < life || time.Since(began) > life+authz.RereadInterval {
			t.Errorf("they ended after %v", time.Since(began))
		}
	})
}

// A CI job's token may last five minutes, and its gate ten.
func TestAWaitingCallOutlastsItsIdentityToken(t *testing.T) {
	issuer := testissuer.Start(t)
	synctest.Test(t, func(t *testing.T) {
		h := start(t, Config{Auth: withIssuer(issuer)}, answerAfter(10*time.Minute)).withToken(issuer.Token(expiringIn(5 * time.Minute)))
		wantBothAnswered(t, h.callBoth())
		h.wantStranger("BAD_CREDENTIALS", "expired")
	})
}

func TestEachSubjectHasItsOwnLimits(t *testing.T) {
	issuer := testissuer.Start(t)
	synctest.Test(t, func(t *testing.T) {
		h := start(t, Config{Auth: withIssuer(issuer), Limits: Limits{Rate: 0.25, Burst: 2}}, echoCaller)
		h.withToken(issuer.Token(testissuer.Claims{"sub": "a"})).wantCaller(teamMember("a"))
		h.withToken(issuer.Token(testissuer.Claims{"sub": "a", "jti": "another token"})).wantExhausted("RATE_LIMITED", "4")
		h.withToken(issuer.Token(testissuer.Claims{"sub": "b"})).wantCaller(teamMember("b"))
	})
}
