package lag

import (
	"maps"
	"slices"
)

// StreamAssignor is Kafka Streams' assignor under the classic protocol.
const StreamAssignor = "stream"

// Task is what an assignor hands out: one partition of every topic that a Streams sub-topology reads.
// For other consumers, each topic is a sub-topology by itself.
type Task struct {
	Subtopology string
	Partition   int32
}

// TaskOf returns the task that reads a partition.
func (m Membership) TaskOf(tp TopicPartition) Task {
	if id, known := m.Subtopologies[tp.Topic]; known {
		return Task{id, tp.ID}
	}
	return Task{"topic " + tp.Topic, tp.ID}
}

// SeveralSubtopologies reports whether the group is a Streams application whose tasks do different work.
func (m Membership) SeveralSubtopologies() bool {
	return len(slices.Compact(slices.Collect(maps.Values(m.Subtopologies)))) > 1
}

// tasks are in the order of their first partitions.
func (s *Snapshot) tasks() (tasks [][]TopicPartition) {
	index := map[Task]int{}
	for p := range s.existing {
		i, found := index[s.TaskOf(p.TopicPartition)]
		if !found {
			i, index[s.TaskOf(p.TopicPartition)], tasks = len(tasks), len(tasks), append(tasks, nil)
		}
		tasks[i] = append(tasks[i], p.TopicPartition)
	}
	return tasks
}

// largestShareGroup is the default of group.share.max.size.
const largestShareGroup = 200

// UsefulConsumers is the most members that can all have work. The range assignor shares out each topic
// separately, starting from the same member.
func (s *Snapshot) UsefulConsumers() (most int) {
	switch {
	case s.Shares():
		return max(largestShareGroup, len(s.Members))
	case s.Assignor != "range":
		return len(s.tasks())
	}
	for _, partitions := range s.byTopic() {
		most = max(most, len(partitions))
	}
	return most
}

func (s *Snapshot) byTopic() map[string][]TopicPartition {
	return GroupBy(slices.Concat(s.tasks()...), func(tp TopicPartition) string { return tp.Topic })
}

// Hand is some partitions, and the number of consumers that read them together.
type Hand struct {
	Partitions []TopicPartition
	Consumers  int
}

// Deal hands the partitions to n consumers as an assignor does, by count and blind to load.
func (s *Snapshot) Deal(n int) []Hand {
	tasks := s.tasks()
	if s.Shares() && n > len(tasks) {
		return []Hand{{slices.Concat(tasks...), n}}
	}
	hands := slices.Repeat([]Hand{{Consumers: 1}}, n)
	if s.Assignor != "range" {
		for i, task := range tasks {
			hands[i%n].Partitions = append(hands[i%n].Partitions, task...)
		}
		return hands
	}
	for _, rest := range s.byTopic() {
		for i := 0; len(rest) > 0; i++ {
			share := (len(rest) + n - i - 1) / (n - i)
			hands[i].Partitions, rest = append(hands[i].Partitions, rest[:share]...), rest[share:]
		}
	}
	return hands
}
