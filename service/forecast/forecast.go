// Package forecast judges a group from its history. It does no I/O and reads no clock.
//
// The judgement goes in stages, each in a file of its own, and each reads only those before it:
//
//	arrivals  how fast each log grows; with sticky, where logs take the traffic in turn,
//	          and with hops and yield, where the group writes it itself
//	timeline  when each offset could first be read; with transactions, for how long those hide it
//	rhythm    how each partition commits; with habit, how long its records wait;
//	          with runs, ownership and turns, how its members come, go and share their time,
//	          and with outside, what they do on topics that the caller left out
//	wait      for how long its oldest record has awaited a commit; with setting, what bears on that in the whole group
//	stall     whether that is too long; with excuses, what else it may be
//	standing  whether it is at the end, frozen, unknown, or has a backlog
//	pools     which backlogs share one capacity; with costs, how much of it each topic takes
//	trend     whether each pool drains, holds or grows; with race, by what signs, and estimate, when it is done
package forecast

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// Options are the caller's terms.
type Options struct {
	// StallAfter is how long records may wait with no commit before that alone is a stall.
	StallAfter time.Duration
	// Floor makes it the least, too.
	Floor bool
	// Window is how long the caller is willing to watch.
	Window time.Duration
	// Narrowed means that the caller chose among the group's topics.
	Narrowed bool
}

// Forecast is where a group is heading.
type Forecast struct {
	Window     lag.Window
	Options    Options
	Partitions []*Partition
	// Beside are the members' partitions outside the scope, if the Window has them.
	Beside []*Partition
	// Members own one partition in scope or more.
	Members []*Member
	// Standing is the worst of the partitions'.
	Standing Standing
	Job      lag.Maybe[Job]
	// Abandoned means that the group had members and has none, and that nobody commits in their place.
	Abandoned bool
	// Refused means that none of its commits lands, while brokers are down or just were.
	Refused bool
	// Settled means that watching for longer would add little.
	Settled bool
	// outlook is set once the past week of traffic is taken in.
	outlook outlook
}

// Member is one consumer, or those of a share group that have partitions in common. Spare
// capacity on one does not drain another's partitions, so each is judged alone.
type Member struct {
	// ID is empty for the partitions that have no known owner.
	ID         string
	Partitions []*Partition
	Standing   Standing
	// Produce and Consume are totals over its partitions, in offsets per second.
	Produce, Consume lag.Maybe[float64]

	trends []trend
}

// Of judges a window, which must hold one snapshot or more.
func Of(w lag.Window, options Options) *Forecast {
	f := &Forecast{Window: w, Options: options, Partitions: partitionsOf(w)}
	readable := lag.Filter(f.Partitions, isReadable)
	s := settingOf(w, options, readable)
	f.Job, f.Abandoned, f.Refused = s.job, s.abandoned, s.refused
	for _, p := range readable {
		p.rhythm = rhythmOf(p.past, s.owned, w.Rebalances)
	}
	s.units = unitsOf(readable)
	shareStaleness(readable)
	short := oneShort(readable)
	for _, p := range readable {
		p.OneShort = short[p.Topic] && p.Committed.Known && p.Pending().Value > 0
	}
	members := map[string]lag.Member{}
	for _, m := range w.Latest.Members {
		members[m.ID] = m
	}
	f.Beside = besideOf(w, s)
	ownerOf := func(p *Partition) string { return p.Owner }
	owners, beside := lag.GroupBy(f.Partitions, ownerOf), lag.GroupBy(f.Beside, ownerOf)
	for _, id := range slices.Sorted(maps.Keys(owners)) {
		s.unseen = unseenWork(members[id], beside[id], w, options)
		f.Members = append(f.Members, memberOf(id, owners[id], beside[id], members[id].ClientID, s))
	}
	f.Standing = bestPossible(w.Latest)
	for _, m := range f.Members {
		f.Standing = max(f.Standing, m.Standing)
	}
	f.Settled = f.settled(readable)
	return f
}

// bestPossible is Unknown where records may wait that a snapshot does not show.
func bestPossible(s *lag.Snapshot) Standing {
	if len(s.Existing()) == 0 || s.MayHideLag() {
		return Unknown
	}
	return AtEnd
}

