package cluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/service/lag"
)

// Bounds are a log's offsets, or why they could not be read.
type Bounds struct {
	Err error
	lag.Bounds
}

// partitionList is one caller's question. As a lane's key it costs one hash, however long it is.
type partitionList *[]lag.TopicPartition

// ReadBounds gives each partition's bounds, in the order asked. They are shared, and must not change.
func (n *Node) ReadBounds(ctx context.Context, partitions []lag.TopicPartition) ([]*Bounds, error) {
	return n.bounds.AskOne(ctx, &partitions)
}

// BoundsOf is ReadBounds for one partition.
func (n *Node) BoundsOf(ctx context.Context, tp lag.TopicPartition) (lag.Bounds, error) {
	answers, err := n.ReadBounds(ctx, []lag.TopicPartition{tp})
	if err != nil {
		return lag.Bounds{}, err
	}
	return answers[0].Bounds, answers[0].Err
}

// unanswered stands for an offset that no response has given.
const unanswered = -1

// boundsTable has one entry for each partition that some caller wants.
type boundsTable struct {
	partitions []lag.TopicPartition
	// topics are indexed by partition, with nil for those that nobody wants.
	topics map[string][]*Bounds
}

// enter returns the entries of the partitions, and adds those that are new.
func (t *boundsTable) enter(partitions []lag.TopicPartition) []*Bounds {
	entries := make([]*Bounds, len(partitions))
	for i := 0; i < len(partitions); {
		name := partitions[i].Topic
		topic := t.topics[name]
		for ; i < len(partitions) && partitions[i].Topic == name; i++ {
			id := int(partitions[i].ID)
			if id >= len(topic) {
				topic = slices.Grow(topic, max(id+1, 16)-len(topic))
				topic = topic[:cap(topic)]
			}
			if topic[id] == nil {
				topic[id] = &Bounds{Bounds: lag.Bounds{Start: unanswered, Stable: unanswered, End: unanswered}}
				t.partitions = append(t.partitions, partitions[i])
			}
			entries[i] = topic[id]
		}
		t.topics[name] = topic
	}
	return entries
}

func (t *boundsTable) fill(at time.Time, ends, stables, starts kmsg.Response) {
	t.take(ends, func(b *Bounds) *int64 { return &b.End })
	t.take(stables, func(b *Bounds) *int64 { return &b.Stable })
	t.take(starts, func(b *Bounds) *int64 { return &b.Start })
	for _, topic := range t.topics {
		for _, b := range topic {
			if b == nil {
				continue
			}
			if b.Err == nil && min(b.Start, b.Stable, b.End) == unanswered {
				b.Err = wire.ErrLeftOut
			}
			// Whichever was read last may have overtaken the others, and no offset passes the end.
			b.Stable = max(b.Stable, b.Start)
			b.End, b.At = max(b.End, b.Stable), at
		}
	}
}

// take reads one of the three offsets from its response.
func (t *boundsTable) take(response kmsg.Response, field func(*Bounds) *int64) {
	for _, answered := range response.(*kmsg.ListOffsetsResponse).Topics {
		topic := t.topics[answered.Topic]
		for i := range answered.Partitions {
			if p := &answered.Partitions[i]; p.Partition >= 0 && int(p.Partition) < len(topic) && topic[p.Partition] != nil {
				b, offset := topic[p.Partition], offsetOf(p).asBound()
				b.Err, *field(b) = cmp.Or(b.Err, offset.Err), offset.Offset
			}
		}
	}
}

// sendBounds asks for the end, stable and start offsets side by side. That takes three requests, as Kafka
// refuses one that names a partition twice.
func (n *Node) sendBounds(ctx context.Context, lists []partitionList) (map[partitionList][]*Bounds, error) {
	table := boundsTable{partitions: make([]lag.TopicPartition, 0, len(*lists[0])), topics: map[string][]*Bounds{}}
	answers := make(map[partitionList][]*Bounds, len(lists))
	for _, list := range lists {
		answers[list] = table.enter(*list)
	}
	ends := listRequest(table.partitions, sarama.ReadUncommitted, always(sarama.OffsetNewest))
	stables := *ends
	stables.IsolationLevel = int8(sarama.ReadCommitted)
	starts := listRequest(table.partitions, sarama.ReadUncommitted, always(sarama.OffsetOldest))
	responses, at, err := wire.SendAll(ctx, n.Pool, wire.Terms{OldestVersion: timestampsSince}, ends, &stables, starts)
	if err != nil {
		return nil, err
	}
	table.fill(at, responses[0], responses[1], responses[2])
	return answers, nil
}
