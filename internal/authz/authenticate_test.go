package authz_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"testing"

	"github.com/lagquery/lagquery/internal/authz"
	"github.com/lagquery/lagquery/internal/authz/testpki"
)

var quiet = slog.New(slog.DiscardHandler)

func named(name string) authz.Caller { return authz.Unrestricted(name, authz.Admin) }

func bearer(token string) authz.Credentials {
	return authz.Credentials{Authorization: []string{"Bearer " + token}}
}

func authenticator(t *testing.T, known authz.Config, allowAnonymous bool, log *slog.Logger) *authz.Authenticator {
	t.Helper()
	a, err := authz.NewAuthenticator(known, allowAnonymous, log)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func wantCaller(t *testing.T, a *authz.Authenticator, given authz.Credentials, name string, refusal error) {
	t.Helper()
	caller, err := a.Identify(t.Context(), given)
	if caller.Name != name || !errors.Is(err, refusal) || err != nil && caller.SeesGroup("orders") {
		t.Errorf("got %+v and %v, want %q and %v", caller, err, name, refusal)
	}
	if name == authz.AnonymousName && caller.Role != authz.Read {
		t.Errorf("an anonymous caller has the role %q", caller.Role)
	}
}

func TestCredentialsNameTheirCaller(t *testing.T) {
	authority := testpki.NewAuthority(t)
	verified := func(commonName string, names ...string) *tls.ConnectionState {
		return &tls.ConnectionState{VerifiedChains: [][]*x509.Certificate{{authority.Issue(t, commonName, names...).Pair.Leaf, authority.Pair.Leaf}}}
	}
	known := authz.Config{
		Tokens: []authz.Token{{Caller: named("ci"), Secret: "ci-secret"}, {Caller: named("portal"), Secret: "portal-secret"}},
		Certificates: []authz.Certificate{
			{Caller: named("no subject")},
			{Caller: named("the authority"), Subject: authority.Pair.Leaf.Subject.CommonName},
			{Caller: named("argo"), Subject: "argo.example"},
			{Caller: named("mesh"), Subject: "spiffe://example/mesh"},
		},
	}
	headers := func(values ...string) authz.Credentials { return authz.Credentials{Authorization: values} }
	over := func(connection *tls.ConnectionState, values ...string) authz.Credentials {
		return authz.Credentials{TLS: connection, Authorization: values}
	}
	unverified := &tls.ConnectionState{PeerCertificates: verified("argo.example").VerifiedChains[0]}
	for name, c := range map[string]struct {
		given   authz.Credentials
		caller  string
		refusal error
		// anonymous is set where allowing anonymous callers lifts the refusal.
		anonymous bool
	}{
		"a token":                        {given: bearer("portal-secret"), caller: "portal"},
		"a scheme in lower case":         {given: headers("bearer  ci-secret "), caller: "ci"},
		"part of a token":                {given: bearer("ci-secre"), refusal: authz.ErrUnknownToken},
		"an empty token":                 {given: headers("Bearer"), refusal: authz.ErrUnknownToken},
		"another scheme":                 {given: headers("Basic ci-secret"), refusal: authz.ErrNotBearer},
		"two headers":                    {given: headers("Bearer ci-secret", "Bearer ci-secret"), refusal: authz.ErrNotBearer},
		"a common name":                  {given: over(verified("argo.example")), caller: "argo"},
		"a DNS name in upper case":       {given: over(verified("other", "ARGO.example")), caller: "argo"},
		"a URI":                          {given: over(verified("other", "spiffe://example/mesh")), caller: "mesh"},
		"a token and a certificate":      {given: over(verified("argo.example"), "Bearer ci-secret"), caller: "ci"},
		"a bad token and a certificate":  {given: over(verified("argo.example"), "Bearer wrong"), refusal: authz.ErrUnknownToken},
		"nothing":                        {refusal: authz.ErrNoCredentials, anonymous: true},
		"an unverified certificate":      {given: over(unverified), refusal: authz.ErrNoCredentials, anonymous: true},
		"a certificate with no name":     {given: over(verified("")), refusal: authz.ErrUnknownCertificate, anonymous: true},
		"a certificate with a near name": {given: over(verified("other", "spiffe://example/mesh/x")), refusal: authz.ErrUnknownCertificate, anonymous: true},
	} {
		t.Run(name, func(t *testing.T) {
			wantCaller(t, authenticator(t, known, false, quiet), c.given, c.caller, c.refusal)
			if c.anonymous {
				c.caller, c.refusal = authz.AnonymousName, nil
			}
			wantCaller(t, authenticator(t, known, true, quiet), c.given, c.caller, c.refusal)
		})
	}
}

func TestEveryoneIsAnonymousWhereNoCallerIsKnown(t *testing.T) {
	wantCaller(t, authenticator(t, authz.Config{}, false, quiet), bearer("any"), authz.AnonymousName, nil)
}

func TestACallerSeesOnlyItsScope(t *testing.T) {
	caller := authz.Caller{Clusters: []string{"prod"}, Groups: []string{"orders-*"}}
	if !caller.SeesCluster("prod") || !caller.SeesGroup("orders-eu") || caller.SeesCluster("orders-eu") || caller.SeesGroup("prod") {
		t.Errorf("%+v has the wrong scope", caller)
	}
	if nobody := authz.From(authz.With(t.Context(), authz.Caller{})); nobody.SeesCluster("prod") || nobody.SeesGroup("") {
		t.Errorf("%+v sees something", nobody)
	}
}

func TestACallFromInsideTheProcessMayOnlyRead(t *testing.T) {
	_, found := authz.Lookup(t.Context())
	if local := authz.From(t.Context()); found || local.Role != authz.Read || !local.SeesCluster("prod") || !local.SeesGroup("orders") {
		t.Errorf("found is %t, and the caller %+v", found, local)
	}
}