func memberOf(id string, owned, beside []*Partition, clientID string, s setting) *Member {
	m := &Member{ID: id, Partitions: owned}
	readable := lag.Filter(owned, isReadable)
	busy, clock := turnsOf(slices.Concat(readable, beside), s.owned), clockOf(readable)
	busy.busyUntil = max(busy.busyUntil, busyOnUnreadable(owned))
	for _, p := range readable {
		if p.interval = p.rhythm.interval; p.trickles() && clock.Known && id != "" {
			p.interval = lag.Some(min(clock.Value, p.interval.Or(clock.Value)))
		}
		own := s
		own.ownership = s.of(p, s.draining[p.Topic])
		p.position = positionOf(p, busy, own)
		p.conclude(trend{standing: p.position.standing, reason: p.position.reason})
	}
	m.trends = trendsOf(poolsOf(m, clientID, s))
	for _, t := range m.trends {
		for _, p := range lag.Filter(t.partitions, func(p *Partition) bool { return p.position.backlog }) {
			p.conclude(t)
		}
		for _, p := range t.partitions {
			p.cost = t.costs.of(p)
		}
		for _, p := range t.untried() {
			p.untried = true
		}
	}
	m.awaitOutside(beside, busy)
	m.Standing = worstOf(owned)
	m.Produce, m.Consume = Arrivals(owned), lag.Sum(owned, func(p *Partition) lag.Maybe[float64] { return p.Consume })
	switch {
	case m.Standing == AtEnd && m.Consume.Known:
		m.Consume = m.Produce
	case len(m.trends) == 1 && len(m.trends[0].partitions) == len(owned):
		m.Consume = m.trends[0].speed()
	case m.Consume.Known && len(m.trends) > 0 && m.trends[0].out.Known:
		m.Consume = lag.Sum(owned, func(p *Partition) lag.Maybe[float64] { return p.consumeBeside(m.trends[0].out.Value) })
	}
	return m
}

// SharesCapacity reports whether its partitions compete for one poll loop. Commits alone seldom rule that out.
func (m *Member) SharesCapacity() lag.Maybe[bool] {
	shares := len(m.trends) == 1 && len(m.trends[0].partitions) > 1
	return lag.Maybe[bool]{Value: shares, Known: shares || len(m.trends) > 0 && m.trends[0].worker}
}

// Estimate is the slowest pool's time. It is known when the group is caught up or catching up.
func (f *Forecast) Estimate() lag.Maybe[Estimate] {
	e := Estimate{High: lag.Some(0.0), Basis: math.MaxInt64}
	if len(f.With(BetweenRuns)) > 0 {
		job, now := f.Job.Value, f.Window.Now()
		start := job.LastStart
		if f.Abandoned {
			start = max(now, job.Due())
		}
		e.Low, e.ETA = max(0, start.Sub(now).Seconds()), max(0, start.Add(job.Length).Sub(now).Seconds())
		e.High = lag.Finite(e.ETA+(job.Length+lateSlack).Seconds(), !f.Abandoned || !job.Overdue(now))
	}
	for _, p := range f.With(Draining) {
		e = e.slowest(p.trend.estimate)
	}
	return lag.Maybe[Estimate]{Value: e, Known: f.Standing <= Draining}
}

// Produce is the arrival rate over the whole scope.
func (f *Forecast) Produce() lag.Maybe[float64] {
	return f.total(func(m *Member) lag.Maybe[float64] { return m.Produce })
}

// Consume is the rate of commits over the whole scope.
func (f *Forecast) Consume() lag.Maybe[float64] {
	return f.total(func(m *Member) lag.Maybe[float64] { return m.Consume })
}

func (f *Forecast) total(rate func(*Member) lag.Maybe[float64]) lag.Maybe[float64] {
	if bestPossible(f.Window.Latest) == Unknown {
		return lag.Maybe[float64]{}
	}
	return lag.Sum(f.Members, rate)
}

// Arrivals is the rate at which records arrive on some partitions together. It is steadier than the
// sum of their own rates, each of which may be taken over a different stretch.
func Arrivals(partitions []*Partition) lag.Maybe[float64] {
	if len(partitions) == 0 || len(lag.Filter(partitions, isReadable)) < len(partitions) {
		return lag.Maybe[float64]{}
	}
	return perSecond(arrivalsOn(partitions))
}

// Cleared is how fast some draining partitions are worked off: their pools' speed, less the traffic on those pools' other
// partitions. Their own commits understate it, as they may have awaited their turn.
func Cleared(draining []*Partition) (speed float64) {
	for _, own := range lag.GroupBy(draining, func(p *Partition) *Partition { return p.trend.partitions[0] }) {
		speed += own[0].trend.speed().Value - own[0].trend.in.Value.perSecond
	}
	return speed + Arrivals(draining).Value
}

