package server

import (
	"context"
	"log/slog"
	"net/http"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lagquery/lagquery/internal/authz"
	"github.com/lagquery/lagquery/server/metrics"
)

// guard decides who is calling and whether they are within their limits, for every way in.
type guard struct {
	callers      *authz.Authenticator
	budgets      budgets
	wrongTokens  *wrongTokens
	loopbackOnly bool
	origins      *http.CrossOriginProtection
	metrics      *metrics.Metrics
	log          *slog.Logger
	// tracer is nil while tracing is off.
	tracer trace.Tracer
	// stopping ends when shutdown begins.
	stopping context.Context
	stop     context.CancelFunc
}

func newGuard(cfg Config) (*guard, error) {
	callers, err := authz.NewAuthenticator(cfg.Auth, cfg.Anonymous, cfg.Logger)
	if err != nil {
		return nil, err
	}
	origins, err := trustOrigins(cfg.CORSOrigins)
	if err != nil {
		return nil, err
	}
	stopping, stop := context.WithCancel(context.Background())
	return &guard{
		callers: callers, budgets: budgets{limits: cfg.Limits}, wrongTokens: newWrongTokens(),
		loopbackOnly: cfg.loopbackOnly(), origins: origins, metrics: cfg.Metrics, log: cfg.Logger, tracer: tracerOf(cfg.Traces), stopping: stopping, stop: stop,
	}, nil
}

// admitHTTP returns the request with its caller in the context. It runs before routing, and before the body is read.
func (g *guard) admitHTTP(r *http.Request, rule access) (*http.Request, error) {
	if rule == signed {
		return r, nil
	}
	if err := g.checkHost(r.Host); err != nil {
		return r, g.refusedHTTP(err)
	}
	if rule == open {
		return r, nil
	}
	given := authz.Credentials{Authorization: r.Header.Values(authorizationKey), TLS: r.TLS}
	who, err := g.authenticate(r.Context(), given)
	if err != nil && rule == tokenInBody && len(given.Authorization) == 0 {
		return r, nil
	}
	if err != nil {
		return r, g.refusedHTTP(err)
	}
	r.Header.Del(authorizationKey) // no adapter sees the secret
	return r.WithContext(who.into(r.Context())), nil
}

// checkHost stops DNS rebinding, by which any web page could read a server that trusts loopback.
func (g *guard) checkHost(host string) error {
	if !g.loopbackOnly || IsLoopbackName(host) {
		return nil
	}
	return &failure{
		code: codes.PermissionDenied, reason: "HOST_NOT_LOOPBACK",
		message: "the host " + quote(host) + " is not a loopback name: use localhost, or set auth or anonymous: true on the server",
	}
}

func (g *guard) refusedHTTP(err error) error {
	g.metrics.CountCall("HTTP", status.Code(err))
	return err
}
