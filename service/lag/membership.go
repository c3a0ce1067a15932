package lag

import (
	"maps"
	"slices"
	"strings"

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
	// Subtopologies has, for a Kafka Streams application, the sub-topology that reads each topic.
	Subtopologies map[string]string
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
	// Unreconciled is set while a KIP-848 or streams member has yet to take up its newest assignment.
	Unreconciled bool
	// Standbys counts the Streams tasks whose state it only keeps a copy of.
	Standbys int
	// Unrestored has the changelog offsets that its tasks have yet to replay, where the broker shows them.
	Unrestored map[Task]int64
}

// Shares reports whether it is a share group (KIP-932), whose members read the same partitions.
func (m Membership) Shares() bool { return m.Protocol == lagv1.GroupProtocol_GROUP_PROTOCOL_SHARE }

// Streams reports whether it is a Kafka Streams application, under either protocol. While a classic group
// rebalances, only its client ids show that.
func (m Membership) Streams() bool {
	return m.Protocol == lagv1.GroupProtocol_GROUP_PROTOCOL_STREAMS || m.Assignor == StreamAssignor ||
		len(m.Members) > 0 && strings.Contains(m.Members[0].ClientID, "-StreamThread-")
}

// Reads reports whether the member is assigned a partition.
func (m Member) Reads(tp TopicPartition) bool { return slices.Contains(m.Assigned[tp.Topic], tp.ID) }

// Readers returns the ids of the members that read any of the partitions.
func (m Membership) Readers(partitions []*Partition) []string {
	return Filter(slices.Sorted(maps.Keys(m.byMember(partitions))), func(id string) bool { return id != "" })
}

// byMember sorts partitions by who reads them.
func (m Membership) byMember(partitions []*Partition) map[string][]*Partition {
	if !m.Shares() {
		return GroupBy(partitions, func(p *Partition) string { return p.Owner })
	}
	read, named := map[string][]*Partition{}, GroupBy(partitions, func(p *Partition) TopicPartition { return p.TopicPartition })
	for _, member := range m.Members {
		for topic, ids := range member.Assigned {
			for _, id := range ids {
				if p, found := named[TopicPartition{topic, id}]; found {
					read[member.ID] = append(read[member.ID], p...)
				}
			}
		}
	}
	return read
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

// awayInWords is empty unless the coordinator shows that static members have left.
func (m Membership) awayInWords() string {
	switch away := len(Filter(m.Members, func(member Member) bool { return member.Away })); away {
	case 0:
		return ""
	case 1:
		return " (1 static member has left, and keeps its partitions until its session times out)"
	default:
		return " (" + Count(away) + " static members have left, and keep their partitions until their sessions time out)"
	}
}

// Awaited are the running members that a rebalance under the newer protocols waits for.
func (m Membership) Awaited() []Member {
	return Filter(m.Members, func(member Member) bool { return member.Unreconciled && !member.Away })
}

// Memberless reports whether it is known to have no members.
func (m Membership) Memberless() bool { return m.MembersKnown && len(m.Members) == 0 }
