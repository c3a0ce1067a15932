// Package server serves the API over gRPC and, on a second port, as JSON over HTTP.
// The HTTP gateway and the adapters are gRPC clients, so every call and stream passes one interceptor.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/peer"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/authz"
	"github.com/lagquery/lagquery/server/metrics"
	"github.com/lagquery/lagquery/server/slack"
)

const (
	maxRequestBytes = 1 << 20
	// maxCallTime is the deadline of a call that brings none: the longest wait, and time to answer.
	maxCallTime = 15*time.Minute + 30*time.Second

	handshakeTimeout = 10 * time.Second
	readTimeout      = 30 * time.Second
	writeTimeout     = maxCallTime + time.Minute
	answerTimeout    = time.Minute
	idleTimeout      = 2 * time.Minute

	defaultShutdownGrace = 10 * time.Second
)

// Config says where and how to serve.
type Config struct {
	// HTTPAddr and GRPCAddr are host:port. Port 0 takes any free port.
	HTTPAddr string
	GRPCAddr string
	// TLS, if set, covers both addresses.
	TLS TLSFiles
	// Auth lists the known callers. With none, and without Anonymous, only loopback is served.
	Auth authz.Config
	// Anonymous lets a caller without credentials read everything, from any address.
	Anonymous bool
	Limits    Limits
	// CORSOrigins are the web origins whose pages may read answers.
	CORSOrigins []string
	// FrameOrigins are those whose pages may show the page in a frame.
	FrameOrigins []string
	// Offsets, if set, is served beside the API.
	Offsets lagv1.OffsetServiceServer
	// Slack is off without a secret.
	Slack slack.Config
	// MCP serves the read calls as tools, at /mcp.
	MCP bool
	// Metrics is a fresh set if nil.
	Metrics *metrics.Metrics
	// Traces makes the spans of calls, and of their requests to Kafka. It is otel.GetTracerProvider() if nil.
	Traces trace.TracerProvider
	// ExportedLag says whose lag /metrics shows.
	ExportedLag metrics.LagConfig
	// Drain, if set, is called once at shutdown to make long calls answer now.
	Drain func()
	// ShutdownGrace is how long calls may take to finish at shutdown: 10s if zero.
	ShutdownGrace time.Duration
	// Logger is slog.Default() if nil.
	Logger *slog.Logger
}

func (cfg Config) loopbackOnly() bool { return !cfg.Anonymous && cfg.Auth.Empty() }

// Server holds both listeners. Listen makes one, and Serve runs and releases it.
type Server struct {
	cfg      Config
	health   *health.Server
	retiring atomic.Bool

	grpc         *grpc.Server
	grpcListener net.Listener

	http         *http.Server
	httpListener net.Listener

	client   *direct
	guard    *guard
	adapters []adapter
}

// Listen binds both addresses. Connections wait until Serve is called.
func Listen(cfg Config, api lagv1.LagServiceServer) (*Server, error) {
	httpListener, grpcListener, err := bind(cfg)
	if err != nil {
		return nil, err
	}
	s, err := newServer(cfg, api, httpListener, grpcListener)
	if err != nil {
		_ = httpListener.Close()
		_ = grpcListener.Close()
		return nil, err
	}
	return s, nil
}

func newServer(cfg Config, api lagv1.LagServiceServer, httpListener, grpcListener net.Listener) (*Server, error) {
	cfg.Logger = LogRequestIDs(cmp.Or(cfg.Logger, slog.Default()))
	cfg.ShutdownGrace = cmp.Or(cfg.ShutdownGrace, defaultShutdownGrace)
	if cfg.Metrics == nil {
		cfg.Metrics = metrics.New()
	}
	s := &Server{
		cfg:          cfg,
		health:       health.NewServer(),
		grpcListener: grpcListener,
		httpListener: httpListener,
	}
	guard, err := newGuard(cfg)
	if err != nil {
		return nil, err
	}
	grpcOptions, err := s.encrypt()
	if err != nil {
		return nil, err
	}
	s.guard, s.client = guard, newDirect(guard)
	s.grpc = newGRPCServer(s.health, interceptor{guard, guard.callerOnPort}, grpcOptions...)
	for _, registrar := range []grpc.ServiceRegistrar{s.grpc, s.client} {
		lagv1.RegisterLagServiceServer(registrar, api)
		if cfg.Offsets != nil {
			lagv1.RegisterOffsetServiceServer(registrar, cfg.Offsets)
		}
	}
	handler, err := newGateway(s.client, guard)
	if err != nil {
		return nil, fmt.Errorf("building the gateway: %w", err)
	}
	if err := s.addAdapters(handler); err != nil {
		return nil, err
	}
	s.http = newHTTPServer(s.shedConnections(withCommonHeaders(withCORS(cfg.CORSOrigins, handler))), cfg.Logger)
	return s, nil
}

func (s *Server) addAdapters(to *gateway) error {
	for _, build := range adapters {
		a, err := build(wiring{Config: s.cfg, conn: s.client, health: s.health, gateway: to})
		if err != nil {
			return err
		}
		for i := range a.routes {
			if err := to.add(&a.routes[i]); err != nil {
				return fmt.Errorf("adding %s: %w", a.routes[i].path, err)
			}
		}
		s.adapters = append(s.adapters, a)
	}
	return nil
}

// encrypt puts TLS, if it is set, on the HTTP listener, and returns the options that put it on gRPC.
func (s *Server) encrypt() ([]grpc.ServerOption, error) {
	if s.cfg.TLS == (TLSFiles{}) {
		return nil, nil
	}
	config, err := s.cfg.TLS.rotating(s.cfg.Logger)
	if err != nil {
		return nil, err
	}
	s.httpListener = tls.NewListener(s.httpListener, config)
	return []grpc.ServerOption{grpc.Creds(credentials.NewTLS(config))}, nil
}

func newHTTPServer(handler http.Handler, log *slog.Logger) *http.Server {
	return &http.Server{
		Handler:           handler,
		ConnContext:       withPeer,
		ReadHeaderTimeout: handshakeTimeout,
		ReadTimeout:       readTimeout,
		WriteTimeout:      writeTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
}

// withPeer gives the gateway's calls the caller's address, which those on the gRPC port have already.
func withPeer(ctx context.Context, conn net.Conn) context.Context {
	return peer.NewContext(ctx, &peer.Peer{Addr: conn.RemoteAddr()})
}

// HTTPAddr is the bound HTTP address.
func (s *Server) HTTPAddr() string { return s.httpListener.Addr().String() }

// GRPCAddr is the bound gRPC address.
func (s *Server) GRPCAddr() string { return s.grpcListener.Addr().String() }

// Serve answers calls until ctx ends or a listener fails, and then shuts down.
func (s *Server) Serve(ctx context.Context) error {
	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() { s.guard.callers.KeepKeysFresh(s.guard.stopping) })

	stopped := make(chan error, 2)
	go func() { stopped <- s.grpc.Serve(s.grpcListener) }()
	go func() { stopped <- s.http.Serve(s.httpListener) }()
	for _, a := range s.adapters {
		if a.start != nil {
			a.start()
		}
	}
	defer s.shutDown(context.WithoutCancel(ctx))

	select {
	case <-ctx.Done():
		return nil
	case err := <-stopped:
		return fmt.Errorf("accepting connections: %w", err)
	}
}
