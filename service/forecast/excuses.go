package forecast

import (
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

func (s Stall) doubted(unless string) Stall { return Stall{Lasted: s.Lasted, unless: unless} }

// withExcuse gives the first reason for which a healthy consumer may outwait stall_after.
func (w wait) withExcuse(stall Stall) Stall {
	switch p := w.p; {
	case w.owner.mayBeRetries(p):
		return stall.doubted("those few records are retries that wait on purpose")
	case w.looping:
		return stall
	case p.mayBeBackdated():
		return stall.doubted("those few records have just arrived with old timestamps")
	case p.Owner == "" && w.commits && w.draining[p.Topic] && w.owner.busyUntil > p.past.now.Add(-slowestClock):
		return stall.doubted("it awaits its turn behind the backlogs that are draining")
	case w.wasCommittedBefore():
		return stall.doubted("those few records are done, and a late worker's commit went back before them")
	case p.mayAwaitItsCount():
		return stall.doubted("it commits only once it has a full count of records")
	case w.mayBeSkipped():
		return stall.doubted("its consumers skip older records on purpose, with auto.offset.reset=latest")
	case stall.Confirmed && w.mayBeLongBatch():
		return stall.doubted("its consumer is at work on one long batch")
	case w.provenLength() < w.options.StallAfter && w.owned == 0 && !w.passedOver, w.mayAwaitItsFirstCommits():
		return stall.doubted("its consumers have just started or commit seldom")
	default:
		return stall
	}
}

// withBlindSpot names what lagquery cannot see, and could explain a stall of any kind.
func (w wait) withBlindSpot(stall Stall) Stall {
	switch {
	case w.refused:
		return stall.doubted("Kafka itself refuses its commits")
	case w.p.past.fewUnreadable():
		return stall.doubted("those few offsets are transaction markers, which Read on the topic would show")
	case len(w.unseen) > 0 && stall.Confirmed && !w.p.Held:
		return stall.doubted("it awaits its turn behind " + lag.List(w.unseen) + ", outside the scope, of which too little was seen")
	default:
		return stall
	}
}

// mayBeBackdated holds where only a few timestamps say that records have waited, until they have been watched for their owner's next commit.
func (p *Partition) mayBeBackdated() bool {
	next := nearEnd
	if every := p.interval.Value; every <= slowestClock+lateSlack {
		next = max(next, every)
	}
	return p.Owner != "" && p.waiting() <= leastTurn && p.past.watched() < next
}

// wasCommittedBefore holds where few records wait, and this owner's commit has been past them all.
func (w wait) wasCommittedBefore() bool {
	return w.p.Owner != "" && w.p.waiting() <= smallBurst && slices.ContainsFunc(w.p.past.track.Rewinds, func(r lag.Rewind) bool {
		return r.From >= w.p.Log.Value.End && r.At.After(w.owned.Wall())
	})
}

// mayAwaitItsCount holds where the last commits were all of one size, and less waits. Full batches look the same.
func (p *Partition) mayAwaitItsCount() bool {
	all := p.past.track.Commits
	return len(all) >= fewestSteps && p.waiting() < p.rhythm.step &&
		!slices.ContainsFunc(all[len(all)-fewestSteps:], func(c lag.Commit) bool { return c.Offset-c.From != p.rhythm.step })
}

// mayBeSkipped holds where a partition has no commit, and its records may all be from before its owner got it.
// Most clients commit nothing until they have read one.
func (w wait) mayBeSkipped() bool {
	start, nextCommit := w.owned, plainStall
	for _, sibling := range w.owner.moving {
		nextCommit = max(nextCommit, min(lateFactor*sibling.rhythm.interval.Value, w.options.StallAfter))
	}
	if w.p.Owner == "" { // a job without members shows its start only by its first commit
		start = max(start, w.committedSince)
	}
	return (w.p.Owner != "" || w.commits || w.reading[w.p.Topic]) && w.p.uncommittedAndOlderThan(start, nextCommit)
}

// uncommittedAndOlderThan leaves out the records that may yet await the next commit. It takes those from before all that
// is known for old enough. A start of zero is unknown.
func (p *Partition) uncommittedAndOlderThan(start lag.Time, nextCommit time.Duration) bool {
	newest, _ := p.past.arrival(int64(p.past.track.Ends.At(p.past.now.Add(-nextCommit))) - 1)
	_, oldest := p.past.arrival(p.FirstUnread())
	return !p.Committed.Known && p.Share == nil && newest <= max(start, p.past.track.Ends[0].By) && (start == 0 || oldest <= start)
}

// mayBeLongBatch holds for a while where the owner may be at work on one fetch, of this partition or of its fullest.
func (w wait) mayBeLongBatch() bool {
	fullest, lasted := w.owner.fullest, w.provenLength()
	large := w.p.mayBeOneBatch(w.usual, w.proven) || fullest.mayBeOneBatch(fullest.rhythm, w.proven)
	// One poll of franz-go's holds all of a burst, and no max.poll.interval.ms ends it.
	last := fullest.past.lastCommit().Value
	polled := large && last.By > w.owned && !last.Jump
	return w.p.Owner != "" && !w.passedOver && (polled && lasted < longestTurn ||
		lasted < longestBatch && (large || w.length() <= w.usual.longest.Value || w.mayBeNextBatch()))
}

// mayAwaitItsFirstCommits holds for a while where its owner has made no commit yet, or only a first one, which shows no rhythm.
func (w wait) mayAwaitItsFirstCommits() bool {
	settled := slices.ContainsFunc(w.owner.moving, func(p *Partition) bool { return !p.justBegan() })
	return w.p.Owner != "" && w.provenLength() < longestPoll && (!w.p.Committed.Known || w.p.justBegan()) && !settled
}

// mayBeOneBatch holds where a wait began with far more records to fetch than a commit usually covers. A consumer that
// commits after each batch is then silent for longer than it has ever been, unless its last commits had as much before them.
func (p *Partition) mayBeOneBatch(r rhythm, began lag.Time) bool {
	t, usual := p.past, r.longest.Value+lateSlack
	farMore := int64(burstFactor*(float64(r.step)+t.in.rate.Value.perSecond*usual.Seconds())) + smallBurst
	inSteps := lag.Filter(t.track.Commits[max(0, len(t.track.Commits)-fewestSteps):], func(c lag.Commit) bool {
		return !c.Jump && t.wasThere(c.Offset+farMore, c.Since)
	})
	return t.track.Ends.At(began.Add(usual)) > float64(p.Resume().Value+farMore) && len(inSteps) < fewestSteps
}

// mayBeNextBatch holds where an owner has made too few commits to have a rhythm, and its last went through a backlog
// by more records than have come since. One that is faster than the traffic may still need that long for the next.
func (w wait) mayBeNextBatch() bool {
	arrived := w.p.Produce.Value * w.provenLength().Seconds()
	return w.usual.waits < fewestSteps && w.owner.busyUntil >= w.proven.Add(-lateSlack) && arrived > 0 && arrived < float64(w.usual.step)
}
