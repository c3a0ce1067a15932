package authz_test

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/lagquery/lagquery/internal/authz"
	"github.com/lagquery/lagquery/internal/authz/testissuer"
)

type (
	claims = testissuer.Claims
	globs  = map[string][]string
)

func rule(name string, wanted globs) authz.Rule {
	return authz.Rule{Caller: named(name), Claims: wanted}
}

// trusting lets in all of the issuer's tokens as "ci", unless it is given rules.
func trusting(issuer *testissuer.Issuer, rules ...authz.Rule) authz.Issuer {
	if len(rules) == 0 {
		rules = []authz.Rule{rule("ci", globs{"sub": {"*"}})}
	}
	return authz.Issuer{URL: issuer.URL, Audience: testissuer.Audience, CAFile: issuer.CAFile, TokenFile: issuer.TokenFile, Rules: rules}
}

func withIssuers(issuers ...authz.Issuer) authz.Config {
	return authz.Config{Tokens: []authz.Token{{Caller: named("static"), Secret: "static"}}, Issuers: issuers}
}

func wantRefusal(t *testing.T, a *authz.Authenticator, token, phrase string) {
	t.Helper()
	caller, err := a.Identify(t.Context(), bearer(token))
	if err == nil || caller.SeesGroup("orders") || errors.Is(err, authz.ErrIssuerUnavailable) || !strings.Contains(err.Error(), phrase) {
		t.Fatalf("got %+v and %v, want a refusal with %q", caller, err, phrase)
	}
	for part := range strings.SplitSeq(token, ".") {
		if len(part) > 5 && strings.Contains(err.Error(), part) {
			t.Errorf("the refusal quotes the token: %v", err)
		}
	}
}

func TestOnlyAValidIdentityTokenGetsIn(t *testing.T) {
	issuer, stranger := testissuer.Start(t), testissuer.Start(t)
	a := authenticator(t, withIssuers(trusting(issuer)), true, quiet)
	in := func(d time.Duration) int64 { return time.Now().Add(d).Unix() }
	for _, good := range []claims{nil, {"aud": []string{"other", testissuer.Audience}}, {"nbf": in(30 * time.Second)}} {
		wantCaller(t, a, bearer(issuer.Token(good)), "ci", nil)
	}
	wantCaller(t, a, bearer("static"), "static", nil)

	parts, key := strings.Split(issuer.Token(nil), "."), issuer.Key()
	header := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) + "." }
	public, err := x509.MarshalPKIXPublicKey(key.Public().Key)
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct{ token, phrase string }{
		"another audience":          {issuer.Token(claims{"aud": "vault"}), `for the audience ["vault"]: ask the issuer for one with the audience "lagquery"`},
		"no audience":               {issuer.Token(claims{"aud": nil}), "audience"},
		"expired":                   {issuer.Token(claims{"exp": in(-2 * time.Second)}), `of "someone" expired at`},
		"no expiry":                 {issuer.Token(claims{"exp": nil}), "no exp claim"},
		"valid in two minutes":      {issuer.Token(claims{"nbf": in(2 * time.Minute)}), "not valid before"},
		"valid in half an hour":     {issuer.Token(claims{"nbf": in(30 * time.Minute)}), "not valid before"},
		"alg none":                  {header(`{"alg":"none"}`) + parts[1] + ".", "must be signed"},
		"HS256 with the public key": {issuer.Sign(jose.HS256, jose.JSONWebKey{Key: public, KeyID: key.KeyID}, nil), "must be signed"},
		"no signature":              {parts[0] + "." + parts[1] + ".", "not signed by"},
		"changed claims":            {parts[0] + "." + strings.Split(issuer.Token(claims{"sub": "root"}), ".")[1] + "." + parts[2], "not signed by"},
		"another's key":             {issuer.Sign(jose.RS256, stranger.Key(), nil), "not signed by"},
		"another's key, under ours": {issuer.Sign(jose.RS256, jose.JSONWebKey{Key: stranger.Key().Key, KeyID: key.KeyID}, nil), "not signed by"},
		"a header that names keys":  {header(`{"alg":"RS256","jku":"`+stranger.URL+`/keys"}`) + parts[1] + "." + parts[2], "not signed by"},
		"another issuer":            {stranger.Token(nil), "not an issuer in"},
		"an issuer like ours":       {issuer.Token(claims{"iss": issuer.URL + "/"}), "not an issuer in"},
		"no JWT":                    {"a-static-secret", "not one of"},
		"too long":                  {issuer.Token(claims{"padding": strings.Repeat("x", 64<<10)}), "64 KiB"},
	} {
		t.Run(name, func(t *testing.T) { wantRefusal(t, a, c.token, c.phrase) })
	}
	if stranger.Requests() > 0 {
		t.Error("an issuer outside the settings was contacted")
	}
}

