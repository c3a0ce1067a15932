package server

import (
	"context"
	"reflect"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/lagquery/lagquery/internal/authz"
)

// direct is the gRPC connection of the gateway and the adapters. It runs a call through the same
// interceptors as the port, but on the caller's goroutine and without encoding it.
//
// A call is made as the caller in its context: the one that admitHTTP found, or one that an
// adapter sets with authz.With. A token in its outgoing metadata comes before either.
type direct struct {
	methods   map[string]directMethod
	intercept grpc.UnaryServerInterceptor
}

type directMethod struct {
	service any
	handle  grpc.MethodHandler
}

func newDirect(g *guard) *direct {
	return &direct{methods: map[string]directMethod{}, intercept: interceptCalls(entrance{g, g.callerInProcess})}
}

// RegisterService makes direct a grpc.ServiceRegistrar.
func (d *direct) RegisterService(description *grpc.ServiceDesc, service any) {
	for _, method := range description.Methods {
		d.methods["/"+description.ServiceName+"/"+method.MethodName] = directMethod{service, method.Handler}
	}
}

func (d *direct) Invoke(ctx context.Context, name string, request, reply any, _ ...grpc.CallOption) error {
	method, found := d.methods[name]
	if !found {
		return status.Errorf(codes.NotFound, "there is no call %s", name)
	}
	if err := applyParameters(ctx, request.(proto.Message)); err != nil {
		return err
	}
	answer, err := method.handle(method.service, ctx, func(into any) error { share(into, request); return nil }, d.intercept)
	if err != nil {
		return status.Convert(err).Err() // as it would have come over the wire
	}
	share(reply, answer)
	return nil
}

func (*direct) NewStream(_ context.Context, _ *grpc.StreamDesc, name string, _ ...grpc.CallOption) (grpc.ClientStream, error) {
	return nil, status.Errorf(codes.NotFound, "there is no streaming call %s", name)
}

// share gives a new message the fields of another of its type, without copying what they hold.
func share(to, from any) { reflect.ValueOf(to).Elem().Set(reflect.ValueOf(from).Elem()) }

func (g *guard) callerInProcess(ctx context.Context) (authz.Caller, error) {
	given, _ := metadata.FromOutgoingContext(ctx)
	if caller, found := authz.Lookup(ctx); found && len(given[authorizationKey]) == 0 {
		return caller, nil
	}
	return g.callers.Identify(authz.Credentials{Authorization: given[authorizationKey]})
}
