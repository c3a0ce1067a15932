package kafkaclient

import (
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/service/lag"
)

func int32s(values ...int32) (data []byte) {
	for _, v := range values {
		data = kbin.AppendInt32(data, v)
	}
	return data
}

func readAssignment(data []byte) (map[string]string, int) {
	d := description{Membership: lag.Membership{Subtopologies: map[string]string{}}}
	member := lag.Member{Assigned: map[string][]int32{"b": {2}, "a": {2}, "c": {0}}}
	d.readStreamsAssignment(&member, data)
	return d.Subtopologies, member.Standbys
}

func TestAStoppedStreamsGroupKeepsItsTopologysTopics(t *testing.T) {
	d, err := fromStreams(kmsg.StreamsGroupDescribeResponseGroup{State: "Empty", Topology: &kmsg.StreamsGroupDescribeResponseGroupTopology{
		Subtopologies: []kmsg.StreamsGroupDescribeResponseGroupTopologySubtopology{{SourceTopics: []string{"words"}}},
	}})
	if got := d.topics(); err != nil || !slices.Equal(got, []string{"words"}) {
		t.Errorf("got %v, %v", got, err)
	}
}

var joinAndCount = int32s(11, 11, 3, 0, 2, 0, 0, 2, 0, 1, 0, 0, 4)

func TestAClassicStreamsAssignmentShowsWhichTopicsShareATask(t *testing.T) {
	for name, data := range map[string][]byte{"Kafka 3 and 4": joinAndCount, "Kafka 2": int32s(7, 7, 3, 0, 2, 0, 2, 1, 0, 4)} {
		if got, standbys := readAssignment(data); !maps.Equal(got, map[string]string{"a": "0", "b": "0", "c": "1"}) || standbys != 4 {
			t.Errorf("%s: got %v, with %d standbys", name, got, standbys)
		}
	}
}

func FuzzAStreamsAssignmentIsReadWholeOrNotAtAll(f *testing.F) {
	for cut := range len(joinAndCount) + 1 {
		f.Add(joinAndCount[:cut])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, standbys := readAssignment(data); len(got) != 0 && len(got) != 3 || standbys < 0 || len(got) == 0 && standbys > 0 {
			t.Errorf("got %v, with %d standbys", got, standbys)
		}
	})
}
