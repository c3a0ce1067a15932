package terminal

import (
	"regexp"
	"slices"
	"strings"
)

// wholeWord takes in all of a longer name, such as max_age.v2, and keeps a colour's code apart from what follows it.
var wholeWord = regexp.MustCompile(`\x1b\[[\d;]*m|[\w-]+([./:][\w-]+)*=?`)

// FlagsNote names the flags for the API parameters that a text mentions, or is empty. The text itself
// cannot be reworded, as a group or a topic may have a parameter's name. flags is by parameter.
func FlagsNote(text string, flags map[string]string) string {
	var pairs []string
	words := wholeWord.FindAllString(text, -1)
	for _, word := range words {
		parameter := strings.TrimSuffix(word, "=")
		flag, found := flags[parameter]
		pair := parameter + " is " + flag
		// With neither sign, a word such as "window" is plain English.
		if found && strings.ContainsAny(word, "_=") && !slices.Contains(words, flag) && !slices.Contains(pairs, pair) {
			pairs = append(pairs, pair)
		}
	}
	if len(pairs) == 0 {
		return ""
	}
	return "on the command line, " + strings.Join(pairs, ", ")
}

// Note adds a remark below an answer, unless it is empty.
func (s Screen) Note(text string) {
	if text != "" {
		s.line()
		s.prose(span{"note: ", yellow}, span{text: text})
	}
}
