package server

import (
	"context"
	"net/http"
	"sync"
	"time"
)

// Retire makes /readyz and gRPC health fail, and returns after the delay, or when ctx ends. Calls are served
// as before, since a load balancer goes on sending them for a while. To stop, end Serve's context afterwards.
func (s *Server) Retire(ctx context.Context, delay time.Duration) {
	s.retiring.Store(true)
	s.health.Shutdown()
	s.cfg.Logger.Info("no longer ready, but still serving", "delay", delay.String())
	select {
	case <-time.After(delay):
	case <-ctx.Done():
	}
}

// shedConnections sends callers to another replica after their next answer. Closing idle connections
// instead, as SetKeepAlivesEnabled does, would fail a request that is just being sent.
func (s *Server) shedConnections(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.retiring.Load() {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	})
}

func (s *Server) shutDown(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, s.cfg.ShutdownGrace)
	defer cancel()
	s.health.Shutdown()
	s.guard.stop()
	s.cfg.Logger.Info("shutting down")

	finished := make(chan struct{})
	go func() {
		defer close(finished)
		s.finishCalls(ctx)
	}()
	select {
	case <-finished:
	case <-ctx.Done():
		s.cfg.Logger.Warn("cutting off unfinished calls", "grace", s.cfg.ShutdownGrace.String())
		go s.grpc.Stop() // it can block behind a handler that ignores its context
	}
	_ = s.http.Close()
}

func (s *Server) finishCalls(ctx context.Context) {
	if s.cfg.Drain != nil {
		s.cfg.Drain()
	}
	var stopping sync.WaitGroup
	defer stopping.Wait()
	for _, a := range s.adapters {
		if a.stop != nil {
			stopping.Go(func() { a.stop(ctx) }) // apart, so that a silent Slack keeps no port open
		}
	}

	_ = s.http.Shutdown(ctx) // a timeout is handled by the caller
	s.grpc.GracefulStop()
}
