package kafkaclient

import (
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/service/lag"
)

var namelessTopic = lag.UnlistedTopic{Topic: "(unnamed)", Fault: lag.Fault{
	Status: lagv1.PartitionStatus_PARTITION_STATUS_UNAVAILABLE,
	Detail: "a member's pattern matches it, and the coordinator gives only its id, so name the group's topics in topics",
}}

// listPartitions fills the snapshot with every partition in scope, and returns those whose
// offsets can be asked for.
func (r *reading) listPartitions() []*lag.Partition {
	s := r.snapshot
	if r.group.nameAssignments(r.described(), r.topics) && len(r.query.Topics) == 0 {
		s.Unlisted = append(s.Unlisted, namelessTopic)
	}
	total := 0
	for _, topic := range r.scope {
		total += len(r.topics[topic].Leaders)
	}
	s.Partitions = make([]lag.Partition, 0, total)
	for _, topic := range r.scope {
		first := len(s.Partitions)
		r.listTopic(topic, r.topics[topic])
		if !s.Shares() {
			r.markOwners(topic, s.Partitions[first:])
		}
	}
	readable := make([]*lag.Partition, 0, total)
	for i := range s.Partitions {
		p := &s.Partitions[i]
		if p.Committed = r.commits.Offset(p.TopicPartition); !p.Committed.Known && p.Fault == (lag.Fault{}) {
			if err := r.commits.Failure(p.TopicPartition); err != nil {
				p.Fault = faultOf(p.Topic, err)
			}
		}
		if s.Shares() {
			p.Share = &lag.Share{Start: p.Committed.Value, Lag: r.commits.ShareLag(p.TopicPartition)}
		}
		if p.Fault == (lag.Fault{}) {
			readable = append(readable, p)
		}
	}
	return readable
}

func (r *reading) listTopic(topic string, info cluster.Topic) {
	s := r.snapshot
	if len(info.Down) > len(s.BrokersDown) {
		s.BrokersDown = info.Down
	}
	for id, leader := range info.Leaders {
		s.Partitions = append(s.Partitions, lag.Partition{
			TopicPartition: lag.TopicPartition{Topic: topic, ID: int32(id)}, TopicID: info.ID,
			Leader: leader.ID, LeaderEpoch: leader.Epoch, ShrunkTo: leader.ShrunkTo,
		})
	}
	// What the group refers to, and the metadata lacks, is listed with the reason.
	fault, referred := deleted, r.commits.Outside(topic, info)
	switch {
	case info.Missing():
		s.Warnings = append(s.Warnings, lag.Warnf(lag.WarnTopicMissing, "the group refers to topic %s, which does not exist", topic))
	case info.Err != nil:
		fault = faultOf(topic, info.Err)
		s.Unlisted = append(s.Unlisted, lag.UnlistedTopic{Topic: topic, Fault: fault})
		for _, m := range s.Members {
			referred = append(referred, m.Assigned[topic]...)
		}
	}
	referred = slices.DeleteFunc(referred, info.Has)
	slices.Sort(referred)
	for _, id := range slices.Compact(referred) {
		if id >= 0 {
			s.Partitions = append(s.Partitions, lag.Partition{TopicPartition: lag.TopicPartition{Topic: topic, ID: id}, Fault: fault})
		}
	}
}

func (r *reading) markOwners(topic string, partitions []lag.Partition) {
	for _, m := range r.snapshot.Members {
		for _, id := range m.Assigned[topic] {
			i, found := slices.BinarySearchFunc(partitions, id, func(p lag.Partition, id int32) int { return int(p.ID) - int(id) })
			if found {
				partitions[i].Owner = m.ID
			}
		}
	}
}
