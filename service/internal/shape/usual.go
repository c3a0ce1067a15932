package shape

import (
	"slices"

	"github.com/lagquery/lagquery/service/lag"
)

// Surge is traffic well above that of the same hour on other days.
type Surge struct {
	Usual float64
	// Lasting means that the whole last hour shows it, and not only the last minutes.
	// Weekly means that the same day of the last week is known: a Monday is a surge beside a weekend.
	Lasting, Weekly bool
}

// Surge is known when there is one. It takes Enough days.
func (p *Past) Surge() lag.Maybe[Surge] {
	typical := p.typical()
	usual, busy := typical.rate(p.Into), p.secondBusiest(0)
	if lastWeek := p.replay(0, &typical); p.Present < surgeFactor*usual || p.Present <= beyondOthers*max(busy, min(lastWeek[0], lastWeek[1])) {
		return lag.Maybe[Surge]{}
	}
	if all := known(p.Hours[:]); !p.Shaped() {
		if slices.Sort(all); p.Present <= beyondOthers*all[int(usualBursts*float64(len(all)))] {
			return lag.Maybe[Surge]{}
		}
	}
	// A batch that comes at this hour every day runs far above the hour's mean while it lasts.
	if typical[0] > beyondOthers*max(typical[Hours-1], typical[1]) && p.ThisHour.Value*p.Into < beyondOthers*busy*hour {
		return lag.Maybe[Surge]{}
	}
	return lag.Some(Surge{Usual: usual, Lasting: p.level(&typical, 1) >= surgeFactor, Weekly: p.knows(0)})
}

// Peak is what a capacity would have left unread at this time of day.
type Peak struct {
	// Behind counts the days with a backlog, of those known.
	Behind, Days int
	// Backlog is the median day's.
	Backlog float64
}

// Daily reports whether most days had a backlog.
func (p Peak) Daily() bool { return 2*p.Behind > p.Days }

// Peak plays each known day up to this time against a capacity.
func (p *Past) Peak(capacity float64) Peak {
	typical := p.typical()
	var backlogs []float64
	var peak Peak
	for day := range daysInWeek {
		if !p.knows(day) {
			continue
		}
		w := p.replay(day, &typical)
		var backlog, most float64
		for t := -peakBuildsIn; t < peakShifts; t += step {
			if backlog = max(0, backlog+(w.rate(p.Into+t+step/2)-capacity)*step); t+step >= 0 {
				most = max(most, backlog)
			}
		}
		if backlogs = append(backlogs, most); most > 0 {
			peak.Behind++
		}
	}
	peak.Days, peak.Backlog = len(backlogs), median(backlogs)
	return peak
}

// Busiest is the rate in the median day's busiest hour.
func (p *Past) Busiest() float64 {
	typical := p.typical()
	return slices.Max(typical[:])
}

// Ago is the rate of the hour in which a moment lay, so many seconds ago.
func (p *Past) Ago(seconds float64) lag.Maybe[float64] {
	if seconds <= p.Into {
		return p.ThisHour
	}
	if back := (seconds - p.Into) / hour; back < Hours {
		return p.Hours[Hours-1-int(back)]
	}
	return lag.Maybe[float64]{}
}
