package cluster

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/service/lag"
)

func TestBoundsAreAskedOnceAndNeverMadeUp(t *testing.T) {
	a, b := func(id int32) lag.TopicPartition { return lag.TopicPartition{Topic: "a", ID: id} }, lag.TopicPartition{Topic: "b"}
	table := boundsTable{topics: map[string][]*Bounds{}}
	first, second := table.enter([]lag.TopicPartition{a(0), b, a(40)}), table.enter([]lag.TopicPartition{a(40), a(1)})
	request := listRequest(table.partitions, 0, always(-1))
	if len(request.Topics) != 2 || len(request.Topics[0].Partitions) != 3 || len(request.Topics[1].Partitions) != 1 {
		t.Errorf("it asks for %+v", request.Topics)
	}
	listing := func(offset int64, ids ...int32) kmsg.Response {
		partitions := lag.Map(ids, func(id int32) kmsg.ListOffsetsResponseTopicPartition {
			return kmsg.ListOffsetsResponseTopicPartition{Partition: id, Offset: offset + int64(id)}
		})
		return &kmsg.ListOffsetsResponse{Topics: []kmsg.ListOffsetsResponseTopic{{Topic: "a", Partitions: partitions}, {Topic: "unasked", Partitions: partitions}}}
	}
	table.fill(time.Time{}, listing(300, 40, 1, 0, -1, 7, 9999), listing(200, 0, 1, 40), listing(100, 0, 40))
	for _, got := range []*Bounds{first[2], second[0]} {
		if want := (Bounds{Bounds: lag.Bounds{Start: 140, Stable: 240, End: 340}}); *got != want {
			t.Errorf("a/40 is %+v", got)
		}
	}
	for _, got := range []*Bounds{first[1], second[1]} { // left out of every response, and of one
		if !errors.Is(got.Err, wire.ErrLeftOut) {
			t.Errorf("got %+v", got)
		}
	}
}

func TestCommitsAreFoundInAnyOrderAndWithGaps(t *testing.T) {
	commits := commitsOf(kmsg.OffsetFetchResponseGroup{Topics: []kmsg.OffsetFetchResponseGroupTopic{
		{Topic: "a", Partitions: []commit{{Partition: 5, Offset: 50}, {Partition: 0, Offset: 0}}},
		{Topic: "a", Partitions: []commit{{Partition: 2, Offset: 20}, {Partition: 3, Offset: -1}}},
	}})
	want := map[int32]lag.Maybe[int64]{0: lag.Some[int64](0), 2: lag.Some[int64](20), 5: lag.Some[int64](50)}
	for id := range int32(7) {
		if got := commits.Offset(lag.TopicPartition{Topic: "a", ID: id}); got != want[id] {
			t.Errorf("a/%d is at %v", id, got)
		}
	}
}
