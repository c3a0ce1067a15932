package cluster

import (
	"bytes"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/service/lag"
)

// The reader of a response's head must agree with kmsg, wherever kmsg can decode the whole.
func FuzzAFetchResponsesHeadNamesItsFirstRecords(f *testing.F) {
	aborts := make([]kmsg.FetchResponseTopicPartitionAbortedTransaction, 2)
	for version := int16(oldestFetch); version <= newestFetch; version++ {
		body := (&kmsg.FetchResponse{Version: version, Topics: []kmsg.FetchResponseTopic{
			{Topic: "empty", Partitions: []kmsg.FetchResponseTopicPartition{{Partition: 1}, {Partition: 2, RecordBatches: []byte{}}}},
			{Topic: "full", Partitions: []kmsg.FetchResponseTopicPartition{{Partition: 3, AbortedTransactions: aborts}, {Partition: 4, RecordBatches: []byte{7}}}},
		}}).AppendTo(nil)
		f.Add(body, uint8(version-oldestFetch))
		f.Add(body[:len(body)/2], uint8(version-oldestFetch))
	}
	f.Fuzz(func(t *testing.T, body []byte, newer uint8) {
		response := kmsg.FetchResponse{Version: oldestFetch + int16(newer%(newestFetch-oldestFetch+1))}
		got, found := firstWithRecords(bytes.NewReader(body), response.Version)
		if len(body) > headBytes || response.ReadFrom(body) != nil {
			return
		}
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				if want := (lag.TopicPartition{Topic: topic.Topic, ID: p.Partition}); len(p.RecordBatches) > 0 {
					if !found || got != want {
						t.Errorf("got %v, %t; want %v", got, found, want)
					}
					return
				}
			}
		}
		if found {
			t.Errorf("%v was named, and no partition has records", got)
		}
	})
}
