package settings

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
)

const (
	settingsPage = "../../docs/settings.md"
	exampleFile  = "../../deploy/lagquery.example.yaml"
)

func textOf(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

// keysUnder learns every key from the parser itself, which lists a mapping's keys when it meets an
// unknown one. The frame is a file with %s where the mapping goes.
func keysUnder(prefix, frame string) (paths []string) {
	const unknown = "zzzzzzzzzzzz"
	_, err := parseSettingsFile("f", fmt.Appendf(nil, frame, "{"+unknown+": 1}"))
	_, known, isMapping := strings.Cut(fmt.Sprint(err), unknown+`": remove it, or use one of `)
	if !isMapping {
		return nil
	}
	for key := range strings.SplitSeq(known, ", ") {
		inMapping, inList := fmt.Sprintf(frame, "{"+key+": %s}"), fmt.Sprintf(frame, "{"+key+": [%s]}")
		nested := slices.Concat(keysUnder(prefix+key+".", inMapping), keysUnder(prefix+key+".", inList))
		if paths = append(paths, nested...); nested == nil {
			paths = append(paths, prefix+key)
		}
	}
	return paths
}

// keysIn returns the path of each key in a YAML document. It does not look under a setting,
// as the keys there, such as the names of labels, are the user's own.
func keysIn(prefix string, node *yaml.Node, settings []string) (paths []string) {
	if node.Kind != yaml.MappingNode {
		for _, item := range node.Content {
			paths = append(paths, keysIn(prefix, item, settings)...)
		}
		return paths
	}
	for pair := range slices.Chunk(node.Content, 2) {
		path := prefix + pair[0].Value
		if slices.ContainsFunc(settings, func(setting string) bool { return strings.HasPrefix(setting, path+".") }) {
			paths = append(paths, keysIn(path+".", pair[1], settings)...)
		} else {
			paths = append(paths, path)
		}
	}
	return paths
}

func TestTheManualHasEveryKeyAndNoOther(t *testing.T) {
	withAlternatives := regexp.MustCompile(`(?m)^( *)#(\w+:)`).ReplaceAllString(textOf(t, exampleFile), "$1$2")
	var example yaml.Node
	must(t, yaml.Unmarshal([]byte(withAlternatives), &example))
	parsed := keysUnder("", "%s")
	listed := keysIn("", &example, parsed)
	for _, item := range regexp.MustCompile("(?m)^- `(\\w+)` \\(").FindAllStringSubmatch(textOf(t, settingsPage), -1) {
		listed = append(listed, item[1])
	}
	slices.Sort(listed)
	slices.Sort(parsed)
	if diff := cmp.Diff(parsed, slices.Compact(listed)); diff != "" || len(parsed) == 0 {
		t.Errorf("%s must list each flag's key, and %s show each other key (-missing +no setting):\n%s", settingsPage, exampleFile, diff)
	}
}

func TestTheManualsSettingsLoad(t *testing.T) {
	_, opening, _ := strings.Cut(textOf(t, settingsPage), "```yaml\n")
	opening, _, _ = strings.Cut(opening, "```")
	for path, text := range map[string]string{settingsPage: opening, exampleFile: textOf(t, exampleFile)} {
		if s, err := load("--config", besideCredentials(t, text)); err != nil || len(s.Clusters) == 0 {
			t.Errorf("%s gives %d clusters, %v", path, len(s.Clusters), err)
		}
	}
}
