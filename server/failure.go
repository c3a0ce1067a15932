package server

import (
	"fmt"
	"strconv"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/durationpb"
)

const (
	errorDomain = "lagquery"
	// maxQuotedBytes keeps a caller's text from filling an error or the log.
	maxQuotedBytes = 100
)

// failure is an error of the server's own, in the same form as those of the service.
type failure struct {
	code    codes.Code
	reason  string
	message string
	// field names the parameter at fault, if there is one.
	field string
	// httpStatus, if set, replaces the status that the code maps to.
	httpStatus int
	// retryAfter, if set, is when the same call may succeed.
	retryAfter time.Duration
}

func (f *failure) Error() string { return f.message }

// GRPCStatus is how gRPC and the gateway read the code and details.
func (f *failure) GRPCStatus() *status.Status {
	info := &errdetails.ErrorInfo{Domain: errorDomain, Reason: f.reason}
	if f.field != "" {
		info.Metadata = map[string]string{"field": f.field}
	}
	details := []protoadapt.MessageV1{info}
	if f.retryAfter > 0 {
		details = append(details, &errdetails.RetryInfo{RetryDelay: durationpb.New(f.retryAfter)})
	}
	plain := status.New(f.code, f.message)
	if detailed, err := plain.WithDetails(details...); err == nil {
		return detailed
	}
	return plain
}

func badParameter(name, format string, args ...any) *failure {
	quoted := quote(name)
	return &failure{
		code:    codes.InvalidArgument,
		reason:  "INVALID_ARGUMENT",
		message: "parameter " + quoted + " " + fmt.Sprintf(format, args...),
		field:   quoted[1 : len(quoted)-1],
	}
}

// quote makes a caller's text short, printable and valid UTF-8, which a status must be.
func quote(text string) string {
	if len(text) > maxQuotedBytes {
		text = text[:maxQuotedBytes] + "..."
	}
	return strconv.Quote(text)
}
