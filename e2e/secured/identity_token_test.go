package secured

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/lagquery/lagquery/internal/authz/testissuer"
	"github.com/lagquery/lagquery/internal/testkafka"
)

const identitySettings = `clusters: [{name: prod, brokers: %q, allow_reset: true, %s}]
auth:
  oidc:
    - issuer: %s
      audience: lagquery
      rules:
        - {name: deploys, claims: {repository: acme/billing}, groups: [%q]}
    - issuer: %s
      audience: lagquery
      ca_file: %q
      token_file: %q
      rules:
        - {name: operators, claims: {kubernetes.io: {namespace: ops}}, role: admin}
`

func TestAJobGatesWithAnIdentityToken(t *testing.T) {
	f := startFake(t, true)
	tryIdentityTokens(t, f.folder, f.broker, group)
}

// tryIdentityTokens takes a group that is behind, and leaves it caught up.
func tryIdentityTokens(t *testing.T, f folder, broker, group string) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	ci, kubernetes := testissuer.Start(t), testissuer.StartLikeKubernetes(t)
	settings := f.write(t, "identities.yaml", fmt.Sprintf(identitySettings,
		broker, login("SCRAM-SHA-512", "app", password), ci.URL, group, kubernetes.URL, kubernetes.CAFile, kubernetes.TokenFile))
	ci.SetDown(true)
	server, err := testkafka.StartProcess(command(ctx, "serve", "--config", settings, "--log-level=debug", "--http-addr=127.0.0.1:0", "--grpc-addr=127.0.0.1:0"))
	must(t, err)
	defer server.Kill()
	line, err := server.AwaitLine(ctx, `"msg":"listening"`)
	must(t, err)
	var listening struct{ GRPC string }
	must(t, json.Unmarshal([]byte(line), &listening))
	run := func(token string, code int, phrase string, args ...string) {
		t.Helper()
		cmd := exec.CommandContext(ctx, binary, append(args, "--server", listening.GRPC)...)
		cmd.Env = []string{"LAGQUERY_TOKEN_FILE=" + f.write(t, "identity.token", token)}
		if output, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != code || !strings.Contains(string(output), phrase) {
			t.Errorf("%v: got %v, want exit %d with %q:\n%s", args, err, code, phrase, output)
		}
	}

	job := ci.Token(testissuer.Claims{"sub": "repo:acme/billing:ref:refs/heads/main", "repository": "acme/billing"})
	run(job, 3, "cannot be checked now", "wait", group, "--timeout=0s")
	ci.SetDown(false)
	run(job, 1, "BEHIND", "wait", group, "--timeout=0s")
	run(job, 2, "may not ask about", "wait", "another-group")
	run(ci.Token(testissuer.Claims{"repository": "other/billing"}), 2, "match no rule", "wait", group)

	reset := []string{"reset", group, "--all-topics", "--to-latest", "--execute", "--force"}
	run(job, 2, "needs the admin role", reset...)
	run(kubernetes.Token(testissuer.Claims{"sub": "system:serviceaccount:ops:runbook", "kubernetes.io": testissuer.Claims{"namespace": "ops"}}), 0, "To undo it", reset...)
	run(job, 0, "caught up", "wait", group, "--timeout=1m")

	server.Kill() // so that its log is whole
	wantText(t, server.Log(), `"msg":"resetting offsets","caller":"operators","subject":"system:serviceaccount:ops:runbook"`,
		`"caller":"deploys","subject":"repo:acme/billing:ref:refs/heads/main"`)
	if strings.Contains(server.Log(), "eyJ") {
		t.Errorf("a token is in the log:\n%s", server.Log())
	}
}
