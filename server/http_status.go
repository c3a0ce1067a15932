package server

import (
	"context"
	"math"
	"net/http"
	"strconv"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// setGateStatus turns a gate's no into a 412, so that curl --fail is a gate.
func setGateStatus(ctx context.Context, w http.ResponseWriter, response proto.Message) error {
	if gate, ok := response.(*lagv1.CheckCaughtUpResponse); ok && !gate.GetCaughtUp() && !askedSoftly(ctx) {
		w.WriteHeader(http.StatusPreconditionFailed)
	}
	return nil
}

func askedSoftly(ctx context.Context) bool {
	held, ok := ctx.Value(parametersKey{}).(*parameters)
	if !ok {
		return false
	}
	request, _ := held.request.(*lagv1.CheckCaughtUpRequest)
	return request.GetSoft()
}

// setRetryAfter follows the error's RetryInfo, and asks for a second if it has none.
func setRetryAfter(w http.ResponseWriter, err error) {
	refusal := status.Convert(err)
	if refusal.Code() != codes.ResourceExhausted {
		return
	}
	delay := time.Second
	for _, detail := range refusal.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			delay = max(delay, info.GetRetryDelay().AsDuration())
		}
	}
	w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(delay.Seconds()))))
}

// challenger names the scheme in a 401, where the gateway would put the error's message.
type challenger struct{ http.ResponseWriter }

func (c challenger) WriteHeader(httpStatus int) {
	if httpStatus == http.StatusUnauthorized {
		c.Header().Set("WWW-Authenticate", `Bearer realm="lagquery"`)
	}
	c.ResponseWriter.WriteHeader(httpStatus)
}
