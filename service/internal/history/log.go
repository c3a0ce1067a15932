package history

import (
	"slices"
	"sort"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// Log is the stretches that were read of the commit log, put together.
type Log struct {
	// unbroken are the spans from which nothing is missing, oldest first.
	unbroken  []span
	commits   map[lag.TopicPartition][]lag.LoggedCommit
	members   []lag.MemberChange
	stretches []lag.Stretch
	// ShowsGroup makes silence evidence: some brokers keep a group in another partition of the log.
	ShowsGroup bool
	compacted  bool
}

type span struct{ from, to time.Time }

func (s span) holds(at time.Time) bool { return !at.Before(s.from) && !at.After(s.to) }

func (s span) length() time.Duration { return s.to.Sub(s.from) }

// NewLog takes stretches in any order.
func NewLog(stretches []lag.Stretch) *Log {
	l := &Log{commits: map[lag.TopicPartition][]lag.LoggedCommit{}}
	l.stretches = slices.SortedFunc(slices.Values(stretches), func(a, b lag.Stretch) int { return a.To.Compare(b.To) })
	var had time.Time
	for _, s := range l.stretches {
		for tp, commits := range s.Commits {
			l.commits[tp] = append(l.commits[tp], commits[firstFrom(commits, had):]...)
		}
		l.members = append(l.members, lag.Filter(s.Members, func(m lag.MemberChange) bool { return !m.Time.Before(had) })...)
		l.ShowsGroup, l.compacted, had = l.ShowsGroup || s.ShowsGroup, l.compacted || s.Compacted, s.To
		if n := len(l.unbroken); n > 0 && !s.From.After(l.unbroken[n-1].to) {
			l.unbroken[n-1].to = s.To
		} else if s.From.Before(s.To) {
			l.unbroken = append(l.unbroken, span{s.From, s.To})
		}
	}
	return l
}

// firstFrom is the index of the first commit that was made at or after a time.
func firstFrom(commits []lag.LoggedCommit, at time.Time) int {
	return sort.Search(len(commits), func(i int) bool { return !commits[i].Time.Before(at) })
}

func (l *Log) spanAt(at time.Time) (span, bool) {
	i := sort.Search(len(l.unbroken), func(i int) bool { return !l.unbroken[i].to.Before(at) })
	if i == len(l.unbroken) || !l.unbroken[i].holds(at) {
		return span{}, false
	}
	return l.unbroken[i], true
}

// openTransaction is how long one may keep the last of the log from being read.
const openTransaction = time.Minute

// present is the span that reaches the snapshot, from which what holds now can be followed back.
func (l *Log) present(s *lag.Snapshot) (span, bool) {
	n := len(l.unbroken)
	if n == 0 || !l.ShowsGroup || s.At.Sub(l.unbroken[n-1].to) > openTransaction {
		return span{}, false
	}
	return l.unbroken[n-1], true
}

// position is where a commit stood at a time. What was not read leaves it between two that were.
type position struct {
	low, high int64
	// known is false also when there was no commit.
	known bool
}

func exactly(offset lag.Maybe[int64]) position {
	return position{offset.Value, offset.Value, offset.Known}
}

// at never carries a commit back before a partition's first record, which is all that compaction leaves of the time until then.
func (l *Log) at(s *lag.Snapshot, p *lag.Partition, at time.Time) position {
	commits := l.commits[p.TopicPartition]
	i := firstFrom(commits, at)
	if i == 0 {
		if now, found := l.present(s); len(commits) == 0 && found && now.holds(at) {
			return exactly(p.Committed)
		}
		return position{}
	}
	last, next := commits[i-1], p.Committed
	if own, found := l.spanAt(at); found && own.holds(last.Time) {
		return exactly(last.Offset)
	}
	if i < len(commits) {
		next = commits[i].Offset
	}
	return position{last.Offset.Value, next.Value, last.Offset.Known && next.Known && last.Offset.Value <= next.Value}
}

// Lacks reports whether reading further back could show how things stood at a time.
func (l *Log) Lacks(s *lag.Snapshot, at time.Time) bool {
	membersUnknown := len(l.members) > 0 && l.members[0].Kind == lag.AllMembers && !countAt(l.rosters(s), at).Known
	return membersUnknown || slices.ContainsFunc(s.Existing(), func(p *lag.Partition) bool { return p.Committed.Known && !l.at(s, p, at).known })
}
