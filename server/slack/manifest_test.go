package slack

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	slackgo "github.com/slack-go/slack"
	"go.yaml.in/yaml/v3"
)

func TestTheAppManifestsFitSlacksSchemaAndAskOnlyForCommands(t *testing.T) {
	for file, url := range map[string]string{"manifest-http.yaml": "https://lagquery.example.com" + Path, "manifest-socket-mode.yaml": ""} {
		text, err := os.ReadFile("../../deploy/slack/" + file)
		must(t, err)
		var app slackgo.Manifest
		decoder := yaml.NewDecoder(bytes.NewReader(text))
		decoder.KnownFields(true)
		must(t, decoder.Decode(&app))

		command := app.Features.SlashCommands[0]
		if command.Command != "/lag" || command.Url != url || app.Settings.SocketModeEnabled != (url == "") {
			t.Errorf("%s: %+v with %+v", file, command, app.Settings)
		}
		if scopes := app.OAuthConfig.Scopes; !slices.Equal(scopes.Bot, []string{"commands"}) || len(scopes.User) > 0 {
			t.Errorf("%s asks for %+v", file, scopes)
		}
		for limit, value := range map[int]string{
			35: app.Display.Name, 140: app.Display.Description, 80: app.Features.BotUser.DisplayName, 2000: command.Description, 1000: command.UsageHint,
		} {
			if value == "" || len(value) > limit {
				t.Errorf("%s: %q must have 1 to %d characters", file, value, limit)
			}
		}
		for _, verb := range verbs[1:] {
			if !strings.Contains(command.UsageHint, verb) {
				t.Errorf("%s: the hint leaves out %s", file, verb)
			}
		}
	}
}
