package lag

import (
	"cmp"
	"fmt"
	"slices"
	"time"
	"unique"
)

const (
	// A commit must reach the end of the log as it was this long ago, or when the call arrived.
	targetAge = 10 * time.Second
	// A gap too wide for markers may still be aborted or compacted away. It is read once its commit has stood for this many looks.
	restLooks = 2
)

// progress is what one call has seen of a partition. A crowd of gates holds hundreds of thousands, so it is kept small.
type progress struct {
	id int32
	// firstLook is the number of the first look that showed this life of the log, and 0 before any has.
	firstLook int32
	// topicID is the zero handle until a broker has given one.
	topicID unique.Handle[[16]byte]
	// end is the last end seen, and target the oldest within targetAge, or the fixed end. Both need a firstLook.
	end, target int64
	// unread is the first offset that may hold an unread record, as of the last look that showed the log.
	unread int64
	commit Maybe[int64]
	landings

	// movedAt is when the commit was last seen to move, and longestGap the longest time between two such moves.
	movedAt, longestGap moment
	// unowned is how much of the time since then it has had no owner, up to the look at seenAt.
	unowned, seenAt moment
	// waitingSince is the first look at which the first unread record was there. It needs waiting.
	qualifiedAt, waitingSince moment
	waiting                   bool
	seen, qualified           bool
	// moved tells whether the commit changed at the last look, and everMoved at any.
	moved, everMoved bool
	// stood counts the looks that showed this commit, as far as that matters.
	stood int8
	// strayed is set once this commit was seen beyond the end. If the log grows past it, it skips records.
	strayed bool
	// expired is set while the start of the log lies past unread records, and skipped once the commit has moved on from there.
	expired, skipped bool
	// gone is set once the partition was seen to be deleted.
	gone bool
	// fixed is set once target stands, and dropped once records before it were deleted unread.
	fixed, dropped bool
	// grew is set once records have arrived since the gate's first look.
	grew bool
}

// see takes in the partition at an index of the latest look's snapshot.
func (pr *progress) see(p *Partition, index int, looks looks) {
	pr.moved = pr.seen && p.Committed != pr.commit
	if pr.stood = min(pr.stood+1, restLooks+1); pr.moved {
		pr.stood = 1
	}
	pr.landings.see(p, pr.commit, looks.latest().at)
	if now := looks.latest().at; pr.moved {
		if pr.everMoved {
			pr.longestGap = max(pr.longestGap, now-pr.movedAt)
		}
		pr.movedAt, pr.waiting, pr.unowned = now, false, 0
	} else if p.Owner == "" {
		pr.unowned += now - pr.seenAt
	}
	pr.seenAt = looks.latest().at
	pr.commit, pr.everMoved, pr.seen = p.Committed, pr.everMoved || pr.moved, true
	if pr.moved {
		pr.qualified, pr.unread = false, p.Committed.Or(pr.unread)
	}
	pr.strayed = p.beyondEnd() || pr.strayed && !pr.moved
	if !p.Log.Known {
		return
	}
	// With no commit to compare, only the call's memory shows that the start has passed unread records.
	expired := p.Expired().Or(0) > 0 || !p.Committed.Known && (pr.expired || pr.firstLook > 0 && pr.unread < min(p.Log.Value.Start, pr.end))
	pr.expired, pr.skipped = expired, pr.skipped || pr.expired && !expired
	// A log that shrank was truncated, so nothing learnt of its offsets holds.
	if pr.shrank(p) {
		pr.firstLook, pr.qualified, pr.unread = 0, false, 0
	}
	pr.firstLook = cmp.Or(pr.firstLook, looks.latest().number)
	pr.end, pr.target = p.Log.Value.End, looks.oldestEnd(p.TopicPartition, index, pr.firstLook)
}

func (pr *progress) shrank(p *Partition) bool {
	return p.Log.Known && pr.firstLook > 0 && p.Log.Value.End < pr.end
}

// short counts, as an upper bound, the records between the commit and the target.
func (pr *progress) short(p *Partition) int64 {
	return min(max(0, pr.target-p.FirstOwed()), p.Pending().Value)
}

