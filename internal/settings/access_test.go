package settings

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/lagquery/lagquery/internal/authz"
	"github.com/lagquery/lagquery/internal/authz/testpki"
	"github.com/lagquery/lagquery/server"
)

func TestCallersAreReadWithTheirDefaults(t *testing.T) {
	path := writeFile(t, `tls: {cert_file: tls.crt, key_file: /keys/tls.key, client_ca_file: ca/ca.crt}
auth:
  tokens:
    - {name: ci, token: 0123, clusters: [prod], groups: ["a-*", b]}
    - {name: ops, token_file: ops, role: admin}
  certificates:
    - {name: portal, subject: "spiffe://example/portal"}
limits: {rate: 0.5, burst: 3, concurrency: 7}
cors_origins: ["https://Portal.example:443/", "http://localhost:3000"]
frame_origins: ["https://Portal.example:443/"]
`)
	dir := filepath.Dir(path)
	want := Access{
		TLS: server.TLSFiles{CertFile: filepath.Join(dir, "tls.crt"), KeyFile: "/keys/tls.key", ClientCAFile: filepath.Join(dir, "ca/ca.crt")},
		Auth: authz.Config{
			Tokens: []authz.Token{
				{Caller: authz.Caller{Name: "ci", Role: authz.Read, Clusters: []string{"prod"}, Groups: []string{"a-*", "b"}}, Secret: "0123"},
				{Caller: authz.Unrestricted("ops", authz.Admin), File: filepath.Join(dir, "ops")},
			},
			Certificates: []authz.Certificate{{Caller: authz.Unrestricted("portal", authz.Read), Subject: "spiffe://example/portal"}},
		},
		Limits:       server.Limits{Rate: 0.5, Burst: 3, Concurrency: 7},
		CORSOrigins:  []string{"https://portal.example", "http://localhost:3000"},
		FrameOrigins: []string{"https://portal.example"},
		TLSOrigin:    path + ":1: tls", AuthOrigin: path + ":3: auth",
	}
	got, err := load("--config", path)
	must(t, err)
	if diff := cmp.Diff(want, got.Access); diff != "" {
		t.Errorf("settings (-want +got):\n%s", diff)
	}
}

func TestMistakesAboutCallersStopStartUpWithoutQuotingSecrets(t *testing.T) {
	token := func(keys string) string { return "auth: {tokens: [{" + keys + "}]}" }
	ca := testpki.NewAuthority(t)
	own := ca.Issue(t, "server")
	files := func(cert, key, clients string) string {
		return fmt.Sprintf("tls: {cert_file: %q, key_file: %q, client_ca_file: %q}", cert, key, clients)
	}
	for _, tc := range [][2]string{
		{"auth: {tokens: []}", ":1: auth lists no caller"},
		{"auth: {tokens: [hunter2]}", ":1: expected lines of key: value"},
		{token("token: hunter2"), ":1: tokens: a caller has no name"},
		{token("name: anonymous, token: hunter2"), "choose another"},
		{token("name: a"), `"a" needs either token or token_file`},
		{token("name: a, token: hunter2, token_file: b"), "not both"},
		{token("name: a, token: hunter2é"), ":1: token: a token must be one line"},
		{token("name: a, token: *hunter2"), "put quotes around it"},
		{token("name: a, token:hunter2"), `:1: "token" must be followed by a colon and a space`},
		{token("name: a, token: hunter2, role: root"), "write read or admin"},
		{token("name: a, token: hunter2, groups: []"), ":1: groups is empty"},
		{token("name: a, token: hunter2, clusters: "), ":1: clusters is empty"},
		{token("name: a, token: hunter2, groups: b"), ":1: groups must be a list"},
		{token("name: a, token: hunter2, group: [b]"), "did you mean groups?"},
		{token("name: a, token: hunter2}, {name: b, token: hunter2"), `"a" and "b" have the same token`},
		{token("name: a, token_file: missing"), `:1: auth: tokens: token of "a": open `},
		{"tls: {key_file: '-----BEGIN PRIVATE KEY-----hunter2'}", ":1: key_file: it takes a path"},
		{"auth: {certificates: [{name: a, subject: 'O=Acme, CN = portal'}]}", "write the common name alone"},
		{"auth: {certificates: [{name: a}]}", `"a" has no subject`},
		{"auth: {certificates: [{name: a, subject: s}, {name: b, subject: s}]}", "two have the subject"},
		{"auth: {certificates: [{name: a, subject: s}]}", "set tls.client_ca_file"},
		{"tls: {cert_file: a}", ":1: tls needs both"},
		{files(own.CertFile, ca.KeyFile, ca.CertFile), "does not match"},
		{files(own.CertFile, "missing", ca.CertFile), ":1: tls: cert_file and key_file: open "},
		{files(own.CertFile, own.KeyFile, ca.KeyFile), ":1: tls: client_ca_file: " + ca.KeyFile + " has no certificate"},
		{"limits: {rate: 10/s}", "write calls a second"},
		{"limits: {rate: NaN}", "not a number"},
		{"limits: {rate: 0}", "above zero"},
		{"limits: {burst: 5}", "no effect without rate"},
		{`frame_origins: ["*"]`, "cannot be allowed to frame"},
		{`frame_origins: ["https://portal.example/lag"]`, "cannot be allowed to frame"},
		{"cors_origins: [portal.example]", "not an origin"},
		{`cors_origins: ["https://portal.example/lag"]`, "not an origin"},
	} {
		s, err := load("--config", writeFile(t, tc[0]))
		if err == nil {
			err = s.Access.checkFiles()
		}
		if err == nil || !strings.Contains(err.Error(), tc[1]) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", tc[0], err, tc[1])
		}
	}
}

func TestTheSecurityPagesExamplesAreValid(t *testing.T) {
	page, err := os.ReadFile("../../docs/security.md")
	must(t, err)
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(page, -1)
	if len(examples) == 0 {
		t.Fatal("the page has no example")
	}
	for _, example := range examples {
		if s, err := load("--config", writeFile(t, string(example[1]))); err != nil || s.Access.Auth.Empty() {
			t.Errorf("%s gives %+v, %v", example[1], s.Access, err)
		}
	}
}
