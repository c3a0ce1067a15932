package main

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

const (
	serverKey       = "server"
	tokenFileKey    = "token_file"
	defaultGRPCAddr = "127.0.0.1:50051"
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

func addClientFlags(flags *pflag.FlagSet) {
	flags.String(serverKey, defaultGRPCAddr, "gRPC `host:port` of a lagquery server")
	addCredentialFlags(flags)
	flags.StringSlice(brokersKey, nil, "ask these Kafka brokers, as `host:port,...`, with no server")
	flags.String(flagName(propertiesKey), "", "ask the cluster in this Kafka client properties `file`, with no server")
	flags.String(configKey, "", "ask the clusters in this settings `file`, with no server")
	for _, o := range options {
		if o.aboutKafka {
			o.usage = "with no server: " + o.usage
			o.addFlag(flags)
		}
	}
}

func connect(flags *pflag.FlagSet) (c client, closeClient func(), err error) {
	from, err := bindSources(flags)
	if err != nil {
		return nil, nil, err
	}
	direct, err := from.asksKafkaDirectly()
	if err != nil {
		return nil, nil, err
	}
	if !direct {
		return from.dialServer()
	}
	s, err := loadSettings(flags)
	if err != nil {
		return nil, nil, err
	}
	if from.replacesClusters() {
		s.Clusters[0].AllowReset = true // it is the operator's own connection, which Kafka's ACLs govern
	}
	return newService(s)
}

// asksKafkaDirectly lets a flag for one way beat a variable for the other.
func (from sources) asksKafkaDirectly() (bool, error) {
	given, flagged := from.values.IsSet, from.flagged
	if flagged(serverKey) || flagged(brokersKey) || flagged(propertiesKey) || flagged(configKey) {
		given = flagged
	}
	for _, key := range []string{brokersKey, propertiesKey, configKey} {
		switch {
		case !given(key):
		case given(serverKey):
			return false, fmt.Errorf("%s and %s are both set: ask either a server or Kafka itself", from.origin(serverKey), from.origin(key))
		default:
			return true, from.refuseServerFlags(key)
		}
	}
	for _, o := range options {
		if from.flags.Changed(flagName(o.key)) {
			return false, fmt.Errorf("%s needs --brokers or --config: a server has its own setting", from.origin(o.key))
		}
	}
	return false, nil
}

func (from sources) refuseServerFlags(directKey string) error {
	for _, key := range serverOnlyKeys {
		if from.flags.Changed(flagName(key)) {
			return fmt.Errorf("%s is for a server, and %s asks Kafka itself", from.origin(key), from.origin(directKey))
		}
	}
	return nil
}

func (from sources) dialServer() (client, func(), error) {
	address, err := parseAddress(from.values.GetString(serverKey))
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %q is not an address: write the gRPC port's host:port, such as %s",
			from.origin(serverKey), from.values.GetString(serverKey), defaultGRPCAddr)
	}
	transport, token, err := from.serverCredentials(address)
	if err != nil {
		return nil, nil, err
	}
	r := remote{address: address, token: token}
	conn, err := grpc.NewClient("dns:///"+address, dialOptions(transport, r.intercept)...)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", from.origin(serverKey), err)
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
	api            lagv1.LagServiceClient
	offsets        lagv1.OffsetServiceClient
	address, token string
}

func (r remote) intercept(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	return explainUnreachable(invoke(r.authorize(ctx), method, req, reply, conn, opts...), r.address)
}

func (r remote) authorize(ctx context.Context) context.Context {
	if r.token == "" {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+r.token)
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
