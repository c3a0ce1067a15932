// Package forecast turns a group's history into rates, stalls and a catch-up time.
// It does no I/O and reads no clock.
package forecast

import (
	"cmp"
	"math"
	"slices"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// Outcomes are numbered from best to worst, so max picks the worst.
const (
	caughtUp   = lagv1.Outcome_OUTCOME_CAUGHT_UP
	catchingUp = lagv1.Outcome_OUTCOME_CATCHING_UP
	unknown    = lagv1.Outcome_OUTCOME_UNKNOWN
	never      = lagv1.Outcome_OUTCOME_NEVER
	stalled    = lagv1.Outcome_OUTCOME_STALLED
)

// Options are the caller's terms.
type Options struct {
	// StallAfter is how long records may wait with no commit before that alone is a stall.
	StallAfter time.Duration
	// Window is how long the caller is willing to watch.
	Window time.Duration
}

// Forecast is where a group is heading.
type Forecast struct {
	Window     lag.Window
	Options    Options
	Partitions []*Partition
	// Members own one partition in scope or more.
	Members []*Member
	Outcome lagv1.Outcome
	// CommitSeen is set when any commit moved, and Interval is the usual time between commits.
	CommitSeen bool
	Interval   lag.Maybe[float64]
	// Settled means that watching for longer would add little.
	Settled bool
}

// judge holds what every partition's judgement depends on. Times are on the Window's clock.
type judge struct {
	window                     lag.Window
	now, stallAfter, willWatch float64
	// patience is the least time without a commit that can be a stall, however often the group
	// commits: a pause for garbage collection or one slow record is none.
	patience   float64
	commitSeen bool
	// reachesEnd is set when some commit is at the very end of its log.
	reachesEnd                bool
	lastCommit, lastRebalance float64
}

// Of forecasts from a window, which must hold one snapshot or more.
func Of(w lag.Window, options Options) *Forecast {
	f := &Forecast{Window: w, Options: options}
	for i := range w.Latest.Partitions {
		if p := &w.Latest.Partitions[i]; p.Status() != lagv1.PartitionStatus_PARTITION_STATUS_DELETED {
			f.Partitions = append(f.Partitions, newPartition(p, &w.Tracks[i], w))
		}
	}
	readable := lag.Filter(f.Partitions, func(p *Partition) bool { return p.Resume().Known })
	markOneShort(readable, w.Now())
	for _, p := range readable {
		p.measureWait(w)
	}
	f.groupByMember()
	f.shareIntervals()
	j := f.newJudge()
	f.CommitSeen = j.commitSeen
	for _, m := range f.Members {
		j.judgeMember(m)
		f.Outcome = max(f.Outcome, m.Outcome)
	}
	if len(f.Partitions) == 0 || len(w.Latest.Unlisted) > 0 {
		f.Outcome = max(f.Outcome, unknown)
	}
	// Waiting will not mend a partition that twice could not be read, but it may show how a rebalance ends,
	// and whether another follows.
	const calmAfterRebalance = 8 // seconds
	f.Settled = j.now-j.lastRebalance > calmAfterRebalance && (j.now > 0 || !w.Latest.Faulty()) &&
		!slices.ContainsFunc(f.Partitions, func(p *Partition) bool { return !p.settled && p.Resume().Known })
	return f
}

func (f *Forecast) newJudge() judge {
	j := judge{
		window: f.Window, now: f.Window.Now(), stallAfter: f.Options.StallAfter.Seconds(), willWatch: f.Options.Window.Seconds(),
		patience:   min(nearEndSeconds, max(2, f.Options.Window.Seconds()*2/3)),
		lastCommit: math.Inf(-1), lastRebalance: math.Inf(-1),
	}
	for _, p := range f.Partitions {
		j.reachesEnd = j.reachesEnd || p.atTheEnd()
		if p.Committing() {
			j.commitSeen, j.lastCommit = true, max(j.lastCommit, p.lastCommit().Time())
		}
	}
	if n := len(f.Window.Rebalances); n > 0 {
		j.lastRebalance = f.Window.Rebalances[n-1].To
	}
	return j
}

func (f *Forecast) groupByMember() {
	clients := map[string]string{}
	for _, m := range f.Window.Latest.Members {
		clients[m.ID] = m.ClientID
	}
	for id, owned := range lag.GroupBy(f.Partitions, func(p *Partition) string { return p.Owner }) {
		f.Members = append(f.Members, &Member{ID: id, Partitions: owned, client: kindOf(clients[id])})
	}
	slices.SortFunc(f.Members, func(a, b *Member) int { return cmp.Compare(a.ID, b.ID) })
}

// shareIntervals lends a partition that has shown no commit interval its owner's, or else the group's.
// Gaps are only ever taken within a partition: different members commit out of step.
func (f *Forecast) shareIntervals() {
	f.Interval = medianOf(f.Partitions, func(p *Partition) lag.Maybe[float64] { return p.Interval })
	longestGap := func(p *Partition) lag.Maybe[float64] { return p.longestGap }
	ofGroup := medianOf(f.Partitions, longestGap)
	for _, m := range f.Members {
		lent := cmp.Or(medianOf(m.Partitions, longestGap), ofGroup)
		for _, p := range m.Partitions {
			if !p.longestGap.Known && lent.Known {
				p.longestGap = lag.Some(max(lent.Value, p.waitForFirstCommit()))
			}
		}
	}
}

func medianOf[E any](items []E, figure func(E) lag.Maybe[float64]) lag.Maybe[float64] {
	var values []float64
	for _, item := range items {
		if m := figure(item); m.Known {
			values = append(values, m.Value)
		}
	}
	if len(values) == 0 {
		return lag.Maybe[float64]{}
	}
	return lag.Some(Median(values))
}

// Estimate is a catch-up time and its range, in seconds.
type Estimate struct {
	ETA, Low float64
	// High is unknown where the surplus may be zero.
	High lag.Maybe[float64]
	// Margin is the rise in traffic that would make it never. Without traffic there is none.
	Margin lag.Maybe[float64]
	// Basis is the shortest stretch that a rate behind it was measured over.
	Basis float64
}

// Estimate is the slowest member's time. It is known when the group is caught up or catching up.
func (f *Forecast) Estimate() lag.Maybe[Estimate] {
	if f.Outcome > catchingUp {
		return lag.Maybe[Estimate]{}
	}
	e := Estimate{High: lag.Some(0.0), Basis: math.Inf(1)}
	for _, m := range f.Members {
		for _, p := range m.paces {
			e.ETA, e.Low = max(e.ETA, p.eta), max(e.Low, p.low)
			e.High = finite(max(e.High.Value, p.high.Value), e.High.Known && p.high.Known)
			e.Basis = min(e.Basis, p.consume.Value.span())
			if own := margin(p.produce.Value.PerSecond, p.consume.Value.PerSecond); own.Known {
				e.Margin = lag.Some(min(own.Value, e.Margin.Or(own.Value)))
			}
		}
	}
	return lag.Some(e)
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
	if len(f.Members) == 0 || len(f.Window.Latest.Unlisted) > 0 {
		return lag.Maybe[float64]{}
	}
	return lag.Sum(f.Members, rate)
}

// Arrivals is the rate at which records arrive on some partitions together. It is steadier than the
// sum of their own rates, each of which may be taken over a different stretch.
func (f *Forecast) Arrivals(partitions []*Partition) lag.Maybe[float64] {
	if len(partitions) == 0 || slices.ContainsFunc(partitions, func(p *Partition) bool { return !p.Resume().Known }) {
		return lag.Maybe[float64]{}
	}
	rate := arrivalRate(partitions, f.Window.Now())
	return lag.Maybe[float64]{Value: rate.Value.PerSecond, Known: rate.Known}
}

// With returns the partitions that have an outcome.
func (f *Forecast) With(outcome lagv1.Outcome) []*Partition {
	return lag.Filter(f.Partitions, func(p *Partition) bool { return p.Outcome == outcome })
}

// CommittedWithin reports whether the partition's commit moved in the last so many seconds.
func (f *Forecast) CommittedWithin(p *Partition, seconds float64) bool {
	return p.Committing() && f.Window.Now()-p.lastCommit().By < seconds
}

// UsefulConsumers is the most members that can all have a partition. The range assignor shares
// out each topic separately, starting from the same member.
func (f *Forecast) UsefulConsumers() int {
	if !f.assignsByRange() {
		return len(f.Partitions)
	}
	most := 0
	for _, partitions := range lag.GroupBy(f.Partitions, func(p *Partition) string { return p.Topic }) {
		most = max(most, len(partitions))
	}
	return most
}

func (f *Forecast) assignsByRange() bool { return f.Window.Latest.Assignor == "range" }

// Bottleneck is the partition that decides the outcome, or nil when none does.
func (f *Forecast) Bottleneck() *Partition {
	deciding := f.With(f.Outcome)
	if f.Outcome == caughtUp || len(deciding) == 0 {
		return nil
	}
	deficit := func(p *Partition) float64 {
		if f.Outcome != never {
			return 0
		}
		return p.Produce.Value - p.Consume.Value
	}
	return slices.MaxFunc(deciding, func(a, b *Partition) int {
		return cmp.Or(cmp.Compare(a.ETA.Value, b.ETA.Value), cmp.Compare(deficit(a), deficit(b)),
			cmp.Compare(a.Pending().Or(math.MaxInt64), b.Pending().Or(math.MaxInt64)))
	})
}

// Observed is how many seconds of history the forecast rests on.
func (f *Forecast) Observed() float64 { return f.Window.Now() - f.Window.Start }

// SuggestedWindow is how many seconds to watch for, when the trouble is that too little was seen.
func (f *Forecast) SuggestedWindow() lag.Maybe[float64] {
	if !slices.ContainsFunc(f.Partitions, (*Partition).unsure) {
		return lag.Maybe[float64]{}
	}
	// Two edges of a 30 s committer take up to a minute to show.
	wanted := 70.0
	if f.Interval.Known {
		wanted = max(3*f.Interval.Value+5, 15)
	}
	return lag.Some(math.Ceil(min(300, max(wanted, 2*f.Options.Window.Seconds()))))
}

func (p *Partition) unsure() bool {
	return p.Outcome == unknown && p.Resume().Known || p.Stall.Known && !p.Stall.Value.Confirmed
}
