package server

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/recovery"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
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

func newGRPCServer(checks *health.Server, in entrance, options ...grpc.ServerOption) *grpc.Server {
	onPanic := recovery.WithRecoveryHandlerContext(reportPanic(in.log))
	s := grpc.NewServer(append(options,
		grpc.MaxRecvMsgSize(maxRequestBytes),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.KeepaliveEnforcementPolicy(pingPolicy),
		grpc.KeepaliveParams(connectionLife),
		grpc.UnaryInterceptor(interceptCalls(in)),
		grpc.ChainStreamInterceptor(in.stream, recovery.StreamServerInterceptor(onPanic)),
	)...)
	healthpb.RegisterHealthServer(s, checks)
	checks.SetServingStatus(lagv1.LagService_ServiceDesc.ServiceName, healthpb.HealthCheckResponse_SERVING)
	reflection.Register(s)
	return s
}

// reportPanic keeps the panic's text in the log, since it may hold what a caller should not see.
func reportPanic(log *slog.Logger) recovery.RecoveryHandlerFuncContext {
	return func(ctx context.Context, cause any) error {
		log.ErrorContext(ctx, "panic in a call", "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
		return &failure{code: codes.Internal, reason: "INTERNAL", message: "internal error: the server's log has the cause"}
	}
}

// interceptCalls is what every call passes, however it came in.
func interceptCalls(in entrance) grpc.UnaryServerInterceptor {
	recovering := recovery.UnaryServerInterceptor(recovery.WithRecoveryHandlerContext(reportPanic(in.log)))
	return func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (reply any, err error) {
		ctx, cancel := context.WithTimeout(ctx, maxCallTime)
		defer cancel()
		err = in.call(ctx, info.FullMethod, func(ctx context.Context) error {
			reply, err = recovering(ctx, req, info, handler)
			return err
		})
		return reply, err
	}
}
