package properties

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	javaprops "github.com/magiconair/properties"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// entry is a value, and the line on which its key stands.
type entry struct {
	value string
	line  int
	// replaces is the last earlier line that gave the key another value, if any did.
	replaces int
}

var (
	librdkafkaKey = regexp.MustCompile(`(?m)^\s*(metadata\.broker\.list|sasl\.(mechanisms|username|password|kerberos\.(keytab|principal)|oauthbearer\.(method|client\.id))|ssl\.(ca|certificate|key)\.(location|pem))\s*=`)
	javaKey       = regexp.MustCompile(`(?m)^\s*(sasl\.jaas\.config|ssl\.truststore\.)`)
)

func isLibrdkafkas(text string) bool {
	return librdkafkaKey.MatchString(text) && !javaKey.MatchString(text)
}

// parse reads either dialect. Of two lines with one key the later wins, as in both.
func parse(path string, text string, literal bool) (map[string]entry, error) {
	entries := map[string]entry{}
	set := func(key, value string, line int) {
		e, earlier := entry{value: strings.TrimSpace(value), line: line}, entries[key]
		if e.replaces = earlier.replaces; earlier.value != "" && earlier.value != e.value {
			e.replaces = earlier.line
		}
		entries[key] = e
	}
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		number, line := i+1, strings.TrimSpace(lines[i])
		if line == "" || line[0] == '#' || line[0] == '!' || line[0] == '=' { // Java takes a rule of ===== for a nameless key
			continue
		}
		// No address holds a backslash, so a list of brokers may continue in either dialect.
		if key, value, _ := strings.Cut(line, "="); literal && !listsBrokers(strings.TrimSpace(key)) {
			set(strings.TrimSpace(key), value, number)
			continue
		}
		// Joined here, because the library mistakes a \ before CRLF or trailing spaces, and keeps no line numbers.
		for continues(line) {
			if line = line[:len(line)-1]; i+1 < len(lines) {
				i++
				line += strings.TrimSpace(lines[i])
			}
		}
		pair, err := (&javaprops.Loader{Encoding: javaprops.UTF8, DisableExpansion: true}).LoadBytes([]byte(line))
		if err != nil { // it may quote a secret
			return nil, fmt.Errorf(`%s:%d: write key=value, with each backslash doubled`, path, number)
		}
		for key, value := range pair.Map() {
			set(key, value, number)
		}
	}
	return entries, nil
}

func listsBrokers(key string) bool { return key == serversKey || key == librdkafkaServersKey }

func continues(line string) bool { return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1 }

// decode honours a byte-order mark, and takes what is not UTF-8 as Latin-1, which is Java's default.
func decode(content []byte) string {
	fallback := unicode.UTF8.NewDecoder()
	if !utf8.Valid(content) {
		fallback = charmap.ISO8859_1.NewDecoder()
	}
	text, _, _ := transform.Bytes(unicode.BOMOverride(fallback), content) // bad bytes are replaced, not refused
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))
}
