package stage

import (
	"context"
	"fmt"
	"math"
	"slices"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kfake"
)

// CommitLogTopic is where Kafka keeps the commits and the members of all groups.
const CommitLogTopic = "__consumer_offsets"

// CommitLog is a __consumer_offsets for kfake, which keeps none. What is written to it does not
// change the commits or the members that kfake reports.
type CommitLog struct {
	partitions []appender
}

// CreateCommitLog creates the topic, with the partition of each of the groups led by the group's
// coordinator. Other groups can be written to it too, as their neighbours.
func (s *Stage) CreateCommitLog(ctx context.Context, fake *kfake.Cluster, partitions int32, groups ...string) (*CommitLog, error) {
	if err := fake.CreateTopic(CommitLogTopic, partitions, nil); err != nil {
		return nil, fmt.Errorf("create the commit log: %w", err)
	}
	placed := map[int32]string{}
	for _, group := range groups {
		partition, coordinator := partitionOf(group, partitions), fake.CoordinatorFor(group)
		if other, ok := placed[partition]; ok && fake.CoordinatorFor(other) != coordinator {
			return nil, fmt.Errorf("groups %q and %q share a partition of the commit log but not a coordinator: try another count than %d", other, group, partitions)
		}
		placed[partition] = group
		if err := fake.MoveTopicPartition(CommitLogTopic, partition, coordinator); err != nil {
			return nil, fmt.Errorf("move the commit log of group %q: %w", group, err)
		}
	}
	appenders, err := s.appenders(ctx, CommitLogTopic)
	return &CommitLog{partitions: appenders}, err
}

// PartitionsApart is the least count of partitions that gives each of these distinct groups its own.
func PartitionsApart(groups ...string) int32 {
	for count := int32(1); ; count++ {
		taken := map[int32]bool{}
		for _, group := range groups {
			taken[partitionOf(group, count)] = true
		}
		if len(taken) == len(groups) {
			return count
		}
	}
}

// Partition is the one that holds a group's entries.
func (l *CommitLog) Partition(group string) int32 {
	return partitionOf(group, int32(len(l.partitions)))
}

// partitionOf is Kafka's choice, by Java's String.hashCode.
func partitionOf(group string, partitions int32) int32 {
	var hash int32
	for _, unit := range utf16.Encode([]rune(group)) {
		hash = 31*hash + int32(unit)
	}
	if hash == math.MinInt32 {
		return 0
	}
	return max(hash, -hash) % partitions
}

// Write appends the entries in the order of their times. Many share a batch, where a broker
// would write one batch for each request.
func (l *CommitLog) Write(ctx context.Context, entries ...LogEntry) error {
	byPartition := map[int32][]dated{}
	for _, e := range entries {
		partition := l.Partition(e.group)
		byPartition[partition] = append(byPartition[partition], e.dated)
	}
	for partition, records := range byPartition {
		slices.SortStableFunc(records, func(a, b dated) int { return a.time.Compare(b.time) })
		if err := l.partitions[partition].append(ctx, slices.Values(records)); err != nil {
			return err
		}
	}
	return nil
}
