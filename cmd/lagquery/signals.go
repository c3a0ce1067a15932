package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/lagquery/lagquery/server"
)

var errTerminated = fmt.Errorf("SIGTERM: %w", context.Canceled)

// untilSignal ends at the first signal. A second one ends the process at once.
func untilSignal() context.Context {
	ctx, end := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		first := <-signals
		if signal.Stop(signals); first == syscall.SIGTERM {
			end(errTerminated)
		}
		end(nil)
	}()
	return ctx
}

// serveUntil goes on for the delay only after SIGTERM, which comes from a supervisor that may still be
// sending traffic. Ctrl-C comes from someone who is waiting.
func serveUntil(ctx context.Context, srv *server.Server, delay time.Duration) error {
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() {
		if delay > 0 && errors.Is(context.Cause(ctx), errTerminated) {
			srv.Retire(serving, delay)
		}
		stop()
	})()
	return srv.Serve(serving)
}
