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

var (
	// Only a space after a unit is dropped, so that "1 5m" is not taken for 15m.
	spaceAfterUnit = regexp.MustCompile(`([dhms]) +([\d.])`)
	days           = regexp.MustCompile(`[\d.]+d`)
)

// Parse takes what time.ParseDuration does, days of 24 hours, and spaces between the parts.
func Parse(text string) (time.Duration, error) {
	d, err := time.ParseDuration(days.ReplaceAllStringFunc(spaceAfterUnit.ReplaceAllString(text, "$1$2"), inHours))
	if err != nil {
		return 0, errors.New("must be " + Form)
	}
	return d, nil
}

func inHours(part string) string {
	n, err := strconv.ParseFloat(strings.TrimSuffix(part, "d"), 64)
	if err != nil {
		return part
	}
	return strconv.FormatFloat(n*24, 'f', 9, 64) + "h"
}
