package stage

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// LogEntry is one record of the commit log.
type LogEntry struct {
	group string
	dated
}

// Time is when the entry was written.
func (e LogEntry) Time() time.Time { return e.time }

// CommitEntry is a group's commit on one partition.
func CommitEntry(at time.Time, group string, p Position) LogEntry {
	return CommitEntryWithMetadata(at, group, p, "")
}

// CommitEntryWithMetadata is a commit that carries a client's own text.
func CommitEntryWithMetadata(at time.Time, group string, p Position, metadata string) LogEntry {
	e := TombstoneEntry(at, group, p.Topic, p.Partition)
	value := kmsg.OffsetCommitValue{Version: 3, Offset: p.Offset, LeaderEpoch: -1, Metadata: metadata, CommitTimestamp: at.UnixMilli()}
	e.value = value.AppendTo(nil)
	return e
}

// TombstoneEntry is a commit that was deleted, or that expired.
func TombstoneEntry(at time.Time, group, topic string, partition int32) LogEntry {
	key := kmsg.OffsetCommitKey{Version: 1, Group: group, Topic: topic, Partition: partition}
	return LogEntry{group, dated{time: at, key: key.AppendTo(nil)}}
}

// MembersEntry is the end of a classic group's rebalance. With no members, the group is empty.
func MembersEntry(at time.Time, group string, generation int32, members ...kfake.GroupMember) LogEntry {
	key := kmsg.GroupMetadataKey{Version: 2, Group: group}
	value := kmsg.GroupMetadataValue{Version: 3, ProtocolType: "consumer", Generation: generation, CurrentStateTimestamp: at.UnixMilli()}
	if len(members) > 0 {
		value.Protocol, value.Leader = new("range"), &members[0].MemberID
	}
	for _, m := range members {
		subscription := kmsg.ConsumerMemberMetadata{Topics: m.SubscribedTopics}
		var assignment kmsg.ConsumerMemberAssignment
		for _, topic := range slices.Sorted(maps.Keys(m.Assignment)) {
			assignment.Topics = append(assignment.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: topic, Partitions: m.Assignment[topic]})
		}
		value.Members = append(value.Members, kmsg.GroupMetadataValueMember{
			MemberID: m.MemberID, InstanceID: m.InstanceID, ClientID: m.ClientID, ClientHost: m.ClientHost,
			RebalanceTimeoutMillis: 60_000, SessionTimeoutMillis: 45_000,
			Subscription: subscription.AppendTo(nil), Assignment: assignment.AppendTo(nil),
		})
	}
	return LogEntry{group, dated{at, key.AppendTo(nil), value.AppendTo(nil)}}
}

// epochEntry is a new epoch of a KIP-848 group. kmsg lacks the records of such groups.
func epochEntry(at time.Time, group string, epoch int32) LogEntry {
	const kind, version, noTags = 3, 0, 0
	key := kbin.AppendString(kbin.AppendInt16(nil, kind), group)
	return LogEntry{group, dated{at, key, append(kbin.AppendInt32(kbin.AppendInt16(nil, version), epoch), noTags)}}
}

// leftEntry is the tombstone of a KIP-848 member.
func leftEntry(at time.Time, group, member string) LogEntry {
	const kind = 5
	return LogEntry{group, dated{time: at, key: kbin.AppendString(kbin.AppendString(kbin.AppendInt16(nil, kind), group), member)}}
}

// joinedEntry is a KIP-848 member.
func joinedEntry(at time.Time, group string, m kfake.GroupMember) LogEntry {
	const version, rebalanceTimeoutMillis, noTags = 0, 60_000, 0
	var rack, regex, assignor *string
	v := kbin.AppendCompactNullableString(kbin.AppendInt16(nil, version), m.InstanceID)
	v = kbin.AppendCompactNullableString(v, rack)
	v = kbin.AppendCompactString(kbin.AppendCompactString(v, m.ClientID), m.ClientHost)
	v = kbin.AppendCompactArrayLen(v, len(m.SubscribedTopics))
	for _, topic := range m.SubscribedTopics {
		v = kbin.AppendCompactString(v, topic)
	}
	v = kbin.AppendInt32(kbin.AppendCompactNullableString(v, regex), rebalanceTimeoutMillis)
	e := leftEntry(at, group, m.MemberID)
	e.value = append(kbin.AppendCompactNullableString(v, assignor), noTags)
	return e
}

// RangeMembers makes a member of each id, and shares out a topic's partitions by range.
func RangeMembers(topic string, partitions int, ids ...string) []kfake.GroupMember {
	var members []kfake.GroupMember
	next := int32(0)
	for n, id := range ids {
		var owned []int32
		for range (partitions + len(ids) - 1 - n) / len(ids) {
			owned, next = append(owned, next), next+1
		}
		members = append(members, kfake.GroupMember{
			MemberID: id, ClientID: id, ClientHost: "/127.0.0.1", SubscribedTopics: []string{topic}, Assignment: map[string][]int32{topic: owned},
		})
	}
	return members
}
