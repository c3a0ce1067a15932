package settings

import (
	"strings"
	"testing"
)

func TestSecretsThatYAMLOrAShellWouldMisreadAreRefusedUnquoted(t *testing.T) {
	const sasl = "clusters:\n- name: a\n  brokers: [a:1]\n  sasl:"
	for _, tc := range [][2]string{
		{"auth:\n  tokens:\n  - name: a\n    token: ${hunter2}", ":4: token: variables and commands are not expanded"},
		{"auth: {tokens: [{name: a, token: $(cat hunter2)}]}", "with token_file"},
		{"auth: {tokens: [{name: a, token: $DEPLOY_TOKEN}]}", "with token_file"},
		{"slack:\n  signing_secret: ${hunter2}", "with signing_secret_file"},
		{"slack:\n  app_token: xapp-${hunter2}", "with app_token_file"},
		{sasl + "\n    password: ${hunter2}", "with password_file"},
		{sasl + "\n    client_secret: $(hunter2)", "with client_secret_file"},
		{sasl + " {mechanism: PLAIN, username: u, password: Xy7,hunter2}", ":4: an unknown key has no value: put quotes around a value with a comma"},
		{"auth: {tokens: [{name: a, token: Xy7,hunter2==}]}", "a value with a comma"},
		{sasl + "\n    password: !hunter2", ":5: a value starts with !, which YAML takes for a tag: put quotes"},
		{sasl + "\n    password: !!hunter2 tail", "starts with !"},
	} {
		if _, err := load("--config", writeFile(t, tc[0])); err == nil || !strings.Contains(err.Error(), tc[1]) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", tc[0], err, tc[1])
		}
	}
	for _, password := range []string{`"!a,b"`, "!!str 0123", "pa$$word", "$ConnectionString"} {
		if _, err := load("--config", writeFile(t, sasl+" {mechanism: PLAIN, username: $ConnectionString, password: "+password+"}")); err != nil {
			t.Errorf("%s: %v", password, err)
		}
	}
}

func TestATokenThatIsStillATemplateIsNamed(t *testing.T) {
	s, err := load("--config", writeFile(t, `auth: {tokens: [{name: a, token: "{{ .Values.hunter2 }}"}]}`))
	if got := strings.Join(s.Warnings, "\n"); err != nil || !strings.Contains(got, ":1: token looks like a template") || strings.Contains(got, "hunter2") {
		t.Errorf("got %q and %v", got, err)
	}
}
