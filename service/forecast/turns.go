package forecast

import (
	"cmp"
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// turns is what one owner has been busy with. A poll loop works through one partition's fetch while
// the others' commits stand still, for minutes if its handler is slow.
type turns struct {
	// moving are the partitions that it committed last.
	moving []*Partition
	// firstCommit is the earliest that is known on those, and busyUntil its last on a backlog.
	firstCommit, busyUntil lag.Time
	// oldestRead is the longest that a record had waited, of those that it committed lately.
	oldestRead time.Duration
	// fullest has the most records waiting.
	fullest *Partition
	// since is when it got its partitions, if that is known.
	since lag.Time
	// staged is set on a Streams thread with a backlog. Within one turn it commits several tasks side by side, and its stages' ages cannot be compared.
	staged bool
}

func turnsOf(owned []*Partition, since lag.Time) turns {
	t := turns{moving: lag.Filter(owned, (*Partition).Committing), since: since}
	t.staged = slices.ContainsFunc(owned, isFed) && slices.ContainsFunc(t.moving, func(p *Partition) bool { return !p.ordinary(p.rhythm) })
	if len(owned) > 0 {
		t.fullest = slices.MaxFunc(owned, func(a, b *Partition) int { return cmp.Compare(a.waiting(), b.waiting()) })
	}
	slices.SortStableFunc(t.moving, func(a, b *Partition) int {
		return cmp.Compare(b.past.lastCommit().Value.Time(), a.past.lastCommit().Value.Time())
	})
	t.moving = t.moving[:min(len(t.moving), comparedPeers)]
	for _, p := range t.moving {
		first := p.past.track.Commits[0].Time()
		t.firstCommit = min(cmp.Or(t.firstCommit, first), first)
		for _, c := range lag.Later(p.past.track.Commits, p.past.now.Add(-longestWindow)) {
			_, arrived := p.past.arrival(c.From)
			t.oldestRead = max(t.oldestRead, c.Time().Sub(arrived))
		}
		unit := p.rhythm.unit
		if p.rhythm.waits < fewestSteps {
			unit = 0 // a few equal steps may be full batches
		}
		stale := leastBacklog
		if p.Owner == "" { // a checkpoint commits where it was some seconds before
			stale = max(stale, p.rhythm.interval.Value/fewestSteps)
		}
		for _, c := range slices.Backward(p.past.track.Commits) {
			if c.Time() <= t.busyUntil || p.past.distance(c, unit+strayOffsets) > stale || p.past.undatable() && p.waiting() > unit+smallBurst {
				t.busyUntil = max(t.busyUntil, c.Time())
				break
			}
		}
	}
	return t
}

// busyOnUnreadable is the last commit on a backlog that cannot be read now. The turn that it was having excuses the others all the same.
func busyOnUnreadable(owned []*Partition) (until lag.Time) {
	for _, p := range owned {
		if c, ends := p.past.lastCommit(), p.past.track.Ends; !p.Log.Known && c.Known && len(ends) > 0 && float64(c.Value.Offset+smallBurst) < ends.At(c.Value.After.Add(-nearEnd)) {
			until = max(until, c.Value.Time())
		}
	}
	return until
}

// passedOver reports whether a sibling has had turn after turn since p's last, and has got to newer records than p's.
func (t turns) passedOver(p *Partition, since lag.Time) bool {
	_, own := p.past.arrival(p.firstWaiting())
	return !t.othersWaitToo(p, since) && slices.ContainsFunc(t.moving, func(sibling *Partition) bool {
		if sibling == p || sibling.reached().Sub(own) <= newerRecords {
			return false
		}
		count := t.count(sibling, since)
		if t.staged {
			return count >= turnsToOverrun && (sibling.Topic == p.Topic || p.past.now.Sub(since) >= longestTurn)
		}
		retries := sibling.Topic != p.Topic && sibling.waiting() <= smallBurst && p.waiting() > smallBurst && sibling.Produce.Value < retryShare*p.Produce.Value
		return count >= turnsToOverrun || count >= turnsToOverrun/2 && (retries || sibling.keepsNearEnd(since)) || sibling.goesOnAsBefore(p)
	})
}

// othersWaitToo reports whether a sibling's backlog got its turn after a wait about as long, as when partitions outnumber workers.
// Once the others have been cleared for a while, a worker has been free for this one.
func (t turns) othersWaitToo(p *Partition, since lag.Time) bool {
	lately := since
	if t.keepsUpBeside(p) {
		lately = max(since, p.past.now.Add(-longestBatch))
	}
	return slices.ContainsFunc(t.moving, func(sibling *Partition) bool {
		return sibling.Topic == p.Topic && slices.ContainsFunc(lag.Later(sibling.past.track.Commits, lately), func(c lag.Commit) bool {
			began := max(c.Since, cmp.Or(t.since, since))
			if c.Since <= sibling.past.track.Since { // its first, which it awaited for as long as the owner has been seen at work
				_, arrived := sibling.past.arrival(c.Offset - 1)
				began = min(began, max(since, t.firstCommit, arrived))
			}
			return !late(p.past.now.Sub(since), c.Time().Sub(began)) && sibling.past.distance(c, sibling.rhythm.unit) > nearEnd
		})
	})
}

// leftBehind holds where a partition's long waits were for its turn, and there are no more turns to await: the owner has
// long since finished the other backlogs on its topic, and has not come back to this one.
func (t turns) leftBehind(p *Partition) bool {
	last, idle := p.past.lastCommit().Value, p.past.now.Sub(t.busyUntil)
	if p.Owner == "" || t.busyUntil <= last.By || idle < soonestStall || p.waiting() <= p.rhythm.step || p.past.distance(last, p.rhythm.unit) <= nearEnd {
		return false
	}
	peers := lag.Filter(t.moving, func(other *Partition) bool { return other != p && other.Topic == p.Topic })
	return slices.ContainsFunc(peers, func(peer *Partition) bool { return peer.CommittedWithin(idle / 2) }) && late(idle, longestWork(append(peers, p)))
}

// longestWork is how long the largest step of some partitions' commits takes at the best speed that they have shown.
func longestWork(partitions []*Partition) time.Duration {
	var largest, speed float64
	for _, p := range partitions {
		for _, c := range lag.Filter(p.past.track.Commits, func(c lag.Commit) bool { return !c.Jump }) {
			step := float64(c.Offset - c.From)
			largest, speed = max(largest, step), max(speed, step/max(c.Time().Sub(c.Since), lateSlack).Seconds())
		}
	}
	return lag.Seconds(timeToDrain(largest, speed).Value)
}

// keepsNearEnd reports whether its commits since a time are far apart and all near the end of the log. No two of them are then of one turn.
func (p *Partition) keepsNearEnd(since lag.Time) bool {
	return !slices.ContainsFunc(lag.Later(p.past.track.Commits, since), func(c lag.Commit) bool {
		return p.past.distance(c, 0) > max(nearEnd, c.Time().Sub(c.Since)/2) || c.Time().Sub(c.Since) <= apartTurns
	})
}

// goesOnAsBefore reports whether it holds the distance that it held while a sibling was still committing beside it, as under a
// delay. In a loop that takes turns, it would have stood still then, and gained since.
func (p *Partition) goesOnAsBefore(sibling *Partition) bool {
	stopped, last := sibling.past.lastCommit().Value, p.past.lastCommit().Value
	commits := lag.Later(p.past.track.Commits, stopped.Time().Add(-longLook))
	after := lag.Later(commits, stopped.Time().Add(sameMoment))
	if !sibling.Committing() || p.Topic != sibling.Topic || len(after) < turnsToOverrun || len(commits)-len(after) < 2 {
		return false
	}
	held, slack := sibling.past.distance(stopped, 0), lag.Seconds(wander*last.Time().Sub(stopped.Time()).Seconds())+lateSlack
	return held > nearEnd && !slices.ContainsFunc(commits, func(c lag.Commit) bool { return (p.past.distance(c, 0) - held).Abs() > slack })
}

// reached is the earliest that its last committed record can have arrived. The next one came at most a silence later.
func (p *Partition) reached() lag.Time {
	earliest, _ := p.past.arrival(p.Resume().Value - 1)
	if _, next := p.past.arrival(p.FirstUnread()); p.waiting() > 0 && !p.past.undatable() {
		round := timeToDrain(p.past.in.rate.Value.turn, p.Produce.Value).Value
		return max(earliest, next.Add(-max(p.past.in.pause, lag.Seconds(standsOut*round))))
	}
	return earliest
}

// count takes a commit for a new turn if it needed a new fetch, or if another task moved since the one before.
func (t turns) count(p *Partition, since lag.Time) (count int) {
	for _, c := range lag.Later(p.past.track.Commits, since) {
		if t.staged && c.Time().Sub(since) < streamsClock {
			continue
		}
		_, newest := p.past.arrival(c.Offset - 1)
		if newest > since || slices.ContainsFunc(t.moving, func(other *Partition) bool {
			between := lag.Later(other.past.track.Commits, since.Add(sameMoment))
			return other.task != p.task && len(between) > 0 && between[0].Time() < c.Time().Add(sameMoment)
		}) {
			if count, since = count+1, c.Time(); count == turnsToOverrun {
				break
			}
		}
	}
	return count
}

// rhythmFor fills in what a partition has yet to show from the owner's partitions of the same topic. Other members and other
// topics may have quite another rhythm.
func (t turns) rhythmFor(p *Partition) rhythm {
	var peers rhythm
	for _, sibling := range t.moving {
		if own := sibling.rhythm; p.Owner != "" && sibling.Topic == p.Topic && own.step > 0 {
			peers.step, peers.unit, peers.waits = max(peers.step, own.step), max(peers.unit, own.unit), max(peers.waits, own.waits)
			peers.habit = max(peers.habit, own.habit)
			peers.longest = lag.Maybe[time.Duration]{Value: max(peers.longest.Value, own.longest.Value), Known: peers.longest.Known || own.longest.Known}
		}
	}
	r := p.rhythm
	if !r.longest.Known || r.waits < fewestSteps && peers.waits >= fewestSteps {
		r.longest = lag.Maybe[time.Duration]{Value: max(r.longest.Value, peers.longest.Value), Known: peers.longest.Known}
		r.habit = max(r.habit, peers.habit)
		r.waits, r.step, r.unit = peers.waits, cmp.Or(r.step, peers.step), cmp.Or(r.unit, peers.unit)
	}
	if unlucky := t.byChance(p); unlucky > 0 {
		r.habit, r.longest, r.recurring = max(r.habit, unlucky), lag.Some(max(r.longest.Value, unlucky)), 0
	}
	return r
}

// byChance is the longest wait of an equally busy sibling, while the owner commits its partitions apart. If it commits
// only that of the record in hand, any may be passed over for as long.
func (t turns) byChance(p *Partition) (longest time.Duration) {
	for _, sibling := range t.moving {
		switch {
		case p.Owner == "" || sibling == p || sibling.Topic != p.Topic || !t.moving[0].CommittedWithin(slowestClock):
		case movedWith(sibling, p, p.past.lastCommit().Value.Time()-1):
			return 0
		case !IsBurst(p.Produce.Value, sibling.Produce.Value):
			longest = max(longest, sibling.rhythm.longest.Value)
		}
	}
	return longest
}

// keepsUpBeside reports whether the owner has no other backlog, behind which a partition could await its turn.
func (t turns) keepsUpBeside(p *Partition) bool {
	return !slices.ContainsFunc(t.moving, func(other *Partition) bool { return other != p && other.waiting() > smallBurst })
}

// mayBeRetries holds where a few records wait while their owner commits, and only on other topics.
func (t turns) mayBeRetries(p *Partition) bool {
	busy := lag.Filter(t.moving, func(other *Partition) bool { return other != p && other.CommittedWithin(slowestClock+nearEnd) })
	return p.Owner != "" && p.waiting() <= smallBurst && len(busy) > 0 && !slices.ContainsFunc(busy, func(other *Partition) bool { return other.Topic == p.Topic })
}
