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

	"github.com/lagquery/lagquery/kafkaclient/internal/budget"
	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/kafkaclient/internal/parallel"
	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/service/lag"
)

var errInDoubt = errors.New(lag.CommitInDoubt)

// OffsetsAt finds each partition's first offset at or after a time, or else its end.
func (c *Client) OffsetsAt(ctx context.Context, partitions []*lag.Partition, at time.Time) (map[lag.TopicPartition]int64, error) {
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	allowance := c.budget.Allowance(ctx)
	for attempt := 0; ; attempt++ {
		offsets, err := c.askOffsetsAt(ctx, allowance, partitions, at)
		if err == nil {
			return offsets, nil
		}
		if budget.Spent(err) {
			return nil, lag.Errorf(lag.BudgetSpent, "cannot look the time up: %v", err)
		}
		if !wire.Retriable(err) || !wire.BackOff(ctx, attempt) || len(c.relocate(ctx, partitions)) < len(partitions) {
			return nil, clusterError(err)
		}
	}
}

func (c *Client) askOffsetsAt(ctx context.Context, allowance *budget.Allowance, partitions []*lag.Partition, at time.Time) (map[lag.TopicPartition]int64, error) {
	var mu sync.Mutex
	var failure error
	offsets := map[lag.TopicPartition]int64{}
	parallel.Each(cluster.ByLeader(c.cluster, partitions), func(leader *cluster.Node, led []*lag.Partition) {
		probes := make([]cluster.Probe, len(led))
		for i, p := range led {
			probes[i] = cluster.Probe{TopicPartition: p.TopicPartition, Millis: at.UnixMilli()}
		}
		var tiers cluster.Tiers
		var answers map[cluster.Probe]cluster.Offset
		var err error = sarama.ErrLeaderNotAvailable
		if leader != nil {
			tiers, err = leader.Tiers(ctx, led)
		}
		if err == nil {
			answers = leader.LookUp(ctx, allowance, tiers, probes...)
		}
		mu.Lock()
		defer mu.Unlock()
		for i := 0; i < len(led) && err == nil; i++ {
			answer := answers[probes[i]]
			if offsets[led[i].TopicPartition], err = answer.Offset, answer.Err; answer.Offset < 0 {
				offsets[led[i].TopicPartition] = led[i].Log.Value.End
			}
		}
		failure = cmp.Or(failure, err)
	})
	return offsets, failure
}

// Commit is the only write that the client makes. It commits as no member, which Kafka refuses
// once the group has any, and keeps each commit's metadata. It returns the partitions on which that failed, or may have.
func (c *Client) Commit(ctx context.Context, group string, offsets map[lag.TopicPartition]int64) map[lag.TopicPartition]error {
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	set := strays{}
	defer c.changeStrays(group, set) // even the same offset is now deliberate
	failures, left := map[lag.TopicPartition]error{}, maps.Clone(offsets)
	for attempt := 0; len(left) > 0 && (attempt == 0 || wire.BackOff(ctx, attempt-1)); attempt++ {
		response, err := c.sendCommit(ctx, group, left)
		for tp := range left {
			failure := err
			if err == nil {
				failure = commitOutcome(response, tp)
			}
			if failure == nil {
				delete(failures, tp)
				set[tp] = stray{}
			} else if c.forgetRoute(group); !errors.Is(failures[tp], errInDoubt) { // a later refusal does not settle it
				failures[tp] = commitFailure(group, tp, failure)
			}
			if failure == nil || !wire.Retriable(failure) {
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
	stored, err := r.coordinator.ReadCommits(ctx, group)
	if err != nil {
		return nil, unsent{err}
	}
	request := &sarama.OffsetCommitRequest{Version: 8, ConsumerGroup: group, ConsumerGroupGeneration: sarama.GroupGenerationUndefined, RetentionTime: -1}
	for tp, offset := range offsets {
		request.AddBlockWithLeaderEpoch(tp.Topic, tp.ID, offset, -1, 0, stored.Metadata(tp))
	}
	return wire.Call(ctx, r.coordinator.Pool, (*sarama.Broker).CommitOffset, request)
}

// unsent is a failure from before the commit left, so that it cannot have taken.
type unsent struct{ error }

func (u unsent) Unwrap() error { return u.error }

func commitOutcome(response *sarama.OffsetCommitResponse, tp lag.TopicPartition) error {
	code, answered := response.Errors[tp.Topic][tp.ID]
	if !answered {
		return wire.ErrLeftOut
	}
	if code == sarama.ErrUnsupportedVersion { // some brokers say so once a KIP-848 group has members
		return sarama.ErrUnknownMemberId
	}
	return wire.Check(code)
}

func commitFailure(group string, tp lag.TopicPartition, err error) error {
	switch {
	case errors.Is(err, sarama.ErrUnknownMemberId), errors.Is(err, sarama.ErrIllegalGeneration), errors.Is(err, sarama.ErrRebalanceInProgress):
		return errors.New("a member has joined the group")
	case errors.Is(err, sarama.ErrGroupAuthorizationFailed):
		return fmt.Errorf("the Kafka principal lacks Read on group %q", group)
	case errors.Is(err, sarama.ErrTopicAuthorizationFailed):
		return errors.New("the Kafka principal lacks Read on topic " + tp.Topic)
	case errors.As(err, &unsent{}):
		return errors.New(wire.InWords(errors.Unwrap(err)))
	// A coordinator that has written a commit, and cannot replicate it in time, calls itself unavailable.
	case wire.Unreached(err), errors.Is(err, wire.ErrLeftOut), errors.Is(err, sarama.ErrRequestTimedOut), errors.Is(err, sarama.ErrConsumerCoordinatorNotAvailable):
		return fmt.Errorf("%w, so check the group's lag: %s", errInDoubt, wire.InWords(err))
	default:
		return errors.New(wire.InWords(err))
	}
}
