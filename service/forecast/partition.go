package forecast

import (
	"math"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// Partition is the judgement of one partition.
type Partition struct {
	*lag.Partition
	Standing Standing
	// Produce and Consume are in offsets per second.
	Produce, Consume lag.Maybe[float64]
	// Stall is set when it is Frozen.
	Stall Stall
	// Held means that the commit rests at the last stable offset, behind an open transaction.
	Held bool
	// Kept means that one member has had it through the last two restarts, so that it is no part of a loop.
	Kept bool
	// OneShort means that commits follow the log but rest one record before its end.
	OneShort bool
	// Conflict has the recent rewinds, if they show two writers that overwrite each other's commits.
	Conflict []lag.Rewind
	// RewoundByMembers means that it has an owner, and that the last of them came while the group had members.
	RewoundByMembers bool
	// PlainlyLosing means that it is Growing beyond doubt, and FollowsTraffic that it kept its distance by changing speed with the traffic.
	PlainlyLosing, FollowsTraffic bool
	// Waited is for how long the oldest unread record has been there. Unless WaitKnown, it is a guess from the traffic.
	Waited    time.Duration
	WaitKnown bool

	// These are the stages' results.
	past     timeline
	rhythm   rhythm
	position position
	trend    trend
	// interval is its rhythm's, or its owner's where it trickles.
	interval lag.Maybe[time.Duration]
	// cost is how long its records take beside its pool's average arrival.
	cost float64
	// untried means that its pool's speed was measured on other topics.
	untried bool
	// task is its own alone, outside Streams.
	task lag.Task
	// hop means that its own application writes it. Its feed is known while that decides its arrivals.
	hop  bool
	feed lag.Maybe[feed]
}

// partitionsOf leaves out those that were deleted.
func partitionsOf(w lag.Window) (partitions []*Partition) {
	all, ends := w.Latest.Partitions, map[string][]lag.Series{}
	for i := range all {
		if all[i].Resume().Known {
			ends[all[i].Topic] = append(ends[all[i].Topic], w.Tracks[i].Ends)
		}
	}
	measured := map[string][]arrivals{}
	for topic := range ends {
		measured[topic] = arrivalsOnTopic(ends[topic], w.Now())
	}
	for i := range all {
		p, in := &all[i], arrivals{}
		if p.Resume().Known {
			in, measured[p.Topic] = measured[p.Topic][0], measured[p.Topic][1:]
		}
		if p.Status() != lagv1.PartitionStatus_PARTITION_STATUS_DELETED {
			partitions = append(partitions, partitionOf(p, &w.Tracks[i], in, w))
		}
	}
	for _, topic := range lag.GroupBy(lag.Filter(partitions, isReadable), func(p *Partition) string { return p.Topic }) {
		allowForTransactions(topic)
	}
	feedHops(lag.Filter(partitions, isReadable), w.Reach)
	return partitions
}

func partitionOf(p *lag.Partition, track *lag.Track, in arrivals, w lag.Window) *Partition {
	if !p.Resume().Known {
		return &Partition{Partition: p, Standing: Unknown, position: position{standing: Unknown}, trend: trend{reason: p.Detail()}, past: timeline{Partition: p, track: track, now: w.Now()}}
	}
	t := timelineOf(p, track, in, w)
	judged := &Partition{Partition: p, past: t, Produce: perSecond(t.in.rate), Held: t.held(), cost: 1, task: w.Latest.TaskOf(p.TopicPartition), hop: lag.IsHop(w.Latest.Group, p.Topic)}
	recent := lag.Filter(track.Rewinds, func(r lag.Rewind) bool {
		return t.now.Wall().Sub(r.At) <= lag.ConflictMemory && (p.Owner == "" || !byATool(r, w.Rebalances))
	})
	if lag.Conflicting(recent, t.now.Wall()) {
		judged.Conflict, judged.RewoundByMembers = recent, p.Owner != "" && !hadNoMembers(w.Rebalances, recent[len(recent)-1].At)
	}
	if n := len(w.Rebalances); n > 1 {
		judged.Kept = track.Owned.Or(t.now) <= w.Rebalances[max(0, n-lag.TwoRestarts)].From
	}
	_, arrived := t.arrival(judged.firstWaiting())
	judged.Waited, judged.WaitKnown = max(0, t.now.Sub(arrived)), t.dated(judged.firstWaiting())
	if opened := track.Opened; opened.Known && (!judged.WaitKnown || opened.Value > arrived) {
		judged.Waited, judged.WaitKnown = max(0, t.now.Sub(opened.Value)), true
	}
	return judged
}

// byATool holds for a reset, which needs the consumers stopped, and from which nobody reads on until they are back.
func byATool(r lag.Rewind, rebalances []lag.Rebalance) bool {
	readOnWithout := hadNoMembers(rebalances, r.ReadOn) && hadNoMembers(rebalances, r.ReadOn.Add(-2*lastWords))
	return hadNoMembers(rebalances, r.At) && !readOnWithout
}

// hadNoMembers allows that a join may be noticed after its first commit.
func hadNoMembers(rebalances []lag.Rebalance, at time.Time) bool {
	before := lag.Filter(rebalances, func(r lag.Rebalance) bool { return r.From.Wall().Before(at.Add(lastWords)) })
	return len(before) > 0 && before[len(before)-1].Members == 0
}

// conclude takes the trend of the partition's pool for its own.
func (p *Partition) conclude(t trend) {
	p.trend, p.Standing, p.Stall, p.Consume = t, t.standing, p.position.stall, lag.Maybe[float64]{}
	p.PlainlyLosing, p.FollowsTraffic = t.plain, t.follows
	if p.position.near && t.standing != Growing {
		p.Standing = AtEnd
	}
	switch out := t.out.Value; {
	case p.Standing == Frozen:
		p.Consume = lag.Some(0.0)
	case p.Standing == AtEnd && !p.Held:
		p.Consume = p.Produce
	case t.out.Known && len(t.partitions) == 1 && !p.position.queued:
		p.Consume = lag.Some(out.perSecond)
	case t.out.Known:
		p.Consume = p.speedDuring(out)
	}
}

func (p *Partition) speedDuring(stretch rate) lag.Maybe[float64] {
	return lag.Finite(p.advanceSince(stretch.from)/stretch.span().Seconds(), true)
}

// consumeBeside is its part in the speed of a member that is behind. Its own rate may be on trust: the traffic's
// while it is near the end or has yet to get a turn, or another worker's.
func (p *Partition) consumeBeside(backlog rate) lag.Maybe[float64] {
	switch {
	case p.position.backlog:
		return p.speedDuring(p.trend.out.Or(backlog))
	case p.Standing == AtEnd && !p.Committing():
		return p.speedDuring(backlog)
	default:
		return p.Consume
	}
}

func (p *Partition) otherwise() Standing {
	if p.Standing != Steady {
		return p.Standing
	}
	return p.trend.otherwise.Or(Steady)
}

// unstarted holds for a quiet share-partition with no start offset.
func (p *Partition) unstarted() bool {
	return p.Share != nil && !p.Committed.Known && p.Produce.Or(0) == 0
}

func isReadable(p *Partition) bool { return p.Resume().Known }

// Behind means that records wait, and commits do not land near the end of the log.
func (p *Partition) Behind() bool { return p.Standing > BetweenRuns && p.Pending().Or(0) > 0 }

// Idle means that records wait and no commit has come for them, stalled or not.
func (p *Partition) Idle() bool { return p.Behind() && (!p.position.backlog || p.position.queued) }

// HeldBack means that an open transaction has kept records from it for long enough to notice, but not to be a stall.
func (p *Partition) HeldBack() bool { return p.Held && p.Standing == AtEnd && p.Waited >= nearEnd }

// overdue means that a commit is plainly later than ever before, though not yet late enough to put it in doubt.
func (p *Partition) overdue() bool {
	longest := p.rhythm.longest
	return longest.Known && p.WaitKnown && !p.Held && !p.position.queued && p.waiting() > max(p.rhythm.unit, strayOffsets) && p.awaitedCommit() > max(longest.Value, p.interval.Value)+nearEnd
}

func (p *Partition) awaitedCommit() time.Duration { return min(p.Waited, p.SinceCommit()) }

// Committing reports whether the commit was seen to move.
func (p *Partition) Committing() bool { return p.past.lastCommit().Known }

// justBegan means that only its first commit was seen.
func (p *Partition) justBegan() bool {
	return len(p.past.track.Commits) == 1 && p.past.lastCommit().Value.Jump
}

// SinceCommit is how long ago the commit was last seen to move, which is decades if it never was.
func (p *Partition) SinceCommit() time.Duration { return p.past.now.Sub(p.past.lastCommit().Value.By) }

// CommittedWithin reports whether the commit moved lately.
func (p *Partition) CommittedWithin(d time.Duration) bool { return p.SinceCommit() < d }

// ReadRecordsWithin reports whether it has committed a record that arrived lately, though the commit may not have been seen to move.
func (p *Partition) ReadRecordsWithin(d time.Duration) bool {
	if !p.Committed.Known || !isReadable(p) {
		return false
	}
	earliest, _ := p.past.arrival(p.Resume().Value - 1)
	return p.past.now.Sub(earliest) < d
}

// Replay is the last rewind, if the commit has yet to get back to where it was.
func (p *Partition) Replay() lag.Maybe[lag.Rewind] {
	all := p.past.track.Rewinds
	if len(all) == 0 {
		return lag.Maybe[lag.Rewind]{}
	}
	return lag.Maybe[lag.Rewind]{Value: all[len(all)-1], Known: p.Committed.Value < all[len(all)-1].From}
}

// RewoundBy is how old the record was at which the last rewind of its Conflict landed.
func (p *Partition) RewoundBy() time.Duration {
	last := p.Conflict[len(p.Conflict)-1]
	_, written := p.past.written(last.To)
	return last.At.Sub(written.Wall())
}

// Lost counts the offsets that expired before a commit, whether or not the group has since jumped them.
func (p *Partition) Lost() int64 { return p.Expired().Or(0) + p.past.track.Skipped }

// LostAgo is how long ago the last of them were lost.
func (p *Partition) LostAgo() time.Duration {
	if p.Expired().Or(0) > 0 {
		return 0
	}
	return p.past.now.Sub(p.past.track.SkippedAt)
}

// Received is the rate at which records really came, where Produce is only the share to expect.
func (p *Partition) Received() lag.Maybe[float64] {
	if r := p.past.in.rate.Value; p.past.in.shared && !p.hop {
		return lag.Some((p.past.track.Ends.At(r.to) - p.past.track.Ends.At(r.from)) / r.span().Seconds())
	}
	return p.Produce
}

// Outdraws reports whether it got more records than a rate would bring to any of many partitions by chance.
func (p *Partition) Outdraws(perSecond float64) bool {
	span := p.past.in.rate.Value.span().Seconds()
	return p.LeastProduce() > perSecond && (p.Produce.Value-perSecond)*span > byChance*math.Sqrt(p.Produce.Value*span)
}

// LeastProduce is the lowest that its arrival rate may be.
func (p *Partition) LeastProduce() float64 { return p.Produce.Value - p.past.in.rate.Value.doubt }
