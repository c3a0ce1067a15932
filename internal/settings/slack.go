package settings

import (
	"go.yaml.in/yaml/v3"

	"github.com/lagquery/lagquery/server/slack"
)

func (f *settingsFile) readSlack(key string, node *yaml.Node) error {
	cfg := &f.access.Slack
	cfg.Clusters, f.access.SlackOrigin = []string{"*"}, f.placeOf(key, node)
	keys := readers{"clusters": f.globsInto(&cfg.Clusters), "groups": f.listInto(&cfg.Groups, parseName)}
	secrets := map[string]*slack.Secret{"signing_secret": &cfg.SigningSecret, "app_token": &cfg.AppToken}
	for name, secret := range secrets {
		keys[name+"_file"] = f.pathInto(&secret.File)
		keys[name] = f.tokenInto(&secret.Value)
	}
	if err := f.readMapping(node, keys); err != nil {
		return err
	}
	for name, secret := range secrets {
		if secret.Value != "" && secret.File != "" {
			return f.errorAt(node, "%s has both %s and %[2]s_file: keep one", key, name)
		}
	}
	if !cfg.SigningSecret.IsSet() && !cfg.AppToken.IsSet() {
		return f.errorAt(node, "%s needs signing_secret or signing_secret_file for HTTP, or app_token or app_token_file for Socket Mode", key)
	}
	if len(cfg.Groups) == 0 {
		return f.errorAt(node, `%s needs groups: list the names or globs that everyone in the workspace may ask about, or ["*"] for all`, key)
	}
	return nil
}
