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
}

// Survey answers a SurveyQuery.
type Survey struct {
	Groups []*Snapshot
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
