package lag

import (
	"slices"
	"strings"
)

// Query says which group to read, and over which topics.
type Query struct {
	Group string
	// Topics, when given, are the whole scope.
	Topics []string
	// Also are in scope beside the group's own topics, and need not exist.
	Also    []string
	Exclude []string
	// Within, when given, leaves out the group's other topics, but for those that it writes to itself.
	Within []string
}

// Key is the same for the same question, given sorted topics.
func (q Query) Key() string {
	// No topic name holds a comma or a space.
	return strings.Join(q.Topics, ",") + " " + strings.Join(q.Exclude, ",") + " " + strings.Join(q.Within, ",") + " " + q.Group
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
		outside := len(q.Within) > 0 && !slices.Contains(q.Within, topic) && !IsHop(q.Group, topic)
		return !ValidTopic(topic) || slices.Contains(q.Exclude, topic) || outside
	})
}

// ValidTopic reports whether Kafka would accept the name for a topic.
func ValidTopic(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	return name != "" && len(name) <= 249 && name != "." && name != ".." && strings.Trim(name, allowed) == ""
}

// MostMarkers is the widest gap that is likely to be transaction markers alone: one for each producer that was writing.
const MostMarkers = 8

// Need says what an inspection of the records must find out, beyond where the first unread one is.
type Need struct {
	// Count asks how many records are pending.
	Count bool
	// CountIfSparserThan takes the count past the first fetch, while at most this share of the offsets are records.
	CountIfSparserThan float64
	// Age asks how old the first is, by timestamp look-ups where it cannot be read.
	Age bool
	// Polling accepts a count made moments ago, which is still an upper bound.
	Polling bool
	// Brief does not wait long for a slow broker, as the caller can look again.
	Brief bool
	// Only limits the inspection to some partitions. Nil means all.
	Only func(*Partition) bool
}
