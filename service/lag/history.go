package lag

import (
	"slices"
	"time"
)

// HistoryQuery asks what happened before a group was first sampled.
type HistoryQuery struct {
	// Since is how far back to read the commit log: not at all, if it is zero.
	Since time.Time
	// Glance asks only for commits, within a small budget that all callers share. It reaches back by
	// LongestGlance at most, and may be asked often.
	Glance bool
	// Beside are further groups to glance at, in the same requests.
	Beside []*Snapshot
	// Probes are the times to look up in each partition, in order.
	Probes []time.Time
	// Long marks probes that reach over hours. The caller bounds their number, so partitions need no limit.
	Long bool
	// Ranges are parts of the commit log to read, for points that are Step apart.
	Ranges []LogRange
	Step   time.Duration
}

// History answers a HistoryQuery. What could not be read is left out.
type History struct {
	Log Maybe[CommitLog]
	// Beside has the glances at the query's further groups.
	Beside map[*Snapshot]History
	// Arrivals has, for a partition, an answer to every probe.
	Arrivals map[TopicPartition][]Arrival
	// MostProbes is set when tiered storage would have served too many Long probes, and is how many it can.
	MostProbes Maybe[int]
	// Stretches answer the Ranges, and BytesLeft is what the call may fetch after them.
	Stretches []Stretch
	BytesLeft int64
	Warnings  []Warning
}

// OverBudget reports whether the budget kept the commit log from being read, so that a later try may do better.
func (h History) OverBudget() bool {
	return slices.ContainsFunc(h.Warnings, func(w Warning) bool { return w.Code == WarnRecordsNotRead })
}

// CommitLog is a group's part of the tail of __consumer_offsets. Its times are the coordinator's.
type CommitLog struct {
	Since time.Time
	// Cut means that the budget kept it from reaching back as far as was asked. Since is then its oldest record's time.
	Cut bool
	// Complete means that it was read to the end, so a partition without commits made none.
	Complete   bool
	Commits    map[TopicPartition][]LoggedCommit
	Rebalances []LoggedRebalance
	Owners     map[TopicPartition]LoggedOwner
	// Deleted has the topics, in scope or not, whose last word is a tombstone, and its time.
	Deleted map[string]time.Time
	// Outside has the topics that the snapshot lacks, and whose last word is a commit.
	Outside map[string]bool
}

// LoggedCommit has no offset when the commit was deleted.
type LoggedCommit struct {
	Time   time.Time
	Offset Maybe[int64]
}

// LoggedOwner is a partition's present owner, and a time since which it has had the same partitions.
type LoggedOwner struct {
	Member string
	Since  time.Time
}

// LoggedRebalance is a new generation or epoch, and the number of members in it.
type LoggedRebalance struct {
	Time    time.Time
	Members int
	// ShortLived counts the members that left in it, having only lately replaced others, and ShortestStay is the least that one stayed.
	ShortLived   int
	ShortestStay time.Duration
}

// Arrival is the first record, if any, whose timestamp is at or after Probe.
type Arrival struct {
	Probe  time.Time
	Offset Maybe[int64]
	Stamp  time.Time
}
