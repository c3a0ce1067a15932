package server

import (
	"errors"
	"log/slog"
	"net/http"

	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/lagquery/lagquery/internal/authz"
	"github.com/lagquery/lagquery/server/metrics"
)

// open lists the RPCs and routes that need no caller. Whatever is in neither list needs one.
var open = map[string]bool{
	healthpb.Health_Check_FullMethodName: true,
	healthpb.Health_List_FullMethodName:  true,
	healthpb.Health_Watch_FullMethodName: true,

	"GET /healthz": true, "HEAD /healthz": true,
	"GET /readyz": true, "HEAD /readyz": true,
}

// credentialsInBody lists the adapters whose senders cannot set an Authorization header. A request
// without credentials reaches them with no caller, and their calls are refused unless they add one.
var credentialsInBody = map[string]bool{"POST /hooks/flagger": true}

// guard decides who is calling and whether they are within their limits, for every way in.
type guard struct {
	callers      *authz.Authenticator
	budgets      budgets
	loopbackOnly bool
	origins      *http.CrossOriginProtection
	pageRoutes   map[string]bool // open too
	signedRoute  string          // checks a signature itself, which no web page can make
	metrics      *metrics.Metrics
	log          *slog.Logger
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
	if cfg.Metrics == nil {
		cfg.Metrics = metrics.New()
	}
	return &guard{callers: callers, budgets: budgets{limits: cfg.Limits}, loopbackOnly: cfg.loopbackOnly(), origins: origins, metrics: cfg.Metrics, log: cfg.Logger}, nil
}

func unauthenticated(err error) error {
	if err == nil {
		return nil
	}
	reason := "BAD_CREDENTIALS"
	if errors.Is(err, authz.ErrNoCredentials) {
		reason = "NO_CREDENTIALS"
	}
	return &failure{code: codes.Unauthenticated, reason: reason, message: err.Error()}
}

// admitHTTP returns the request with its caller in the context. It runs before routing, and before the body is read.
func (g *guard) admitHTTP(r *http.Request) (*http.Request, error) {
	route := r.Method + " " + r.URL.EscapedPath()
	if route == g.signedRoute {
		return r, nil
	}
	if err := g.checkHost(r.Host); err != nil {
		return r, g.refusedHTTP(err)
	}
	if open[route] || g.pageRoutes[route] {
		return r, nil
	}
	caller, err := g.callers.Identify(authz.Credentials{Authorization: r.Header.Values(authorizationKey), TLS: r.TLS})
	if credentialsInBody[route] && (errors.Is(err, authz.ErrNoCredentials) || errors.Is(err, authz.ErrUnknownCertificate)) {
		return r, nil
	}
	if err != nil {
		return r, g.refusedHTTP(unauthenticated(err))
	}
	r.Header.Del(authorizationKey) // the caller goes on, and the secret stops here
	return r.WithContext(authz.With(r.Context(), caller)), nil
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
