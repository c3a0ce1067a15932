package settings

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
	clusters   []Cluster
	access     Access
	monitoring Monitoring
	// values holds the checked text of each option that the file sets.
	values   map[string]any
	warnings []string
	// subjects has those of the certificates so far.
	subjects map[string]bool
	// keyOf has the key of each value that has been reached, for errors.
	keyOf map[*yaml.Node]string
}

// readers maps each key that a mapping allows to the function that reads its value.
type readers map[string]func(key string, value *yaml.Node) error

func parseSettingsFile(path string, text []byte) (*settingsFile, error) {
	f := &settingsFile{path: path, values: map[string]any{}, subjects: map[string]bool{}, keyOf: map[*yaml.Node]string{}}
	root, err := f.onlyDocument(text)
	if err != nil || root == nil {
		return f, err
	}
	if err := f.refuseCustomTags(root); err != nil {
		return f, err
	}
	f.cleanNodes("the file", root)
	keys := readers{
		"clusters": f.readClusters, "tls": f.readListenerTLS, "auth": f.readAuth, "limits": f.readLimits,
		"cors_origins": f.listInto(&f.access.CORSOrigins, parseWebOrigin), "slack": f.readSlack,
		"frame_origins": f.listInto(&f.access.FrameOrigins, parseFrameOrigin),
		"metrics":       f.readMetrics, "alerts": f.eachOf(f.readAlert),
	}
	for _, o := range options {
		keys[o.key] = f.scalar(func(text string) error {
			f.values[o.key] = text
			return o.parse(&Settings{}, text)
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

var standardTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq"}

// refuseCustomTags does not quote the tag, which is likely a secret that starts with !.
func (f *settingsFile) refuseCustomTags(node *yaml.Node) error {
	if node.Style&yaml.TaggedStyle != 0 && !slices.Contains(standardTags, node.ShortTag()) {
		return f.errorAt(node, "a value starts with !, which YAML takes for a tag: put quotes around it")
	}
	for _, child := range node.Content {
		if err := f.refuseCustomTags(child); err != nil {
			return err
		}
	}
	return nil
}

func (f *settingsFile) readMapping(node *yaml.Node, keys readers) error {
	known := slices.Sorted(maps.Keys(keys))
	if node.Kind != yaml.MappingNode {
		if key, found := f.keyOf[node]; found {
			return f.errorAt(node, "%s takes lines of key: value, with the keys %s", key, strings.Join(known, ", "))
		}
		return f.errorAt(node, "expected lines of key: value, with the keys %s", strings.Join(known, ", "))
	}
	firstLine := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0].Value
		if err := checkKey(key, known, node.Style&yaml.FlowStyle != 0 && isEmpty(pair[1])); err != nil {
			return f.errorAt(pair[0], "%w", err)
		}
		if line, repeated := firstLine[key]; repeated {
			return f.errorAt(pair[0], "%s is already set on line %d: remove one", key, line)
		}
		firstLine[key] = pair[0].Line
		f.keyOf[unalias(pair[1])] = key
		if err := keys[key](key, unalias(pair[1])); err != nil {
			return err
		}
	}
	return nil
}

// checkKey quotes nothing that may be part of a secret. Between { and }, the end of a value
// with a comma reads as a key with no value.
func checkKey(key string, known []string, mayEndAValue bool) error {
	name := key
	if end := strings.IndexAny(key, ":= "); end >= 0 {
		name = key[:end]
	}
	switch {
	case mayEndAValue && !slices.Contains(known, name):
		return errors.New("an unknown key has no value: put quotes around a value with a comma")
	case name != key:
		return fmt.Errorf("%q must be followed by a colon and a space", name)
	case !slices.Contains(known, key):
		return fmt.Errorf("unknown key %q: %s", key, suggest(key, known))
	}
	return nil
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
