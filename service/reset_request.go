package service

import (
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// resetScope reads a reset as a question about a group.
type resetScope struct{ *lagv1.ResetOffsetsRequest }

func (resetScope) GetExcludeTopics() []string { return nil }

func (r resetScope) GetTopics() []string {
	topics := slices.Clone(r.Topics)
	for _, o := range r.GetOffsets() {
		topics = append(topics, o.GetTopic())
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

func nameOf(o *lagv1.PartitionOffset) lag.TopicPartition {
	return lag.TopicPartition{Topic: o.GetTopic(), ID: o.GetPartition()}
}

// checkReset refuses whatever could be meant in two ways.
func checkReset(request *lagv1.ResetOffsetsRequest) error {
	target, at := request.GetTarget(), request.GetTime()
	byTime, byOffsets := target == lagv1.ResetTarget_RESET_TARGET_TIME, target == lagv1.ResetTarget_RESET_TARGET_OFFSETS
	switch named := len(request.GetTopics()) > 0; {
	case target == lagv1.ResetTarget_RESET_TARGET_UNSPECIFIED || lagv1.ResetTarget_name[int32(target)] == "":
		return invalid("target", "is required: RESET_TARGET_EARLIEST, _LATEST, _TIME or _OFFSETS")
	case byTime != (at != nil):
		return invalid("time", "is needed with RESET_TARGET_TIME, and allowed with no other target")
	case byTime && (!at.IsValid() || at.GetSeconds() < 0):
		return invalid("time", "must be a valid time, from 1970 on")
	case byOffsets != (len(request.GetOffsets()) > 0):
		return invalid("offsets", "are needed with RESET_TARGET_OFFSETS, and allowed with no other target")
	case named && request.GetAllTopics():
		return invalid("all_topics", "contradicts topics: give one of them")
	case !named && !request.GetAllTopics() && !byOffsets:
		return invalid("topics", "or all_topics is required")
	default:
		return checkOffsets(request)
	}
}

func checkOffsets(request *lagv1.ResetOffsetsRequest) error {
	topics, _ := topicList("topics", request.GetTopics()) // checked with the group
	seen := map[lag.TopicPartition]bool{}
	for _, o := range request.GetOffsets() {
		switch name := nameOf(o); {
		case !lag.ValidTopic(o.GetTopic()):
			return invalid("offsets", "hold %.300q, which is not a topic name", o.GetTopic())
		case o.Offset == nil:
			return invalid("offsets", "have no offset for %s", name)
		case o.GetOffset() < 0:
			return invalid("offsets", "have a negative offset for %s", name)
		case seen[name]:
			return invalid("offsets", "name %s twice", name)
		case len(topics) > 0 && !slices.Contains(topics, o.GetTopic()):
			return invalid("offsets", "name %s, which is not among topics", name)
		default:
			seen[name] = true
		}
	}
	return nil
}

// partitionsToReset fails unless every one of them could be read, so that a reset is planned whole or not at all.
func partitionsToReset(s *lag.Snapshot, request *lagv1.ResetOffsetsRequest) ([]*lag.Partition, error) {
	if len(s.Unlisted) > 0 {
		return nil, unreadable("topic "+s.Unlisted[0].Topic, s.Unlisted[0].Fault)
	}
	partitions := s.Existing()
	if offsets := request.GetOffsets(); len(offsets) > 0 {
		named := map[lag.TopicPartition]bool{}
		for _, o := range offsets {
			if p := s.Find(nameOf(o)); p == nil || p.Status() == lagv1.PartitionStatus_PARTITION_STATUS_DELETED {
				return nil, invalid("offsets", "name %s, which does not exist", nameOf(o))
			}
			named[nameOf(o)] = true
		}
		partitions = lag.Filter(partitions, func(p *lag.Partition) bool { return named[p.TopicPartition] })
	} else if request.GetAllTopics() {
		partitions = lag.Filter(partitions, func(p *lag.Partition) bool { return p.Committed.Known })
	}
	if i := slices.IndexFunc(partitions, func(p *lag.Partition) bool { return !p.Log.Known }); i >= 0 {
		return nil, unreadable(partitions[i].String(), partitions[i].Fault)
	}
	if len(partitions) == 0 {
		return nil, invalid("all_topics", "matches nothing, as the group has no commits: name topics")
	}
	return partitions, nil
}

func unreadable(what string, fault lag.Fault) error {
	reason := lag.KafkaUnavailable
	if fault.Status == lagv1.PartitionStatus_PARTITION_STATUS_DENIED {
		reason = lag.ACLMissing
	}
	return lag.Errorf(reason, "nothing was reset, as %s cannot be read: %s", what, fault.Detail)
}
