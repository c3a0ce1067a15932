package properties

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lagquery/lagquery/internal/pasted"
)

// jaas is one login module with its options.
type jaas struct {
	module  string
	options map[string]string
}

const (
	jaasGap   = `(?:[\s\p{Zs}]|//[^\n]*|/\*(?s:.*?)\*/)*`
	jaasValue = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s;"']+`
)

var (
	jaasHead   = regexp.MustCompile(`^` + jaasGap + `([\w.$]+)[\s\p{Zs}]+((?i:required|requisite|sufficient|optional))`)
	jaasOption = regexp.MustCompile(`^` + jaasGap + `([\w.$-]+)\s*=\s*(` + jaasValue + `)`)
	jaasEnd    = regexp.MustCompile(`^` + jaasGap + `;` + jaasGap + `$`)
	jaasEscape = regexp.MustCompile(`\\(?:[0-3][0-7]{2}|[0-7]{1,2}|.)`)
)

// parseJAAS reads `Module required key=value ...;`. Its errors quote nothing, as any part may be a secret.
func parseJAAS(text string) (jaas, error) {
	head := jaasHead.FindStringSubmatch(text)
	if head == nil {
		return jaas{}, errors.New(`it must start with a login module and "required", with no quotes around the whole`)
	}
	parsed := jaas{module: head[1], options: map[string]string{}}
	for text = text[len(head[0]):]; !jaasEnd.MatchString(text); {
		option := jaasOption.FindStringSubmatch(text)
		if option == nil {
			return jaas{}, errors.New(`write one module with options as name="value" in straight quotes, \ at the end of each line but the last, and a final ;`)
		}
		if strings.ContainsAny(string([]rune(option[2])[:1]), pasted.CurlyQuotes) {
			return jaas{}, errors.New("a value has curly quotes: write straight ones")
		}
		parsed.options[option[1]] = unquote(option[2])
		text = text[len(option[0]):]
	}
	return parsed, nil
}

// unquote follows Java's StreamTokenizer, which Kafka reads these with.
func unquote(value string) string {
	if !slices.Contains([]byte{'"', '\''}, value[0]) {
		return value
	}
	return jaasEscape.ReplaceAllStringFunc(value[1:len(value)-1], func(escape string) string {
		if code, err := strconv.ParseUint(escape[1:], 8, 8); err == nil {
			return string(rune(code))
		}
		if i := strings.Index("abfnrtv", escape[1:]); i >= 0 {
			return "\a\b\f\n\r\t\v"[i : i+1]
		}
		return escape[1:]
	})
}
