package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// settingsFile is read from YAML nodes, not by viper, so that errors have a line and values keep
// their spelling: viper reads a name of 0123 as 83.
type settingsFile struct {
	path       string
	clusters   []cluster
	access     accessSettings
	monitoring monitoringSettings
	// values holds the checked text of each option that the file sets.
	values map[string]any
}

// readers maps each key that a mapping allows to the function that reads its value.
type readers map[string]func(key string, value *yaml.Node) error

func parseSettingsFile(path string, text []byte) (*settingsFile, error) {
	f := &settingsFile{path: path, values: map[string]any{}}
	root, err := f.onlyDocument(text)
	if err != nil || root == nil {
		return f, err
	}
	keys := readers{
		"clusters": f.readClusters, "tls": f.readListenerTLS, "auth": f.readAuth, "limits": f.readLimits,
		"cors_origins": f.listInto(&f.access.CORSOrigins, parseWebOrigin), "slack": f.readSlack,
		"metrics": f.readMetrics, "alerts": f.eachOf(f.readAlert),
	}
	for _, o := range options {
		keys[o.key] = f.scalar(func(text string) error {
			f.values[o.key] = text
			return o.parse(&settings{}, text)
		})
	}
	return f, f.readMapping(root, keys)
}

// onlyDocument returns nil for a file with no settings.
func (f *settingsFile) onlyDocument(text []byte) (root *yaml.Node, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil && strings.Contains(err.Error(), "unknown anchor"): // it quotes the value, which may be a secret
			return nil, fmt.Errorf("%s: a value starts with *, and no anchor has its name: put quotes around it", f.path)
		case err != nil:
			return nil, fmt.Errorf("%s: %w (it must be YAML in UTF-8, indented with spaces)", f.path, err)
		case isEmpty(document.Content[0]):
		case root != nil:
			return nil, f.errorAt(&document, "a second YAML document starts here: remove the ---")
		default:
			root = document.Content[0]
		}
	}
}

func (f *settingsFile) readMapping(node *yaml.Node, keys readers) error {
	known := slices.Sorted(maps.Keys(keys))
	if node.Kind != yaml.MappingNode {
		return f.errorAt(node, "expected lines of key: value, with the keys %s", strings.Join(known, ", "))
	}
	firstLine := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0].Value
		if end := strings.IndexAny(key, ":= "); end >= 0 { // what follows may be a secret
			return f.errorAt(pair[0], "%q must be followed by a colon and a space", key[:end])
		}
		if keys[key] == nil {
			return f.errorAt(pair[0], "unknown key %q: %s", key, suggest(key, known))
		}
		if line, repeated := firstLine[key]; repeated {
			return f.errorAt(pair[0], "%s is already set on line %d: remove one", key, line)
		}
		firstLine[key] = pair[0].Line
		if err := keys[key](key, unalias(pair[1])); err != nil {
			return err
		}
	}
	return nil
}

// scalar makes a reader for a key that takes one value.
func (f *settingsFile) scalar(use func(text string) error) func(string, *yaml.Node) error {
	return func(key string, value *yaml.Node) error {
		if isEmpty(value) {
			return f.errorAt(value, "%s has no value: give one, or remove the key", key)
		}
		if value.Kind != yaml.ScalarNode {
			return f.errorAt(value, "%s takes one value, not a list or more keys: put quotes around a value with brackets", key)
		}
		if err := use(strings.TrimSpace(value.Value)); err != nil {
			return f.errorAt(value, "%s: %w", key, err)
		}
		return nil
	}
}

func (f *settingsFile) errorAt(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", f.path, node.Line, fmt.Errorf(format, args...))
}

func isEmpty(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func unalias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
