package settings

import (
	"fmt"
	"regexp"

	"go.yaml.in/yaml/v3"

	"github.com/lagquery/lagquery/internal/authz"
)

// placeholder matches ${NAME}, $(command) and $UPPER_CASE, but not Event Hubs' $ConnectionString.
var placeholder = regexp.MustCompile(`(?s)\$\{.*\}|\$\(.*\)|^\$[A-Z_][A-Z0-9_]*$`)

// unrendered matches what Helm or Jinja should have replaced.
var unrendered = regexp.MustCompile(`\{\{.*\}\}`)

// refusePlaceholder keeps a reference that nothing expanded from becoming a secret that anyone can guess.
func refusePlaceholder(key, text string) error {
	if placeholder.MatchString(text) {
		return fmt.Errorf("variables and commands are not expanded: save the value in a file, and name it with %s_file", key)
	}
	return nil
}

func (f *settingsFile) tokenInto(token *string) func(string, *yaml.Node) error {
	return func(key string, value *yaml.Node) error {
		return f.scalar(func(text string) error {
			*token = text
			if err := refusePlaceholder(key, text); err != nil {
				return err
			}
			if unrendered.MatchString(text) {
				f.warnings = append(f.warnings, f.placeOf(key, value)+" looks like a template that nothing filled in, and anyone could guess it")
			}
			return authz.CheckToken(text)
		})(key, value)
	}
}
