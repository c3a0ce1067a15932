package kafkaclient

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	stable      = lagv1.GroupState_GROUP_STATE_STABLE
	rebalancing = lagv1.GroupState_GROUP_STATE_REBALANCING
	empty       = lagv1.GroupState_GROUP_STATE_EMPTY
)

// staticLeaveEpoch is the epoch of a static KIP-848 member that has left, and means to return.
const staticLeaveEpoch = -2

func stateOf(state string) lagv1.GroupState {
	switch state {
	case "Stable":
		return stable
	case "Empty":
		return empty
	case "PreparingRebalance", "CompletingRebalance", "Assigning", "Reconciling":
		return rebalancing
	default:
		return lagv1.GroupState_GROUP_STATE_UNKNOWN
	}
}

func classicDescription(g *kmsg.DescribeGroupsResponseGroup) description {
	state := stateOf(g.State)
	d := description{found: true, Membership: lag.Membership{
		State: state, Protocol: lagv1.GroupProtocol_GROUP_PROTOCOL_CLASSIC, Assignor: wire.Text(g.Protocol),
		MembersKnown: true, AssignmentsKnown: state == stable || state == empty,
	}}
	if g.Protocol == lag.StreamAssignor {
		d.Subtopologies = map[string]string{}
	}
	if g.ProtocolType == "" && len(g.Members) == 0 {
		d.Protocol = lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL
	}
	for _, m := range g.Members {
		member := newMember(m.MemberID, m.InstanceID, m.ClientID, m.ClientHost)
		if state == stable && !d.decodeTopics(m, &member) {
			d.AssignmentsKnown = false
		}
		d.Members = append(d.Members, member)
	}
	sortMembers(d.Members)
	return d
}

// decodeTopics reads a classic member's subscription and assignment, which the client encoded itself.
func (d *description) decodeTopics(m kmsg.DescribeGroupsResponseGroupMember, member *lag.Member) bool {
	var assignment kmsg.ConsumerMemberAssignment
	var subscription kmsg.ConsumerMemberMetadata
	assignmentRead := readFirstVersion(m.MemberAssignment, assignment.ReadFrom)
	if assignmentRead {
		member.Assigned = map[string][]int32{}
		for _, t := range assignment.Topics {
			member.Assigned[t.Topic] = append(member.Assigned[t.Topic], t.Partitions...)
		}
		if d.Assignor == lag.StreamAssignor {
			d.readStreamsAssignment(member, assignment.UserData)
		}
	}
	if !readFirstVersion(m.ProtocolMetadata, subscription.ReadFrom) {
		return false
	}
	member.Subscribed = subscription.Topics
	return assignmentRead || len(m.MemberAssignment) == 0
}

// readFirstVersion ignores what later versions append, as Kafka does.
func readFirstVersion(encoded []byte, read func([]byte) error) bool {
	const versionSize = 2
	return len(encoded) > versionSize && read(append(make([]byte, versionSize), encoded[versionSize:]...)) == nil
}

func consumerDescription(g *kmsg.ConsumerGroupDescribeResponseGroup) description {
	d := description{found: true, assignedByID: map[string]map[[16]byte][]int32{}, Membership: lag.Membership{
		State: stateOf(g.State), Protocol: lagv1.GroupProtocol_GROUP_PROTOCOL_CONSUMER, Assignor: wire.Text(g.AssignorName),
		Epoch: lag.Some(g.Epoch), MembersKnown: true, AssignmentsKnown: true,
	}}
	for _, m := range g.Members {
		member := newMember(m.MemberID, m.InstanceID, m.ClientID, m.ClientHost)
		member.Subscribed = slices.Clone(m.SubscribedTopics)
		if m.SubscribedTopicRegex != nil {
			member.Pattern = *m.SubscribedTopicRegex
		}
		member.ByPattern = len(m.SubscribedTopics) == 0 || member.Pattern != ""
		member.Away, member.Unreconciled = m.MemberEpoch == staticLeaveEpoch, m.MemberEpoch < g.AssignmentEpoch
		member.Assigned = map[string][]int32{}
		d.assignedByID[member.ID] = map[[16]byte][]int32{}
		for _, t := range m.Assignment.TopicPartitions {
			if t.Topic != "" {
				member.Assigned[t.Topic] = t.Partitions
			} else {
				d.assignedByID[member.ID][t.TopicID] = t.Partitions
				member.OwnsUnnamed = member.OwnsUnnamed || len(t.Partitions) > 0
			}
		}
		// A topic matched by pattern shows only here until it has been handed over.
		for _, t := range m.TargetAssignment.TopicPartitions {
			member.Subscribed = append(member.Subscribed, t.Topic)
		}
		d.Members = append(d.Members, member)
	}
	sortMembers(d.Members)
	return d
}

func newMember(id string, instanceID *string, clientID, host string) lag.Member {
	member := lag.Member{ID: wire.Text(id), ClientID: wire.Text(clientID), Host: wire.Text(strings.TrimPrefix(host, "/"))}
	if instanceID != nil {
		member.InstanceID = wire.Text(*instanceID)
	}
	return member
}

func sortMembers(members []lag.Member) {
	slices.SortFunc(members, func(a, b lag.Member) int { return cmp.Compare(a.ID, b.ID) })
}

// topics lists what the members subscribe to or are assigned, with repeats. A streams group's topology outlasts its members.
func (d *description) topics() []string {
	topics := slices.Collect(maps.Keys(d.Subtopologies))
	for _, m := range d.Members {
		topics = slices.AppendSeq(append(topics, m.Subscribed...), maps.Keys(m.Assigned))
	}
	return topics
}

// nameAssignments moves assignments that came by topic id under their topics' names. It reports
// whether a pattern matched a topic that is not among those named.
func (d *description) nameAssignments(named []string, topics map[string]cluster.Topic) (nameless bool) {
	for _, m := range d.Members {
		for id, partitions := range d.assignedByID[m.ID] {
			if i := slices.IndexFunc(named, func(topic string) bool { return topics[topic].ID == id }); i >= 0 {
				m.Assigned[named[i]] = partitions
			} else if m.ByPattern && len(partitions) > 0 {
				nameless = true
			}
		}
	}
	return nameless
}
