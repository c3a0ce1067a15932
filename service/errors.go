package service

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lagquery/lagquery/service/lag"
	"github.com/lagquery/lagquery/service/observe"
)

const errorDomain = "lagquery"

const (
	invalidArgument  lag.Reason = "INVALID_ARGUMENT"
	clusterNotFound  lag.Reason = "CLUSTER_NOT_FOUND"
	outOfScope       lag.Reason = "OUT_OF_SCOPE"
	adminRequired    lag.Reason = "ADMIN_REQUIRED"
	resetDisabled    lag.Reason = "RESET_DISABLED"
	groupActive      lag.Reason = "GROUP_ACTIVE"
	consumersUnknown lag.Reason = "CONSUMERS_UNKNOWN"
	tooManyWatched   lag.Reason = "TOO_MANY_WATCHED_GROUPS"
	shuttingDown     lag.Reason = "SHUTTING_DOWN"
)

var codeOf = map[lag.Reason]codes.Code{
	invalidArgument:           codes.InvalidArgument,
	clusterNotFound:           codes.NotFound,
	outOfScope:                codes.PermissionDenied,
	adminRequired:             codes.PermissionDenied,
	resetDisabled:             codes.FailedPrecondition,
	groupActive:               codes.FailedPrecondition,
	consumersUnknown:          codes.FailedPrecondition,
	shuttingDown:              codes.Unavailable,
	tooManyWatched:            codes.ResourceExhausted,
	lag.BudgetSpent:           codes.ResourceExhausted,
	lag.GroupNotFound:         codes.NotFound,
	lag.TopicNotFound:         codes.NotFound,
	lag.NotAConsumerGroup:     codes.FailedPrecondition,
	lag.ShareGroupUnsupported: codes.FailedPrecondition,
	lag.ACLMissing:            codes.PermissionDenied,
	lag.KafkaUnavailable:      codes.Unavailable,
	lag.KafkaAuthFailed:       codes.Unavailable,
}

// fieldError is a request field that cannot be accepted.
type fieldError struct{ field, problem string }

func (e *fieldError) Error() string { return e.field + " " + e.problem }

func invalid(field, format string, args ...any) error {
	return &fieldError{field, fmt.Sprintf(format, args...)}
}

// toStatus is the one place where errors become gRPC statuses.
func toStatus(err error) error {
	if bad, ok := errors.AsType[*fieldError](err); ok {
		return withReason(invalidArgument, bad.Error(), map[string]string{"field": bad.field})
	}
	if known, ok := errors.AsType[*lag.Error](err); ok {
		return withReason(known.Reason, known.Message, nil)
	}
	if errors.Is(err, observe.ErrFull) {
		return withReason(tooManyWatched, "too many groups, or scopes of this one, are being watched at once: retry shortly, or raise max_watched_groups", nil)
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return status.FromContextError(err).Err()
	}
	return status.Error(codes.Internal, err.Error())
}

func withReason(reason lag.Reason, message string, metadata map[string]string) error {
	plain := status.New(codeOf[reason], message)
	detailed, err := plain.WithDetails(&errdetails.ErrorInfo{Reason: string(reason), Domain: errorDomain, Metadata: metadata})
	if err != nil {
		return plain.Err()
	}
	return detailed.Err()
}

func hasReason(err error, reason lag.Reason) bool {
	known, ok := errors.AsType[*lag.Error](err)
	return ok && known.Reason == reason
}
