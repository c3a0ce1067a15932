package server

import (
	"cmp"
	"context"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// directStream is the caller's end of a streaming call in this process.
type directStream struct {
	ctx    context.Context
	handle func(grpc.ServerStream) error
	// answers has no buffer, so that none grows stale behind a slow reader.
	answers chan proto.Message
	// ended is done once the call has returned. Its cause is the call's error, or io.EOF.
	ended context.Context
	end   context.CancelCauseFunc
}

func newDirectStream(ctx context.Context, handle func(grpc.ServerStream) error) *directStream {
	s := &directStream{ctx: ctx, handle: handle, answers: make(chan proto.Message)}
	s.ended, s.end = context.WithCancelCause(context.Background())
	return s
}

func (s *directStream) start(request proto.Message) {
	go func() {
		err := s.handle(&directServerStream{s.ctx, request, s.answers})
		s.end(cmp.Or(status.Convert(err).Err(), io.EOF))
	}()
}

func (s *directStream) SendMsg(request any) error {
	s.start(request.(proto.Message))
	return nil
}

func (s *directStream) RecvMsg(into any) error {
	select {
	case answer := <-s.answers:
		share(into, answer)
		return nil
	case <-s.ended.Done():
		return context.Cause(s.ended)
	}
}

func (s *directStream) Context() context.Context   { return s.ctx }
func (*directStream) CloseSend() error             { return nil }
func (*directStream) Header() (metadata.MD, error) { return nil, nil }
func (*directStream) Trailer() metadata.MD         { return nil }

// directServerStream is the service's end.
type directServerStream struct {
	ctx     context.Context
	request proto.Message
	answers chan<- proto.Message
}

func (s *directServerStream) RecvMsg(into any) error {
	if s.request == nil {
		return io.EOF
	}
	share(into, s.request)
	s.request = nil
	return nil
}

func (s *directServerStream) SendMsg(answer any) error {
	select {
	case s.answers <- answer.(proto.Message):
		return nil
	case <-s.ctx.Done():
		return statusOf(s.ctx)
	}
}

func (s *directServerStream) Context() context.Context   { return s.ctx }
func (*directServerStream) SetHeader(metadata.MD) error  { return nil }
func (*directServerStream) SendHeader(metadata.MD) error { return nil }
func (*directServerStream) SetTrailer(metadata.MD)       {}

func statusOf(ended context.Context) error { return status.FromContextError(ended.Err()).Err() }
