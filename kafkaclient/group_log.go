package kafkaclient

import (
	"bytes"
	"encoding/binary"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/kafkaclient/recordbatch"
	"github.com/lagquery/lagquery/service/lag"
)

// A key of __consumer_offsets begins with its kind, and then the group's name.
const (
	keyCommitV0       = 0
	keyCommit         = 1
	keyClassicGroup   = 2
	keyConsumerGroup  = 3
	keyConsumerMember = 5

	newestCommitValue, newestClassicValue = 4, 4
)

// groupLog picks one group's commits and rebalances out of the records of __consumer_offsets.
type groupLog struct {
	snapshot *lag.Snapshot
	// name is the group as keys spell it.
	name []byte
	log  lag.CommitLog
	// skipped is set when one of the group's commits could not be decoded.
	skipped bool

	generation lag.Maybe[int32]
	// KIP-848 logs no member count, so present tracks who came and went, and net their balance.
	present map[string]bool
	net     int
}

func newGroupLog(s *lag.Snapshot, since time.Time) *groupLog {
	name := append(binary.BigEndian.AppendUint16(nil, uint16(len(s.Group))), s.Group...)
	return &groupLog{
		snapshot: s, name: name, present: map[string]bool{},
		log: lag.CommitLog{Since: since, Commits: map[lag.TopicPartition][]lag.LoggedCommit{}},
	}
}

func (g *groupLog) add(r recordbatch.Record) {
	if g.log.Since.IsZero() {
		g.log.Since = r.Time
	}
	if len(r.Key) < 2 || !bytes.HasPrefix(r.Key[2:], g.name) || r.Time.IsZero() {
		return
	}
	classic := g.snapshot.Protocol == lagv1.GroupProtocol_GROUP_PROTOCOL_CLASSIC
	switch kind := versionOf(r.Key); {
	case kind == keyCommitV0, kind == keyCommit:
		g.addCommit(r)
	case kind == keyClassicGroup && classic:
		g.addGeneration(r)
	case kind == keyConsumerGroup && g.snapshot.Epoch.Known && r.Value != nil:
		g.log.Rebalances = append(g.log.Rebalances, lag.LoggedRebalance{Time: r.Time, Members: g.net})
	case kind == keyConsumerMember:
		g.addMember(string(r.Key[2+len(g.name):]), r.Value != nil)
	}
}

// versionOf is -1 where there is none.
func versionOf(encoded []byte) int {
	if len(encoded) < 2 {
		return -1
	}
	return int(binary.BigEndian.Uint16(encoded))
}

func (g *groupLog) addCommit(r recordbatch.Record) {
	var key kmsg.OffsetCommitKey
	var value kmsg.OffsetCommitValue
	if key.ReadFrom(r.Key) != nil || r.Value != nil && (versionOf(r.Value) > newestCommitValue || value.ReadFrom(r.Value) != nil) {
		g.skipped = true
		return
	}
	commit := lag.LoggedCommit{Time: r.Time}
	if r.Value != nil && value.Offset >= 0 {
		commit.Offset = lag.Some(value.Offset)
	}
	if tp := (lag.TopicPartition{Topic: key.Topic, ID: key.Partition}); g.snapshot.Find(tp) != nil {
		g.log.Commits[tp] = append(g.log.Commits[tp], commit)
	}
}

// addGeneration ignores a rewrite of the same generation, as when a static member restarts.
func (g *groupLog) addGeneration(r recordbatch.Record) {
	var value kmsg.GroupMetadataValue
	if versionOf(r.Value) > newestClassicValue || value.ReadFrom(r.Value) != nil || g.generation == lag.Some(value.Generation) {
		return
	}
	g.generation = lag.Some(value.Generation)
	g.log.Rebalances = append(g.log.Rebalances, lag.LoggedRebalance{Time: r.Time, Members: len(value.Members)})
}

// addMember is called before the epoch record of the same change.
func (g *groupLog) addMember(id string, present bool) {
	switch was, seen := g.present[id]; {
	case seen && was == present:
	case present:
		g.net++
	default:
		g.net--
	}
	g.present[id] = present
}

func (g *groupLog) result(readToEnd bool) lag.CommitLog {
	g.log.Complete = readToEnd && !g.skipped
	if g.snapshot.Epoch.Known {
		for i := range g.log.Rebalances {
			g.log.Rebalances[i].Members += len(g.snapshot.Members) - g.net
		}
	}
	return g.log
}
