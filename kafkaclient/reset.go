package kafkaclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/service/lag"
)

var errInDoubt = errors.New(lag.CommitInDoubt)

// OffsetsAt finds each partition's first offset at or after a time, or else its end.
func (c *Client) OffsetsAt(ctx context.Context, partitions []*lag.Partition, at time.Time) (map[lag.TopicPartition]int64, error) {
	ctx, cancel := c.budget(ctx)
	defer cancel()
	for attempt := 0; ; attempt++ {
		offsets, err := c.askOffsetsAt(ctx, partitions, at)
		if err == nil {
			return offsets, nil
		}
		if !retriable(err) || !backOff(ctx, attempt) || len(c.relocate(ctx, partitions)) < len(partitions) {
			return nil, clusterError(err)
		}
	}
}

func (c *Client) askOffsetsAt(ctx context.Context, partitions []*lag.Partition, at time.Time) (map[lag.TopicPartition]int64, error) {
	var mu sync.Mutex
	var failure error
	offsets := map[lag.TopicPartition]int64{}
	eachAtOnce(byLeader(c, partitions), func(leader *node, led []*lag.Partition) {
		var response *sarama.OffsetResponse
		var err error = sarama.ErrLeaderNotAvailable
		if leader != nil {
			response, err = leader.listOffsets(ctx, names(led), sarama.ReadUncommitted, always(at.UnixMilli()))
		}
		mu.Lock()
		defer mu.Unlock()
		for i := 0; i < len(led) && err == nil; i++ {
			answer := offsetOf(response, led[i].TopicPartition)
			if offsets[led[i].TopicPartition], err = answer.offset, answer.err; answer.offset < 0 {
				offsets[led[i].TopicPartition] = led[i].Log.Value.End
			}
		}
		failure = cmp.Or(failure, err)
	})
	return offsets, failure
}

// Commit is the only write that the client makes. It commits as no member, which Kafka refuses
// once the group has any. It returns the partitions on which that failed, or may have.
func (c *Client) Commit(ctx context.Context, group string, offsets map[lag.TopicPartition]int64) map[lag.TopicPartition]error {
	ctx, cancel := c.budget(ctx)
	defer cancel()
	failures, left := map[lag.TopicPartition]error{}, maps.Clone(offsets)
	for attempt := 0; len(left) > 0 && (attempt == 0 || backOff(ctx, attempt-1)); attempt++ {
		response, err := c.sendCommit(ctx, group, left)
		for tp := range left {
			failure := err
			if err == nil {
				failure = commitOutcome(response, tp)
			}
			if failure == nil {
				delete(failures, tp)
			} else if c.forgetRoute(group); !errors.Is(failures[tp], errInDoubt) { // a later refusal does not settle it
				failures[tp] = commitFailure(group, tp, failure)
			}
			if failure == nil || !retriable(failure) {
				delete(left, tp)
			}
		}
	}
	return failures
}

func (c *Client) sendCommit(ctx context.Context, group string, offsets map[lag.TopicPartition]int64) (*sarama.OffsetCommitResponse, error) {
	r, err := c.routeTo(ctx, group)
	if err != nil {
		return nil, err
	}
	request := &sarama.OffsetCommitRequest{Version: 8, ConsumerGroup: group, ConsumerGroupGeneration: sarama.GroupGenerationUndefined, RetentionTime: -1}
	for tp, offset := range offsets {
		request.AddBlockWithLeaderEpoch(tp.Topic, tp.ID, offset, -1, 0, "")
	}
	return call(ctx, r.coordinator.pool, (*sarama.Broker).CommitOffset, request)
}

func commitOutcome(response *sarama.OffsetCommitResponse, tp lag.TopicPartition) error {
	code, answered := response.Errors[tp.Topic][tp.ID]
	if !answered {
		return errLeftOut
	}
	if code == sarama.ErrUnsupportedVersion { // some brokers say so once a KIP-848 group has members
		return sarama.ErrUnknownMemberId
	}
	return check(code)
}

func commitFailure(group string, tp lag.TopicPartition, err error) error {
	switch {
	case errors.Is(err, sarama.ErrUnknownMemberId), errors.Is(err, sarama.ErrIllegalGeneration), errors.Is(err, sarama.ErrRebalanceInProgress):
		return errors.New("a member has joined the group")
	case errors.Is(err, sarama.ErrGroupAuthorizationFailed):
		return fmt.Errorf("the Kafka principal lacks Read on group %q", group)
	case errors.Is(err, sarama.ErrTopicAuthorizationFailed):
		return errors.New("the Kafka principal lacks Read on topic " + tp.Topic)
	// A coordinator that has written a commit, and cannot replicate it in time, calls itself unavailable.
	case unreached(err), errors.Is(err, errLeftOut), errors.Is(err, sarama.ErrRequestTimedOut), errors.Is(err, sarama.ErrConsumerCoordinatorNotAvailable):
		return fmt.Errorf("%w, so check the group's lag: %s", errInDoubt, inWords(err))
	default:
		return errors.New(inWords(err))
	}
}
