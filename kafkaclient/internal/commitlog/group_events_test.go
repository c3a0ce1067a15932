package commitlog

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/kafkaclient/recordbatch"
	"github.com/lagquery/lagquery/service/lag"
)

func classicLog() *groupLog {
	return newGroupLog(&lag.Snapshot{Group: "g", Membership: lag.Membership{Protocol: lagv1.GroupProtocol_GROUP_PROTOCOL_CLASSIC}}, time.Time{})
}

// addGenerations takes a letter for each member. They come a minute apart.
func (g *groupLog) addGenerations(generations ...string) {
	for i, members := range generations {
		value := kmsg.GroupMetadataValue{Version: 3, Generation: int32(i)}
		for _, id := range members {
			value.Members = append(value.Members, kmsg.GroupMetadataValueMember{MemberID: string(id)})
		}
		g.add(recordbatch.Record{Time: time.Unix(60*int64(i), 0), Key: []byte("\x00\x02\x00\x01g"), Value: value.AppendTo(nil)})
	}
}

func TestATopicWhoseLastWordIsATombstoneIsNamedThoughOutOfScope(t *testing.T) {
	g, commit := classicLog(), (&kmsg.OffsetCommitValue{Version: 3, Offset: 7}).AppendTo(nil)
	write := func(second int64, topic string, value []byte) {
		key := (&kmsg.OffsetCommitKey{Version: keyCommit, Group: "g", Topic: topic}).AppendTo(nil)
		g.add(recordbatch.Record{Time: time.Unix(second, 0), Key: key, Value: value})
	}
	write(1, "dropped", commit)
	write(2, "dropped", nil)
	write(3, "resumed", nil)
	write(4, "resumed", commit)
	if got := g.result(true).Deleted; !maps.Equal(got, map[string]time.Time{"dropped": time.Unix(2, 0)}) {
		t.Errorf("got %v", got)
	}
}

func TestOnlyAReplacementThatLeavesSoonIsShortLived(t *testing.T) {
	for name, c := range map[string]struct {
		generations []string
		want        []int
	}{
		"a crash loop":       {[]string{"ab", "a", "ac", "a", "ad", "a"}, []int{0, 0, 0, 1, 0, 1}},
		"a rolling deploy":   {[]string{"ab", "b", "bc", "c", "cd"}, []int{0, 0, 0, 0, 0}},
		"scaling out and in": {[]string{"a", "abc", "ab", "a"}, []int{0, 0, 0, 0}},
	} {
		g := classicLog()
		g.addGenerations(c.generations...)
		var got []int
		for _, r := range g.result(true).Rebalances {
			if got = append(got, r.ShortLived); r.ShortestStay != time.Duration(r.ShortLived)*time.Minute {
				t.Errorf("%s: %d stayed for %v", name, r.ShortLived, r.ShortestStay)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestAnOwnerIsDatedByTheGenerationThatLastChangedItsAssignment(t *testing.T) {
	s := &lag.Snapshot{Group: "g", Membership: lag.Membership{Protocol: lagv1.GroupProtocol_GROUP_PROTOCOL_CLASSIC}}
	for id := range int32(3) {
		s.Partitions = append(s.Partitions, lag.Partition{TopicPartition: lag.TopicPartition{Topic: "t", ID: id}, Owner: "a"})
	}
	g := newGroupLog(s, time.Time{})
	for i, ids := range [][]int32{{0, 2}, {0}, {0, 1}, {0, 1}} {
		assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "other", Partitions: []int32{1, 2}}, {Topic: "t", Partitions: ids}}}
		value := kmsg.GroupMetadataValue{Version: 3, Generation: int32(i), Members: []kmsg.GroupMetadataValueMember{{MemberID: "a", Assignment: assignment.AppendTo(nil)}}}
		g.add(recordbatch.Record{Time: time.Unix(int64(i), 0), Key: []byte("\x00\x02\x00\x01g"), Value: value.AppendTo(nil)})
	}
	want := map[lag.TopicPartition]lag.LoggedOwner{{Topic: "t", ID: 0}: {Member: "a", Since: time.Unix(2, 0)}, {Topic: "t", ID: 1}: {Member: "a", Since: time.Unix(2, 0)}}
	if got := g.result(true).Owners; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAStreamsGroupsMembersAreCountedBackFromThePresent(t *testing.T) {
	g := newGroupLog(&lag.Snapshot{Group: "g", Membership: lag.Membership{Epoch: lag.Some[int32](3)}}, time.Time{})
	const group, member = "\x00\x11\x00\x01g", "\x00\x13\x00\x01g\x00\x01a"
	epoch := func(n byte) []byte { return []byte{0, 0, 0, 0, 0, n} }
	for i, r := range []recordbatch.Record{
		{Key: []byte(member), Value: []byte{0, 0}}, {Key: []byte(group), Value: epoch(2)}, {Key: []byte(group), Value: epoch(2)},
		{Key: []byte(member)}, {Key: []byte(group), Value: epoch(3)},
	} {
		r.Time = time.Unix(int64(i), 0)
		g.add(r)
	}
	want := []lag.LoggedRebalance{{Time: time.Unix(1, 0), Members: 1}, {Time: time.Unix(4, 0)}}
	if got := g.result(true).Rebalances; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
