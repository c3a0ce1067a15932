// Package timespan reads a length of time as people type it, and as lagquery writes it.
package timespan

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Form says what Parse takes.
const Form = "a duration with a unit, such as 30s, 5m, 1h 30m or 7d"

// part is one figure with its unit, and what joins it to the next. Commas may only mark thousands.
var part = regexp.MustCompile(`^([1-9]\d{0,2}(?:,\d{3})+|[\d.]+)\pZ*(\pL+)(?:,?\pZ+(?:and\pZ+)?)?`)

// unit is a multiple of one that time.ParseDuration knows.
type unit struct {
	times float64
	of    string
}

var units = func() map[string]unit {
	byName := map[string]unit{}
	for names, u := range map[string]unit{
		"ns": {1, "ns"}, "us µs μs": {1, "us"}, "ms msec millisecond milliseconds": {1, "ms"},
		"s sec secs second seconds": {1, "s"}, "m min mins minute minutes": {1, "m"}, "h hr hrs hour hours": {1, "h"},
		"d day days": {24, "h"}, "w wk wks week weeks": {7 * 24, "h"},
	} {
		for name := range strings.FieldsSeq(names) {
			byName[name] = u
		}
	}
	return byName
}()

// Parse takes what time.ParseDuration does, days of 24 hours, weeks, units as words, and spaces.
func Parse(text string) (time.Duration, error) {
	d, err := time.ParseDuration(inGoUnits(strings.TrimSpace(text)))
	if err != nil {
		return 0, errors.New("must be " + Form)
	}
	return d, nil
}

// inGoUnits returns the text unchanged unless it understands all of it.
func inGoUnits(text string) string {
	rest := strings.TrimLeft(text, "+-")
	spelt := []string{strings.TrimSuffix(text, rest)}
	for rest != "" {
		found := part.FindStringSubmatch(rest)
		if found == nil || found[2] == "M" { // which may mean months
			return text
		}
		figure := strings.ReplaceAll(found[1], ",", "")
		n, err := strconv.ParseFloat(figure, 64)
		u, known := units[strings.ToLower(found[2])]
		if err != nil || !known {
			return text
		}
		if u.times != 1 {
			figure = strconv.FormatFloat(n*u.times, 'f', 9, 64)
		}
		spelt, rest = append(spelt, figure, u.of), rest[len(found[0]):]
	}
	return strings.Join(spelt, "")
}
