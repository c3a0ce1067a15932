// Package pasted finds what a word processor, a wiki or a chat leaves in text that is copied from it:
// curly quotes, long dashes and characters that cannot be seen.
package pasted

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// CurlyQuotes has the quotation marks that editors put in place of straight ones, in several languages.
const CurlyQuotes = "“”„‟‘’‚‛«»‹›＂＇″′"

// Clean drops spaces and invisible characters at the ends, and curly quotes around the whole.
// An editor may have curled only one of the two.
func Clean(text string) string {
	text = strings.TrimFunc(text, isBlank)
	runes := []rune(text)
	if len(runes) < 2 {
		return text
	}
	if first, last := runes[0], runes[len(runes)-1]; isQuote(first) && isQuote(last) && (isCurly(first) || isCurly(last)) {
		return strings.TrimFunc(string(runes[1:len(runes)-1]), isBlank)
	}
	return text
}

// Leftover names the first such character in a text, without quoting the text. It is empty if there is none.
// A curly quote counts only at an end, as it is an apostrophe elsewhere.
func Leftover(text string) string {
	first, _ := utf8.DecodeRuneInString(text)
	last, _ := utf8.DecodeLastRuneInString(text)
	if isCurly(first) || isCurly(last) {
		return "a curly quote"
	}
	for _, r := range text {
		switch {
		case r < utf8.RuneSelf:
		case unicode.IsSpace(r):
			return fmt.Sprintf("a non-breaking or other special space (%U)", r)
		case isBlank(r):
			return fmt.Sprintf("an invisible character (%U)", r)
		case unicode.Is(unicode.Dash, r):
			return fmt.Sprintf("a dash that is not a plain hyphen (%U)", r)
		}
	}
	return ""
}

func isCurly(r rune) bool { return strings.ContainsRune(CurlyQuotes, r) }
func isQuote(r rune) bool { return isCurly(r) || r == '"' || r == '\'' }
func isBlank(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }
