package server

import (
	"math"
	"net/http"
	"strconv"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// httpStatusOf turns a gate's no into a 412, so that curl --fail is a gate. A gate is a call that can be asked softly.
func httpStatusOf(request, answer proto.Message) int {
	asked, isGate := request.(interface{ GetSoft() bool })
	verdict, hasVerdict := answer.(interface{ GetCaughtUp() bool })
	if isGate && hasVerdict && !verdict.GetCaughtUp() && !asked.GetSoft() {
		return http.StatusPreconditionFailed
	}
	return http.StatusOK
}

// setRetryAfter follows the error's RetryInfo, and asks for a second if a limit has none.
func setRetryAfter(w http.ResponseWriter, err error) {
	refusal := status.Convert(err)
	var delay time.Duration
	if refusal.Code() == codes.ResourceExhausted {
		delay = time.Second
	}
	for _, detail := range refusal.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			delay = max(delay, info.GetRetryDelay().AsDuration())
		}
	}
	if delay > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(delay.Seconds()))))
	}
}

// challenger names the scheme in a 401, where the gateway would put the error's message.
type challenger struct{ http.ResponseWriter }

func (c challenger) WriteHeader(httpStatus int) {
	if httpStatus == http.StatusUnauthorized {
		c.Header().Set("WWW-Authenticate", `Bearer realm="lagquery"`)
	}
	c.ResponseWriter.WriteHeader(httpStatus)
}