func TestTheFirstRuleThatMatchesNamesTheCaller(t *testing.T) {
	issuer := testissuer.Start(t)
	a := authenticator(t, withIssuers(trusting(issuer,
		rule("main", globs{"repository": {"acme/orders"}, "sub": {"repo:acme/orders:ref:refs/heads/main"}}),
		rule("acme", globs{"repository": {"acme/*", "acme-labs/*"}}),
		rule("account", globs{"sub": {"system:serviceaccount:shop:*"}}),
		rule("nested", globs{"kubernetes.io.namespace": {"prod"}, "kubernetes.io.serviceaccount.name": {"keda"}}),
		rule("group", globs{"groups": {"/sre"}}),
		rule("role", globs{"realm_access.roles": {"oncall"}}),
		rule("url", globs{"https://example.com/Team": {"Data"}}),
		rule("typed", globs{"email_verified": {"true"}, "id": {"9007199254740993"}}),
		rule("any team", globs{"team": {"*"}}),
	)), false, quiet)
	pod := func(namespace string) claims {
		return claims{"kubernetes.io": claims{"namespace": namespace, "serviceaccount": claims{"name": "keda"}}}
	}
	for _, c := range []struct {
		claims claims
		want   string
	}{
		{claims{"repository": "acme/orders", "sub": "repo:acme/orders:ref:refs/heads/main"}, "main"},
		{claims{"repository": "acme/orders", "sub": "repo:acme/orders:pull_request"}, "acme"},
		{claims{"repository": "acme-labs/x"}, "acme"},
		{claims{"repository": "acme-evil/orders"}, ""},
		{claims{"Repository": "acme/orders"}, ""},
		{claims{"sub": "system:serviceaccount:shop:deployer"}, "account"},
		{claims{"sub": "system:serviceaccount:shop-2:deployer"}, ""},
		{pod("prod"), "nested"},
		{pod("dev"), ""},
		{claims{"groups": []string{"/dev", "/sre"}}, "group"},
		{claims{"groups": []string{"/dev", "/sre/interns"}}, ""},
		{claims{"realm_access": claims{"roles": []string{"oncall"}}}, "role"},
		{claims{"https://example.com/Team": "Data"}, "url"},
		{claims{"email_verified": true, "id": json.Number("9007199254740993")}, "typed"},
		{claims{"email_verified": "true", "id": "9007199254740993"}, "typed"},
		{claims{"email_verified": true, "id": json.Number("9007199254740992")}, ""},
		{claims{"email_verified": false, "id": "9007199254740993"}, ""},
		{claims{"team": "x"}, "any team"},
		{claims{"team": []string{}}, ""},
		{claims{"team": claims{"a": "b"}}, ""},
		{claims{"team": json.RawMessage("null")}, ""},
	} {
		caller, err := a.Identify(t.Context(), bearer(issuer.Token(c.claims)))
		if caller.Name != c.want || c.want == "" && (err == nil || !strings.Contains(err.Error(), "match no rule")) {
			t.Errorf("%v: got %q and %v, want %q", c.claims, caller.Name, err, c.want)
		}
	}
}

func TestEachIssuerAndAudienceHasItsOwnRules(t *testing.T) {
	one, other := testissuer.Start(t), testissuer.Start(t)
	portal := trusting(one, rule("portal", globs{"sub": {"*"}}))
	portal.Audience = "portal"
	a := authenticator(t, withIssuers(trusting(one), portal, trusting(other, rule("other", globs{"sub": {"robot"}}))), false, quiet)
	wantCaller(t, a, bearer(one.Token(nil)), "ci", nil)
	wantCaller(t, a, bearer(one.Token(claims{"aud": "portal"})), "portal", nil)
	wantCaller(t, a, bearer(other.Token(claims{"sub": "robot"})), "other", nil)
	wantRefusal(t, a, other.Token(nil), "match no rule")
	wantRefusal(t, a, other.Token(claims{"iss": one.URL}), "not signed by")
}

func TestARuleThatLetsInEveryoneMustSaySo(t *testing.T) {
	const gitHub, own = "https://token.actions.githubusercontent.com", "https://sso.example.com"
	for _, c := range []struct {
		issuer string
		claims globs
		passes bool
	}{
		{own, nil, false},
		{own, globs{"iss": {own}, "aud": {"lagquery"}}, false},
		{own, globs{"environment": {"prod"}}, true},
		{gitHub, globs{"environment": {"prod"}, "ref": {"refs/heads/main"}}, false},
		{gitHub, globs{"environment": {"prod"}, "repository_owner": {"acme"}}, true},
		{gitHub, globs{"sub": {"*"}}, true},
		{gitHub, globs{"sub": {"repo:acme/*:ref:refs/heads/main"}}, true},
		{gitHub, globs{"sub": {"repository_owner:acme:*"}}, true},
		{gitHub, globs{"sub": {"repo:*:ref:refs/heads/main"}}, false},
		{gitHub, globs{"repository": {"acme/*"}}, true},
		{gitHub, globs{"repository": {"acme*"}}, false},
		{gitHub, globs{"repository": {"acme/orders", "*/orders"}}, false},
		{gitHub, globs{"repository": {"*/orders"}, "repository_owner_id": {"42"}}, true},
		{gitHub, globs{"actor": {"octocat"}}, false},
		{gitHub, globs{"job_workflow_ref": {"acme/ci/.github/workflows/deploy.yml@*"}}, false},
	} {
		if err := rule("r", c.claims).Check(c.issuer); (err == nil) != c.passes {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
