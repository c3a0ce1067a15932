package lag

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"

	"github.com/lagquery/lagquery/internal/timespan"
)

// Name makes someone else's text safe for a one-line summary, by quoting it where it needs that.
func Name(text string) string {
	if text == "" || strings.ContainsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

// Count writes 5800 as "5,800".
func Count[T int | int64](n T) string {
	text := strconv.FormatInt(int64(n), 10)
	for i := len(text) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// Plural writes "1 record" or "2 records".
func Plural[T int | int64](n T, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(n) + " " + noun
}

// PerSecond writes a rate as "1,200/s" or "0.4/s".
func PerSecond(rate float64) string {
	if rate < 10 || rate > 1e15 {
		return strconv.FormatFloat(rate, 'g', 2, 64) + "/s"
	}
	return Count(int64(math.Round(rate))) + "/s"
}

// Span writes seconds in their two largest units, as "45s", "4m 10s" or "3d 2h".
func Span(seconds float64) string { return timespan.Format(seconds) }

// List names the first few items and counts the rest.
func List[T any](items []T) string { return listOf(items, len(items)) }

// named is how many items a list names.
const named = 3

// listOf is List, given only the first items of total.
func listOf[T any](items []T, total int) string {
	var words []string
	for _, item := range items[:min(named, len(items))] {
		words = append(words, fmt.Sprint(item))
	}
	if total > named {
		words = append(words, Count(total-named)+" more")
	}
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " and " + words[len(words)-1]
}
