package server

import (
	"context"
	"math"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/test/bufconn"

	"github.com/lagquery/lagquery/internal/authz"
)

// A call on the pipe is made as the caller in its context: the one that admitHTTP found, or one
// that an adapter sets with authz.With. A token in its outgoing metadata comes before either.
//
// The caller crosses as metadata, which only the pipe's own gRPC server reads.
const (
	callerKey   = "lagquery-caller-bin" // the name, and then the role
	clustersKey = "lagquery-clusters-bin"
	groupsKey   = "lagquery-groups-bin"
)

func dialPipe(pipe *bufconn.Listener) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///gateway",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return pipe.DialContext(ctx) }),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		// The default of 4 MiB would turn the answer for a large group into a 429.
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithChainUnaryInterceptor(applyParameters, sendCaller),
	)
}

// sendCaller writes the metadata afresh, so nothing that came from a header can pose as a caller.
func sendCaller(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	sent := metadata.MD{requestIDKey: {requestID(ctx)}}
	given, _ := metadata.FromOutgoingContext(ctx)
	if token := given[authorizationKey]; len(token) > 0 {
		sent[authorizationKey] = token
	} else if caller, found := authz.Lookup(ctx); found {
		sent[callerKey], sent[clustersKey], sent[groupsKey] = []string{caller.Name, string(caller.Role)}, caller.Clusters, caller.Groups
	}
	return invoke(metadata.NewOutgoingContext(ctx, sent), method, req, reply, conn, opts...)
}

func (g *guard) callerOnPipe(ctx context.Context) (authz.Caller, error) {
	asserted := metadata.ValueFromIncomingContext(ctx, callerKey)
	if len(asserted) != 2 {
		return g.callerOnPort(ctx)
	}
	return authz.Caller{
		Name: asserted[0], Role: authz.Role(asserted[1]),
		Clusters: metadata.ValueFromIncomingContext(ctx, clustersKey),
		Groups:   metadata.ValueFromIncomingContext(ctx, groupsKey),
	}, nil
}
