// Package shape forecasts a backlog from the past week of its traffic. It does no I/O and reads no clock.
//
// Times are seconds from now, and rates are offsets per second.
//
//	past     the week's hourly rates, and whether its days resemble each other
//	week     the median day and the usual week
//	usual    how the present compares with the same hour on those days
//	traffic  the arrivals to expect, and those of each past day played again
//	queue    when a backlog is gone under those arrivals, and whether retention gets there first
package shape

import (
	"math"
	"slices"

	"github.com/lagquery/lagquery/service/lag"
)

const (
	hour       = 3600.0
	hoursInDay = 24
	daysInWeek = 7
	// Hours is how many whole hours a Past holds.
	Hours = daysInWeek * hoursInDay
)

// Past is the traffic on some partitions. Hours[i] is also the same hour of the week as the i-th from now.
type Past struct {
	// Hours are the mean rates in the whole hours of the last week, oldest first.
	Hours [Hours]lag.Maybe[float64]
	// Into is how much of the present hour has gone by, and ThisHour the mean rate over that.
	Into     float64
	ThisHour lag.Maybe[float64]
	// Present is the rate of the last minutes.
	Present float64
}

// FromEnds takes where a log ended at each of the last Hours+1 whole hours, and where it ends now.
func FromEnds(ends []lag.Maybe[int64], end int64, into float64) *Past {
	between := func(from, to lag.Maybe[int64], seconds float64) lag.Maybe[float64] {
		return lag.Finite(float64(to.Value-from.Value)/seconds, from.Known && to.Known && to.Value >= from.Value)
	}
	p := &Past{Into: into, ThisHour: between(ends[Hours], lag.Some(end), into)}
	for i := range p.Hours {
		// Before its first record a topic may not have been there, which is no lull.
		if ends[i].Value > 0 {
			p.Hours[i] = between(ends[i], ends[i+1], hour)
		}
	}
	return p
}

// Sum is the traffic of several together. Where a small part is unknown, that part counts at its present rate.
func Sum(parts []*Past) *Past {
	sum := &Past{}
	for _, p := range parts {
		sum.Into, sum.Present = max(sum.Into, p.Into), sum.Present+p.Present
	}
	add := func(rate func(*Past) lag.Maybe[float64]) lag.Maybe[float64] {
		var known lag.Maybe[float64]
		var guessed float64
		for _, p := range parts {
			if own := rate(p); own.Known {
				known = lag.Some(known.Value + own.Value)
			} else {
				guessed += p.Present
			}
		}
		return lag.Finite(known.Value+guessed, known.Known && guessed <= mostUnknown*sum.Present)
	}
	sum.ThisHour = add(func(p *Past) lag.Maybe[float64] { return p.ThisHour })
	for i := range sum.Hours {
		sum.Hours[i] = add(func(p *Past) lag.Maybe[float64] { return p.Hours[i] })
	}
	return sum
}

// Sized is the same shape for another partition, given its count over the last 24 whole hours, or failing
// that its present rate. It is nil where neither can be compared.
func (p *Past) Sized(lastDay, present lag.Maybe[float64]) *Past {
	own := lag.Sum(p.Hours[Hours-hoursInDay:], func(h lag.Maybe[float64]) lag.Maybe[float64] { return h })
	factor := lag.Finite(lastDay.Value/(own.Value*hour), lastDay.Known && own.Known)
	if !factor.Known {
		factor = lag.Finite(present.Value/p.Present, present.Or(0) > 0)
	}
	if !factor.Known {
		return nil
	}
	sized := *p
	sized.ThisHour.Value *= factor.Value
	for i := range sized.Hours {
		sized.Hours[i].Value *= factor.Value
	}
	return &sized
}

// Days is on how many days the least known hour of the day is known.
func (p *Past) Days() int {
	days := daysInWeek
	for h := range hoursInDay {
		days = min(days, len(p.at(h, nil)))
	}
	return days
}

// Enough reports whether so many days are known that they can be compared.
func (p *Past) Enough() bool { return p.Days() >= FewestDays }

// at appends the known rates at one hour of the day.
func (p *Past) at(h int, rates []float64) []float64 {
	for ; h < Hours; h += hoursInDay {
		if p.Hours[h].Known {
			rates = append(rates, p.Hours[h].Value)
		}
	}
	return rates
}

// Mean is the rate over all the known hours.
func (p *Past) Mean() float64 {
	var sum, n float64
	for _, h := range p.Hours {
		if h.Known {
			sum, n = sum+h.Value, n+1
		}
	}
	return sum / max(1, n)
}

// Shaped reports whether the time of day says something of the traffic. Each hour is guessed twice: from
// the same hour on the other days, and as being like the rest of its own day. The first must do clearly better.
func (p *Past) Shaped() bool {
	mean := p.Mean()
	if mean == 0 || !p.Enough() {
		return false
	}
	// Roots keep one spike from outweighing a week, and taking off each day's level lets traffic grow.
	above := *p
	for day := range slices.Chunk(above.Hours[:], hoursInDay) {
		for i := range day {
			day[i].Value = math.Sqrt(day[i].Value / mean)
		}
		level := median(known(day))
		for i := range day {
			day[i].Value -= level
		}
	}
	var byHour, byDay, n float64
	for h := range hoursInDay {
		days := above.at(h, nil)
		for i, own := range days {
			others := slices.Delete(slices.Clone(days), i, i+1)
			byHour, byDay, n = byHour+math.Abs(own-median(others)), byDay+math.Abs(own), n+1
		}
	}
	return 1-byHour/byDay > leastSkill*p.thinness() && byDay/n > leastSwing
}

// thinness is how much more chance shows in the known days than in a whole week.
func (p *Past) thinness() float64 {
	return math.Sqrt(float64(daysInWeek-1) / float64(max(1, p.Days()-1)))
}

func known(hours []lag.Maybe[float64]) (rates []float64) {
	for _, h := range hours {
		if h.Known {
			rates = append(rates, h.Value)
		}
	}
	return rates
}

// median sorts its argument. It is zero of nothing.
func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
