package forecast

import (
	"cmp"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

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

// setting is what is known of the whole group.
type setting struct {
	options Options
	ownership
	job lag.Maybe[Job]
	// abandoned means that it had members and has none, and that nobody commits in their place.
	abandoned bool
	// stable means that the members have all the partitions that they want.
	stable bool
	// commits is set when any commit was seen to move.
	commits bool
	reach   lag.Reach
	// noLog is set once the commit log was asked for in vain.
	noLog bool
	// refused means that Kafka may be refusing its commits: none lands, and brokers are down or just were.
	refused bool
	// draining has the topics on which a commit landed among old records, or old backlogs differ in age: a hang stops all at once.
	draining map[string]bool
	// stayed is set when the last members were known to stay for longer than a job's run is likely to take.
	stayed bool
	// unseen are the topics outside the scope on which an owner may be committing.
	unseen []string
	// justLookedBeside is set while one commit there could not have shown yet.
	justLookedBeside bool
}

func settingOf(w lag.Window, options Options, partitions []*Partition) setting {
	s := setting{options: options, reach: w.Reach, noLog: w.LookedBack && w.Reach == lag.NoLog, job: jobOf(w.Rebalances, partitions, w.Now()), draining: map[string]bool{}}
	s.ownership = ownershipOf(w, partitions, options.StallAfter)
	s.justLookedBeside = w.Beside != nil && w.Beside.LookedBack && w.Beside.Watched() < usualClock+lateSlack
	s.stable = w.Latest.State == lagv1.GroupState_GROUP_STATE_STABLE && w.Latest.AssignmentsKnown
	var lastWork lag.Time
	newest, oldest := map[string]time.Duration{}, map[string]time.Duration{}
	for _, p := range partitions {
		if p.WaitKnown && p.Waited > slowestClock+nearEnd && p.past.readable() > smallBurst && p.Owner != "" && p.Committed.Known {
			newest[p.Topic], oldest[p.Topic] = min(cmp.Or(newest[p.Topic], p.Waited), p.Waited), max(oldest[p.Topic], p.Waited)
			s.draining[p.Topic] = s.draining[p.Topic] || oldest[p.Topic]-newest[p.Topic] > slowestClock+p.past.in.pause
		}
		if c := p.past.lastCommit(); c.Known && (!c.Value.Jump || p.Owner != "") {
			s.commits, lastWork = true, max(lastWork, c.Value.Time())
			s.draining[p.Topic] = s.draining[p.Topic] || p.past.distance(c.Value, 0) > slowestClock
		}
	}
	s.abandoned = w.Latest.State == lagv1.GroupState_GROUP_STATE_EMPTY && w.Latest.Protocol != lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL &&
		lastWork <= w.MembersSeen.Value.Add(lastWords)
	s.refused = w.Now().Sub(w.BrokersLastDown) < options.StallAfter && !s.abandoned && w.Now().Sub(lastWork) > min(soonestStall, options.StallAfter)
	if n := len(w.Rebalances); n > 0 {
		began := w.Start
		if runs := runsOf(w.Rebalances); len(runs) > 0 {
			began = runs[len(runs)-1].from
		}
		s.stayed = w.Rebalances[n-1].To.Sub(began) >= options.StallAfter
	}
	return s
}

// wait is for how long a partition's oldest record has awaited a commit from its present owner.
type wait struct {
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
	w := wait{since: max(arrived, s.owned)}
	if !t.dated(p.firstWaiting()) {
		atLeast := t.now.Sub(arrived) - t.in.pause
		if !last.Known {
			atLeast = lag.Seconds(atLeast.Seconds() / (1 + plainDeficit*t.in.rate.Value.unevenness()))
		}
		w.since = max(w.since, t.track.Since, min(t.now.Add(-atLeast), t.track.Ends[0].By))
	}
	// With no owner, a commit that did no work was a tool's.
	if last.Known && (p.Owner != "" || s.commits) {
		w.since = max(w.since, last.Value.By)
	}
	if _, written := t.written(p.firstWaiting()); !t.held() && t.hidden > 0 { // a transaction may have hidden it until the first reading
		w.since = max(w.since, min(written.Add(t.hidden), t.track.Stables[0].By))
	}
	if outage := t.track.Outage; outage.By > w.since {
		w.since = w.since.Add(outage.By.Sub(max(outage.After, w.since)))
	}
	w.proven = max(w.since, t.track.Since, last.Value.By)
	w.passedOver = owner.passedOver(p, max(w.proven, s.rebalanced()))
	if w.queued = !w.passedOver && !t.held() && owner.busyUntil > max(w.since, last.Value.By).Add(sameMoment); w.queued {
		if !s.looping || t.now.Sub(w.proven) < s.options.StallAfter {
			w.since, w.proven = owner.busyUntil, max(w.proven, owner.busyUntil)
		}
	}
	return w
}

// positionOf says where a partition stands. A wait within its own rhythm is no stall.
func positionOf(p *Partition, owner turns, s setting) position {
	t, r := p.past, p.rhythm
	switch {
	case p.Conflict != nil:
		return position{standing: Unknown, reason: "commits keep jumping back", final: true}
	case p.Pending().Value == 0 && p.Expired().Or(0) > 0:
		return position{standing: Unknown, reason: p.Detail()}
	case p.Pending().Value == 0, !s.abandoned && !t.held() && p.waiting() == 0:
		return position{standing: AtEnd}
	case s.abandoned && s.job.Known && !s.job.Value.Missed(t.now):
		return position{standing: BetweenRuns}
	}
	w := waitOf(p, owner, s)
	if borrowed := owner.borrowedBy(p); !r.longest.Known || r.waits < fewestSteps && borrowed.waits >= fewestSteps {
		r.longest = lag.Maybe[time.Duration]{Value: max(r.longest.Value, borrowed.longest.Value), Known: borrowed.longest.Known}
		r.waits, r.step, r.unit = borrowed.waits, cmp.Or(r.step, borrowed.step), cmp.Or(r.unit, borrowed.unit)
	}
	switch stall := stallOf(p, r, w, owner, s); {
	case (stall.Known || p.Waited >= s.options.StallAfter && !w.queued) && t.Pending().Value == 1 && t.mayBeMarkers():
		return position{standing: Unknown, final: true,
			reason: "one offset waits, which may be only a transaction marker (grant the service Read on the topic to tell)"}
	case stall.Known:
		return position{standing: Frozen, stall: stall.Value}
	}
	waited, last := t.now.Sub(w.since), t.lastCommit()
	onTime := r.allows(waited) || p.waiting() < p.rhythm.unit
	// A record that has only just come needs no commit of its own to show that the group is at work.
	_, arrived := t.arrival(p.firstWaiting())
	fresh := s.commits && t.dated(p.firstWaiting()) && t.now.Sub(arrived) <= max(nearEnd, r.longest.Value+lateSlack)
	// A commit at the end says nothing of what came while the partition had no owner, or awaited its turn.
	missedOut := w.since.Sub(max(arrived, last.Value.By)) > max(nearEnd, r.habit) && p.waiting() >= p.rhythm.unit
	leftOut := w.queued && late(p.Waited, owner.oldestRead) && (t.Pending().Value > 1 || !t.mayBeMarkers())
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
	case p.OneShort:
		return p.FirstUnread() + 1
	case p.behindTheCleaner():
		return p.FirstOwed()
	default:
		return p.FirstUnread()
	}
}

// behindTheCleaner means that compaction has removed more at the commit than a transaction's marker.
func (p *Partition) behindTheCleaner() bool { return p.FirstUnread()-p.FirstOwed() > strayOffsets }
