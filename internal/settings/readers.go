package settings

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
)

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

func (f *settingsFile) placeOf(key string, node *yaml.Node) string {
	return fmt.Sprintf("%s:%d: %s", f.path, node.Line, key)
}

func parsedInto[T any](field *T, parse func(string) (T, error)) func(string) error {
	return func(text string) (err error) {
		*field, err = parse(text)
		return err
	}
}

// pathInto reads a path, which is relative to the settings file.
func (f *settingsFile) pathInto(path *string) func(string, *yaml.Node) error {
	return f.scalar(func(text string) (err error) {
		if strings.Contains(text, "-----BEGIN") { // an error about such a path would quote the key
			return errors.New("it takes a path: save the PEM in a file")
		}
		if *path, err = parseName(text); err == nil && !filepath.IsAbs(text) {
			*path = filepath.Join(filepath.Dir(f.path), text)
		}
		return err
	})
}

// eachOf makes a reader for a list from the reader of one item.
func (f *settingsFile) eachOf(read func(string, *yaml.Node) error) func(string, *yaml.Node) error {
	return func(key string, list *yaml.Node) error {
		if list.Kind != yaml.SequenceNode {
			return f.errorAt(list, `%s must be a list: put it in [ ], or start each item with "- "`, key)
		}
		for _, item := range list.Content {
			if err := read(key, unalias(item)); err != nil {
				return err
			}
		}
		return nil
	}
}

func (f *settingsFile) listInto(texts *[]string, parse func(string) (string, error)) func(string, *yaml.Node) error {
	read := f.eachOf(f.scalar(func(text string) error {
		text, err := parse(text)
		*texts = append(*texts, text)
		return err
	}))
	return func(key string, list *yaml.Node) error {
		*texts = nil
		return read(key, list)
	}
}
