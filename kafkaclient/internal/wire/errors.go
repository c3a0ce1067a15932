package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/kafkaclient/security"
	"github.com/lagquery/lagquery/service/lag"
)

var ErrLeftOut = errors.New("its response left out what was asked for")

// Check turns a Kafka error code into an error. Sarama's ErrNoError is itself a non-nil error.
func Check(code sarama.KError) error {
	if code == sarama.ErrNoError {
		return nil
	}
	return code
}

// CheckCode is Check for a code that kmsg decoded.
func CheckCode(code int16) error { return Check(sarama.KError(code)) }

// passing are the error codes that go away once leaders and coordinators have settled.
var passing = []sarama.KError{
	sarama.ErrUnknownTopicOrPartition, sarama.ErrLeaderNotAvailable, sarama.ErrNotLeaderForPartition,
	sarama.ErrRequestTimedOut, sarama.ErrBrokerNotAvailable, sarama.ErrReplicaNotAvailable,
	sarama.ErrNetworkException, sarama.ErrOffsetsLoadInProgress, sarama.ErrConsumerCoordinatorNotAvailable,
	sarama.ErrNotCoordinatorForConsumer, sarama.ErrKafkaStorageError, sarama.ErrFencedLeaderEpoch,
	sarama.ErrUnknownLeaderEpoch, sarama.ErrOffsetNotAvailable, sarama.ErrUnstableOffsetCommit,
	sarama.ErrUnknownTopicID,
}

func Retriable(err error) bool {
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

// BackOff waits after a failed attempt, counted from 0, and reports whether to try again.
func BackOff(ctx context.Context, attempt int) bool {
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

// InWords says what went wrong without Go's or sarama's framing.
func InWords(err error) string {
	if _, framed := errors.AsType[*brokerError](err); framed {
		return err.Error()
	}
	_, ignored := errors.AsType[ignoredHandshake](err)
	switch {
	case ignored:
		return "no answer in time to the TLS handshake: " + security.PlaintextAdvice
	case TimedOut(err):
		return "no answer in time"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET):
		return "it closed the connection (does that port need TLS or SASL?)"
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err.Error()
	}
	return strings.TrimPrefix(err.Error(), "kafka server: ")
}

// Unreached reports whether the broker gave no response at all.
func Unreached(err error) bool {
	_, failed := errors.AsType[*brokerError](err)
	return failed
}

// brokerError is a failure to exchange a request with a broker.
type brokerError struct {
	address string
	cause   error
}

func (e *brokerError) Error() string {
	return fmt.Sprintf("broker %s: %s", e.address, InWords(e.cause))
}

func (e *brokerError) Unwrap() error { return e.cause }

// ignoredHandshake is a timeout on a port that takes connections, and says nothing to TLS.
type ignoredHandshake struct{ error }

func (e ignoredHandshake) Unwrap() error { return e.error }

// TimedOut reports whether we gave up waiting, so that the broker may still be at work.
func TimedOut(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded)
}
