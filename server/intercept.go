package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"runtime/debug"
	"slices"
	"time"

	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/logging"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/lagquery/lagquery/internal/authz"
)

// openMethods need no caller. Every other RPC does.
var openMethods = map[string]bool{
	healthpb.Health_Check_FullMethodName: true,
	healthpb.Health_List_FullMethodName:  true,
	healthpb.Health_Watch_FullMethodName: true,
}

// interceptor is the one way in. The gRPC port and the direct connection each have one, and the
// two differ only in how they learn who is calling.
type interceptor struct {
	*guard
	identify func(context.Context) (identity, error)
}

func (in interceptor) unary(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (reply any, err error) {
	ctx, cancel := context.WithTimeout(ctx, maxCallTime)
	defer cancel()
	err = in.call(ctx, info.FullMethod, func(ctx context.Context, _ identity) error {
		reply, err = handler(ctx, req)
		return err
	})
	return reply, err
}

func (in interceptor) stream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	if openMethods[info.FullMethod] {
		return handler(service, stream) // a watcher of health must hear of the shutdown
	}
	return in.call(stream.Context(), info.FullMethod, func(ctx context.Context, who identity) error {
		return in.supervise(ctx, who, stream, func(stream grpc.ServerStream) error { return handler(service, stream) })
	})
}

// call gives a call of either kind its request id, its span, its caller, its place within the limits, its metrics and its log line.
func (in interceptor) call(ctx context.Context, method string, handle func(context.Context, identity) error) error {
	if openMethods[method] {
		return handle(authz.With(ctx, authz.Caller{}), identity{})
	}
	began := time.Now()
	if requestID(ctx) == "" {
		id := keepOrMakeID(metadata.ValueFromIncomingContext(ctx, requestIDKey))
		ctx = withRequestID(ctx, id)
		_ = grpc.SetHeader(ctx, metadata.MD{requestIDKey: {id}}) // fails for a direct call, or once the caller has gone
	}
	ctx, traced := in.traceCall(ctx, method)
	defer traced.End()

	who, err := in.identify(ctx)
	if err == nil {
		err = in.withinLimits(ctx, who.Caller, func(ctx context.Context) (err error) {
			defer in.reportPanic(ctx, &err)
			return handle(authz.With(ctx, who.Caller), who)
		})
	}
	if traced != nil {
		noteOutcome(trace.SpanFromContext(ctx), who.Name, err)
	}
	in.record(ctx, path.Base(method), who.Caller, time.Since(began), err)
	return err
}

// countedKey marks the context of a request that has its place, so that its own calls cannot be refused halfway.
type countedKey struct{}

func (g *guard) withinLimits(ctx context.Context, caller authz.Caller, handle func(context.Context) error) error {
	if ctx.Value(countedKey{}) == nil {
		budget, err := g.budgets.take(caller)
		if err != nil {
			return err
		}
		defer budget.release()
	}
	return handle(ctx)
}

// reportPanic keeps the panic's text in the log, since it may hold what a caller should not see.
func (g *guard) reportPanic(ctx context.Context, err *error) {
	if cause := recover(); cause != nil {
		g.log.ErrorContext(ctx, "panic in a call", "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
		*err = &failure{code: codes.Internal, reason: "INTERNAL", message: "internal error: the server's log has the cause"}
	}
}

func (g *guard) record(ctx context.Context, method string, caller authz.Caller, took time.Duration, err error) {
	code, level := status.Code(err), slog.LevelDebug
	g.metrics.CountCall(method, code)
	g.metrics.TimeCall(method, took)
	if code != codes.OK && !errors.Is(err, errShuttingDown) { // or every open stream would log a warning
		level = slog.Level(logging.DefaultServerCodeToLevel(code))
	}
	if !g.log.Enabled(ctx, level) {
		return
	}
	fields := slices.Concat([]any{"method", method, "code", code.String()}, caller.LogFields(), []any{"seconds", took.Seconds()})
	if from, found := peer.FromContext(ctx); found {
		fields = append(fields, "peer", from.Addr.String())
	}
	if err != nil {
		fields = append(fields, "error", status.Convert(err).Message())
	}
	g.log.Log(ctx, level, "finished call", fields...)
}
