package forecast

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/internal/shape"
	"github.com/lagquery/lagquery/service/lag"
)

// Week is the past traffic of the partitions on which it could be read.
type Week map[lag.TopicPartition]*shape.Past

// outlook is the last stage: what the past week of traffic makes of each pool's trend.
type outlook struct {
	week Week
	// shaped has the topics whose days resemble each other.
	shaped map[string]bool
	paths  map[*Partition]*path
	// ahead is the forecast with each standing as it will turn out. It is nil where the week changes none.
	ahead *Forecast
}

// backlogs are the pools that have one, and whose rates are known.
func (f *Forecast) backlogs() (loads []load) {
	for _, m := range f.Members {
		for _, t := range m.trends {
			if t.in.Known && t.out.Known && slices.ContainsFunc(t.partitions, hasBacklog) {
				l := loadOf(t.partitions, t.backlog(), t.in.Value, t.out.Value)
				l.atPresent = lag.Maybe[Estimate]{Value: t.estimate, Known: t.standing == Draining}
				loads = append(loads, l)
			}
		}
	}
	return loads
}

func hasBacklog(p *Partition) bool { return p.position.backlog && p.Standing > BetweenRuns }

// level reports whether a pool neither gains nor loses, which a deliberate delay does at any traffic.
func (l load) level() bool {
	return slices.ContainsFunc(l.partitions, func(p *Partition) bool { return hasBacklog(p) && (p.Standing == Steady || p.Standing == Unknown) })
}

// age is that of the oldest unread record on some partitions, in seconds.
func (f *Forecast) age(partitions []*Partition) (oldest float64) {
	for _, p := range lag.Filter(partitions, (*Partition).Behind) {
		oldest = max(oldest, p.TimeLag(f.Window.Latest.At).Or(p.Waited.Seconds()))
	}
	return oldest
}

func (f *Forecast) goesByTraffic(l load) bool {
	return f.Standing != Frozen && !slices.ContainsFunc(l.partitions, func(p *Partition) bool { return p.trend.holds || p.FollowsTraffic }) &&
		(!l.level() || f.age(l.partitions) >= leastDistance.Seconds())
}

// FarAhead lists the partitions whose time lies so far ahead that their past days are worth looking up.
func (f *Forecast) FarAhead() (partitions []*Partition) {
	for _, l := range lag.Filter(f.backlogs(), func(l load) bool { return l.far() && f.goesByTraffic(l) }) {
		partitions = append(partitions, l.partitions...)
	}
	return partitions
}

// Datable reports whether a partition's timestamps can show when its records arrived.
func (p *Partition) Datable() bool { return isReadable(p) && !p.past.track.Backdated }

// WithWeek takes in the past traffic. Standings stay as they are, since they say what happens now: Ahead says how it ends.
func (f *Forecast) WithWeek(week Week) *Forecast {
	with := *f
	with.outlook = outlook{week: week, shaped: map[string]bool{}, paths: map[*Partition]*path{}}
	known := lag.Filter(f.Partitions, func(p *Partition) bool { return week[p.TopicPartition] != nil })
	for topic, partitions := range lag.GroupBy(known, func(p *Partition) string { return p.Topic }) {
		with.outlook.shaped[topic] = week.sum(partitions).Shaped()
	}
	for _, l := range lag.Filter(f.backlogs(), f.goesByTraffic) {
		if c := with.pathOf(l); c.past != nil && (!l.level() || with.breaksLevel(&c)) {
			for _, p := range lag.Filter(l.partitions, hasBacklog) {
				with.outlook.paths[p] = &c
			}
		}
	}
	if len(with.outlook.paths) > 0 {
		with.outlook.ahead = with.turnedOut()
	}
	return &with
}

// breaksLevel reports whether a group that holds its distance can be expected to gain as traffic falls.
// A deliberate delay would not, so where its commits could be echoing the arrivals, the range stays open.
func (f *Forecast) breaksLevel(c *path) bool {
	if !c.shaped || !c.estimate.Known {
		return false
	}
	if peak := c.past.Peak(c.out.perSecond); peak.Daily() && c.backlog < likeBacklog*peak.Backlog && peak.Backlog < likeBacklog*c.backlog {
		return true
	}
	age := f.age(c.partitions)
	if then := c.past.Ago(age); !then.Known || math.Abs(then.Value-c.out.perSecond) <= mostDoubt*c.out.perSecond {
		c.estimate.Value.High = lag.Maybe[float64]{}
	}
	return age >= longestDelay.Seconds()
}

func (f *Forecast) turnedOut() *Forecast {
	ahead := *f
	ahead.Partitions, ahead.Standing = nil, bestPossible(f.Window.Latest)
	for _, p := range f.Partitions {
		if c := f.outlook.paths[p]; c != nil {
			p = new(*p)
			if p.Standing, p.trend.estimate = Growing, c.estimate.Value; c.estimate.Known {
				p.Standing = Draining
			}
		}
		ahead.Partitions, ahead.Standing = append(ahead.Partitions, p), max(ahead.Standing, p.Standing)
	}
	return &ahead
}

