package server

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"github.com/lagquery/lagquery/internal/authz"
)

var errShuttingDown = &failure{code: codes.Unavailable, reason: "SHUTTING_DOWN", message: "the server is shutting down"}

// supervise runs a stream until the server stops, or the credentials that opened it no longer would.
func (g *guard) supervise(ctx context.Context, who identity, stream grpc.ServerStream, handle func(grpc.ServerStream) error) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	confirm := func() {
		if err := g.confirm(ctx, who); err != nil {
			end(err)
		}
	}
	defer context.AfterFunc(g.stopping, func() { end(errShuttingDown) })()
	repeat(ctx, authz.RereadInterval, confirm)
	if direct, ok := stream.(*directServerStream); ok {
		direct.ctx = ctx // so that a send to a reader who has stopped ends too
	}
	err := handle(supervisedStream{stream, ctx, confirm})
	if g.stopping.Err() != nil { // the service may have heard of it first
		end(errShuttingDown)
	}
	if reason, ours := errors.AsType[*failure](context.Cause(ctx)); ours {
		return reason
	}
	return err
}

// repeat keeps no goroutine between turns, as there may be thousands of streams.
func repeat(ctx context.Context, period time.Duration, step func()) {
	time.AfterFunc(period, func() {
		if ctx.Err() == nil {
			step()
			repeat(ctx, period, step)
		}
	})
}

// supervisedStream sends nothing that a new call with the same credentials would be refused.
type supervisedStream struct {
	grpc.ServerStream
	ctx     context.Context
	confirm func()
}

func (s supervisedStream) Context() context.Context { return s.ctx }

func (s supervisedStream) SendMsg(answer any) error {
	if s.confirm(); s.ctx.Err() != nil {
		return statusOf(s.ctx)
	}
	return s.ServerStream.SendMsg(answer)
}
