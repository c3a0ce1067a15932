package commitlog

import (
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/lagquery/lagquery/service/lag"
)

// assigned is a partition as an assignment names it: a classic one by its topic's name, and the other kind by its id.
type assigned struct {
	topic   string
	topicID [16]byte
	id      int32
}

// addAssignment dates the partitions that a member owns now by the last change of its assignment.
func (g *groupLog) addAssignment(member string, at time.Time, encoded []byte, decode func([]byte) map[assigned]bool) {
	if len(g.partitionsOf[member]) == 0 {
		return
	}
	has := decode(encoded)
	if maps.Equal(has, g.assignments[member]) {
		return
	}
	g.assignments[member] = has
	for _, p := range g.partitionsOf[member] {
		delete(g.log.Owners, p.TopicPartition)
		if has[assigned{topic: p.Topic, id: p.ID}] || has[assigned{topicID: p.TopicID, id: p.ID}] {
			g.log.Owners[p.TopicPartition] = lag.LoggedOwner{Member: member, Since: at}
		}
	}
}

// classicAssignment reads what the group's leader encoded, after its version.
func classicAssignment(encoded []byte) map[assigned]bool {
	has, value := map[assigned]bool{}, kbin.Reader{Src: encoded}
	value.Int16()
	for range value.ArrayLen() {
		topic := value.String()
		for range value.ArrayLen() {
			has[assigned{topic: topic, id: value.Int32()}] = true
		}
	}
	return has
}

// currentAssignment reads a KIP-848 member's, after its version, two epochs and state.
func currentAssignment(encoded []byte) map[assigned]bool {
	has, value := map[assigned]bool{}, kbin.Reader{Src: encoded}
	value.Span(2 + 4 + 4 + 1)
	for range value.CompactArrayLen() {
		topicID := value.Uuid()
		for range value.CompactArrayLen() {
			has[assigned{topicID: topicID, id: value.Int32()}] = true
		}
		for tags := value.Uvarint(); tags > 0 && value.Ok(); tags-- {
			value.Uvarint()
			value.Span(int(value.Uvarint()))
		}
	}
	return has
}
