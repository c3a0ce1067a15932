package forecast

import "slices"

// Standing is where a partition is heading. They are in order from best to worst.
type Standing int

const (
	// AtEnd means that commits land near the end of the log, on their rhythm.
	AtEnd Standing = iota
	// BetweenRuns means that records wait for a periodic job.
	BetweenRuns
	// Draining means that a backlog shrinks.
	Draining
	// Steady means that a backlog neither shrinks nor grows.
	Steady
	// Unknown means that too little is known.
	Unknown
	// Growing means that commits move, and lag grows.
	Growing
	// Frozen means that records wait and the commit does not move.
	Frozen
)

// position is what a partition's own commits say. Where it has a backlog, its pool's rates say the rest.
type position struct {
	standing Standing
	// reason says why it is Unknown, and final that no longer look would say more.
	reason string
	final  bool
	// backlog is set if it awaits its pool's rates: near the end of the log, or queued behind its siblings, or neither.
	backlog, near, queued bool
	// leftOut is set with queued if its owner has lately worked only on far newer records, which promises nothing for these.
	leftOut bool
	stall   Stall
}

var skipped = position{standing: Unknown, final: true,
	reason: "old records have no commit while the rest of the topic is read; auto.offset.reset=latest would skip them on purpose"}

// positionOf says where a partition stands. A wait within its own rhythm is no stall.
func positionOf(p *Partition, owner turns, s setting) position {
	t := p.past
	switch {
	case p.Conflict != nil:
		return position{standing: Unknown, reason: "commits keep jumping back", final: true}
	case p.Pending().Value == 0 && p.Expired().Or(0) > 0:
		return position{standing: Unknown, reason: p.Detail()}
	case p.Pending().Value == 0, !s.abandoned && !t.held() && p.waiting() == 0:
		return position{standing: AtEnd}
	case s.job.Known && !s.job.Value.Missed(t.now) && slices.Contains(s.job.Value.skipped, p):
		return skipped
	case s.abandoned && s.job.Known && !s.job.Value.Missed(t.now):
		return position{standing: BetweenRuns}
	}
	w := waitOf(p, owner, s)
	switch stall := w.stall(); {
	case (stall.Known || p.Waited >= s.options.StallAfter && !w.queued) && t.Pending().Value == 1 && t.mayBeMarkers():
		return position{standing: Unknown, final: true,
			reason: "one offset waits, which may be only a transaction marker (grant the service Read on the topic to tell)"}
	case stall.Known && w.mayBeSkipped() && s.reading[p.Topic] && (p.Owner != "" || !s.stable):
		return skipped
	case stall.Known:
		return position{standing: Frozen, stall: stall.Value}
	}
	r, waited, last := w.usual, w.length(), t.lastCommit()
	onTime := r.allows(waited) || p.waiting() < p.rhythm.unit
	// A record that has only just come needs no commit of its own to show that the group is at work.
	_, arrived := t.arrival(p.firstWaiting())
	fresh := s.commits && t.dated(p.firstWaiting()) && t.now.Sub(arrived) <= max(nearEnd, r.longest.Value+lateSlack)
	// A commit at the end says nothing of what came while the partition had no owner, or awaited its turn.
	missedOut := w.since.Sub(max(arrived, last.Value.By)) > max(nearEnd, r.habit) && p.waiting() >= p.rhythm.unit
	leftOut := w.queued && !isFed(p) && late(p.Waited, owner.oldestRead) && (t.Pending().Value > 1 || !t.mayBeMarkers())
	switch {
	case s.abandoned:
		return position{standing: Unknown, reason: "records wait and there are no members"}
	case s.job.Known && !late(t.now.Sub(s.job.Value.LastStart), s.job.Value.Length):
		return position{standing: BetweenRuns}
	case t.held() && p.WaitKnown:
		return position{standing: AtEnd}
	case t.held():
		return position{standing: Unknown, reason: "a transaction of unknown age is open"}
	case p.Expired().Or(0) > 0, p.unstarted():
		return position{standing: Unknown, reason: p.Detail(), final: p.unstarted()}
	case !t.dated(p.firstWaiting()) && last.Known && late(t.now.Sub(last.Value.By), r.longest.Or(slowestClock)) && p.waiting() > lateFactor*r.step+strayOffsets && !w.queued:
		return position{standing: Unknown, reason: "records of unknown age wait, and the last commit is an old one"}
	case p.overdueUndated() && !w.queued:
		return position{standing: Unknown, reason: "records of unknown age have waited for longer than their owner usually takes"}
	case s.looping && p.Waited >= s.options.StallAfter && !p.CommittedWithin(s.options.StallAfter):
		return position{standing: Unknown, reason: "one owner after another has not committed"}
	case onTime && waited >= s.options.StallAfter && late(waited, p.rhythm.interval.Or(waited)):
		return position{standing: Unknown, reason: "records wait for longer than stall_after, which may be a habit or a hang"}
	case onTime && p.ordinary(r) && (last.Known && r.drained(t, last.Value) && !missedOut || !last.Known && fresh):
		return position{standing: AtEnd}
	case onTime && last.Known && !r.drained(t, last.Value):
		return position{backlog: true, near: p.ordinary(r) && !missedOut && t.distance(last.Value, r.unit) <= nearEnd, queued: w.queued, leftOut: leftOut}
	case w.queued:
		return position{backlog: true, queued: true, leftOut: leftOut}
	case last.Known && r.longest.Known && !onTime:
		return position{standing: Unknown, reason: "the next commit is later than usual"}
	default:
		return position{standing: Unknown, reason: "records wait and their commit has not been seen"}
	}
}

// overdueUndated holds where a trickle's records were seen to wait for longer than their owner takes. With no
// ages to go by, its own gaps between commits would excuse any wait.
func (p *Partition) overdueUndated() bool {
	return p.undatedTrickle() && late(min(p.past.watched(), p.SinceCommit()), p.interval.Or(slowestClock))
}

func (p *Partition) undatedTrickle() bool { return p.trickles() && !p.WaitKnown && p.waiting() > 0 }

// ordinary reports whether the usual traffic explains all that waits, with no burst on top.
func (p *Partition) ordinary(r rhythm) bool {
	t := p.past
	since := t.lastCommit().Value.Time()
	if since == 0 {
		_, since = t.arrival(p.firstWaiting())
	}
	// Records may come a commit interval's worth at a time, as a Streams stage's do.
	traffic := (t.in.rate.Value.perSecond + t.in.rate.Value.doubt) * (max(t.now.Sub(since), r.interval.Value) + r.stale + nearEnd + t.in.pause + t.hidden).Seconds()
	return !p.behindTheCleaner() && float64(p.waiting()-r.unit) <= traffic+t.in.rate.Value.turn+smallBurst
}
