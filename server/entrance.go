package server

import (
	"context"
	"log/slog"
	"path"
	"time"

	middleware "github.com/grpc-ecosystem/go-grpc-middleware/v2"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/logging"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/lagquery/lagquery/internal/authz"
)

const authorizationKey = "authorization"

// entrance is the first interceptor of a call on the gRPC port, or of a direct one.
// The two differ only in how they learn who is calling.
type entrance struct {
	*guard
	identify func(context.Context) (authz.Caller, error)
}

func (g *guard) callerOnPort(ctx context.Context) (authz.Caller, error) {
	given := authz.Credentials{Authorization: metadata.ValueFromIncomingContext(ctx, authorizationKey)}
	if from, found := peer.FromContext(ctx); found {
		if info, encrypted := from.AuthInfo.(credentials.TLSInfo); encrypted {
			given.TLS = &info.State
		}
	}
	return g.callers.Identify(given)
}

func (e entrance) stream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	return e.call(stream.Context(), info.FullMethod, func(ctx context.Context) error {
		return handler(service, &middleware.WrappedServerStream{ServerStream: stream, WrappedContext: ctx})
	})
}

func (e entrance) call(ctx context.Context, method string, handle func(context.Context) error) error {
	if open[method] {
		return handle(authz.With(ctx, authz.Caller{}))
	}
	began := time.Now()
	if requestID(ctx) == "" {
		id := keepOrMakeID(metadata.ValueFromIncomingContext(ctx, requestIDKey))
		ctx = withRequestID(ctx, id)
		_ = grpc.SetHeader(ctx, metadata.MD{requestIDKey: {id}}) // fails for a direct call, or once the caller has gone
	}

	caller, err := e.identify(ctx)
	if err = unauthenticated(err); err == nil {
		err = e.withinLimits(ctx, caller, handle)
	}
	e.record(ctx, path.Base(method), caller.Name, time.Since(began), err)
	return err
}

// countedKey marks the context of a request that has its place, so that its own calls cannot be refused halfway.
type countedKey struct{}

func (g *guard) withinLimits(ctx context.Context, caller authz.Caller, handle func(context.Context) error) error {
	if ctx.Value(countedKey{}) == nil {
		budget := g.budgets.of(caller.Name)
		if err := budget.take(); err != nil {
			return err
		}
		defer budget.release()
	}
	return handle(authz.With(ctx, caller))
}

func (g *guard) record(ctx context.Context, method, caller string, took time.Duration, err error) {
	code, level := status.Code(err), slog.LevelDebug
	g.metrics.CountCall(method, code)
	g.metrics.TimeCall(method, took)
	if code != codes.OK {
		level = slog.Level(logging.DefaultServerCodeToLevel(code))
	}
	if !g.log.Enabled(ctx, level) {
		return
	}
	fields := []any{"method", method, "code", code.String(), "caller", caller, "seconds", took.Seconds()}
	if from, found := peer.FromContext(ctx); found {
		fields = append(fields, "peer", from.Addr.String())
	}
	if err != nil {
		fields = append(fields, "error", status.Convert(err).Message())
	}
	g.log.Log(ctx, level, "finished call", fields...)
}
