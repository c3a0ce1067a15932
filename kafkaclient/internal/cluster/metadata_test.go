package cluster

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/service/lag"
)

func TestATopicWithoutReplicasShowsThatHalfOfTheClusterIsDown(t *testing.T) {
	for _, c := range []struct{ alive, want []int32 }{{[]int32{1}, []int32{0, 2}}, {[]int32{1, 2}, nil}} {
		var topic kmsg.MetadataResponseTopic
		for id := range int32(3) {
			p := kmsg.MetadataResponseTopicPartition{Partition: id, Leader: id, Replicas: []int32{id}, ISR: []int32{id}}
			if !slices.Contains(c.alive, id) {
				p.Leader = -1
			}
			topic.Partitions = append(topic.Partitions, p)
		}
		brokers := lag.Map(c.alive, func(id int32) kmsg.MetadataResponseBroker { return kmsg.MetadataResponseBroker{NodeID: id} })
		if down := infoOf(topic, brokers).Down; !slices.Equal(down, c.want) {
			t.Errorf("with %v alive, %v are down, want %v", c.alive, down, c.want)
		}
	}
}
