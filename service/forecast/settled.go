package forecast

import (
	"slices"

	"github.com/lagquery/lagquery/service/lag"
)

// settled does not wait on a partition that twice could not be read, but does for how a rebalance ends.
func (f *Forecast) settled(readable []*Partition) bool {
	w := f.Window
	n := len(w.Rebalances)
	endless := n > endlessRebalances*(len(w.Latest.Members)+1)
	if f.WantsMoreHistory() || f.AccusesTooSoon() || w.Beside != nil && !w.Beside.LookedFurther || w.Watched() == 0 && w.Latest.Faulty() || n > 0 && !endless && (w.Now().Sub(w.Rebalances[n-1].To) <= calmTime || f.Observed() < LoopShowsIn) {
		return false
	}
	// Only a group without members can have a second writer, whose turn may be yet to come.
	if w.Latest.Memberless() && !f.Abandoned && w.Reach == lag.NoLog && w.Watched() < min(f.Options.Window, longLook) &&
		slices.ContainsFunc(readable, func(p *Partition) bool { return p.Committing() && p.Conflict == nil }) {
		return false
	}
	// A transaction's age comes from timestamps, which take a moment to be checked against arrivals.
	if slices.ContainsFunc(readable, func(p *Partition) bool {
		return p.Held && p.Standing == Frozen && w.Watched() < min(f.Options.Window, briefLook) && (p.past.track.Unchecked || w.Watched() < lateSlack)
	}) {
		return false
	}
	// Even with no partition in scope, the commit log may show a loop of rebalances.
	if len(f.Partitions) == 0 && !w.LookedBack && lostItsMembers(w.Latest) {
		return false
	}
	if f.StallConfirmed() && (f.Abandoned || f.Observed() >= longLook && !f.awaitsDates()) {
		return true
	}
	return (w.Watched() >= f.Options.Window || f.Standing != AtEnd || !mayRestOneShort(readable)) &&
		!slices.ContainsFunc(readable, func(p *Partition) bool { return !f.settledOn(p) })
}

func (f *Forecast) settledOn(p *Partition) bool {
	watched, in := f.Window.Watched(), p.past.in.rate
	switch {
	case p.Share != nil && p.Share.Passed >= fewestSteps && watched < plainStall: // its start offset may be pinned
		return false
	case p.awaitsTransaction() && watched < min(f.Options.Window, transactionTimeout):
		return false
	case p.Standing == Frozen:
		return p.Stall.Confirmed || watched >= f.Options.Window
	case p.Standing == BetweenRuns, p.Conflict != nil, p.position.final && f.Window.LookedBack && !p.mayBeBackdated(), p.Pending().Value == 0 && p.Standing == Unknown:
		return true
	case p.position.backlog:
		return p.trend.settled && (!p.past.track.Recheck || watched >= briefLook) // a slow producer clock looks like a silence
	case p.Standing == Unknown, p.undatedTrickle():
		return false
	case p.Held:
		return f.Options.StallAfter-p.Waited > f.Options.Window && watched > lateSlack
	case p.waiting() == 0 && in.Value.perSecond == 0:
		return in.Known && watched > lateSlack && (len(p.past.track.Ends) == 1 || in.Value.span() >= briefLook)
	default:
		_, arrived := p.past.arrival(p.firstWaiting())
		waited := p.past.now.Sub(max(arrived, p.past.lastCommit().Value.By))
		seenEnough := watched >= briefLook || p.past.now.Sub(p.past.track.Since) >= longLook
		return seenEnough && p.rhythm.longest.Known && (waited <= p.rhythm.longest.Value+lateSlack || p.waiting() < p.rhythm.unit)
	}
}

// awaitsDates reports whether records wait whose age only watching can show.
func (f *Forecast) awaitsDates() bool {
	return slices.ContainsFunc(f.With(Unknown), func(p *Partition) bool { return p.Idle() && !p.WaitKnown })
}

// AccusesTooSoon reports whether history that has yet to be read could clear the group.
func (f *Forecast) AccusesTooSoon() bool {
	w := f.Window
	return f.Standing >= Growing && (!w.LookedBack || w.Beside != nil && !w.Beside.LookedBack || f.WantsMoreHistory())
}

// WantsMoreHistory reports whether a suspicion could be cleared or confirmed by more of Kafka's logs.
func (f *Forecast) WantsMoreHistory() bool {
	w := f.Window
	replaying := slices.ContainsFunc(f.Partitions, func(p *Partition) bool { return p.Replay().Known && p.Waited > nearEnd })
	// A commit or a new epoch in an empty group may be the work of a member that no sample saw.
	visited := lostItsMembers(w.Latest) && (!f.Abandoned || w.Latest.Epoch.Known)
	if w.MayHaveMissedMembers() && (f.Standing >= Unknown || visited || w.LatelyChurning()) {
		return true
	}
	return !w.LookedFurther && (w.Reach == lag.RecentLog && (f.Standing >= Unknown || len(w.Rebalances) > 0 || replaying) ||
		slices.ContainsFunc(f.Partitions, func(p *Partition) bool {
			return p.position.backlog && (p.Standing != AtEnd || p.trend.slower) && !p.trend.clear
		}))
}
