package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/lagquery/lagquery/cmd/lagquery/terminal"
	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// shortestInterval is the API's limit. A server that is polled cannot enforce it.
const shortestInterval = 250 * time.Millisecond

// watchLag runs until it is interrupted, which is a success. Once it has had an answer, it outlasts a server's restart.
func watchLag(ctx context.Context, c client, request *lagv1.GetGroupLagRequest, interval time.Duration, out output) error {
	if interval < shortestInterval {
		return fmt.Errorf("--interval must be %s at least, and is %s", shortestInterval, interval)
	}
	out.flags = nil // a note would not fit the frame, or its one line
	answered, noted := false, ""
	sink := lagSink{ctx: ctx, show: func(answer *lagv1.GroupLag) error {
		answered, noted = true, ""
		if err := out.write(answer, func(s terminal.Screen) { s.LiveLag(request, answer) }); err != nil {
			return runFailure{err}
		}
		return nil
	}}
	for {
		err := c.WatchGroupLag(watchRequest(request, interval), sink)
		if status.Code(err) == codes.Unimplemented {
			err = pollLag(c, request, interval, sink)
		}
		if ctx.Err() != nil {
			return nil
		}
		if _, unwritten := errors.AsType[runFailure](err); unwritten {
			return err
		}
		if isMistake(err) || !answered && reasonOf(err) != string(lag.KafkaUnavailable) {
			return callFailed(err, exitFailure)
		}
		if note := status.Convert(err).Message(); note != noted {
			noted = note
			terminal.Detect(out.stderr).LiveLagLost(note)
		}
		if !pause(ctx, retryPause) {
			return nil
		}
	}
}

func watchRequest(once *lagv1.GetGroupLagRequest, interval time.Duration) *lagv1.WatchGroupLagRequest {
	return &lagv1.WatchGroupLagRequest{
		Cluster: once.GetCluster(), Group: once.GetGroup(), Topics: once.GetTopics(), ExcludeTopics: once.GetExcludeTopics(),
		OffsetsOnly: once.GetOffsetsOnly(), Limit: once.GetLimit(), MaxAge: once.GetMaxAge(), Interval: durationpb.New(interval),
	}
}

// pollLag stands in for the stream, on a server from before it.
func pollLag(c client, request *lagv1.GetGroupLagRequest, interval time.Duration, sink lagSink) error {
	for {
		next := time.Now().Add(interval)
		ctx, cancel := context.WithTimeout(sink.ctx, answerTime)
		answer, err := c.GetGroupLag(ctx, request)
		if cancel(); err == nil {
			err = sink.Send(answer)
		}
		if err != nil || !pause(sink.ctx, time.Until(next)) {
			return err
		}
	}
}

// lagSink takes a stream's answers, from the service in this process or from a server.
type lagSink struct {
	grpc.ServerStream
	ctx  context.Context
	show func(*lagv1.GroupLag) error
}

func (s lagSink) Context() context.Context          { return s.ctx }
func (s lagSink) Send(answer *lagv1.GroupLag) error { return s.show(answer) }

// WatchGroupLag opens the stream again if its token expires and the file has another by then.
func (r remote) WatchGroupLag(request *lagv1.WatchGroupLagRequest, to lagv1.LagService_WatchGroupLagServer) error {
	for r.token != nil {
		used := r.token()
		if err := r.relayLag(request, to); status.Code(err) != codes.Unauthenticated || r.token() == used {
			return err
		}
	}
	return r.relayLag(request, to)
}

func (r remote) relayLag(request *lagv1.WatchGroupLagRequest, to lagv1.LagService_WatchGroupLagServer) error {
	ctx, cancel := context.WithCancel(r.authorize(to.Context()))
	defer cancel()
	stream, err := r.api.WatchGroupLag(ctx, request)
	for err == nil {
		var answer *lagv1.GroupLag
		if answer, err = stream.Recv(); err == nil {
			err = to.Send(answer)
		}
	}
	if errors.Is(err, io.EOF) {
		return status.Error(codes.Unavailable, "the server ended the stream")
	}
	return explainUnreachable(err, r.address)
}
