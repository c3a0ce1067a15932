package commitlog

import (
	"bytes"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/kafkaclient/recordbatch"
	"github.com/lagquery/lagquery/service/lag"
)

func FuzzGroupLogTakesOnlyItsOwnGroupsRecords(f *testing.F) {
	commit := (&kmsg.OffsetCommitValue{Version: 3, Offset: 7}).AppendTo(nil)
	for _, group := range []string{"g", "gg"} {
		key := (&kmsg.OffsetCommitKey{Version: keyCommit, Group: group, Topic: "t"}).AppendTo(nil)
		f.Add(key, commit, true)
		f.Add(key, commit[:5], true)
		f.Add(key, (&kmsg.OffsetCommitValue{Version: 4, Offset: -1}).AppendTo(nil), false)
	}
	generation := &kmsg.GroupMetadataValue{Version: 4, Generation: 2, Members: make([]kmsg.GroupMetadataValueMember, 2)}
	f.Add([]byte("\x00\x02\x00\x01g"), generation.AppendTo(nil), true)
	f.Add([]byte("\x00\x03\x00\x01g"), []byte{0, 0}, false)
	f.Add([]byte("\x00\x05\x00\x01g\x00\x01m"), []byte{0, 0}, false)

	f.Fuzz(func(t *testing.T, key, value []byte, classic bool) {
		own := lag.TopicPartition{Topic: "t"}
		s := &lag.Snapshot{Group: "g", Partitions: []lag.Partition{{TopicPartition: own}}}
		if s.Protocol = lagv1.GroupProtocol_GROUP_PROTOCOL_CLASSIC; !classic {
			s.Protocol, s.Epoch.Known = lagv1.GroupProtocol_GROUP_PROTOCOL_CONSUMER, true
		}
		g := newGroupLog(s, time.Time{})
		g.add(recordbatch.Record{Time: time.Unix(1, 0), Key: key, Value: value})
		g.add(recordbatch.Record{Time: time.Unix(2, 0), Key: key}) // its tombstone
		log := g.result(true)
		if mine := len(key) > 2 && bytes.HasPrefix(key[2:], []byte("\x00\x01g")); !mine && (len(log.Commits)+len(log.Rebalances) > 0 || !log.Complete) {
			t.Errorf("another group's record gave %+v", log)
		}
		for tp, commits := range log.Commits {
			if tp != own || commits[0].Offset.Value < 0 || commits[len(commits)-1].Offset.Known || len(commits) < 2 && log.Complete {
				t.Errorf("got %+v", log)
			}
		}
	})
}

func TestCommitsOnTopicsThatTheSnapshotLacksAreNotedUntilDeleted(t *testing.T) {
	g := newGroupLog(&lag.Snapshot{Group: "g", Partitions: []lag.Partition{{TopicPartition: lag.TopicPartition{Topic: "shown"}}}}, time.Time{})
	add := func(topic string, value []byte) {
		g.add(recordbatch.Record{Time: time.Unix(1, 0), Key: (&kmsg.OffsetCommitKey{Version: keyCommit, Group: "g", Topic: topic}).AppendTo(nil), Value: value})
	}
	for _, topic := range []string{"shown", "hidden", "deleted"} {
		add(topic, (&kmsg.OffsetCommitValue{Version: 3, Offset: 7}).AppendTo(nil))
	}
	if add("deleted", nil); len(g.log.Outside) != 1 || !g.log.Outside["hidden"] {
		t.Errorf("got %v", g.log.Outside)
	}
}
