package lag

import (
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// SurveyQuery asks for many groups at once, in order of name.
type SurveyQuery struct {
	// Wanted chooses groups by name.
	Wanted func(group string) bool
	// Named are looked for even if no broker lists them, as Event Hubs leaves out idle groups.
	Named []string
	// Topic, when given, keeps only the groups that touch it.
	Topic           string
	IncludeInactive bool
	Limit           int
	// NamesOnly fills Found in place of Groups, and reads no more than it takes to choose them.
	NamesOnly bool
	// Exactly, when given, replaces all of the above, and fills Readings.
	Exactly []Query
}

// Found is a group that a SurveyQuery keeps.
type Found struct {
	Group string
	// Doubt says why it is not known whether the group touches the Topic.
	Doubt string
}

// Reading is what a snapshot of one group gives.
type Reading struct {
	Snapshot *Snapshot
	Err      error
}

// Survey answers a SurveyQuery.
type Survey struct {
	Groups []*Snapshot
	Found  []Found
	// Readings run parallel to Exactly.
	Readings []Reading
	// More is set when the limit left some out.
	More     bool
	Warnings []Warning
}

// Keeps reports whether a group belongs in the answer. One that could not be read may, so it does,
// and so does one whose topics are hidden or unsettled by a rebalance.
func (q SurveyQuery) Keeps(s *Snapshot, topics []string) bool {
	if s.Unreadable != "" {
		return true
	}
	inactive := s.MembersKnown && len(s.Members) == 0
	unsettled := s.State == lagv1.GroupState_GROUP_STATE_REBALANCING && (!s.AssignmentsKnown || s.MatchingPatterns())
	return (q.IncludeInactive || !inactive) && (q.Topic == "" || unsettled || slices.Contains(topics, q.Topic))
}
