package sizing

import (
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

const (
	// A group keeps room for a peak that recurs: shrinking between two costs two rebalances, and the second meets too few consumers.
	peakPart, peakSpan = 10 * time.Minute, 12 * time.Hour
	// Two parts are separate peaks if each is this many times the traffic of some part between them.
	peakFactor = 1.25
	// More partitions than this would take over 15,000 look-ups.
	peakPartitions = 200
)

// PeakTimes are where to look up the ends of the logs for RecurringPeak, oldest first.
func PeakTimes(s *lag.Snapshot) (times []time.Time) {
	if len(s.Partitions) > peakPartitions {
		return nil
	}
	last := s.At.Add(-present).Truncate(peakPart)
	for at := last.Add(-peakSpan); !at.After(last); at = at.Add(peakPart) {
		times = append(times, at)
	}
	return times
}

// RecurringPeak is each partition's rate at the highest level that traffic has reached, left and reached again, or nil.
// One burst is no such level, and nor is traffic that has stepped down.
func RecurringPeak(s *lag.Snapshot, times []time.Time, ends Ends) (peak []float64) {
	var known [][]float64
	for i := 1; i < len(times); i++ {
		if rates := ends.rates(s, times, i-1, i); rates != nil {
			known = append(known, rates)
		}
	}
	totals, level := lag.Map(known, sum), 0.0
	for dip := 1; dip < len(totals)-1; dip++ {
		if twice := min(slices.Max(totals[:dip]), slices.Max(totals[dip+1:])); twice > max(level, peakFactor*totals[dip]) {
			level, peak = twice, known[slices.Index(totals, twice)]
		}
	}
	return peak
}
