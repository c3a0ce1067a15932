package lag

import (
	"fmt"
	"slices"
	"time"
)

const (
	// A commit must reach the end of the log as it was this long ago, or when the call arrived.
	targetAge = 10 * time.Second
	// A partition stays qualified between its commits for this long at most.
	qualifiedFor = 2 * time.Minute
	// Beyond this many offsets, a gap behind a commit that is moving is not worth reading.
	smallGap = 1000
)

// progress is what one call has seen of a partition.
type progress struct {
	topicID [16]byte
	// ends are those seen within targetAge, oldest first.
	ends []seenEnd

	commit Maybe[int64]
	looks  int
	// moved tells whether the commit changed at the last look, and everMoved at any.
	moved, everMoved bool
	qualifiedAt      Maybe[time.Time]
	// strayed is set once this commit was seen beyond the end. If the log grows past it, it skips records.
	strayed bool
	// expired is set while the commit lies below the start of the log, and skipped once it has moved on from there.
	expired, skipped bool
}

type seenEnd struct {
	offset   int64
	lastSeen time.Time
}

func (pr *progress) see(p *Partition, now time.Time) {
	pr.moved = pr.looks > 0 && p.Committed != pr.commit
	pr.commit, pr.everMoved, pr.looks = p.Committed, pr.everMoved || pr.moved, pr.looks+1
	if pr.moved {
		pr.qualifiedAt = Maybe[time.Time]{}
	}
	pr.strayed = p.beyondEnd() || pr.strayed && !pr.moved
	if !p.Log.Known {
		return
	}
	expired := p.Expired().Or(0) > 0
	pr.expired, pr.skipped = expired, pr.skipped || pr.expired && !expired
	// A log that shrank was truncated, so nothing learnt of its offsets holds.
	end := p.Log.Value.End
	if n := len(pr.ends); n > 0 && end < pr.ends[n-1].offset {
		pr.ends, pr.qualifiedAt = nil, Maybe[time.Time]{}
	}
	pr.ends = slices.DeleteFunc(pr.ends, func(e seenEnd) bool { return e.offset == end || now.Sub(e.lastSeen) > targetAge })
	pr.ends = append(pr.ends, seenEnd{end, now})
}

// short counts, as an upper bound, the records between the commit and the target.
func (pr *progress) short(p *Partition) int64 {
	return min(max(0, pr.ends[0].offset-p.FirstUnread()), p.Pending().Value)
}

// worthReading reports whether finding only markers or aborted records would change anything.
func (pr *progress) worthReading(p *Partition, slack int64) bool {
	if !p.Committed.Known {
		return true // it is judged on all that it holds, at every look
	}
	short := pr.short(p)
	return short > slack && !pr.qualifiedAt.Known && (!pr.moved || short <= smallGap)
}

func (pr *progress) qualifies(p *Partition, slack int64, now time.Time) bool {
	if pr.short(p) <= slack {
		pr.qualifiedAt = Some(now)
	}
	if pr.qualifiedAt.Known && now.Sub(pr.qualifiedAt.Value) > qualifiedFor {
		pr.qualifiedAt = Maybe[time.Time]{}
	}
	return pr.qualifiedAt.Known
}

func (g *Gate) defaultObstacles(s *Snapshot, existing []*Partition) []obstacle {
	var uncommitted, short []*Partition
	for _, p := range existing {
		switch {
		case !p.Resume().Known:
		case !p.Committed.Known && p.Pending().Value > 0:
			uncommitted = append(uncommitted, p)
		case !g.progress[p.TopicPartition].qualifies(p, g.terms.Slack, s.At):
			short = append(short, p)
		}
	}
	var obstacles []obstacle
	if len(short) > 0 {
		obstacles = append(obstacles, obstacle{behind, g.shortInWords(short), short})
	}
	anyCommit := slices.ContainsFunc(existing, func(p *Partition) bool { return p.Committed.Known })
	if len(uncommitted) > 0 && (!g.terms.AllowUncommitted || !anyCommit) {
		remedy := "allow_uncommitted would pass that"
		if !anyCommit {
			remedy = "allow_uncommitted passes that only once another partition has a commit"
		}
		obstacles = append(obstacles, obstacle{behind, fmt.Sprintf("there is no commit on %s, with %s retained (%s)%s",
			List(uncommitted), Plural(Sum(uncommitted, (*Partition).Pending).Value, "record"), remedy, mayBeMarkers(uncommitted, "")), uncommitted})
	}
	return obstacles
}

func (g *Gate) shortInWords(short []*Partition) string {
	words := fmt.Sprintf("%s pending on %s", Plural(Sum(short, (*Partition).Pending).Value, "record"), List(Worst(short, len(short))))
	if held := Filter(short, func(p *Partition) bool { return p.Blocked().Value > 0 && p.FirstUnread() >= p.Log.Value.Stable }); len(held) > 0 {
		words += fmt.Sprintf(", where an open transaction holds back %s", List(held))
	}
	return words + mayBeMarkers(short, ", or forgive them with partition_slack") + g.longerWait(short)
}
