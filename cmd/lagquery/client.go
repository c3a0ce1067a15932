package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/settings"
)

// client is what the commands ask: a server, or the service in this process.
type client interface {
	GetGroupLag(context.Context, *lagv1.GetGroupLagRequest) (*lagv1.GroupLag, error)
	WatchGroupLag(*lagv1.WatchGroupLagRequest, lagv1.LagService_WatchGroupLagServer) error
	EstimateCatchUp(context.Context, *lagv1.EstimateCatchUpRequest) (*lagv1.EstimateCatchUpResponse, error)
	ExplainStall(context.Context, *lagv1.ExplainStallRequest) (*lagv1.ExplainStallResponse, error)
	GetLagHistory(context.Context, *lagv1.GetLagHistoryRequest) (*lagv1.GetLagHistoryResponse, error)
	RecommendConsumers(context.Context, *lagv1.RecommendConsumersRequest) (*lagv1.RecommendConsumersResponse, error)
	CheckCaughtUp(context.Context, *lagv1.CheckCaughtUpRequest) (*lagv1.CheckCaughtUpResponse, error)
	CheckGroupsCaughtUp(context.Context, *lagv1.CheckGroupsCaughtUpRequest) (*lagv1.CheckGroupsCaughtUpResponse, error)
	ListGroups(context.Context, *lagv1.ListGroupsRequest) (*lagv1.ListGroupsResponse, error)
	ResetOffsets(context.Context, *lagv1.ResetOffsetsRequest) (*lagv1.ResetOffsetsResponse, error)
}

func connect(flags *pflag.FlagSet, stderr io.Writer) (c client, closeClient func(), err error) {
	to, err := settings.LoadDestination(flags)
	printWarnings(stderr, to.Warnings)
	if err != nil {
		return nil, nil, err
	}
	if to.Server != nil {
		return dialServer(*to.Server)
	}
	return newService(to.Direct, nil)
}

func dialServer(server settings.Server) (client, func(), error) {
	r := remote{address: server.Address, token: server.Token}
	conn, err := grpc.NewClient("dns:///"+server.Address, dialOptions(server.Transport, r.intercept)...)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", server.Origin, err)
	}
	r.api, r.offsets = lagv1.NewLagServiceClient(conn), lagv1.NewOffsetServiceClient(conn)
	return r, func() { _ = conn.Close() }, nil
}

func dialOptions(transport credentials.TransportCredentials, intercept grpc.UnaryClientInterceptor) []grpc.DialOption {
	reconnect := backoff.DefaultConfig
	reconnect.MaxDelay = 2 * time.Second // the default grows to two minutes, long after a restart is over
	return []grpc.DialOption{
		grpc.WithTransportCredentials(transport),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 5 * time.Second}),
		// Pings find a server that vanished during a long wait.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 15 * time.Second, Timeout: 10 * time.Second}),
		grpc.WithDisableServiceConfig(),
		grpc.WithUnaryInterceptor(intercept),
	}
}

// remote is a server, reached over gRPC.
type remote struct {
	api     lagv1.LagServiceClient
	offsets lagv1.OffsetServiceClient
	address string
	// token is nil if there is none.
	token func() string
}

func (r remote) intercept(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	return explainUnreachable(invoke(r.authorize(ctx), method, req, reply, conn, opts...), r.address)
}

func (r remote) authorize(ctx context.Context) context.Context {
	if r.token == nil {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+r.token())
}

func (r remote) GetGroupLag(ctx context.Context, req *lagv1.GetGroupLagRequest) (*lagv1.GroupLag, error) {
	return r.api.GetGroupLag(ctx, req)
}

func (r remote) EstimateCatchUp(ctx context.Context, req *lagv1.EstimateCatchUpRequest) (*lagv1.EstimateCatchUpResponse, error) {
	return r.api.EstimateCatchUp(ctx, req)
}

func (r remote) ExplainStall(ctx context.Context, req *lagv1.ExplainStallRequest) (*lagv1.ExplainStallResponse, error) {
	return r.api.ExplainStall(ctx, req)
}

func (r remote) GetLagHistory(ctx context.Context, req *lagv1.GetLagHistoryRequest) (*lagv1.GetLagHistoryResponse, error) {
	return r.api.GetLagHistory(ctx, req)
}

func (r remote) RecommendConsumers(ctx context.Context, req *lagv1.RecommendConsumersRequest) (*lagv1.RecommendConsumersResponse, error) {
	return r.api.RecommendConsumers(ctx, req)
}

func (r remote) CheckCaughtUp(ctx context.Context, req *lagv1.CheckCaughtUpRequest) (*lagv1.CheckCaughtUpResponse, error) {
	return r.api.CheckCaughtUp(ctx, req)
}

func (r remote) CheckGroupsCaughtUp(ctx context.Context, req *lagv1.CheckGroupsCaughtUpRequest) (*lagv1.CheckGroupsCaughtUpResponse, error) {
	return r.api.CheckGroupsCaughtUp(ctx, req)
}

func (r remote) ListGroups(ctx context.Context, req *lagv1.ListGroupsRequest) (*lagv1.ListGroupsResponse, error) {
	return r.api.ListGroups(ctx, req)
}

func (r remote) ResetOffsets(ctx context.Context, req *lagv1.ResetOffsetsRequest) (*lagv1.ResetOffsetsResponse, error) {
	return r.offsets.ResetOffsets(ctx, req)
}
