package server

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// direct is the gRPC connection of the HTTP API and the adapters. It runs a call through the same
// interceptor as the port, but without encoding it. callerInProcess says whose call it is.
type direct struct {
	in      interceptor
	methods map[string]directMethod
}

// directMethod has one of the two handlers.
type directMethod struct {
	service any
	unary   grpc.MethodHandler
	stream  grpc.StreamHandler
}

func newDirect(g *guard) *direct {
	return &direct{in: interceptor{g, g.callerInProcess}, methods: map[string]directMethod{}}
}

// RegisterService makes direct a grpc.ServiceRegistrar.
func (d *direct) RegisterService(description *grpc.ServiceDesc, service any) {
	prefix := "/" + description.ServiceName + "/"
	for _, method := range description.Methods {
		d.methods[prefix+method.MethodName] = directMethod{service: service, unary: method.Handler}
	}
	for _, method := range description.Streams {
		d.methods[prefix+method.StreamName] = directMethod{service: service, stream: method.Handler}
	}
}

// Invoke runs on the caller's goroutine.
func (d *direct) Invoke(ctx context.Context, name string, request, reply any, _ ...grpc.CallOption) error {
	answer, err := d.call(ctx, name, request)
	if err == nil {
		share(reply, answer)
	}
	return err
}

// call returns the service's own answer, which must not be changed.
func (d *direct) call(ctx context.Context, name string, request any) (proto.Message, error) {
	method := d.methods[name]
	if method.unary == nil {
		return nil, status.Errorf(codes.NotFound, "there is no call %s", name)
	}
	answer, err := method.unary(method.service, ctx, func(into any) error { share(into, request); return nil }, d.in.unary)
	if err != nil {
		return nil, status.Convert(err).Err() // as it would have come over the wire
	}
	return answer.(proto.Message), nil
}

// NewStream is for calls with one request and many answers. The call begins when the request is sent.
func (d *direct) NewStream(ctx context.Context, _ *grpc.StreamDesc, name string, _ ...grpc.CallOption) (grpc.ClientStream, error) {
	return d.open(ctx, name)
}

func (d *direct) open(ctx context.Context, name string) (*directStream, error) {
	method := d.methods[name]
	if method.stream == nil {
		return nil, status.Errorf(codes.NotFound, "there is no streaming call %s", name)
	}
	return newDirectStream(ctx, func(stream grpc.ServerStream) error {
		return d.in.stream(method.service, stream, &grpc.StreamServerInfo{FullMethod: name, IsServerStream: true}, method.stream)
	}), nil
}

// share gives a new message the fields of another of its kind, without copying what they hold.
// Copying the struct would race with a port that is encoding the same answer.
func share(to, from any) {
	target, source := to.(proto.Message).ProtoReflect(), from.(proto.Message).ProtoReflect()
	if target.Type() != source.Type() { // one is a dynamic message, whose lists are of another kind
		proto.Merge(target.Interface(), source.Interface())
		return
	}
	source.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		target.Set(field, value)
		return true
	})
}
