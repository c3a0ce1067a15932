package cluster

import (
	"context"
	"iter"
	"maps"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/service/lag"
)

// Offset is ListOffsets' answer for one partition. An offset of -1 means no match.
type Offset struct {
	Err       error
	Offset    int64
	Timestamp int64
}

// timestampsSince is the version of ListOffsets from which it gives one offset for a timestamp.
const timestampsSince = 1

// listRequest takes a single entry for each partition.
func listRequest(partitions []lag.TopicPartition, isolation sarama.IsolationLevel, timestamp func(i int) int64) *kmsg.ListOffsetsRequest {
	request := &kmsg.ListOffsetsRequest{Version: 6, ReplicaID: -1, IsolationLevel: int8(isolation)}
	entries, places := make([]kmsg.ListOffsetsRequestTopicPartition, len(partitions)), map[string]int{}
	for first, end := 0, 0; first < len(partitions); first = end {
		topic := partitions[first].Topic
		for ; end < len(partitions) && partitions[end].Topic == topic; end++ {
			entries[end] = kmsg.ListOffsetsRequestTopicPartition{Partition: partitions[end].ID, CurrentLeaderEpoch: -1, Timestamp: timestamp(end)}
		}
		if i, again := places[topic]; again {
			request.Topics[i].Partitions = append(request.Topics[i].Partitions, entries[first:end]...)
		} else {
			places[topic] = len(request.Topics)
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: topic, Partitions: entries[first:end:end]})
		}
	}
	return request
}

func always(timestamp int64) func(int) int64 { return func(int) int64 { return timestamp } }

func offsetOf(p *kmsg.ListOffsetsResponseTopicPartition) Offset {
	return Offset{Err: wire.CheckCode(p.ErrorCode), Offset: p.Offset, Timestamp: p.Timestamp}
}

func offsetsIn(response *kmsg.ListOffsetsResponse) iter.Seq2[lag.TopicPartition, Offset] {
	return func(yield func(lag.TopicPartition, Offset) bool) {
		for _, topic := range response.Topics {
			for i, p := range topic.Partitions {
				if !yield(lag.TopicPartition{Topic: topic.Topic, ID: p.Partition}, offsetOf(&topic.Partitions[i])) {
					return
				}
			}
		}
	}
}

// listOffsets sends one request, and answers for every partition.
func (n *Node) listOffsets(
	ctx context.Context, partitions []lag.TopicPartition, isolation sarama.IsolationLevel, timestamp func(i int) int64,
) (map[lag.TopicPartition]Offset, error) {
	return n.sendList(ctx, partitions, listRequest(partitions, isolation, timestamp))
}

func (n *Node) sendList(ctx context.Context, partitions []lag.TopicPartition, request *kmsg.ListOffsetsRequest) (map[lag.TopicPartition]Offset, error) {
	response, err := wire.Send[*kmsg.ListOffsetsResponse](ctx, n.Pool, request, wire.Terms{OldestVersion: timestampsSince})
	if err != nil {
		return nil, err
	}
	answers := make(map[lag.TopicPartition]Offset, len(partitions))
	for _, tp := range partitions {
		answers[tp] = Offset{Err: wire.ErrLeftOut}
	}
	maps.Insert(answers, offsetsIn(response))
	return answers, nil
}

// asBound is for a bound of the log, which always exists.
func (o Offset) asBound() Offset {
	if o.Err == nil && o.Offset < 0 {
		o.Err = sarama.ErrOffsetNotAvailable
	}
	return o
}

func (n *Node) sendStables(ctx context.Context, partitions []lag.TopicPartition) (map[lag.TopicPartition]Offset, error) {
	answers, err := n.listOffsets(ctx, wire.Distinct(partitions), sarama.ReadCommitted, always(sarama.OffsetNewest))
	for tp, answer := range answers {
		answers[tp] = answer.asBound()
	}
	return answers, err
}

// debuggingReplica is the id under which ListOffsets gives the end of the broker's own copy, and not the high watermark.
const debuggingReplica = -2

func (n *Node) sendWritten(ctx context.Context, partitions []lag.TopicPartition) (map[lag.TopicPartition]Offset, error) {
	partitions = wire.Distinct(partitions)
	request := listRequest(partitions, sarama.ReadUncommitted, always(sarama.OffsetNewest))
	request.ReplicaID = debuggingReplica
	return n.sendList(ctx, partitions, request)
}
