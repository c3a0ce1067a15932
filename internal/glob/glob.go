// Package glob matches names against patterns in which * stands for any text.
// Unlike path.Match, nothing else is special: a group's name may hold slashes and brackets.
package glob

import (
	"slices"
	"strings"
)

// Match reports whether the whole name fits the pattern.
func Match(pattern, name string) bool {
	prefix, rest, wild := strings.Cut(pattern, "*")
	if !wild {
		return pattern == name
	}
	name, fits := strings.CutPrefix(name, prefix)
	for fits {
		var part string
		if part, rest, wild = strings.Cut(rest, "*"); !wild {
			return strings.HasSuffix(name, part)
		}
		_, name, fits = strings.Cut(name, part)
	}
	return false
}

// Any reports whether the name fits one of the patterns.
func Any(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return Match(pattern, name) })
}

// Literal reports whether the pattern matches only itself.
func Literal(pattern string) bool { return !strings.Contains(pattern, "*") }
