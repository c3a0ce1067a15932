package kafkaclient

import (
	"cmp"
	"context"
	"time"

	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/service/lag"
)

// offsetAnswer is ListOffsets' answer for one partition. An offset of -1 means no match.
type offsetAnswer struct {
	err       error
	offset    int64
	timestamp int64
}

type boundsAnswer struct {
	err error
	lag.Bounds
}

// listOffsets sends one request. It holds a single entry for each partition.
func (n *node) listOffsets(
	ctx context.Context, partitions []lag.TopicPartition, isolation sarama.IsolationLevel, timestamp func(i int) int64,
) (*sarama.OffsetResponse, error) {
	request := &sarama.OffsetRequest{Version: 6, IsolationLevel: isolation}
	for i, tp := range partitions {
		request.AddBlock(tp.Topic, tp.ID, timestamp(i), 1)
	}
	return call(ctx, n.pool, (*sarama.Broker).GetAvailableOffsets, request)
}

func always(timestamp int64) func(int) int64 { return func(int) int64 { return timestamp } }

func offsetOf(response *sarama.OffsetResponse, tp lag.TopicPartition) offsetAnswer {
	block := response.GetBlock(tp.Topic, tp.ID)
	if block == nil {
		return offsetAnswer{err: errLeftOut}
	}
	return offsetAnswer{err: check(block.Err), offset: block.Offset, timestamp: block.Timestamp}
}

// boundOf is offsetOf for a bound of the log, which always exists.
func boundOf(response *sarama.OffsetResponse, tp lag.TopicPartition) offsetAnswer {
	answer := offsetOf(response, tp)
	if answer.err == nil && answer.offset < 0 {
		answer.err = sarama.ErrOffsetNotAvailable
	}
	return answer
}

// sendBounds asks for the end, stable and start offsets side by side, which takes three requests.
func (n *node) sendBounds(ctx context.Context, partitions []lag.TopicPartition) (map[lag.TopicPartition]boundsAnswer, error) {
	// A list of groups names a partition once for each that consumes it.
	answers := make(map[lag.TopicPartition]boundsAnswer, len(partitions))
	partitions = lag.Filter(partitions, func(tp lag.TopicPartition) bool {
		before := len(answers)
		answers[tp] = boundsAnswer{}
		return len(answers) > before
	})
	var ends, stables, starts *sarama.OffsetResponse
	var endErr, stableErr, startErr error
	var at time.Time
	together(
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
		bounds := lag.Bounds{Start: start.offset, Stable: max(stable.offset, start.offset), At: at}
		bounds.End = max(end.offset, bounds.Stable)
		answers[tp] = boundsAnswer{cmp.Or(end.err, stable.err, start.err), bounds}
	}
	return answers, nil
}

func (n *node) sendStables(ctx context.Context, partitions []lag.TopicPartition) (map[lag.TopicPartition]offsetAnswer, error) {
	response, err := n.listOffsets(ctx, partitions, sarama.ReadCommitted, always(sarama.OffsetNewest))
	if err != nil {
		return nil, err
	}
	answers := make(map[lag.TopicPartition]offsetAnswer, len(partitions))
	for _, tp := range partitions {
		answers[tp] = boundOf(response, tp)
	}
	return answers, nil
}

func names(partitions []*lag.Partition) []lag.TopicPartition {
	out := make([]lag.TopicPartition, len(partitions))
	for i, p := range partitions {
		out[i] = p.TopicPartition
	}
	return out
}
