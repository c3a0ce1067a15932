package commitlog

import (
	"bytes"
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/kafkaclient/recordbatch"
	"github.com/lagquery/lagquery/service/lag"
)

// A key of __consumer_offsets begins with its kind, and then the group's name.
const (
	keyCommitV0           = 0
	keyCommit             = 1
	keyClassicGroup       = 2
	keyConsumerGroup      = 3
	keyConsumerMember     = 5
	keyConsumerAssignment = 8
	keyStreamsGroup       = 17
	keyStreamsMember      = 19

	newestCommitValue, newestClassicValue = 4, 4
)

// spelt is a group's name as keys have it.
func spelt(group string) []byte {
	return append(binary.BigEndian.AppendUint16(nil, uint16(len(group))), group...)
}

func isAbout(r recordbatch.Record, name []byte) bool {
	return len(r.Key) >= 2 && bytes.HasPrefix(r.Key[2:], name)
}

// versionOf is -1 where there is none.
func versionOf(encoded []byte) int {
	if len(encoded) < 2 {
		return -1
	}
	return int(binary.BigEndian.Uint16(encoded))
}

func commitIn(r recordbatch.Record) (tp lag.TopicPartition, commit lag.LoggedCommit, ok bool) {
	var key kmsg.OffsetCommitKey
	var value kmsg.OffsetCommitValue
	if key.ReadFrom(r.Key) != nil || r.Value != nil && (versionOf(r.Value) > newestCommitValue || value.UnsafeReadFrom(r.Value) != nil) {
		return tp, commit, false
	}
	if commit.Time = r.Time; r.Value != nil && value.Offset >= 0 {
		commit.Offset = lag.Some(value.Offset)
	}
	return lag.TopicPartition{Topic: key.Topic, ID: key.Partition}, commit, true
}

func generationIn(r recordbatch.Record) (value kmsg.GroupMetadataValue, ok bool) {
	ok = versionOf(r.Value) <= newestClassicValue && value.ReadFrom(r.Value) == nil
	return value, ok
}

// memberIn gives the member's id, which follows the group's name.
func memberIn(r recordbatch.Record, name []byte) string {
	key := kbin.Reader{Src: r.Key[2+len(name):]}
	return key.String()
}
