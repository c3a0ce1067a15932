package forecast

import (
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// Stall is for how long a commit has stood still while records waited.
type Stall struct {
	// Lasted is how long that is known to have been, at least.
	Lasted    time.Duration
	Confirmed bool
	// unless is what else it may be.
	unless string
}

// stall is known if the wait is one.
func (w wait) stall() lag.Maybe[Stall] {
	p, stallAfter, waited := w.p, w.options.StallAfter, w.length()
	// Nothing is confirmed while more of the commit log could still show a habit.
	stall, stalled := Stall{Lasted: max(0, w.provenLength()), Confirmed: w.provenLength() >= stallAfter && w.reach != lag.RecentLog}, false
	switch {
	case w.options.Floor && waited < stallAfter:
	case w.abandoned:
		stall, stalled = w.withoutMembers(stall)
	case p.Owner == "" && w.stable && (w.mayHaveLostItsOwner() || late(waited, w.usual.longest.Or(slowestClock))):
		stalled = waited >= min(plainStall, stallAfter)
	case p.Held:
		stall, stalled = w.behindTransaction()
	case w.noCommitIsDue():
	case waited >= stallAfter:
		stall, stalled = w.withExcuse(stall), late(waited, w.usual.habit) || w.owner.leftBehind(p)
	default:
		stalled = w.outOfRhythm() || w.owner.leftBehind(p)
	}
	return lag.Maybe[Stall]{Value: w.withBlindSpot(stall), Known: stalled}
}

// mayHaveLostItsOwner holds unless commits show that somebody reads it without owning it.
func (w wait) mayHaveLostItsOwner() bool {
	return !w.p.Committing() || !w.usual.interval.Known && w.p.past.lastCommit().Value.By <= w.rebalanced()
}

func (w wait) withoutMembers(stall Stall) (_ Stall, stalled bool) {
	sure := !w.justLeft && (w.job.Known || w.reach == lag.WholeLog || w.stayed && w.reach != lag.RecentLog)
	stall.Confirmed, stall.unless = (stall.Confirmed || sure) && !w.job.Value.Plausible, "it is a periodic job between two runs"
	if w.job.Value.onDemand {
		return stall, w.length() >= w.options.StallAfter
	}
	return stall, sure || w.length() >= min(plainStall, w.options.StallAfter)
}

func (w wait) behindTransaction() (stall Stall, stalled bool) {
	p, t := w.p, w.p.past
	stall = Stall{Lasted: p.Waited, Confirmed: t.track.Opened.Known || t.watched() >= inFlight, unless: "its records carry old timestamps"}
	if t.track.Unchecked && !t.track.Opened.Known { // they may be backdated
		stall.Lasted = min(p.Waited, p.SinceCommit())
	}
	return stall, p.WaitKnown && stall.Lasted >= w.options.StallAfter || w.provenLength() >= w.options.StallAfter
}

// noCommitIsDue holds where a consumer that works would not have been seen to commit either.
func (w wait) noCommitIsDue() bool {
	p, unit, stallAfter := w.p, w.usual.unit, w.options.StallAfter
	_, filled := p.past.arrival(p.firstWaiting() + unit - 1)
	awaitsCount := unit > 0 && (p.waiting() < unit || p.past.now.Sub(filled) < min(plainStall, stallAfter))
	// Under an autoscaler, each new owner may leave before this partition's turn.
	awaitsTurn := w.headway && w.length() < longestTurn || len(w.unseen) > 0 && w.justLookedBeside
	onlyOld := w.provenLength() < stallAfter && w.length() >= stallAfter
	elected := p.past.track.Elected
	awaitsLeader := p.past.now.Sub(elected) < clientTimeout && elected.Sub(w.since) < soonestStall
	return awaitsCount || awaitsTurn || awaitsLeader || onlyOld && w.ageSaysLittle()
}

// ageSaysLittle holds where old records are to be expected of a consumer that works: it has yet to make
// its first commit, or its peers are draining ones as old, or they may be retries, or it was not even watched for one commit.
func (w wait) ageSaysLittle() bool {
	p := w.p
	glimpsed := w.noLog && p.past.now.Sub(p.past.track.Since) < usualClock+lateSlack
	return !w.passedOver && (p.Owner != "" && (!p.Committed.Known || glimpsed) || w.draining[p.Topic]) || w.owner.mayBeRetries(p)
}

// outOfRhythm reports whether a wait of less than stall_after is far outside all that the partition has shown.
func (w wait) outOfRhythm() bool {
	p, waited, usual := w.p, w.provenLength(), w.usual.longest.Value
	if w.usual.waits < fewestSteps || p.waiting() <= w.usual.step {
		return false
	}
	if w.passedOver && p.Owner != "" && !w.owner.mayBeRetries(p) {
		return waited >= plainStall && late(waited, usual)
	}
	last := p.past.lastCommit()
	// A delay shows as a wait once traffic has a gap, and for no longer than the gap.
	earliest, handled := p.past.arrival(last.Value.Offset - 1)
	_, next := p.past.arrival(p.firstWaiting())
	delayed := min(last.Value.Time().Sub(handled), next.Sub(earliest))
	return last.Known && waited >= soonestStall && late(waited, max(usual, delayed)) && !p.mayBeOneBatch(w.usual, w.proven)
}
