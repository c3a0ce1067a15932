package settings

import (
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/lagquery/lagquery/kafkaclient/security"
)

func wantWarning(t *testing.T, warnings []string, phrase string) {
	t.Helper()
	if all := strings.Join(warnings, "\n"); !strings.Contains(all, phrase) || strings.Contains(all, "hunter2") {
		t.Errorf("got the warnings %q, want %q", all, phrase)
	}
}

func TestCurlyQuotesAroundAnyValueOrKeyAreReadAsMeantAndNamed(t *testing.T) {
	const straight = `clusters: [{name: "prod", brokers: ["a:1"], tls: {ca_file: "/ca.pem"}}]
"linger": "5m"
auth: {tokens: [{name: "ci", token: a, role: "admin", clusters: ["prod"], groups: ["g-*"]}]}
slack: {signing_secret: a, groups: ["g-*"]}
metrics:
  groups:
    - "*"
alerts: [{group: "g-*", topic: "t", max_pending: "1"}]
`
	want, err := load("--config", writeFile(t, straight))
	if must(t, err); want.Warnings != nil {
		t.Errorf("straight quotes gave %q", want.Warnings)
	}
	for _, form := range []string{"“$1”", "‘$1’", "„$1“", `“$1"`, "\u200b$1"} {
		got, err := load("--config", writeFile(t, regexp.MustCompile(`"(.*?)"`).ReplaceAllString(straight, form)))
		must(t, err)
		if diff := cmp.Diff(inFirstRelease(want), inFirstRelease(got)); diff != "" || len(got.Warnings) != strings.Count(straight, `"`)/2 {
			t.Errorf("%s gave %q (-want +got):\n%s", form, got.Warnings, diff)
		}
		wantWarning(t, got.Warnings, ":3: groups has ")
	}
}

func TestWhatMayBeMeantIsKeptAndNamed(t *testing.T) {
	for written, kept := range map[string]string{`"“g”"`: "“g”", "“g, h”": "“g", "g–*": "g–*", "g\u00a0h": "g\u00a0h"} {
		s, err := load("--config", writeFile(t, "metrics: {groups: ["+written+"]}"))
		if must(t, err); s.Monitoring.Lag.Groups[0] != kept {
			t.Errorf("%s gave %q", written, s.Monitoring.Lag.Groups)
		}
		wantWarning(t, s.Warnings, "counts as part of it")
	}
	for written, warnings := range map[string]int{"“hunter2”": 1, `"“hunter2”"`: 0} {
		s, err := load("--config", writeFile(t, "clusters: [{name: a, brokers: [a:1], sasl: {mechanism: PLAIN, username: a, password: "+written+"}}]"))
		if must(t, err); s.Clusters[0].security[security.Password].Text != "“hunter2”" || len(s.Warnings) != warnings {
			t.Errorf("%s was changed, or gave %q", written, s.Warnings)
		}
		wantWarning(t, s.Warnings, "")
	}
}

func TestPastedTextThatBreaksTheYAMLIsNamedByItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"clusters:\n\u00a0\u00a0- name: a":                 "line 2 has a non-breaking space",
		"```yaml\nmcp: true\n```":                          "line 1 is the fence",
		"clusters:\n-\u00a0name: a":                        "line 2 has a non-breaking space",
		"mcp: true\nlinger:\u00a05s\n":                     "line 2 has a non-breaking space",
		"mcp: true\nmetrics: {groups: [*]}":                "line 2 has a value that starts with *",
		"alerts:\n- group: *-service":                      "line 2 has a value that starts with *",
		"clusters: [{name: a, brokers: 'a:1', ssl: true}]": "did you mean tls?",
		"metrics:\n  groups: [\"g-*”]\nmcp: true":          "line 2 opens a straight quote",
	} {
		wantRefusal(t, want, "--config", writeFile(t, text))
	}
}

func TestPastedFlagsAndVariablesAreReadAsMeantAndNamed(t *testing.T) {
	t.Setenv("LAGQUERY_KAFKA_CLIENT_ID", "“lag”")
	t.Setenv("lagquery_show_keys", "true")
	s, err := load("--brokers=“a:1,b:1”")
	if must(t, err); s.KafkaClientID != "lag" || strings.Join(s.Clusters[0].Brokers, " ") != "a:1 b:1" || s.ShowKeys {
		t.Errorf("got %+v", s)
	}
	for _, want := range []string{"--brokers has a curly quote", "LAGQUERY_KAFKA_CLIENT_ID has a curly quote", "did you mean LAGQUERY_SHOW_KEYS?"} {
		wantWarning(t, s.Warnings, want)
	}
}

func TestAPropertiesFilesWarningsComeWithTheErrorThatTheyExplain(t *testing.T) {
	path := writeFile(t, "BOOTSTRAP_SERVERS=a:1")
	for _, arg := range []string{"--kafka-properties=" + path, "--config=" + writeFile(t, "clusters: [{name: a, properties_file: '"+path+"'}]")} {
		wantRefusal(t, "has no bootstrap.servers", arg)
		s, _ := load(arg)
		wantWarning(t, s.Warnings, "did you mean bootstrap.servers?")
	}
}
