package shape

import "math"

const (
	step = hour / 4
	// steps make a week. Beyond that the hour of the day matters little beside the whole.
	steps = Hours * 4
)

// Traffic is one course that arrivals may take.
type Traffic struct {
	// arrived[i] counts the offsets that come in the first i steps.
	arrived []float64
	// before is the week up to now, whose last hour ended into seconds ago. It is nil for constant traffic.
	before *week
	into   float64
	// Mean is the rate over a whole cycle, which holds from where arrived ends.
	Mean float64
}

// Constant is traffic that stays as it is.
func Constant(rate float64) Traffic { return Traffic{arrived: []float64{0}, Mean: rate} }

// By counts the offsets that arrive from now until a time.
func (a Traffic) By(t float64) float64 {
	last := len(a.arrived) - 1
	if t >= float64(last)*step {
		return a.arrived[last] + a.Mean*(t-float64(last)*step)
	}
	i := int(t / step)
	return a.arrived[i] + (a.arrived[i+1]-a.arrived[i])*(t/step-float64(i))
}

// within counts the offsets that arrived in the last so many seconds, in proportion only.
func (a Traffic) within(seconds float64) (count float64) {
	if a.before == nil || seconds > Hours*hour {
		return seconds
	}
	count = min(seconds, a.into) * a.before[0]
	for i, left := Hours-1, seconds-a.into; left > 0; i, left = i-1, left-hour {
		count += min(left, hour) * a.before[i]
	}
	return count
}

// Expected is the usual week, starting from today's traffic.
func (p *Past) Expected() Traffic {
	typical := p.typical()
	usual := p.usual(&typical)
	a := p.today(&typical).leadInto(&usual)
	a.Mean = a.before.mean() // with the spikes, whose time cannot be foreseen
	return a
}

// LastWeek is the traffic if the same day last week comes again.
func (p *Past) LastWeek() Traffic {
	typical := p.typical()
	today := p.today(&typical)
	return today.leadInto(&today.before)
}

// replays play the week again from this hour on each of its known days. Traffic that has
// grown may stay as it was yesterday, and a surge may last.
func (p *Past) replays() (replays []Traffic) {
	typical := p.typical()
	today := p.today(&typical)
	for day := range daysInWeek {
		if p.knows(day) {
			w := p.replay(day, &typical)
			replays = append(replays, today.leadInto(&w))
		}
	}
	if min(p.level(&typical, hoursInDay), p.level(&typical, FewestDays*hoursInDay)) > grownBy {
		yesterday := p.replay(daysInWeek-1, &typical)
		for i := hoursInDay; i < Hours; i++ {
			yesterday[i] = yesterday[i-hoursInDay]
		}
		replays = append(replays, today.leadInto(&yesterday))
	}
	if p.Surge().Known {
		replays = append(replays, Constant(p.Present))
	}
	return replays
}

// today is how the latest traffic differs from the typical. The longer a difference has lasted, the longer it is taken to last.
type today struct {
	before        week
	into, present float64
	// day and recent are the levels of the last day and hour, and recentFades how long the latter lasts.
	day, recent, recentFades float64
}

func (p *Past) today(typical *week) *today {
	return &today{
		before: p.replay(0, typical), into: p.Into, present: p.Present,
		day:         1 + (p.level(typical, hoursInDay)-1)*p.persistence(typical, dayLag),
		recent:      p.level(typical, 1),
		recentFades: min(mostFade, max(leastFade, fadeLag*hour/math.Log(1/p.persistence(typical, fadeLag)))),
	}
}

func (d *today) leadInto(w *week) Traffic {
	a := Traffic{arrived: make([]float64, steps+1), before: &d.before, into: d.into, Mean: w.mean()}
	gap := d.present - d.recent*w.rate(d.into)
	ofDay, ofRecent, ofPresent := fade(dayFades), fade(d.recentFades), fade(presentFades)
	for i := range steps {
		level := 1 + (d.day-1)*ofDay() + (d.recent-d.day)*ofRecent()
		rate := level*w.rate(d.into+(float64(i)+0.5)*step) + gap*ofPresent()
		a.arrived[i+1] = a.arrived[i] + max(0, rate)*step
	}
	return a
}

// fade gives, step after step, what is left of a difference that shrinks by e in a time.
func fade(lasts float64) func() float64 {
	each := math.Exp(-step / lasts)
	left := 1 / math.Sqrt(each)
	return func() float64 {
		if left *= each; left < 1e-9 {
			left = 0 // before it is so small that arithmetic slows down
		}
		return left
	}
}

// level is the traffic of about the last so many hours, as a multiple of the typical.
func (p *Past) level(typical *week, hours int) float64 {
	var seen, usual float64
	left := float64(hours) * hour
	if p.ThisHour.Known {
		seen, usual, left = p.ThisHour.Value*p.Into, typical.rate(p.Into/2)*p.Into, left-p.Into
	}
	for i := Hours - 1; left > 0; i, left = i-1, left-hour {
		if p.Hours[i].Known {
			seen, usual = seen+p.Hours[i].Value*min(left, hour), usual+typical[i]*min(left, hour)
		}
	}
	if usual == 0 {
		return 1
	}
	return min(mostLevel, seen/usual)
}

// persistence is how much of a difference from the typical was left so many hours later, from 0 to 1.
func (p *Past) persistence(typical *week, hours int) float64 {
	var both, own float64
	for i := hours; i < Hours; i++ {
		if earlier, later := p.Hours[i-hours], p.Hours[i]; earlier.Known && later.Known {
			a, b := math.Sqrt(earlier.Value)-math.Sqrt(typical[i-hours]), math.Sqrt(later.Value)-math.Sqrt(typical[i])
			both, own = both+a*b, own+(a*a+b*b)/2
		}
	}
	if both <= 0 {
		return 0
	}
	return min(1, both/own)
}
