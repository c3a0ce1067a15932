package kafkaclient

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"
	"unicode/utf16"

	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/kafkaclient/recordbatch"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	offsetsTopic = "__consumer_offsets"
	// A busy partition is read from nearer its end, so that about half the budget should do.
	commitLogBudget  = 8 << 20
	commitLogOffsets = 25_000
	commitLogFetch   = 2 << 20
)

// commitLog reads a group's recent commits and rebalances from its partition of __consumer_offsets.
func (c *Client) commitLog(ctx context.Context, s *lag.Snapshot, since time.Time) (lag.Maybe[lag.CommitLog], []lag.Warning) {
	var log lag.CommitLog
	var err error = sarama.ErrTopicAuthorizationFailed
	if !c.refused(readACL(offsetsTopic)) {
		if log, err = c.readCommitLog(ctx, s, since); errors.Is(err, sarama.ErrTopicAuthorizationFailed) {
			c.noteRefusal(readACL(offsetsTopic))
		}
	}
	if errors.Is(err, sarama.ErrTopicAuthorizationFailed) {
		return lag.Maybe[lag.CommitLog]{}, []lag.Warning{lag.Warnf(lag.WarnACLMissing,
			"the service's Kafka principal lacks Read on topic %s, so it must watch for commits, which takes longer", offsetsTopic)}
	}
	return lag.Maybe[lag.CommitLog]{Value: log, Known: err == nil}, nil
}

func (c *Client) readCommitLog(ctx context.Context, s *lag.Snapshot, since time.Time) (lag.CommitLog, error) {
	coordinator := c.leader(s.Coordinator)
	if coordinator == nil {
		return lag.CommitLog{}, sarama.ErrConsumerCoordinatorNotAvailable
	}
	info, err := coordinator.topics.askOne(ctx, offsetsTopic)
	if err = cmp.Or(err, info.err); err != nil {
		return lag.CommitLog{}, err
	}
	tp := lag.TopicPartition{Topic: offsetsTopic, ID: partitionFor(s.Group, len(info.leaders))}
	// The bounds come first, so that no match means that nothing was written before their end.
	bounds, boundsErr := coordinator.bounds.askOne(ctx, tp)
	first, firstErr := coordinator.probes.askOne(ctx, probe{tp, since.UnixMilli()})
	if err := cmp.Or(boundsErr, bounds.err, firstErr, first.err); err != nil {
		return lag.CommitLog{}, err
	}
	reader := newGroupLog(s, since)
	if first.offset < 0 {
		return reader.result(true), nil
	}
	from := max(first.offset, bounds.End-commitLogOffsets)
	if from > first.offset {
		reader.log.Since = time.Time{} // the first record read will tell
	}
	if err := coordinator.readRange(ctx, tp, from, bounds.Stable, reader.add); err != nil {
		return lag.CommitLog{}, err
	}
	if reader.log.Since.IsZero() {
		return lag.CommitLog{}, errNoBudget
	}
	return reader.result(bounds.Stable == bounds.End), nil
}

// readRange gives visit every committed record between two offsets, or fails.
func (n *node) readRange(ctx context.Context, tp lag.TopicPartition, from, to int64, visit func(recordbatch.Record)) error {
	decode := recordbatch.NewBudget(decodeBudget)
	for spent := 0; from < to; {
		answer, err := n.fetches.askOne(ctx, fetchKey{tp, from, commitLogFetch, sarama.ReadCommitted})
		if err = cmp.Or(err, answer.err); err != nil {
			return err
		}
		next, err := visitRecords(answer, from, decode, visit)
		if err != nil {
			return err
		}
		if spent += len(answer.data); next == from || next < to && spent+commitLogFetch > commitLogBudget {
			return errNoBudget
		}
		from = next
	}
	return nil
}

// visitRecords goes through the live records of a fetch, and returns the offset to fetch next.
func visitRecords(answer fetched, from int64, budget *recordbatch.Budget, visit func(recordbatch.Record)) (int64, error) {
	for batch, err := range recordbatch.All(answer.data, answer.aborts) {
		if err != nil {
			return from, err
		}
		if batch.Live() {
			for record, err := range batch.Records(budget) {
				if err != nil {
					return from, err
				}
				if record.Offset >= from {
					visit(record)
				}
			}
		}
		from = max(from, batch.Last()+1)
	}
	return from, nil
}

// partitionFor is Kafka's own choice, by Java's hash of the name's UTF-16 units.
func partitionFor(group string, partitions int) int32 {
	var hash int32
	for _, unit := range utf16.Encode([]rune(group)) {
		hash = 31*hash + int32(unit)
	}
	if hash == math.MinInt32 {
		return 0
	}
	return max(hash, -hash) % int32(partitions)
}
