package settings

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/lagquery/lagquery/internal/timespan"
)

func parseAddress(text string) (string, error) {
	_, port, err := net.SplitHostPort(text)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return "", fmt.Errorf("%q is not an address: write host:port, such as 127.0.0.1:8080", text)
	}
	return text, nil
}

func parseSwitch(text string) (bool, error) {
	on, err := strconv.ParseBool(text)
	if err != nil {
		return false, fmt.Errorf("%q is not allowed: write true or false", text)
	}
	return on, nil
}

func parseLevel(text string) (slog.Level, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(text)); err != nil {
		return 0, fmt.Errorf("%q is not a level: write debug, info, warn or error", text)
	}
	return level, nil
}

var errNotPositive = errors.New("must be above zero: leave it out for the default")

func parseDuration(text string) (time.Duration, error) {
	d, err := timespan.Parse(text)
	if err == nil && d <= 0 {
		return 0, errNotPositive
	}
	if err == nil {
		return d, nil
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		return 0, fmt.Errorf("%s has no unit: write %[1]ss for seconds, or use ms, m, h or d", text)
	}
	return 0, fmt.Errorf("%q is not a duration: write one such as 500ms, 30s or 5m", text)
}

// parseDelay allows zero.
func parseDelay(text string) (time.Duration, error) {
	if d, err := timespan.Parse(text); text == "0" || err == nil && d == 0 {
		return 0, nil
	}
	return parseDuration(text)
}

func parseCount(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number: write digits only", text)
	}
	if n <= 0 {
		return 0, errNotPositive
	}
	return n, nil
}

// sizeFrom reads sizes as Kubernetes writes them, or with a B at the end.
func sizeFrom(least int64) func(string) (int64, error) {
	return func(text string) (int64, error) {
		for unit, shift := range map[string]int{"Mi": 20, "Gi": 30} {
			digits, found := strings.CutSuffix(strings.TrimSuffix(text, "B"), unit)
			n, err := strconv.ParseUint(strings.TrimSpace(digits), 10, 20)
			if size := int64(n) << shift; found && err == nil && size < least {
				return 0, fmt.Errorf("%s is too little to read with: write %dMiB or more", text, least>>20)
			} else if found && err == nil {
				return size, nil
			}
		}
		return 0, fmt.Errorf("%q is not a size: write a whole number of MiB or GiB, such as 64MiB", text)
	}
}

func parseClientID(text string) (string, error) {
	const longest = 1000
	if text == "" || len(text) > longest {
		return "", fmt.Errorf("must have 1 to %d bytes: leave it out for the default", longest)
	}
	return text, nil
}
