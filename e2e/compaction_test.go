package e2e

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/internal/testkafka"
	"github.com/lagquery/lagquery/kafkaclient"
	"github.com/lagquery/lagquery/service/lag"
)

// eagerCompaction rolls a segment at any write that is stamped later than the segment's first.
var eagerCompaction = map[string]string{
	"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "0", "max.compaction.lag.ms": "100",
}

// awaitCompaction returns once partition 0 is down to that many records.
func (s *scenario) awaitCompaction(records int32) {
	s.t.Helper()
	client := s.newClient()
	s.await("compaction", func() bool {
		if s.cluster.Fake != nil {
			s.cluster.Fake.Compact()
		}
		left := int32(0)
		for _, batch := range s.batchesInLog(s.ctx(), client) {
			left += batch.NumRecords
		}
		return left == records
	})
}

// batchesInLog reads partition 0 undecoded, as a consumer would hide empty batches.
func (s *scenario) batchesInLog(ctx context.Context, client *kgo.Client) (batches []kmsg.RecordBatch) {
	s.t.Helper()
	topics, err := s.stage.Admin().ListTopics(ctx, s.topic)
	must(s.t, err)
	topic, partition := topics[s.topic], kmsg.NewFetchRequestTopicPartition()
	for end := s.ends()[0]; partition.FetchOffset < end; {
		request := kmsg.NewPtrFetchRequest()
		partition.PartitionMaxBytes = 2 << 20
		request.Topics = []kmsg.FetchRequestTopic{{Topic: s.topic, TopicID: topic.ID, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
		response, err := request.RequestWith(ctx, client.Broker(int(topic.Partitions[0].Leader)))
		must(s.t, err)
		var batch kmsg.RecordBatch
		must(s.t, batch.ReadFrom(response.Topics[0].Partitions[0].RecordBatches))
		batches, partition.FetchOffset = append(batches, batch), batch.FirstOffset+int64(batch.LastOffsetDelta)+1
	}
	return batches
}

// compactedTopic is on a kfake of its own, whose cleaner would delete other tests' backdated records.
func compactedTopic(t *testing.T) *scenario {
	t.Helper()
	t.Parallel()
	cluster, api := sharedCluster, sharedServer
	if cluster.Fake != nil {
		var err error
		cluster, err = testkafka.StartFake()
		must(t, err)
		t.Cleanup(cluster.Close)
		api = ownServer(t, cluster.Brokers...)
	}
	s := scenarioOn(t, cluster, api)
	s.createTopic(1)
	s.configure(eagerCompaction)
	return s
}

func TestCompactedOffsetsAreNotPending(t *testing.T) {
	s := compactedTopic(t)
	value, survivor, last := []byte("v"), ago(20*time.Minute), ago(10*time.Minute)
	s.writeKeys(ago(40*time.Minute), "z", value)   // 0
	s.writeKeys(ago(30*time.Minute), "abc", value) // 1 to 3, all replaced
	s.writeKeys(survivor, "aabcc", value)          // 4 to 8, less 4 and 7
	s.writeKeys(last, "y", value)                  // 9
	s.awaitCompaction(5)
	for commit, pending := range map[int64]int{1: 4, 2: 4, 4: 4, 6: 3, 7: 2} {
		s.commit(stage.Offsets{0: commit})
		got := s.inspect()
		wantFields(t, got, `partitions: [{lag: %d, pending: %d, pending_exact: true}]`, 10-commit, pending)
		s.wantOldest(got, 0, survivor)

		client, err := kafkaclient.New(kafkaclient.Config{Brokers: s.cluster.Brokers})
		must(t, err)
		t.Cleanup(client.Close)
		snapshot, err := client.Snapshot(s.ctx(), lag.Query{Group: s.group})
		must(t, err)
		scan := client.Inspect(s.ctx(), snapshot, lag.Need{Count: true}).Partitions[0].Scan.Value
		wantEqual(t, "the gaps", scan.Gaps, 10-commit-int64(pending))
	}
}
