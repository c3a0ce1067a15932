package lag

import (
	"regexp"
	"strings"
)

// hopName ends the names of repartition topics, and of those that a foreign-key join sends its records through.
// A join without a name of its own gets capitals and a number.
var hopName = regexp.MustCompile(`(?i)-(repartition|subscription-(registration|response)(-\d+)?-topic)$`)

// IsHop reports whether a topic is one that Kafka Streams made for a group to write and read back.
func IsHop(group, topic string) bool {
	rest, own := strings.CutPrefix(topic, group)
	return own && strings.HasPrefix(rest, "-") && hopName.MatchString(rest)
}

// Hops is the most times that a record may pass through the group on some of its topics. A Streams application may
// also read back a topic of any name, so each sub-topology that reads another kind counts too: twice if it reads
// several, as one may be its own output.
func (s *Snapshot) Hops(topics []string) int {
	byKind := GroupBy(topics, func(topic string) bool { return IsHop(s.Group, topic) })
	var passes int
	for id, own := range GroupBy(byKind[false], func(topic string) string { return s.Subtopologies[topic] }) {
		if passes++; id != "" && len(own) > 1 {
			passes++
		}
	}
	return len(byKind[true]) + max(1, passes)
}
