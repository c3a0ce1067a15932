package forecast

import (
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// Stall is for how long a commit has stood still while records waited.
type Stall struct {
	// Lasted is how long that is known to have been, at least.
	Lasted    time.Duration
	Confirmed bool
	// unless is what else it may be, to end a sentence.
	unless string
}

// stallOf is known if the wait is a stall.
func stallOf(p *Partition, r rhythm, w wait, owner turns, s setting) lag.Maybe[Stall] {
	t, stallAfter := p.past, s.options.StallAfter
	waited, proven := t.now.Sub(w.since), t.now.Sub(w.proven)
	// Nothing is confirmed while more of the commit log could still show a habit.
	stall := Stall{Lasted: max(0, proven), Confirmed: proven >= stallAfter && s.reach != lag.RecentLog}
	_, filled := t.arrival(p.firstWaiting() + r.unit - 1)
	stalled, leftBehind := false, owner.leftBehind(p)
	switch {
	case s.options.Floor && waited < stallAfter:
	case s.abandoned:
		sure := s.job.Known || s.reach == lag.WholeLog || s.stayed && s.reach != lag.RecentLog
		stall.Confirmed, stall.unless = (stall.Confirmed || sure) && !s.job.Value.Plausible, ", unless it is a periodic job between two runs"
		if stalled = sure || waited >= min(plainStall, stallAfter); s.job.Value.onDemand {
			stalled = waited >= stallAfter
		}
	case p.Owner == "" && s.stable && (!p.Committing() || late(waited, r.longest.Or(slowestClock))):
		stalled = waited >= min(plainStall, stallAfter)
	case t.held():
		checked := t.track.Opened.Known || t.watched() >= inFlight
		stall = Stall{Lasted: p.Waited, Confirmed: checked, unless: ", unless its records carry old timestamps"}
		if t.track.Unchecked && !t.track.Opened.Known { // they may be backdated
			stall.Lasted = min(p.Waited, t.now.Sub(t.lastCommit().Value.By))
		}
		stalled = p.WaitKnown && stall.Lasted >= stallAfter || proven >= stallAfter
	case len(s.unseen) > 0 && s.justLookedBeside:
	case s.headway && waited < longestTurn: // under an autoscaler, each new owner may leave before this partition's turn
	case r.unit > 0 && (p.waiting() < r.unit || t.now.Sub(filled) < min(plainStall, stallAfter)): // no commit is due before the count is full
	case proven < stallAfter && waited >= stallAfter && ageSaysLittle(p, w, owner, s):
	case waited >= stallAfter:
		switch stalled = late(waited, r.habit) || leftBehind; {
		case owner.mayBeRetries(p):
			stall.Confirmed, stall.unless = false, ", unless those few records are retries that wait on purpose"
		case s.looping:
		case mayBeBackdated(p):
			stall.Confirmed, stall.unless = false, ", unless those few records have just arrived with old timestamps"
		case p.Owner == "" && s.commits && s.draining[p.Topic] && owner.busyUntil > t.now.Add(-slowestClock):
			stall.Confirmed, stall.unless = false, ", unless it awaits its turn behind the backlogs that are draining"
		case mayAwaitItsCount(p):
			stall.Confirmed, stall.unless = false, ", unless it commits only once it has a full count of records"
		case mayBeSkipped(p, s):
			stall.Confirmed, stall.unless = false, ", unless its consumers skip older records on purpose, with auto.offset.reset=latest"
		case stall.Confirmed && proven < longestBatch && p.Owner != "" && !w.passedOver &&
			(waited <= r.longest.Value || mayBeOneBatch(p, r, w) || mayBeOneBatch(owner.fullest, owner.fullest.rhythm, w) || mayBeNextBatch(p, r, w, owner)):
			stall.Confirmed, stall.unless = false, ", unless its consumer is at work on one long batch"
		case proven < stallAfter && s.owned == 0 && !w.passedOver:
			stall.unless = ", unless its consumers have just started or commit seldom"
		}
	default:
		stalled = outOfRhythm(p, r, w, owner) || leftBehind
	}
	if len(s.unseen) > 0 && stall.Confirmed && !t.held() {
		stall.Confirmed, stall.unless = false, ", unless it awaits its turn behind "+lag.List(s.unseen)+", outside the scope, of which too little was seen"
	}
	if t.fewUnreadable() {
		stall.Confirmed, stall.unless = false, ", unless those few offsets are transaction markers, which Read on the topic would show"
	}
	if s.refused {
		stall.Confirmed, stall.unless = false, ", unless Kafka itself refuses its commits"
	}
	return lag.Maybe[Stall]{Value: stall, Known: stalled}
}

// ageSaysLittle holds where old records are to be expected of a consumer that works: it has yet to make
// its first commit, or its peers are draining ones as old, or they may be retries, or it was not even watched for one commit.
func ageSaysLittle(p *Partition, w wait, owner turns, s setting) bool {
	glimpsed := s.noLog && p.past.now.Sub(p.past.track.Since) < usualClock+lateSlack
	return !w.passedOver && (p.Owner != "" && (!p.Committed.Known || glimpsed) || s.draining[p.Topic]) || owner.mayBeRetries(p)
}

// mayBeBackdated holds where only a few timestamps say that records have waited, until they have been watched for their owner's next commit.
func mayBeBackdated(p *Partition) bool {
	next := nearEnd
	if every := p.interval.Value; every <= slowestClock+lateSlack {
		next = max(next, every)
	}
	return p.Owner != "" && p.waiting() <= leastTurn && p.past.watched() < next
}

// mayAwaitItsCount holds where the last commits were all of one size, and less waits. Full batches look the same.
func mayAwaitItsCount(p *Partition) bool {
	all := p.past.track.Commits
	return len(all) >= fewestSteps && p.waiting() < p.rhythm.step &&
		!slices.ContainsFunc(all[len(all)-fewestSteps:], func(c lag.Commit) bool { return c.Offset-c.From != p.rhythm.step })
}

// mayBeSkipped holds where a partition has no commit, and its records may all be from before its owner got it.
// Most clients commit nothing until they have read one.
func mayBeSkipped(p *Partition, s setting) bool {
	newest, _ := p.past.arrival(int64(p.past.track.Ends.At(p.past.now.Add(-plainStall))) - 1)
	_, oldest := p.past.arrival(p.FirstUnread())
	return p.Owner != "" && !p.Committed.Known && p.Share == nil && newest <= max(s.owned, p.past.track.Ends[0].By) && (s.owned == 0 || oldest <= s.owned)
}

// outOfRhythm reports whether a wait of less than stall_after is far outside all that the partition has shown.
func outOfRhythm(p *Partition, r rhythm, w wait, owner turns) bool {
	t := p.past
	waited, usual := t.now.Sub(w.proven), r.longest.Value
	if r.waits < fewestSteps || p.waiting() <= r.step {
		return false
	}
	if w.passedOver && p.Owner != "" && !owner.mayBeRetries(p) {
		return waited >= plainStall && late(waited, usual)
	}
	last := t.lastCommit()
	// A delay shows as a wait once traffic has a gap.
	_, handled := t.arrival(last.Value.Offset - 1)
	return last.Known && waited >= soonestStall && late(waited, max(usual, last.Value.Time().Sub(handled))) && !mayBeOneBatch(p, r, w)
}

// mayBeOneBatch holds where a wait began with far more records to fetch than a commit usually covers. A consumer that
// commits after each batch is then silent for longer than it has ever been.
func mayBeOneBatch(p *Partition, r rhythm, w wait) bool {
	t, usual := p.past, r.longest.Value+lateSlack
	inHand := t.track.Ends.At(w.proven.Add(usual)) - float64(p.Resume().Value)
	return inHand > burstFactor*(float64(r.step)+t.in.rate.Value.perSecond*usual.Seconds())+smallBurst
}

// mayBeNextBatch holds where an owner has made too few commits to have a rhythm, and its last went through a backlog
// by more records than have come since. One that is faster than the traffic may still need that long for the next.
func mayBeNextBatch(p *Partition, r rhythm, w wait, owner turns) bool {
	arrived := p.Produce.Value * p.past.now.Sub(w.proven).Seconds()
	return r.waits < fewestSteps && owner.busyUntil >= w.proven.Add(-lateSlack) && arrived > 0 && arrived < float64(r.step)
}
