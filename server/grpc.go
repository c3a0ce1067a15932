package server

import (
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// Callers ping to keep a long wait alive through proxies. By default gRPC hangs up on those
// that ping more often than every five minutes.
var pingPolicy = keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}

// An answer that its caller never reads is freed only with its connection, so connections are
// retired, with time for the longest call to end. That also spreads callers over new replicas.
var connectionLife = keepalive.ServerParameters{MaxConnectionAge: 10 * time.Minute, MaxConnectionAgeGrace: writeTimeout}

func newGRPCServer(checks *health.Server, in interceptor, options ...grpc.ServerOption) *grpc.Server {
	s := grpc.NewServer(append(options,
		grpc.MaxRecvMsgSize(maxRequestBytes),
		grpc.MaxHeaderListSize(maxRequestBytes),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.KeepaliveEnforcementPolicy(pingPolicy),
		grpc.KeepaliveParams(connectionLife),
		grpc.UnaryInterceptor(in.unary),
		grpc.StreamInterceptor(in.stream),
	)...)
	healthpb.RegisterHealthServer(s, checks)
	checks.SetServingStatus(lagv1.LagService_ServiceDesc.ServiceName, healthpb.HealthCheckResponse_SERVING)
	reflection.Register(s)
	return s
}
