package kafkaclient

import (
	"context"
	"maps"
	"slices"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/service/lag"
)

func describeStreams(ctx context.Context, n *cluster.Node, groups ...string) func(string) (description, error) {
	return describeWith(ctx, n.StreamsGroups, groups, fromStreams)
}

// fromStreams reads a streams group (KIP-1071). A task is one partition of each source topic of a sub-topology.
func fromStreams(g kmsg.StreamsGroupDescribeResponseGroup) (description, error) {
	const protocol = lagv1.GroupProtocol_GROUP_PROTOCOL_STREAMS
	if err := wire.Check(sarama.KError(g.ErrorCode)); err != nil || g.State == "Dead" {
		return failed(protocol, err), unlessAbsent(err)
	}
	state := stateOf(g.State)
	d := description{found: true, Membership: lag.Membership{
		State: state, Protocol: protocol, Epoch: lag.Some(g.Epoch), Subtopologies: map[string]string{}, MembersKnown: true,
		AssignmentsKnown: state == empty || g.Topology != nil && state != lagv1.GroupState_GROUP_STATE_UNKNOWN,
	}}
	sources := sourceTopics(g.Topology)
	var subscribed []string
	for id, topics := range sources {
		for _, topic := range topics {
			d.Subtopologies[topic], subscribed = id, append(subscribed, topic)
		}
	}
	for _, m := range g.Members {
		member := newMember(m.MemberID, m.InstanceID, m.ClientID, m.ClientHost)
		member.Subscribed, member.Assigned, member.Away = subscribed, map[string][]int32{}, m.MemberEpoch == staticLeaveEpoch
		for _, tasks := range m.Assignment.ActiveTasks {
			for _, topic := range sources[tasks.SubtopologyID] {
				member.Assigned[topic] = tasks.Partitions
			}
		}
		for _, tasks := range slices.Concat(m.Assignment.StandbyTasks, m.Assignment.WarmupTasks) {
			member.Standbys += len(tasks.Partitions)
		}
		member.Unrestored, member.Unreconciled = unrestored(m), m.MemberEpoch < g.AssignmentEpoch
		d.Members = append(d.Members, member)
	}
	sortMembers(d.Members)
	return d, nil
}

func sourceTopics(topology *kmsg.StreamsGroupDescribeResponseGroupTopology) map[string][]string {
	if topology == nil {
		return nil
	}
	sources := map[string][]string{}
	for _, sub := range topology.Subtopologies {
		topics := slices.Clone(sub.SourceTopics)
		for _, repartition := range sub.RepartitionSourceTopics {
			topics = append(topics, repartition.Topic)
		}
		sources[sub.SubtopologyID] = topics
	}
	return sources
}

// unrestored counts the changelog offsets that each of a member's tasks has yet to replay, as far as it has reported them.
func unrestored(m kmsg.StreamsGroupDescribeResponseGroupMember) map[lag.Task]int64 {
	ends, left := map[lag.Task]int64{}, map[lag.Task]int64{}
	for _, end := range m.TaskEndOffsets {
		ends[lag.Task{Subtopology: end.SubtopologyID, Partition: end.Partition}] = end.Offset
	}
	for _, at := range m.TaskOffsets {
		if task := (lag.Task{Subtopology: at.SubtopologyID, Partition: at.Partition}); at.Offset >= 0 && ends[task] > at.Offset {
			left[task] = ends[task] - at.Offset
		}
	}
	return left
}

// The versions of Kafka Streams' own part of a classic assignment: from the first it has a second version
// number, and from the next each task has the name of a topology. A later one than the last is not read.
const twoVersionsSince, namedTopologySince, newestStreamsAssignment = 3, 10, 11

// readStreamsAssignment reads what the stream assignor adds to a classic member's partitions: the task of
// each, in order of topic and partition, and then the standby tasks. It learns nothing if they do not match.
func (d *description) readStreamsAssignment(member *lag.Member, data []byte) {
	var partitions []lag.TopicPartition
	for topic, ids := range member.Assigned {
		for _, id := range ids {
			partitions = append(partitions, lag.TopicPartition{Topic: topic, ID: id})
		}
	}
	slices.SortFunc(partitions, lag.TopicPartition.Compare)
	r := kbin.Reader{Src: data}
	version := r.Int32()
	if version >= twoVersionsSince {
		r.Int32()
	}
	if version > newestStreamsAssignment || int(r.Int32()) != len(partitions) {
		return
	}
	subtopologies := map[string]string{}
	for _, tp := range partitions {
		subtopologies[tp.Topic] = lag.Count(int(r.Int32()))
		if r.Int32() != tp.ID || version >= namedTopologySince && r.Int32() != 0 {
			return
		}
	}
	if standbys := r.Int32(); r.Ok() && standbys >= 0 {
		member.Standbys = int(standbys)
		maps.Copy(d.Subtopologies, subtopologies)
	}
}
