package settings

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/lagquery/lagquery/server/slack"
)

func TestSlackIsReadWithAllClustersByDefault(t *testing.T) {
	path := writeFile(t, `slack: {signing_secret: 0123, app_token_file: token, groups: ["a-*", b]}`)
	want := slack.Config{
		SigningSecret: slack.Secret{Value: "0123"}, AppToken: slack.Secret{File: filepath.Join(filepath.Dir(path), "token")},
		Clusters: []string{"*"}, Groups: []string{"a-*", "b"},
	}
	got, err := load("--config", path)
	must(t, err)
	if diff := cmp.Diff(want, got.Access.Slack); diff != "" {
		t.Errorf("settings (-want +got):\n%s", diff)
	}
}

func TestMistakesAboutSlackStopStartUpWithoutQuotingSecrets(t *testing.T) {
	for keys, phrase := range map[string]string{
		"signing_secret: hunter2":                            ":1: slack needs groups",
		"signing_secret: hunter2, groups: []":                ":1: slack needs groups",
		"signing_secret: hunter2, groups: a":                 "groups must be a list",
		"signing_secret: hunter2, groups: [a], clusters: []": "clusters is empty",
		"groups: [a]": "slack needs signing_secret or",
		"signing_secret: hunter2, signing_secret_file: b, groups: [a]": "both signing_secret and signing_secret_file",
		"app_token: xapp-hunter2, app_token_file: b, groups: [a]":      "both app_token and app_token_file",
		`signing_secret: "", groups: [a]`:                              "signing_secret: a token must be one line",
		"signing_secret_file: missing, groups: [a]":                    ":1: slack: signing secret: open ",
		"app_token: xoxb-hunter2, groups: [a]":                         ":1: slack: app token: it must start with xapp-",
	} {
		s, err := load("--config", writeFile(t, "slack: {"+keys+"}"))
		if err == nil {
			err = s.Access.checkFiles()
		}
		if err == nil || !strings.Contains(err.Error(), phrase) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", keys, err, phrase)
		}
	}
}

func TestTheSlackPagesExampleIsValid(t *testing.T) {
	page, err := os.ReadFile("../../docs/slack.md")
	must(t, err)
	example := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(page)[1]
	if s, err := load("--config", writeFile(t, string(example))); err != nil || !s.Access.Slack.AppToken.IsSet() {
		t.Errorf("the example gives %+v, %v", s.Access.Slack, err)
	}
}
