package server

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/trace"
)

const (
	requestIDKey      = "x-request-id"
	maxRequestIDBytes = 64
)

type requestIDContextKey struct{}

func withRequestID(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, requestIDContextKey{}, id)
}

func requestID(ctx context.Context) string {
	id, _ := ctx.Value(requestIDContextKey{}).(string)
	return id
}

// keepOrMakeID keeps a caller's id only if it is safe to repeat in a header and a log.
func keepOrMakeID(given []string) string {
	if len(given) == 1 && given[0] != "" && len(given[0]) <= maxRequestIDBytes && !strings.ContainsFunc(given[0], notPlain) {
		return given[0]
	}
	return strconv.FormatUint(rand.Uint64()|1<<63, 16) // the top bit keeps it at 16 digits
}

func notPlain(r rune) bool {
	plain := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' || r == '_' || r == '.'
	return !plain
}

// LogRequestIDs returns a logger that adds request_id, and any trace_id, to each line logged with a call's context.
func LogRequestIDs(log *slog.Logger) *slog.Logger {
	if _, already := log.Handler().(requestIDHandler); already {
		return log
	}
	return slog.New(requestIDHandler{log.Handler()})
}

type requestIDHandler struct{ slog.Handler }

func (h requestIDHandler) Handle(ctx context.Context, line slog.Record) error {
	if id := requestID(ctx); id != "" {
		line = line.Clone()
		line.AddAttrs(slog.String("request_id", id))
		if span := trace.SpanContextFromContext(ctx); span.IsValid() {
			line.AddAttrs(slog.String("trace_id", span.TraceID().String()))
		}
	}
	return h.Handler.Handle(ctx, line)
}

func (h requestIDHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return requestIDHandler{h.Handler.WithAttrs(attrs)}
}

func (h requestIDHandler) WithGroup(name string) slog.Handler {
	return requestIDHandler{h.Handler.WithGroup(name)}
}
