// Package sizing works out how many consumers a group should run. It does no I/O and reads no clock.
package sizing

import (
	"fmt"
	"math"
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// tolerance is by how much a group may be over its utilization, and by how much more consumers must relieve the busiest one.
const tolerance = 0.1

// Terms are the caller's.
type Terms struct {
	// Target is in seconds.
	Target, Utilization float64
	Min, Max            lag.Maybe[int32]
}

// Group is what is known of one. Its slices run parallel to the snapshot's partitions.
type Group struct {
	*lag.Snapshot
	// Earlier is the traffic in each part of the last half hour. Either is nil where it is unknown.
	Traffic []float64
	Earlier [][]float64
	// Peak is the RecurringPeak, where that was looked for and found. PeakPending is set if the search was cut short.
	Peak        []float64
	PeakPending bool
	// Backlog is nil for a group that keeps up.
	Backlog []float64
	// Steady is set where a partition keeps a distance, which may be on purpose and so is no Backlog. Losing is set where one falls behind.
	Steady, Losing bool
	// Speed is one consumer's, and Ceiling what a quota allows them all.
	Speed, Ceiling lag.Maybe[float64]
	// Hold says why the count must stay as it is, and NoHelp why it must not rise.
	Hold   lag.Maybe[Advice]
	NoHelp string
	// Before is how many members it had before they all left their work undone.
	Before int
	// Named means that the caller named the topics, which so stay in scope without members or commits.
	Named bool
}

// Advice is a count, and the clause that gives its reason.
type Advice struct {
	Consumers int
	Reason    lagv1.SizingReason
	Why       string
}

// Unknown keeps the count.
func Unknown(why string) lag.Maybe[Advice] {
	return lag.Some(Advice{Reason: lagv1.SizingReason_SIZING_REASON_UNKNOWN, Why: why})
}

// WouldNotHelp keeps the count.
func WouldNotHelp(why string) lag.Maybe[Advice] {
	return lag.Some(Advice{Reason: lagv1.SizingReason_SIZING_REASON_WOULD_NOT_HELP, Why: why})
}

// Advise keeps its answer within the caller's bounds, and within what the group can use.
func (g Group) Advise(terms Terms) Advice {
	a, current := g.unbounded(terms), len(g.Members)
	if len(g.Outside(g.Members...)) > 0 && a.Consumers < current {
		a = Advice{current, lagv1.SizingReason_SIZING_REASON_UNKNOWN, "it reads topics outside the scope too, so it may need them all"}
	}
	if least := int(terms.Min.Value); a.Consumers < least {
		a.Consumers, a.Why = least, a.Why+", and min is "+lag.Count(least)
	}
	if most := int(terms.Max.Value); terms.Max.Known && a.Consumers > most {
		a.Consumers, a.Why = most, a.Why+", but max is "+lag.Count(most)
	}
	if usable := g.usable(); usable.Known && a.Consumers > usable.Value {
		only := "only " + lag.Count(usable.Value) + " can have work"
		otherwiseFine := g.Backlog == nil || a.Reason == lagv1.SizingReason_SIZING_REASON_RIGHT_SIZED
		if a.Consumers, a.Why = usable.Value, a.Why+"; "+only; usable.Value < current && !g.Hold.Known && otherwiseFine {
			a.Reason, a.Why = lagv1.SizingReason_SIZING_REASON_OVERSIZED, only
		}
	}
	if a.Reason == lagv1.SizingReason_SIZING_REASON_OVERSIZED && a.Consumers >= current {
		a.Reason = lagv1.SizingReason_SIZING_REASON_RIGHT_SIZED
	}
	return a
}

func (g Group) unbounded(terms Terms) Advice {
	current, waiting := len(g.Members), g.waiting()
	keep := func(a lag.Maybe[Advice]) Advice {
		a.Value.Consumers = current
		switch {
		case !waiting || current > 0:
			return a.Value
		case g.Before > 1: // their pods may still be there
			return Advice{g.Before, lagv1.SizingReason_SIZING_REASON_BACKLOG, "records wait, it had that many before they left, and " + a.Value.Why}
		default:
			return Advice{1, lagv1.SizingReason_SIZING_REASON_BACKLOG, "records may wait, and " + a.Value.Why}
		}
	}
	switch {
	case g.Hold.Known:
		return keep(g.Hold)
	case g.Traffic == nil:
		return keep(Unknown("its traffic could not be measured"))
	case !waiting && current == 0 && sum(g.Traffic) == 0:
		return Advice{0, lagv1.SizingReason_SIZING_REASON_OVERSIZED, "nothing waits, and nothing is arriving"}
	case !waiting && g.idle() && terms.Min == lag.Some[int32](0):
		if unseen := g.uncommittedTopics(); len(unseen) > 0 && !g.Named {
			return Advice{1, lagv1.SizingReason_SIZING_REASON_OVERSIZED, "it is idle, but with no member and no commit, records on " + lag.List(unseen) + " would go unseen (name its topics to let it stop)"}
		}
		return Advice{0, lagv1.SizingReason_SIZING_REASON_OVERSIZED, "nothing waits, and nothing has arrived for half an hour"}
	case !g.Speed.Known && g.Backlog != nil && g.NoHelp != "":
		return keep(WouldNotHelp(g.NoHelp))
	case !g.Speed.Known:
		return keep(Unknown("a consumer shows its speed only on a backlog, so give consumer_rate"))
	}
	arriving := scaled(g.Traffic, 1/terms.Utilization)
	clearing := slices.Clone(g.Traffic)
	for i, backlog := range g.Backlog {
		clearing[i] += backlog / terms.Target
	}
	rates := fmt.Sprintf("%s arrive, and each consumer clears %s", lag.PerSecond(sum(g.Traffic)), lag.PerSecond(g.Speed.Value))
	if current == 0 || g.load(current, arriving) > 1+tolerance || g.load(current, clearing) > 1 {
		more := Advice{g.fewest(arriving), lagv1.SizingReason_SIZING_REASON_TRAFFIC, rates}
		if n := g.fewest(arriving, clearing); n > more.Consumers || current == 0 && waiting {
			more = Advice{n, lagv1.SizingReason_SIZING_REASON_BACKLOG,
				fmt.Sprintf("%s are to be cleared in %s while %s", lag.Plural(int64(sum(g.Backlog)), "record"), lag.Span(terms.Target), rates)}
		}
		switch more.Consumers = min(more.Consumers, int(math.Ceil(min(g.Ceiling.Or(math.Inf(1))/g.Speed.Value, math.MaxInt32)))); {
		case current > 0 && g.NoHelp != "":
			return keep(WouldNotHelp(g.NoHelp))
		case more.Consumers <= current:
			return keep(WouldNotHelp(rates + ", but more would not relieve the busiest one"))
		case g.load(more.Consumers, g.Traffic) > 1:
			more.Why += "; even so, the busiest will fall behind"
		case g.load(more.Consumers, clearing) > 1:
			more.Why += "; even so, the busiest will take longer than " + lag.Span(terms.Target)
		}
		return more
	}
	// Shrinking waits until no backlog is left, and until the traffic has been low for a while.
	demands := append(lag.Map(g.Earlier, func(rates []float64) []float64 { return scaled(rates, 1/terms.Utilization) }), arriving)
	n := g.fewest(demands...)
	if g.Peak != nil {
		if atPeak := g.fewest(append(demands, scaled(g.Peak, 1/terms.Utilization))...); atPeak > n {
			n, rates = atPeak, fmt.Sprintf("%s, but traffic has peaked at %s or more twice in the last 12 hours", rates, lag.PerSecond(sum(g.Peak)))
		}
	}
	switch {
	case g.Losing && g.NoHelp != "":
		return keep(WouldNotHelp(g.NoHelp))
	case n >= current || g.Backlog != nil:
		return Advice{current, lagv1.SizingReason_SIZING_REASON_RIGHT_SIZED, rates}
	case g.Steady:
		return keep(Unknown("it holds its distance from the end, so it may be working as fast as it can"))
	case g.Earlier == nil:
		return keep(Unknown("fewer would do now, but the last half hour's traffic could not be looked up"))
	case g.PeakPending:
		return keep(Unknown("fewer would do now, but the last 12 hours could not all be searched for peaks in time, so ask again"))
	default:
		return Advice{n, lagv1.SizingReason_SIZING_REASON_OVERSIZED, rates}
	}
}

// Outruns reports whether the traffic is more than the members could keep up with at a speed.
func (g Group) Outruns(speed float64) bool {
	return len(g.Members) > 0 && sum(g.Traffic) > g.Capacity(speed)
}

// Capacity is what its members would clear together at a speed. Idle ones add nothing.
func (g Group) Capacity(speed float64) float64 {
	return speed * float64(min(len(g.Members), g.UsefulConsumers()))
}

// load is the share of its speed that the busiest of n consumers would need. Partitions are dealt whole, so
// of 12, seven consumers are no faster than six.
func (g Group) load(n int, demands ...[]float64) (most float64) {
	for _, hand := range g.Deal(max(1, min(n, g.UsefulConsumers()))) {
		for _, demand := range demands {
			var total float64
			for _, tp := range hand.Partitions {
				i, _ := g.Index(tp)
				total += demand[i]
			}
			most = max(most, total/float64(hand.Consumers)/g.Speed.Value)
		}
	}
	return most
}

// fewest is the least count that meets every demand, or that comes near the best that any can do.
func (g Group) fewest(demands ...[]float64) int {
	useful := max(1, g.UsefulConsumers())
	enough := 1.0
	if best := g.load(useful, demands...); best > 1 {
		enough = best * (1 + tolerance)
	}
	n := int(min(float64(useful), max(1, slices.Max(lag.Map(demands, sum))/g.Speed.Value/enough)))
	for n < useful && g.load(n, demands...) > enough {
		n += 1 + n/100
	}
	return min(n, useful)
}

// usable counts Streams threads that hold only standbys, too.
func (g Group) usable() lag.Maybe[int] {
	standbys := lag.Filter(g.Members, func(m lag.Member) bool { return m.Standbys > 0 && !m.OwnsAny() })
	return lag.Maybe[int]{Value: g.UsefulConsumers() + len(standbys), Known: len(g.Existing()) > 0 && len(g.Unlisted) == 0 && g.AssignmentsKnown && len(g.Outside(g.Members...)) == 0}
}

// waiting holds too where it cannot be ruled out.
func (g Group) waiting() bool { return g.Total((*lag.Partition).Pending).Or(1) > 0 }

func (g Group) idle() bool {
	return sum(g.Traffic) == 0 && len(g.Earlier) > 0 && slices.Max(lag.Map(g.Earlier, sum)) == 0
}

func (g Group) uncommittedTopics() []string {
	topics := slices.Compact(lag.Map(g.Partitions, func(p lag.Partition) string { return p.Topic }))
	return lag.Filter(topics, func(topic string) bool {
		return !slices.ContainsFunc(g.Partitions, func(p lag.Partition) bool { return p.Topic == topic && p.Committed.Known })
	})
}

func sum(values []float64) (total float64) {
	for _, v := range values {
		total += v
	}
	return total
}

func scaled(values []float64, by float64) []float64 {
	return lag.Map(values, func(v float64) float64 { return v * by })
}
