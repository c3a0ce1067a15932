package cluster

import (
	"cmp"
	"context"
	"time"

	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/kafkaclient/internal/parallel"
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

// listOffsets sends one request. It holds a single entry for each partition.
func (n *Node) listOffsets(
	ctx context.Context, partitions []lag.TopicPartition, isolation sarama.IsolationLevel, timestamp func(i int) int64,
) (*sarama.OffsetResponse, error) {
	request := &sarama.OffsetRequest{Version: 6, IsolationLevel: isolation}
	for i, tp := range partitions {
		request.AddBlock(tp.Topic, tp.ID, timestamp(i), 1)
	}
	return wire.Call(ctx, n.Pool, (*sarama.Broker).GetAvailableOffsets, request)
}

func always(timestamp int64) func(int) int64 { return func(int) int64 { return timestamp } }

func offsetOf(response *sarama.OffsetResponse, tp lag.TopicPartition) Offset {
	block := response.GetBlock(tp.Topic, tp.ID)
	if block == nil {
		return Offset{Err: wire.ErrLeftOut}
	}
	return Offset{Err: wire.Check(block.Err), Offset: block.Offset, Timestamp: block.Timestamp}
}

// boundOf is offsetOf for a bound of the log, which always exists.
func boundOf(response *sarama.OffsetResponse, tp lag.TopicPartition) Offset {
	answer := offsetOf(response, tp)
	if answer.Err == nil && answer.Offset < 0 {
		answer.Err = sarama.ErrOffsetNotAvailable
	}
	return answer
}

// sendBounds asks for the end, stable and start offsets side by side, which takes three requests.
func (n *Node) sendBounds(ctx context.Context, partitions []lag.TopicPartition) (map[lag.TopicPartition]Bounds, error) {
	// A list of groups names a partition once for each that consumes it.
	answers := make(map[lag.TopicPartition]Bounds, len(partitions))
	partitions = lag.Filter(partitions, func(tp lag.TopicPartition) bool {
		before := len(answers)
		answers[tp] = Bounds{}
		return len(answers) > before
	})
	var ends, stables, starts *sarama.OffsetResponse
	var endErr, stableErr, startErr error
	var at time.Time
	parallel.Do(
		func() {
			ends, endErr = n.listOffsets(ctx, partitions, sarama.ReadUncommitted, always(sarama.OffsetNewest))
			at = time.Now()
		},
		func() {
			stables, stableErr = n.listOffsets(ctx, partitions, sarama.ReadCommitted, always(sarama.OffsetNewest))
		},
		func() {
			starts, startErr = n.listOffsets(ctx, partitions, sarama.ReadUncommitted, always(sarama.OffsetOldest))
		},
	)
	if err := cmp.Or(endErr, stableErr, startErr); err != nil {
		return nil, err
	}
	for _, tp := range partitions {
		end, stable, start := boundOf(ends, tp), boundOf(stables, tp), boundOf(starts, tp)
		// Whichever was read last may have overtaken the others, and no offset passes the end.
		bounds := lag.Bounds{Start: start.Offset, Stable: max(stable.Offset, start.Offset), At: at}
		bounds.End = max(end.Offset, bounds.Stable)
		answers[tp] = Bounds{cmp.Or(end.Err, stable.Err, start.Err), bounds}
	}
	return answers, nil
}

func (n *Node) sendStables(ctx context.Context, partitions []lag.TopicPartition) (map[lag.TopicPartition]Offset, error) {
	response, err := n.listOffsets(ctx, partitions, sarama.ReadCommitted, always(sarama.OffsetNewest))
	if err != nil {
		return nil, err
	}
	answers := make(map[lag.TopicPartition]Offset, len(partitions))
	for _, tp := range partitions {
		answers[tp] = boundOf(response, tp)
	}
	return answers, nil
}
