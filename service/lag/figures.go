package lag

import (
	"math"
	"slices"
	"time"
)

// Round drops the digits that no measurement here can support.
func Round(value float64) float64 {
	if math.Abs(value) > 1e12 {
		return value
	}
	return math.Round(value*1000) / 1000
}

// Rounded is Round for an optional protobuf field.
func Rounded(figure Maybe[float64]) *float64 {
	figure.Value = Round(figure.Value)
	return figure.Ptr()
}

// Median returns the middle of some values, of which there must be one or more.
func Median[T float64 | int64 | time.Duration](values []T) T {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
