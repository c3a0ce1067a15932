package cluster

import (
	"cmp"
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

type Bounds struct {
	Err error
	lag.Bounds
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

func offsetsIn(response *kmsg.ListOffsetsResponse) iter.Seq2[lag.TopicPartition, Offset] {
	return func(yield func(lag.TopicPartition, Offset) bool) {
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				if !yield(lag.TopicPartition{Topic: topic.Topic, ID: p.Partition}, Offset{wire.CheckCode(p.ErrorCode), p.Offset, p.Timestamp}) {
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
	response, err := wire.Send[*kmsg.ListOffsetsResponse](ctx, n.Pool, listRequest(partitions, isolation, timestamp), wire.Terms{OldestVersion: timestampsSince})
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

// sendBounds asks for the end, stable and start offsets side by side. That takes three requests, as Kafka
// refuses one that names a partition twice.
func (n *Node) sendBounds(ctx context.Context, asked []lag.TopicPartition) (map[lag.TopicPartition]*Bounds, error) {
	const unanswered = -1
	answers, all := make(map[lag.TopicPartition]*Bounds, len(asked)), make([]Bounds, 0, len(asked))
	partitions := make([]lag.TopicPartition, 0, len(asked))
	for _, tp := range asked {
		if answers[tp] == nil { // a list of groups names a partition once for each that consumes it
			partitions, all = append(partitions, tp), append(all, Bounds{Bounds: lag.Bounds{Start: unanswered, Stable: unanswered, End: unanswered}})
			answers[tp] = &all[len(all)-1]
		}
	}
	ends := listRequest(partitions, sarama.ReadUncommitted, always(sarama.OffsetNewest))
	stables := *ends
	stables.IsolationLevel = int8(sarama.ReadCommitted)
	starts := listRequest(partitions, sarama.ReadUncommitted, always(sarama.OffsetOldest))
	responses, at, err := wire.SendAll(ctx, n.Pool, wire.Terms{OldestVersion: timestampsSince}, ends, &stables, starts)
	if err != nil {
		return nil, err
	}
	for i, response := range responses {
		for tp, offset := range offsetsIn(response.(*kmsg.ListOffsetsResponse)) {
			if b := answers[tp]; b != nil {
				b.Err = cmp.Or(b.Err, offset.asBound().Err)
				*[...]*int64{&b.End, &b.Stable, &b.Start}[i] = offset.Offset
			}
		}
	}
	for i := range all {
		b := &all[i]
		if b.Err == nil && min(b.Start, b.Stable, b.End) == unanswered {
			b.Err = wire.ErrLeftOut
		}
		// Whichever was read last may have overtaken the others, and no offset passes the end.
		b.Stable = max(b.Stable, b.Start)
		b.End, b.At = max(b.End, b.Stable), at
	}
	return answers, nil
}

func (n *Node) sendStables(ctx context.Context, partitions []lag.TopicPartition) (map[lag.TopicPartition]Offset, error) {
	answers, err := n.listOffsets(ctx, wire.Distinct(partitions), sarama.ReadCommitted, always(sarama.OffsetNewest))
	for tp, answer := range answers {
		answers[tp] = answer.asBound()
	}
	return answers, err
}
