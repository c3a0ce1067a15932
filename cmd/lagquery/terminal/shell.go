package terminal

import (
	"fmt"
	"regexp"
	"strings"
)

var bareWord = regexp.MustCompile(`^[\w./-][\w./,:=@+-]*$`)

// ShellCommand writes arguments for any POSIX shell, with nothing in them that a terminal obeys.
func ShellCommand(args []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = shellWord(arg)
	}
	return strings.Join(words, " ")
}

func shellWord(text string) string {
	if bareWord.MatchString(text) {
		return text
	}
	if Harmless(text) == text {
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	// Not every shell has $'...', and a substitution drops the newlines that it ends with.
	body := strings.TrimRight(text, "\n")
	word := `"$(printf '` + octalEscapes(body) + `')"`
	if newlines := text[len(body):]; newlines != "" {
		word += "'" + newlines + "'"
	}
	return word
}

func octalEscapes(text string) string {
	var out strings.Builder
	for _, b := range []byte(text) {
		if 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' {
			out.WriteByte(b)
		} else {
			fmt.Fprintf(&out, `\%03o`, b)
		}
	}
	return out.String()
}
