package settings

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/lagquery/lagquery/internal/authz"
)

func TestClaimsKeepTheirCaseDotsAndDigits(t *testing.T) {
	path := writeFile(t, `auth:
  oidc:
    - rules:
        - {name: orders-ci, claims: {repository: acme/orders}, role: read, groups: ["orders-*"]}
      issuer: https://token.actions.githubusercontent.com
      audience: lagquery
    - issuer: https://sso.example.com/realms/Acme/
      audience: lagquery
      ca_file: ca.crt
      token_file: /run/token
      rules:
        - name: ops
          role: admin
          claims:
            sub: system:serviceaccount:shop:*
            kubernetes.io: {namespace: shop, serviceaccount: {name: [keda, argo]}}
            https://example.com/Team: Data
            cognito:groups: sre
            emailVerified: True
            id: 09007199254740993
`)
	want := []authz.Issuer{
		{URL: "https://token.actions.githubusercontent.com", Audience: "lagquery", Rules: []authz.Rule{{
			Caller: authz.Caller{Name: "orders-ci", Role: authz.Read, Clusters: []string{"*"}, Groups: []string{"orders-*"}},
			Claims: map[string][]string{"repository": {"acme/orders"}},
		}}},
		{URL: "https://sso.example.com/realms/Acme/", Audience: "lagquery", CAFile: filepath.Join(filepath.Dir(path), "ca.crt"), TokenFile: "/run/token", Rules: []authz.Rule{{
			Caller: authz.Unrestricted("ops", authz.Admin),
			Claims: map[string][]string{
				"sub": {"system:serviceaccount:shop:*"}, "kubernetes.io.namespace": {"shop"}, "kubernetes.io.serviceaccount.name": {"keda", "argo"},
				"https://example.com/Team": {"Data"}, "cognito:groups": {"sre"}, "emailVerified": {"true"}, "id": {"09007199254740993"},
			},
		}}},
	}
	got, err := load("--config", path)
	must(t, err)
	if diff := cmp.Diff(want, got.Access.Auth.Issuers); diff != "" {
		t.Errorf("issuers (-want +got):\n%s", diff)
	}
}

// No issuer is contacted.
func TestMistakesAboutIssuersStopStartUp(t *testing.T) {
	const (
		own   = "issuer: 'https://sso.example.com', audience: a"
		rules = ", rules: [{name: r, claims: {sub: s}}]"
	)
	claims := func(text string) string { return own + ", rules: [{name: r, claims: " + text + "}]" }
	for _, tc := range [][2]string{
		{"audience: a" + rules, "has no issuer"},
		{"issuer: 'https://sso.example.com'" + rules, "has no audience"},
		{"issuer: 'https://sso.example.com', audience: '*'" + rules, "takes no glob"},
		{own, "has no rules"},
		{own + rules + "}, {" + own + rules, "listed twice"},
		{"issuer: sso.example.com", "as the iss claim"},
		{"issuer: 'https://me:hunter2@sso.example.com'", "as the iss claim"},
		{"issuer: 'http://sso.example.com'", "must start with https://"},
		{"issuer: 'https://sso.example.com/.well-known/openid-configuration'", "must end before"},
		{own + rules + ", ca_file: missing", "auth: oidc: https://sso.example.com: ca_file: open "},
		{own + rules + ", token_file: missing", "token_file: open "},
		{own + ", rules: [{name: r}]", `:1: rules: "r" has no claims`},
		{own + ", rules: [{claims: {sub: s}}]", "has no name"},
		{own + ", rules: [{name: r, claims: {sub: s}, clusters: [prod]}]", `no cluster matches "prod"`},
		{"issuer: 'https://token.actions.githubusercontent.com', audience: a, rules: [{name: r, claims: {ref: main}}]", "any repository on GitHub"},
		{claims("{}"), `write claims: {sub: "*"}`},
		{claims("[sub]"), "takes lines of name: value"},
		{claims("{repository:acme/orders}"), "has no value"},
		{claims("{sub: s, groups: []}"), "groups has no value"},
		{claims("{sub: s, kubernetes.io: {}}"), "kubernetes.io has no value"},
		{claims("{sub: ''}"), "is blank"},
		{claims("{sub: [[a]]}"), "takes one value"},
		{claims("{a.b: c, a: {b: d}}"), "a.b is set twice"},
		{claims("&loop {a: *loop}"), "levels deep"},
		{claims("{id: 1.2345678e+07}"), "in quotes"},
	} {
		s, err := load("--brokers=127.0.0.1:1", "--config", writeFile(t, "auth: {oidc: [{"+tc[0]+"}]}"))
		if err == nil {
			err = s.CheckForServing()
		}
		if err == nil || !strings.Contains(err.Error(), tc[1]) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", tc[0], err, tc[1])
		}
	}
}