// Throughput is how fast some partitions' commits move together, with each offset counted at a weight, and their longest pause.
func Throughput(partitions []*Partition, weight func(*Partition) float64) (lag.Maybe[float64], time.Duration) {
	out := presentRate(commitPoints(partitions, 0, func(p *Partition, from, to int64) float64 { return weight(p) * float64(to-from) }))
	return lag.Finite(out.Value.perSecond, out.Known && !late(partitions[0].past.now.Sub(out.Value.to), max(out.Value.longestStep, nearEnd))), out.Value.longestStep
}

// With returns the partitions that have a standing.
func (f *Forecast) With(standing Standing) []*Partition {
	return lag.Filter(f.Partitions, func(p *Partition) bool { return p.Standing == standing })
}

// Otherwise is where a steady group is heading if its distance is no deliberate delay.
func (f *Forecast) Otherwise() Standing {
	if f.Standing != Steady {
		return f.Standing
	}
	return slices.Max(lag.Map(f.Partitions, (*Partition).otherwise))
}

// Interval is the usual number of seconds between commits. Gaps are never taken across members, which commit out of step.
func (f *Forecast) Interval() lag.Maybe[float64] {
	timed := lag.Filter(f.Partitions, func(p *Partition) bool { return p.interval.Known })
	if len(timed) == 0 {
		return lag.Maybe[float64]{}
	}
	return lag.Some(lag.Median(lag.Map(timed, func(p *Partition) float64 { return p.interval.Value.Seconds() })))
}

// IntervalOn is that of some partitions, each weighed by its traffic: a sink commits a busy one more often.
func (f *Forecast) IntervalOn(partitions []*Partition) lag.Maybe[float64] {
	var records, traffic float64
	usual := f.Interval()
	for _, p := range partitions {
		records, traffic = records+p.Produce.Value*p.interval.Or(lag.Seconds(usual.Value)).Seconds(), traffic+p.Produce.Value
	}
	return lag.Finite(records/traffic, usual.Known)
}

// Bottleneck is the partition that decides the outcome, or nil when none does.
func (f *Forecast) Bottleneck() *Partition {
	deciding := f.With(f.Standing)
	if f.Standing == AtEnd || len(deciding) == 0 {
		return nil
	}
	deficit := func(p *Partition) float64 {
		return lag.Finite(p.Produce.Value-p.Consume.Value, f.Standing == Growing).Or(0)
	}
	eta := func(p *Partition) float64 { return lag.Finite(p.trend.estimate.ETA, f.Standing == Draining).Or(0) }
	return slices.MaxFunc(deciding, func(a, b *Partition) int {
		return cmp.Or(cmp.Compare(eta(a), eta(b)), cmp.Compare(deficit(a), deficit(b)),
			cmp.Compare(a.Pending().Or(math.MaxInt64), b.Pending().Or(math.MaxInt64)))
	})
}

// Observed is how much history the rates rest on.
func (f *Forecast) Observed() time.Duration { return f.Window.Now().Sub(f.Window.Start) }

// SuggestedWindow is how many seconds to watch for, when the trouble is that too little was seen.
// For a wait, no longer is needed than it takes to become a stall.
func (f *Forecast) SuggestedWindow() lag.Maybe[float64] {
	if !slices.ContainsFunc(f.Partitions, func(p *Partition) bool {
		return p.Standing == Unknown && isReadable(p) && !p.position.final || p.Standing == Frozen && !p.Stall.Confirmed
	}) {
		return lag.Maybe[float64]{}
	}
	wanted := slowestClock + nearEnd
	if f.awaitsDates() {
		wanted = f.Options.StallAfter + nearEnd
	} else if interval := f.Interval(); interval.Known {
		wanted = min(wanted, fewestSteps*lag.Seconds(interval.Value)+nearEnd)
	}
	for _, p := range f.With(Unknown) { // a look adds little unless it is as long as what is already known
		wanted = max(wanted, p.trend.out.Value.span())
	}
	return lag.Some(math.Ceil(min(longestWindow, max(wanted, min(2*f.Options.Window, f.Options.StallAfter+nearEnd))).Seconds()))
}

func worstOf(partitions []*Partition) Standing {
	return slices.Max(lag.Map(partitions, func(p *Partition) Standing { return p.Standing }))
}
