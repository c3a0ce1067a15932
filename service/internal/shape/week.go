package shape

import (
	"math"
	"slices"
)

// week is a rate for each hour of the week, from the present hour on.
type week [Hours]float64

// typical repeats the median day.
func (p *Past) typical() (w week) {
	rates := make([]float64, 0, daysInWeek)
	for h := range hoursInDay {
		w[h] = median(p.at(h, rates))
	}
	for i := hoursInDay; i < Hours; i++ {
		w[i] = w[i-hoursInDay]
	}
	return w
}

// replay is the week as it went, from so many days into it. The median day stands in for unknown hours.
func (p *Past) replay(days int, typical *week) (w week) {
	for i := range w {
		w[i] = p.Hours[(i+days*hoursInDay)%Hours].Or(typical[i])
	}
	return w
}

// rate is at a time since the start of the week's first hour. Within an hour it slopes towards its
// neighbours, as far as that makes no new peak, so a ramp is smooth and a nightly batch stays sharp.
func (w *week) rate(t float64) float64 {
	whole := math.Floor(t / hour)
	i := int(whole)%Hours + Hours
	here := w[i%Hours]
	before, after := here-w[(i-1)%Hours], w[(i+1)%Hours]-here
	if before*after <= 0 {
		return here
	}
	return here + 2*before*after/(before+after)*(t/hour-whole-0.5)
}

func (w *week) mean() (mean float64) {
	for _, rate := range w {
		mean += rate / Hours
	}
	return mean
}

// usual lies between the same day last week, which knows of weekends, and the median day, which ignores
// accidents. An hour that stood above all other days' counts only as far as the hours around it did too.
func (p *Past) usual(typical *week) week {
	last, runnerUp := p.replay(0, typical), week{}
	for h := range hoursInDay {
		runnerUp[h] = p.secondBusiest(h)
	}
	usual := last
	for i := range usual {
		if most := runnerUp[i%hoursInDay]; last[i] > most {
			var around []float64
			for j := Hours + i - spikeHours; j <= Hours+i+spikeHours; j++ {
				around = append(around, last[j%Hours]-runnerUp[j%hoursInDay])
			}
			usual[i] = min(last[i], most+max(0, median(around)))
		}
		usual[i] = lastWeekShare*usual[i] + (1-lastWeekShare)*typical[i]
	}
	return usual
}

// secondBusiest is the rate at an hour of the day that only one day went above. With few days it is the highest.
func (p *Past) secondBusiest(h int) float64 {
	rates := p.at(h, []float64{0})
	slices.Sort(rates)
	if len(rates)-1 <= daysInWeek/2 {
		return rates[len(rates)-1]
	}
	return rates[len(rates)-2]
}

// knows reports whether the day that lies so many days into the week was seen.
func (p *Past) knows(day int) bool { return p.Hours[day*hoursInDay+hoursInDay/2].Known }