// worthReading reports whether finding only markers or aborted records would change anything.
func (g *Gate) worthReading(p *Partition) bool {
	if !p.Committed.Known {
		return true // it is judged on all that it holds, at every look
	}
	pr := g.of(p)
	short := pr.short(p)
	return short > g.terms.slackOn(p) && !pr.staysQualified(g.looks.latest().at, g.grace(p)) && (short <= MostMarkers || pr.resting(g.terms))
}

func (pr *progress) resting(terms Terms) bool {
	return pr.stood > restLooks || !terms.Patient && !pr.moved
}

func (pr *progress) qualifies(p *Partition, slack int64, now moment, grace time.Duration) bool {
	if pr.short(p) <= slack {
		pr.qualified, pr.qualifiedAt = true, now
	}
	// One whose commits had a rhythm during the call, and have stopped, may have hung.
	overdue := pr.longestGap > 0 && now.since(pr.qualifiedAt) > 2*pr.longestGap.since(0)+targetAge
	pr.qualified = pr.qualified && !overdue
	return pr.staysQualified(now, grace)
}

func (pr *progress) staysQualified(now moment, grace time.Duration) bool {
	return pr.qualified && now.since(pr.qualifiedAt) <= grace
}

// quietShare is for how long a share-partition without a start offset is watched before it is forgiven.
const quietShare = 5 * time.Second

func (g *Gate) defaultObstacles(s *Snapshot, existing []*Partition) []obstacle {
	var uncommitted, short []*Partition
	for _, p := range existing {
		switch {
		case !p.Resume().Known:
		case !p.Committed.Known && p.Pending().Value > 0:
			uncommitted = append(uncommitted, p)
		case !g.of(p).qualifies(p, g.terms.slackOn(p), g.clock(s.At), g.grace(p)):
			short = append(short, p)
		}
	}
	var obstacles []obstacle
	if len(short) > 0 {
		obstacles = append(obstacles, obstacle{behind, g.shortInWords(s, short, g.clock(s.At)), short})
	}
	return append(obstacles, g.uncommittedObstacles(s, existing, uncommitted)...)
}

func (g *Gate) uncommittedObstacles(s *Snapshot, existing, uncommitted []*Partition) []obstacle {
	var obstacles []obstacle
	anyCommit := slices.ContainsFunc(existing, func(p *Partition) bool { return p.Committed.Known })
	// A share consumer that hangs on its first record also leaves no start offset.
	inUse := slices.ContainsFunc(uncommitted, func(p *Partition) bool {
		return p.Share != nil && (g.of(p).end > g.of(p).target || s.At.Sub(g.began) < quietShare)
	})
	fed := g.terms.Downstream && slices.ContainsFunc(uncommitted, func(p *Partition) bool { return g.of(p).grew })
	if len(uncommitted) > 0 && (!g.terms.AllowUncommitted || !anyCommit || inUse || fed) {
		remedy := "allow_uncommitted would pass that"
		switch {
		case !anyCommit:
			remedy = "allow_uncommitted passes that only once another partition has a commit"
		case fed:
			remedy = "allow_uncommitted does not pass what the stage before may have written during the call"
		case inUse:
			remedy = "allow_uncommitted passes that for a share group only once the call has seen no record arrive there for " + Span(quietShare.Seconds())
		}
		obstacles = append(obstacles, obstacle{behind, fmt.Sprintf("there is no commit on %s, with %s retained (%s)%s",
			List(uncommitted), Plural(Sum(uncommitted, (*Partition).Pending).Value, "record"), remedy, mayBeMarkers(uncommitted, "")), uncommitted})
	}
	return obstacles
}

func (g *Gate) shortInWords(s *Snapshot, short []*Partition, now moment) string {
	words := fmt.Sprintf("%s pending on %s", Plural(Sum(short, (*Partition).Pending).Value, "record"), listOf(Worst(short, named), len(short)))
	return words + heldBack(short) + mayBeMarkers(short, ", or forgive them with partition_slack") + g.suitingParameter(s, short, now)
}

func heldBack(short []*Partition) string {
	held := Filter(short, func(p *Partition) bool { return p.Blocked().Value > 0 && p.FirstUnread() >= p.Log.Value.Stable })
	if len(held) == 0 {
		return ""
	}
	return ", where an open transaction holds back " + List(held) + " (if one is always open, fixed_end and a wait that outlasts it suit the group)"
}
