// Package lag holds what was observed of a consumer group, and the arithmetic on it.
// It does no I/O and reads no clock.
package lag

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// Snapshot is one reading of a group. Snapshots are shared, so none changes once it is returned.
type Snapshot struct {
	Group string
	// The commits were read between At and CommitsAt, and the logs' offsets after that.
	At, CommitsAt time.Time
	Coordinator   int32
	Membership
	// Partitions are sorted by topic and partition.
	Partitions []Partition
	// Unlisted are topics in scope whose partitions could not even be listed.
	Unlisted []UnlistedTopic
	Warnings []Warning
	// BrokersDown are enough for Kafka to refuse commits, most likely: half of the cluster or of a partition's copies, or any that leave too few in sync.
	BrokersDown []int32
	// Unconfirmed is set when no other broker could be asked whether the coordinator has been fenced.
	Unconfirmed bool
	// Unreadable says why nothing at all could be read. Only a group in a Survey can have it.
	Unreadable string
}

// TopicPartition names a partition.
type TopicPartition struct {
	Topic string
	ID    int32
}

func (tp TopicPartition) String() string { return tp.Topic + "/" + strconv.Itoa(int(tp.ID)) }

// Compare orders by topic, then partition.
func (tp TopicPartition) Compare(other TopicPartition) int {
	return cmp.Or(cmp.Compare(tp.Topic, other.Topic), cmp.Compare(tp.ID, other.ID))
}

// Fault is why something could not be read: UNAVAILABLE, DENIED or DELETED.
type Fault struct {
	Status lagv1.PartitionStatus
	Detail string
	// Visible is the high watermark of a log whose end is unknown only because Kafka hides the records past it.
	Visible Maybe[int64]
}

// UnlistedTopic is a topic in scope whose metadata could not be read.
type UnlistedTopic struct {
	Topic string
	Fault
}

// Find returns the partition, or nil when it is not in scope.
func (s *Snapshot) Find(tp TopicPartition) *Partition {
	i, found := s.Index(tp)
	if !found {
		return nil
	}
	return &s.Partitions[i]
}

// findNear is Find for a partition that is likely to be at an index.
func (s *Snapshot) findNear(tp TopicPartition, guess int) *Partition {
	if guess < len(s.Partitions) && s.Partitions[guess].TopicPartition == tp {
		return &s.Partitions[guess]
	}
	return s.Find(tp)
}

// Index returns where the partition is in Partitions, or would be.
func (s *Snapshot) Index(tp TopicPartition) (int, bool) {
	return slices.BinarySearchFunc(s.Partitions, tp, func(p Partition, tp TopicPartition) int { return p.Compare(tp) })
}

// Existing returns the partitions that count: all but the deleted ones.
func (s *Snapshot) Existing() []*Partition {
	return slices.AppendSeq(make([]*Partition, 0, len(s.Partitions)), s.existing)
}

func (s *Snapshot) existing(yield func(*Partition) bool) {
	for i := range s.Partitions {
		if p := &s.Partitions[i]; !p.deleted() && !yield(p) {
			return
		}
	}
}

// Outside returns the topics beyond the scope of which some members have partitions, sorted.
func (s *Snapshot) Outside(members ...Member) (topics []string) {
	for _, m := range members {
		for topic, ids := range m.Assigned {
			if len(ids) > 0 && s.Find(TopicPartition{topic, ids[0]}) == nil {
				topics = append(topics, topic)
			}
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// MayHideLag reports whether records may wait that none of its partitions shows.
func (s *Snapshot) MayHideLag() bool { return len(s.Unlisted) > 0 || s.Unconfirmed }

// Total sums a figure over the scope. It is unknown for an empty scope, or one that MayHideLag.
func (s *Snapshot) Total(figure func(*Partition) Maybe[int64]) Maybe[int64] {
	var total Maybe[int64]
	for p := range s.existing {
		own := figure(p)
		if !own.Known || s.MayHideLag() {
			return Maybe[int64]{}
		}
		total = Some(total.Value + own.Value)
	}
	return total
}

// MaxTimeLag is the age in seconds of the oldest unread record, if known for every partition.
func (s *Snapshot) MaxTimeLag() Maybe[float64] {
	var oldest Maybe[float64]
	for p := range s.existing {
		age := p.TimeLag(s.At)
		if !age.Known || s.MayHideLag() {
			return Maybe[float64]{}
		}
		oldest = Some(max(oldest.Value, age.Value))
	}
	return oldest
}

// Faulty reports whether something could not be read that may be readable in a moment.
func (s *Snapshot) Faulty() bool {
	return s.hasFault(lagv1.PartitionStatus_PARTITION_STATUS_UNAVAILABLE)
}

// Denied reports whether Kafka refused to describe a topic. Each refusal is a line in a broker's log.
func (s *Snapshot) Denied() bool { return s.hasFault(lagv1.PartitionStatus_PARTITION_STATUS_DENIED) }

func (s *Snapshot) hasFault(status lagv1.PartitionStatus) bool {
	for i := range s.Partitions {
		if s.Partitions[i].Fault.Status == status {
			return true
		}
	}
	return slices.ContainsFunc(s.Unlisted, func(t UnlistedTopic) bool { return t.Status == status })
}

// Clone returns a copy whose partitions and warnings may be changed.
func (s *Snapshot) Clone() *Snapshot {
	clone := *s
	clone.Partitions = slices.Clone(s.Partitions)
	clone.Warnings = slices.Clone(s.Warnings)
	return &clone
}

// WithRecordsFrom carries over what an earlier inspection learnt, wherever the commit stayed put.
func (s *Snapshot) WithRecordsFrom(earlier *Snapshot) *Snapshot {
	clone := s.Clone()
	for i := range clone.Partitions {
		p := &clone.Partitions[i]
		if old := earlier.Find(p.TopicPartition); old != nil && old.TopicID == p.TopicID && old.Resume() == p.Resume() {
			p.Scan, p.Oldest, p.ReadDenied = old.Scan, old.Oldest, old.ReadDenied
		}
	}
	return clone
}
