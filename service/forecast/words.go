package forecast

import (
	"cmp"
	"fmt"
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// Verdict says the standing in words, to follow the group's name.
func (f *Forecast) Verdict() string {
	switch e := f.Estimate().Value; f.Standing {
	case AtEnd:
		if produce := f.Produce(); produce.Or(0) > 0 {
			return "is caught up, keeping pace with " + lag.PerSecond(produce.Value)
		}
		return "is caught up"
	case BetweenRuns:
		if !e.High.Known {
			return fmt.Sprintf("runs every %s, but its next run is overdue", lag.Span(f.Job.Value.Period.Seconds()))
		}
		return fmt.Sprintf("runs every %s, and should next be caught up in about %s", lag.Span(f.Job.Value.Period.Seconds()), lag.Span(e.ETA))
	case Draining:
		return fmt.Sprintf("will catch up %s (%s)%s", e.InWords(), e.rangeInWords(), f.figures())
	case Steady:
		distance := lag.Span(Farthest(f.With(Steady)).Seconds())
		if len(f.DrainingElsewhere()) > 0 {
			return fmt.Sprintf("stays about %s behind on %s", distance, lag.List(f.With(Steady)))
		}
		if f.Otherwise() != Steady {
			return fmt.Sprintf("has stayed about %s behind so far%s", distance, f.figures())
		}
		return fmt.Sprintf("stays about %s behind, neither gaining nor losing%s", distance, f.figures())
	case Growing:
		return "will never catch up at these rates: " + f.deficitInWords()
	case Frozen:
		frozen := f.With(Frozen)
		state, caveat := f.StallInWords()
		return fmt.Sprintf("%s on %s, with %s waiting%s", state, lag.List(frozen), lag.Plural(lag.Sum(frozen, (*Partition).Pending).Value, "record"), caveat)
	default:
		return "cannot be judged: " + f.whyUnknown()
	}
}

// Asides are sentences, each after a space, on what a verdict of no trouble or of no catch-up would hide.
func (f *Forecast) Asides() (words string) {
	if down := f.Window.Latest.BrokersDown; len(down) == 1 {
		words += fmt.Sprintf(" Broker %d is down.", down[0])
	} else if len(down) > 1 {
		words += fmt.Sprintf(" Brokers %s are down.", lag.List(down))
	}
	if draining := f.DrainingElsewhere(); len(draining) > 0 {
		words += fmt.Sprintf(" The backlog on %s should clear in about %s.", lag.List(draining), longestTime(draining))
	}
	switch otherwise := f.Otherwise(); {
	case f.Standing == Steady && otherwise == Draining:
		words += fmt.Sprintf(" Fewer records now arrive than it clears, so unless it delays them on purpose it will catch up in about %s.", longestTime(f.Partitions))
	case f.Standing == Steady && otherwise == Growing:
		words += " More records now arrive than it clears, so unless it delays them on purpose it is falling behind."
	case f.Standing == Draining && f.Window.Latest.State == lagv1.GroupState_GROUP_STATE_REBALANCING:
		words += " The estimate uses its speed before the rebalance."
	}
	if untried := lag.Filter(f.With(Draining), func(p *Partition) bool { return p.untried && p.waiting() > smallBurst }); len(untried) > 0 && f.Standing == Draining {
		words += fmt.Sprintf(" It has hardly been seen at work on %s, so it will take longer if records there are slower to handle.", lag.List(untried))
	}
	if short := lag.Filter(f.Partitions, func(p *Partition) bool { return p.trend.short == p }); len(short) > 0 && f.Standing == Draining {
		words += fmt.Sprintf(" For now %s falls behind. If each partition has a thread of its own, it always will.", lag.List(short))
	}
	if outside := f.Outside(Draining); len(outside) > 0 && f.Standing == Draining {
		words += fmt.Sprintf(" Its consumers also read %s, outside the scope, so it will take longer if they turn to a backlog there.", lag.List(outside))
	}
	if paused := lag.Filter(f.With(Draining), func(p *Partition) bool { return p.trend.in.Value.resumes > p.trend.out.Value.perSecond }); len(paused) > 0 && f.Standing == Draining {
		words += fmt.Sprintf(" Nothing has arrived on %s for %s. Before that, more came than it clears, so if the producers have only paused it will not catch up.",
			lag.List(paused), lag.Span(paused[0].trend.in.Value.span().Seconds()))
	}
	if overdue := lag.Filter(f.Partitions, (*Partition).overdue); len(overdue) > 0 && f.Standing <= Draining && f.Estimate().Value.ETA == 0 {
		words += fmt.Sprintf(" A commit is overdue on %s: records have waited %s for it, and usually wait %s at most.",
			lag.List(overdue), lag.Span(overdue[0].awaitedCommit().Seconds()), lag.Span(overdue[0].rhythm.longest.Value.Seconds()))
	}
	if held := lag.Filter(f.Partitions, (*Partition).HeldBack); len(held) > 0 && f.Standing < Growing {
		words += fmt.Sprintf(" An open transaction has hidden %s on %s for %s, and becomes a stall at %s.", lag.Plural(lag.Sum(held, (*Partition).Pending).Value, "record"),
			lag.List(held), lag.Span(longestWaiting(held).Waited.Seconds()), lag.Span(f.Options.StallAfter.Seconds()))
	} else if hidden := lag.Filter(f.With(AtEnd), func(p *Partition) bool { return p.past.hidden >= nearEnd && p.waiting() > strayOffsets }); len(hidden) > 0 && f.Standing == AtEnd {
		words += fmt.Sprintf(" Transactions may hide records on %s for %s, so lag that young does not count as a backlog.",
			lag.List(hidden), lag.Span(hidden[0].past.hidden.Seconds()))
	}
	return words
}

// DrainingElsewhere are the partitions that drain while another topic, such as one for retries, denies the group a time.
func (f *Forecast) DrainingElsewhere() []*Partition {
	worse := map[string]bool{}
	for _, p := range f.Partitions {
		worse[p.Topic] = worse[p.Topic] || p.Standing > Draining && !p.past.mayBeMarkers()
	}
	return lag.Filter(f.With(Draining), func(p *Partition) bool {
		return (f.Standing == Steady || f.Standing == Unknown) && !worse[p.Topic] && !f.Window.Latest.Unconfirmed
	})
}

func longestTime(partitions []*Partition) string {
	return lag.Span(slices.Max(lag.Map(partitions, func(p *Partition) float64 { return p.trend.estimate.ETA })))
}

func longestWaiting(partitions []*Partition) *Partition {
	return slices.MaxFunc(partitions, func(a, b *Partition) int { return cmp.Compare(a.Waited, b.Waited) })
}

// InWords says when. Work may be done that no commit shows yet.
func (e Estimate) InWords() string {
	if e.ETA == 0 {
		return "at its next commit"
	}
	return "in about " + lag.Span(e.ETA)
}

func (e Estimate) rangeInWords() string {
	if !e.High.Known {
		return lag.Span(e.Low) + " at best, possibly never"
	}
	return lag.Span(e.Low) + " to " + lag.Span(e.High.Value)
}

func (f *Forecast) figures() string {
	pending, produce, consume := f.Window.Latest.Total((*lag.Partition).Pending), f.Produce(), f.Consume()
	if !pending.Known || !produce.Known || !consume.Known {
		return ""
	}
	return fmt.Sprintf(": %s pending, %s in, %s out", lag.Count(pending.Value), lag.PerSecond(produce.Value), lag.PerSecond(consume.Value))
}

func (f *Forecast) deficitInWords() string {
	p, produce, consume := f.Bottleneck(), f.Produce(), f.Consume()
	if len(f.With(Growing)) > len(f.Partitions)/2 && produce.Known && consume.Known && consume.Value < produce.Value {
		return fmt.Sprintf("%s arrive and %s are consumed, with the most trouble on %s", lag.PerSecond(produce.Value), lag.PerSecond(consume.Value), p)
	}
	if p.Consume.Value == 0 || p.Consume.Value >= (1-notableSurplus)*p.Produce.Value { // its pool falls behind, whatever this one's share of it has been
		return "lag grows from commit to commit on " + lag.List(f.With(Growing))
	}
	return fmt.Sprintf("%s receives %s and clears %s", p, lag.PerSecond(p.Produce.Value), lag.PerSecond(p.Consume.Value))
}

// StallConfirmed reports whether any partition is stalled beyond doubt.
func (f *Forecast) StallConfirmed() bool {
	return slices.ContainsFunc(f.Partitions, func(p *Partition) bool { return p.Stall.Confirmed })
}

// StallInWords says how sure a stall is, and what else it may be, to end the sentence.
func (f *Forecast) StallInWords() (state, caveat string) {
	if f.StallConfirmed() {
		return "is stalled", ""
	}
	if unless := cmp.Or(lag.Map(f.With(Frozen), func(p *Partition) string { return p.Stall.unless })...); unless != "" {
		caveat = ", unless " + unless
	}
	return "is probably stalled", caveat
}

func (f *Forecast) whyUnknown() string {
	unknown := f.With(Unknown)
	if i := slices.IndexFunc(unknown, func(p *Partition) bool { return p.Pending().Or(0) == 0 || p.position.final }); i >= 0 {
		return fmt.Sprintf("%s: %s", unknown[i], unknown[i].trend.reason)
	}
	switch unlisted := f.Window.Latest.Unlisted; {
	case len(unlisted) > 0:
		return fmt.Sprintf("topic %s: %s", unlisted[0].Topic, unlisted[0].Detail)
	case f.Window.Latest.Unconfirmed:
		return f.Window.Latest.WhyUnconfirmed()
	case len(unknown) == 0:
		return "no partition is in scope"
	}
	return fmt.Sprintf("on %s, %s; ask again with window=%.0fs. %s", lag.List(unknown), unknown[0].trend.reason, f.SuggestedWindow().Value, backlogInWords(unknown))
}

// backlogInWords tells a reader who gets no verdict whether seconds or hours are at stake.
func backlogInWords(partitions []*Partition) string {
	words := "The backlog there is " + lag.Plural(lag.Sum(partitions, (*Partition).Pending).Value, "record")
	if oldest := longestWaiting(partitions); oldest.WaitKnown {
		words += ", and its oldest has waited " + lag.Span(oldest.Waited.Seconds())
	}
	return words
}