// Ahead is the forecast under the traffic that is expected: what drains in it is gone in the end, though it may grow first.
func (f *Forecast) Ahead() *Forecast {
	if f.outlook.ahead == nil {
		return f
	}
	return f.outlook.ahead
}

// paths are those of all the backlogs.
func (f *Forecast) paths() []path {
	return lag.Map(f.backlogs(), func(l load) path {
		if c := f.outlook.paths[l.partitions[slices.IndexFunc(l.partitions, hasBacklog)]]; c != nil {
			return *c
		}
		return new(Forecast).expect(l)
	})
}

// FollowsShape reports whether a daily shape decides the outcome.
func (f *Forecast) FollowsShape() bool { return f.outlook.ahead != nil && decidedByShape(f.paths()) }

func (w Week) sum(partitions []*Partition) *shape.Past {
	return shape.Sum(lag.Map(partitions, func(p *Partition) *shape.Past {
		var own shape.Past
		if known := w[p.TopicPartition]; known != nil {
			own = *known
		}
		own.Present = p.Produce.Value
		return &own
	}))
}

// pastOf is nil where too little is known. Partitions have a shape if their topics with one bring most of their traffic.
func (o outlook) pastOf(partitions []*Partition, present float64) (past *shape.Past, shaped bool) {
	if len(o.week) == 0 {
		return nil, false
	}
	if past = o.week.sum(partitions); !past.Enough() {
		return nil, false
	}
	past.Present = present
	var inShape float64
	for _, p := range partitions {
		if own := o.week[p.TopicPartition]; own != nil && o.shaped[p.Topic] {
			inShape += own.Mean()
		}
	}
	return past, 2*inShape > past.Mean()
}

// PastOf is the week of some partitions together, or nil where too little of it is known.
func (f *Forecast) PastOf(partitions []*Partition) *shape.Past {
	past, _ := f.outlook.pastOf(partitions, Arrivals(partitions).Value)
	return past
}

// Passing is a backlog that the daily shape will take away.
type Passing struct {
	shape.Peak
	// Usual means that the backlog is not much more than the peak leaves on other days.
	Usual bool
	ETA   float64
}

// Passing answers for all the partitions that share a capacity at once, so each pool is worked out once.
func (f *Forecast) Passing() map[*Partition]Passing {
	passing := map[*Partition]Passing{}
	for _, c := range f.paths() {
		if c.shaped && c.estimate.Known {
			peak := c.past.Peak(c.out.perSecond)
			for _, p := range lag.Filter(c.partitions, hasBacklog) {
				passing[p] = Passing{peak, c.backlog < likeBacklog*peak.Backlog, c.estimate.Value.ETA}
			}
		}
	}
	return passing
}

// Shortfall is the partitions on which a whole cycle brings more than is cleared, and both rates.
func (f *Forecast) Shortfall() (partitions []*Partition, mean, capacity float64) {
	for _, c := range f.paths() {
		if c.shaped && !c.estimate.Known {
			partitions, mean, capacity = append(partitions, lag.Filter(c.partitions, hasBacklog)...), mean+c.expected.Traffic.Mean, capacity+c.out.perSecond
		}
	}
	return partitions, mean, capacity
}

// When says a time from now both as a span and by the clock.
func (f *Forecast) When(seconds float64) string {
	if seconds >= shape.Hours*time.Hour.Seconds() {
		return "in about " + lag.Span(seconds)
	}
	now := f.Window.Latest.At.UTC()
	at, layout := now.Add(lag.Seconds(seconds)), "15:04 UTC"
	if at.YearDay() != now.YearDay() {
		layout += " on Monday"
	}
	return fmt.Sprintf("in about %s, at %s", lag.Span(seconds), at.Format(layout))
}

// outlookInWords is the Verdict under the traffic that is expected.
func (f *Forecast) outlookInWords() string {
	ahead := f.Ahead()
	switch e := ahead.Estimate().Value; {
	case !f.FollowsShape() || ahead.Standing != Draining && ahead.Standing != Growing:
		return ahead.Verdict() + f.burstInWords()
	case ahead.Standing == Growing:
		short, mean, capacity := f.Shortfall()
		return fmt.Sprintf("will never catch up: over a whole day %s arrive on %s, and %s can be cleared", lag.PerSecond(mean), lag.List(short), lag.PerSecond(capacity))
	case f.Standing == Growing:
		return fmt.Sprintf("is falling behind for now, and as its daily traffic goes will catch up %s (%s)%s", f.When(e.ETA), e.rangeInWords(), f.figures())
	default:
		return fmt.Sprintf("will catch up %s, as its daily traffic goes (%s)%s", f.When(e.ETA), e.rangeInWords(), f.figures())
	}
}

// burstInWords softens a never that rests on traffic which has no shape, and which is above its mean.
func (f *Forecast) burstInWords() string {
	if c := f.outlook.paths[f.Bottleneck()]; f.Standing == Growing && c != nil && !c.shaped && c.past.Mean() < c.out.perSecond {
		return "; its past days have no shape, but brought less than it clears, so this may pass"
	}
	return ""
}
