package timespan

import (
	"fmt"
	"math"
	"strconv"
)

// Format writes seconds in their two largest units, as "45s", "4m 10s" or "3d 2h".
func Format(seconds float64) string {
	const minute, hour, day, year = 60, 3600, 86400, 365 * 86400
	if seconds < 0.95 {
		return strconv.FormatFloat(math.Round(seconds*10)/10, 'f', -1, 64) + "s"
	}
	if seconds >= 100*year {
		return "a century or more"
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
	text := strconv.FormatInt(large, 10)
	if large >= 1000 { // a century has fewer than a million days
		text = fmt.Sprintf("%d,%03d", large/1000, large%1000)
	}
	if small == 0 {
		return text + largeUnit
	}
	return fmt.Sprintf("%s%s %d%s", text, largeUnit, small, smallUnit)
}
