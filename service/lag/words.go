package lag

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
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
func Span(seconds float64) string {
	const minute, hour, day, year = 60, 3600, 86400, 365 * 86400
	if seconds < 0.95 {
		return strconv.FormatFloat(math.Round(seconds*10)/10, 'f', -1, 64) + "s"
	}
	if seconds >= 100*year {
		return "over a century"
	}
	whole := int64(math.Round(seconds))
	switch {
	case whole < minute:
		return fmt.Sprintf("%ds", whole)
	case whole < hour:
		return twoUnits(whole/minute, "m", whole%minute, "s")
	case whole < day:
		return twoUnits(whole/hour, "h", whole%hour/minute, "m")
	default:
		return twoUnits(whole/day, "d", whole%day/hour, "h")
	}
}

func twoUnits(large int64, largeUnit string, small int64, smallUnit string) string {
	if small == 0 {
		return Count(large) + largeUnit
	}
	return Count(large) + largeUnit + " " + Count(small) + smallUnit
}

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
