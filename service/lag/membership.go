package lag

import (
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// Membership is what the coordinator says of a group's members.
type Membership struct {
	State    lagv1.GroupState
	Protocol lagv1.GroupProtocol
	Assignor string
	// Epoch is the group epoch of a KIP-848 group.
	Epoch Maybe[int32]
	// Members are sorted by id, and mean nothing unless MembersKnown.
	Members      []Member
	MembersKnown bool
	// AssignmentsKnown covers subscriptions too. A classic group hides both while it rebalances.
	AssignmentsKnown bool
}

// Member is one consumer in a group.
type Member struct {
	ID, InstanceID, ClientID, Host string
	Subscribed                     []string
	// ByPattern is set when the coordinator matches topics for it, so Subscribed is not all.
	ByPattern bool
	// Pattern is empty also where the broker does not show it.
	Pattern  string
	Assigned map[string][]int32
	// OwnsUnnamed is set when the coordinator gave some of its topics by id alone.
	OwnsUnnamed bool
	// Away is set for a static member that has closed. It keeps its partitions until its session ends.
	Away bool
}

// Subscribed tells whether a live member wants the topic. Without members it is unknown.
func (m Membership) Subscribed(topic string) Maybe[bool] {
	if !m.AssignmentsKnown || len(m.Members) == 0 {
		return Maybe[bool]{}
	}
	for _, member := range m.Members {
		if len(member.Assigned[topic]) > 0 || slices.Contains(member.Subscribed, topic) {
			return Some(true)
		}
	}
	return Maybe[bool]{Known: !m.MatchingPatterns()}
}

// OwnsAny reports whether the member has a partition, in scope or not.
func (m Member) OwnsAny() bool {
	for _, partitions := range m.Assigned {
		if len(partitions) > 0 {
			return true
		}
	}
	return m.OwnsUnnamed
}

// MatchingPatterns reports whether a member's pattern may yet bring in more topics. The coordinator
// takes up to 10 s to match a new one, and meanwhile calls the group stable and gives its members nothing.
func (m Membership) MatchingPatterns() bool {
	matched := map[string]bool{"": true}
	for _, member := range m.Members {
		matched[member.Pattern] = matched[member.Pattern] || member.OwnsAny()
	}
	return slices.ContainsFunc(m.Members, func(member Member) bool {
		return member.ByPattern && (m.State != lagv1.GroupState_GROUP_STATE_STABLE || !matched[member.Pattern])
	})
}
