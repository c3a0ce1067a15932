package kafkaclient

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/IBM/sarama"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/kafkaclient/security"
	"github.com/lagquery/lagquery/service/lag"
)

var errLeftOut = errors.New("its response left out what was asked for")

// check turns a Kafka error code into an error. Sarama's ErrNoError is itself a non-nil error.
func check(code sarama.KError) error {
	if code == sarama.ErrNoError {
		return nil
	}
	return code
}

// passing are the error codes that go away once leaders and coordinators have settled.
var passing = []sarama.KError{
	sarama.ErrUnknownTopicOrPartition, sarama.ErrLeaderNotAvailable, sarama.ErrNotLeaderForPartition,
	sarama.ErrRequestTimedOut, sarama.ErrBrokerNotAvailable, sarama.ErrReplicaNotAvailable,
	sarama.ErrNetworkException, sarama.ErrOffsetsLoadInProgress, sarama.ErrConsumerCoordinatorNotAvailable,
	sarama.ErrNotCoordinatorForConsumer, sarama.ErrKafkaStorageError, sarama.ErrFencedLeaderEpoch,
	sarama.ErrUnknownLeaderEpoch, sarama.ErrOffsetNotAvailable, sarama.ErrUnstableOffsetCommit,
	sarama.ErrUnknownTopicID,
}

func retriable(err error) bool {
	if code, ok := errors.AsType[sarama.KError](err); ok {
		return slices.Contains(passing, code)
	}
	_, final := errors.AsType[*lag.Error](err)
	return !final && !security.Refused(err)
}

// pauses come before each retry. The first are short, as a move is usually over when it is reported.
var pauses = []time.Duration{
	5 * time.Millisecond, 40 * time.Millisecond, 100 * time.Millisecond,
	200 * time.Millisecond, 400 * time.Millisecond, 750 * time.Millisecond,
}

// backOff waits after a failed attempt, counted from 0, and reports whether to try again.
func backOff(ctx context.Context, attempt int) bool {
	if attempt >= len(pauses) {
		return false
	}
	select {
	case <-time.After(pauses[attempt]):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// inWords says what went wrong without Go's or sarama's framing.
func inWords(err error) string {
	if _, framed := errors.AsType[*brokerError](err); framed {
		return err.Error()
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
		return "no answer in time"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET):
		return "it closed the connection (does that port need TLS or SASL?)"
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err.Error()
	}
	return strings.TrimPrefix(err.Error(), "kafka server: ")
}

// groupError classifies a failure to read a group as a whole.
func groupError(group string, err error) error {
	if _, classified := errors.AsType[*lag.Error](err); classified {
		return err
	}
	switch {
	case errors.Is(err, sarama.ErrGroupAuthorizationFailed):
		return lag.Errorf(lag.ACLMissing, "the service's Kafka principal lacks Describe on group %q", group)
	case errors.Is(err, sarama.ErrTopicAuthorizationFailed):
		return lag.Errorf(lag.ACLMissing,
			"the service's Kafka principal lacks Describe on a topic of group %q: grant it, or name the others in topics", group)
	default:
		return clusterError(err)
	}
}

// clusterError classifies a failure to get any answer from Kafka.
func clusterError(err error) error {
	if security.Refused(err) || errors.Is(err, sarama.ErrSASLAuthenticationFailed) {
		return lag.Errorf(lag.KafkaAuthFailed, "cannot authenticate with Kafka: %s", inWords(err))
	}
	return lag.Errorf(lag.KafkaUnavailable, "cannot read from Kafka: %s", inWords(err))
}

// faultOf classifies a failure to read a topic or one of its partitions.
func faultOf(topic string, err error) lag.Fault {
	if errors.Is(err, sarama.ErrTopicAuthorizationFailed) {
		return lag.Fault{
			Status: lagv1.PartitionStatus_PARTITION_STATUS_DENIED,
			Detail: "the service's Kafka principal lacks Describe on topic " + topic,
		}
	}
	return lag.Fault{Status: lagv1.PartitionStatus_PARTITION_STATUS_UNAVAILABLE, Detail: inWords(err)}
}

var deleted = lag.Fault{Status: lagv1.PartitionStatus_PARTITION_STATUS_DELETED, Detail: "the partition no longer exists"}

// unreached reports whether the broker gave no response at all.
func unreached(err error) bool {
	_, failed := errors.AsType[*brokerError](err)
	return failed
}
