package settings

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/lagquery/lagquery/internal/pasted"
	"github.com/lagquery/lagquery/kafkaclient/security"
)

// Pasted text is a warning and never an error, as any of its characters may be meant.

// cleanPasted returns a value as it was meant, and a warning if it has a leftover.
func cleanPasted(place, text string) (cleaned string, warnings []string) {
	if cleaned = pasted.Clean(text); cleaned != strings.TrimSpace(text) {
		warnings = append(warnings, fmt.Sprintf("%s has %s around it, which is ignored: remove it, and use only straight quotes", place, pasted.Leftover(text)))
	}
	return cleaned, append(warnings, keepPasted(place, cleaned)...)
}

func keepPasted(place, text string) (warnings []string) {
	if leftover := pasted.Leftover(strings.TrimSpace(text)); leftover != "" {
		return []string{fmt.Sprintf("%s has %s, which counts as part of it: type it again, unless that is meant", place, leftover)}
	}
	return nil
}

// cleanNodes goes through every key and value before any is read, so that no reader can forget to.
// It changes no secret, and nothing between straight quotes.
func (f *settingsFile) cleanNodes(key string, node *yaml.Node) {
	for i, child := range node.Content {
		switch {
		case node.Kind != yaml.MappingNode:
			f.cleanNodes(key, child)
		case i%2 == 0:
			f.cleanNodes("a key", child)
		default:
			f.cleanNodes(node.Content[i-1].Value, child)
		}
	}
	if node.Kind != yaml.ScalarNode {
		return
	}
	var warnings []string
	switch secret, quoted := isSecretKey(key), node.Style != 0; {
	case secret && quoted:
	case secret || quoted:
		warnings = keepPasted(f.placeOf(key, node), node.Value)
	default:
		node.Value, warnings = cleanPasted(f.placeOf(key, node), node.Value)
	}
	f.warnings = append(f.warnings, warnings...)
}

func isSecretKey(key string) bool {
	return slices.Contains([]string{"token", "signing_secret", "app_token"}, key) ||
		slices.ContainsFunc(security.Secrets, func(secret security.Key) bool { return secret.Name() == key })
}

// These match a line, outside its comment, on which YAML would misread the structure itself.
var (
	specialSpaceAsSyntax = regexp.MustCompile(`^(?:[ \t]*|[ \t]*-|[^#]*:)[^\P{Zs} ]`)
	bareStar             = regexp.MustCompile(`^[^#"']*[:\[,-] *\*(?:[^\w]|$)`)
	mixedQuotes          = regexp.MustCompile(`^[^#"']*(?:"[^"]*|'[^']*)[` + pasted.CurlyQuotes + `][\]}, \r]*$`)
)

// explainPasted adds a cause that YAML does not name, or reports at some other line.
func explainPasted(err error, text []byte) error {
	for i, line := range strings.Split(string(text), "\n") {
		switch {
		case specialSpaceAsSyntax.MatchString(line):
			return fmt.Errorf("%w; line %d has a non-breaking space, which YAML takes for a letter: replace each with a plain space", err, i+1)
		case strings.HasPrefix(line, "```"):
			return fmt.Errorf("%w; line %d is the fence of a Markdown block: remove it", err, i+1)
		case bareStar.MatchString(line):
			return fmt.Errorf("%w; line %d has a value that starts with *: put it in quotes", err, i+1)
		case mixedQuotes.MatchString(line):
			return fmt.Errorf("%w; line %d opens a straight quote and ends with a curly one: make both straight", err, i+1)
		}
	}
	return err
}

// cleanValues does for flags and variables what cleanNodes does for the file.
func (from *sources) cleanValues() {
	from.flags.VisitAll(func(flag *pflag.Flag) {
		key := keyOfFlag(flag)
		if !from.values.IsSet(key) || !slices.Contains(variableKeys(), key) {
			return
		}
		text := from.values.GetString(key)
		if key == brokersKey {
			text = strings.Join(from.values.GetStringSlice(key), ",")
		}
		if cleaned, warnings := cleanPasted(from.origin(key), text); warnings != nil {
			from.values.Set(key, cleaned)
			from.warnings = append(from.warnings, warnings...)
		}
	})
}

// WarnOfArguments names the leftovers in a command's arguments, such as a group in curly quotes, which a shell passes on.
func WarnOfArguments(args []string) (warnings []string) {
	for _, arg := range args {
		warnings = append(warnings, keepPasted("the argument "+arg, arg)...)
	}
	return warnings
}
