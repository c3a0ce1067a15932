package settings

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lagquery/lagquery/kafkaclient/properties"
	"github.com/lagquery/lagquery/kafkaclient/security"
)

// readClusterTLS takes a block, or true for the system's authorities alone.
func (f *settingsFile) readClusterTLS(config security.Config, key string, value *yaml.Node) error {
	config[security.TLS] = security.Setting{Origin: f.placeOf(key, value)}
	if value.Kind == yaml.MappingNode {
		return f.readSecurityBlock(config, key, value)
	}
	return f.scalar(func(text string) error {
		on, err := parseSwitch(text)
		if !on {
			delete(config, security.TLS)
		}
		return err
	})(key, value)
}

func (f *settingsFile) readClusterSASL(config security.Config, key string, value *yaml.Node) error {
	if err := f.readSecurityBlock(config, key, value); err != nil {
		return err
	}
	if !config.Has(security.Mechanism) {
		return f.errorAt(value, "%s has no mechanism: add one, such as mechanism: SCRAM-SHA-512", key)
	}
	return nil
}

func (f *settingsFile) readSecurityBlock(config security.Config, block string, node *yaml.Node) error {
	for pair := range slices.Chunk(node.Content, 2) {
		// In {password:secret} the secret is part of the key, which an error would quote.
		if strings.ContainsAny(pair[0].Value, ":= ") {
			return f.errorAt(pair[0], "%s: write key: value, with a space after the colon", block)
		}
	}
	return f.readMapping(node, f.securityReaders(config, block))
}

func (f *settingsFile) securityReaders(config security.Config, block string) readers {
	keys := readers{}
	for _, key := range slices.Concat(security.Words, security.Secrets, security.Documents) {
		if key.Block() != block {
			continue
		}
		if !slices.Contains(security.Documents, key) {
			keys[key.Name()] = f.securitySetting(config, key, false)
		}
		if !slices.Contains(security.Words, key) {
			keys[key.Name()+"_file"] = f.securitySetting(config, key, true)
		}
	}
	return keys
}

func (f *settingsFile) securitySetting(config security.Config, key security.Key, isPath bool) func(string, *yaml.Node) error {
	return func(name string, value *yaml.Node) error {
		return f.scalar(func(text string) error {
			setting := security.Setting{Text: text, Origin: f.placeOf(name, value)}
			switch {
			case config.Has(key):
				return fmt.Errorf("both %s and %[1]s_file are set: keep one", key.Name())
			case isPath && strings.Contains(text, "-----BEGIN"):
				return fmt.Errorf("it takes a path: save the %s in a file", key.Name())
			case isPath:
				setting.Text, setting.File = "", properties.Beside(f.path, text)
			case slices.Contains(security.Secrets, key):
				if err := refusePlaceholder(name, text); err != nil {
					return err
				}
			}
			config[key] = setting
			return nil
		})(name, value)
	}
}
