package lag

import "time"

// LogRange asks for the group's part of the commit log from one time up to another.
type LogRange struct {
	// A zero From is the start of the log, and a zero To its end.
	From, To time.Time
	// Offsets is the most to read, counting every group's. Of a longer range, the newest part is read.
	Offsets int64
}

// Stretch is what was read of a LogRange.
type Stretch struct {
	// Nothing that was written from From up to To is missing. Commits may begin sooner, with what compaction left.
	From, To time.Time
	// Commits leave out repeats, and keep only the first, the last and a few rewinds within each step.
	Commits map[TopicPartition][]LoggedCommit
	Members []MemberChange
	// Dropped has the topics outside the scope on which a commit was deleted, and when that last was.
	Dropped map[string]time.Time
	// ShowsGroup is set if any record was the group's, in scope or not.
	ShowsGroup bool
	Compacted  bool
	// Offsets and Bytes were read, and Unread more offsets of the range lie before them.
	Offsets, Bytes, Unread int64
	// Records counts each partition's commits, with those left out.
	Records map[TopicPartition]int64
}

// MemberChange is a record of who is in a group. A classic group logs all its Members, and
// the other kinds one that came or left.
type MemberChange struct {
	Time    time.Time
	Members []string
	Kind    ChangeKind
}

// ChangeKind says what a MemberChange's Members are.
type ChangeKind int

// The kinds of MemberChange.
const (
	AllMembers ChangeKind = iota
	MemberCame
	MemberLeft
)

// Samples are readings that something else took of a group, oldest first.
type Samples struct {
	Commits map[TopicPartition][]LoggedCommit
	// Members has the count at those of the times asked about that have one, by Unix time.
	Members map[int64]int
}

// Rollout is the last replacement of all of a group's members, and the group's pace on either side of it.
type Rollout struct {
	Time time.Time
	// Before is the group's offsets per second just before it. Usual and Best are over the parts of the time since.
	Before, Usual, Best float64
	// MembersBefore is unknown where the log that was read does not show it.
	MembersBefore Maybe[int]
}

// RolloutFacts say whether the members were replaced.
type RolloutFacts struct {
	Last Maybe[Rollout]
	// Unknown says why it cannot be told.
	Unknown string
}
