package lag

import (
	"regexp"
	"slices"
)

// Query says which group to read, and over which topics.
type Query struct {
	Group string
	// Topics, when given, are the whole scope.
	Topics []string
	// Also are in scope beside the group's own topics, and need not exist.
	Also    []string
	Exclude []string
}

// Scope returns the sorted topics to read, given those that the group itself touches.
func (q Query) Scope(own []string) []string {
	topics := slices.Clone(q.Topics)
	if len(topics) == 0 {
		topics = slices.Concat(own, q.Also)
	}
	slices.Sort(topics)
	// A classic member may subscribe to any string, and such a name can spoil a whole request.
	return slices.DeleteFunc(slices.Compact(topics), func(topic string) bool {
		return !ValidTopic(topic) || slices.Contains(q.Exclude, topic)
	})
}

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)

// ValidTopic reports whether Kafka would accept the name for a topic.
func ValidTopic(name string) bool {
	return len(name) <= 249 && name != "." && name != ".." && topicName.MatchString(name)
}

// Need says what an inspection of the records must find out, beyond where the first unread one is.
type Need struct {
	// Count asks how many records are pending.
	Count bool
	// Age asks how old the first is, by timestamp look-ups where it cannot be read.
	Age bool
	// Polling accepts a count made moments ago, which is still an upper bound.
	Polling bool
	// Only limits the inspection to some partitions. Nil means all.
	Only func(*Partition) bool
}
