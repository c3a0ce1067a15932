package forecast

import (
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// wait is for how long a partition's oldest record has awaited a commit from its present owner.
type wait struct {
	p *Partition
	// usual is its rhythm, filled in from its owner's other partitions where it has shown too little of its own.
	usual rhythm
	owner turns
	setting
	// since is when that began, and proven the time from which the commit is known to have stood.
	since, proven lag.Time
	// passedOver is set when the owner goes on with other partitions, and queued when it has not got to this one.
	passedOver, queued bool
}

func waitOf(p *Partition, owner turns, s setting) wait {
	t := p.past
	_, arrived := t.arrival(p.firstWaiting())
	if t.Share != nil && !t.Committed.Known && t.Owner != "" { // by default it skips what was there before it
		_, arrived = t.arrival(int64(t.track.Ends.At(t.track.Since)))
	}
	last := t.lastCommit()
	// Without a timestamp the arrival is a guess, so the wait counts only as far as the commit is known.
	w := wait{p: p, usual: owner.rhythmFor(p), owner: owner, setting: s, since: max(arrived, s.owned)}
	if unit := s.units[p.Topic]; w.usual.unit == 0 && unit > 0 && p.Resume().Value%unit == 0 && w.usual.step%unit == 0 {
		w.usual.unit = unit
	}
	if !t.dated(p.firstWaiting()) {
		atLeast := t.now.Sub(arrived) - t.in.pause
		if !last.Known {
			atLeast = lag.Seconds(atLeast.Seconds() / (1 + plainDeficit*t.in.rate.Value.unevenness()))
		}
		w.since = max(w.since, t.track.Since, min(t.now.Add(-atLeast), t.track.Ends[0].By))
	}
	// With no owner, a commit that did no work was a tool's, though a rewind may be a job that has just been restored.
	if last.Known && (p.Owner != "" || s.commits || !s.abandoned && p.Replay().Known) {
		w.since = max(w.since, last.Value.By)
	}
	if _, written := t.written(p.firstWaiting()); !t.held() && t.hidden > 0 { // a transaction may have hidden it until the first reading
		w.since = max(w.since, min(written.Add(t.hidden), t.track.Stables[0].By))
	}
	if outage := t.track.Outage; outage.By > w.since {
		w.since = w.since.Add(outage.By.Sub(max(outage.After, w.since)))
	}
	w.proven = max(w.since, t.track.Since, last.Value.By)
	lastTurn := w.proven
	for _, input := range s.tasks[p.task] { // a task takes the oldest record of all its inputs first
		if input != p && input.reached().Sub(arrived) <= newerRecords {
			lastTurn = max(lastTurn, input.past.lastCommit().Value.By)
		}
	}
	w.passedOver = owner.passedOver(p, max(lastTurn, s.rebalanced())) || p.Kept && owner.keepsUpBeside(p) && owner.passedOver(p, lastTurn)
	if w.queued = !w.passedOver && !t.held() && owner.busyUntil > max(w.since, last.Value.By).Add(sameMoment); w.queued {
		if !s.looping || t.now.Sub(w.proven) < s.options.StallAfter {
			w.since, w.proven = owner.busyUntil, max(w.proven, owner.busyUntil)
		}
	}
	return w
}

func (w wait) length() time.Duration { return w.p.past.now.Sub(w.since) }

func (w wait) provenLength() time.Duration { return w.p.past.now.Sub(w.proven) }

// waiting counts the readable records that await a commit.
func (p *Partition) waiting() int64 {
	if p.OneShort {
		return max(0, p.past.readable()-1)
	}
	return p.past.readable()
}

func (p *Partition) firstWaiting() int64 {
	switch {
	case p.Held:
		return p.Log.Value.Stable
	case p.OneShort, p.past.mayRestOnMarker():
		return p.FirstUnread() + 1
	case p.behindTheCleaner():
		return p.FirstOwed()
	default:
		return p.FirstUnread()
	}
}

// behindTheCleaner means that compaction has removed more at the commit than a transaction's marker.
func (p *Partition) behindTheCleaner() bool { return p.FirstUnread()-p.FirstOwed() > strayOffsets }
