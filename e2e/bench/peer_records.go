package main

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// peerTimeLag is the least that gives a time lag: one Fetch to each leader at once, by cached metadata, and
// a look at the header of each first batch. It counts no records. The partitions must be of one topic.
func peerTimeLag(ctx context.Context, client *kgo.Client, partitions []peerPartition) (seconds float64, err error) {
	metadata, err := kadm.NewClient(client).Metadata(ctx, partitions[0].Topic)
	if err != nil {
		return 0, err
	}
	topic, byLeader := metadata.Topics[partitions[0].Topic], map[int32][]kmsg.FetchRequestTopicPartition{}
	for _, p := range partitions {
		if p.Lag > 0 {
			asked, leader := kmsg.NewFetchRequestTopicPartition(), topic.Partitions[p.Partition].Leader
			asked.Partition, asked.FetchOffset, asked.PartitionMaxBytes = p.Partition, p.Committed, 16<<10
			byLeader[leader] = append(byLeader[leader], asked)
		}
	}
	var mu sync.Mutex
	var fetches errgroup.Group
	ages := []float64{0}
	for leader, asked := range byLeader {
		fetches.Go(func() error {
			request := kmsg.NewPtrFetchRequest()
			request.Topics = []kmsg.FetchRequestTopic{{Topic: topic.Topic, TopicID: topic.ID, Partitions: asked}}
			response, err := request.RequestWith(ctx, client.Broker(int(leader)))
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			ages, err = appendAges(ages, response)
			return err
		})
	}
	err = fetches.Wait()
	return slices.Max(ages), err
}

func appendAges(ages []float64, response *kmsg.FetchResponse) ([]float64, error) {
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			var batch kmsg.RecordBatch
			if err := cmp.Or(kerr.ErrorForCode(p.ErrorCode), batch.ReadFrom(p.RecordBatches)); err != nil {
				return ages, err
			}
			ages = append(ages, time.Since(time.UnixMilli(batch.FirstTimestamp)).Seconds())
		}
	}
	return ages, nil
}
