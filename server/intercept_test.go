package server

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/server/metrics"
)

func TestAnHTTPCallIsLoggedWithItsPeer(t *testing.T) {
	h := start(t, Config{}, echoGroup)
	h.get("/v1/groups/g/lag")
	if _, call, _ := strings.Cut(h.log.String(), "finished call"); !strings.Contains(call, `"peer":"bufconn"`) {
		t.Errorf("got %s", h.log)
	}
}

// BenchmarkInterceptor is what a token, the limits, the request id and the metrics add to a call.
func BenchmarkInterceptor(b *testing.B) {
	g, err := newGuard(Config{Auth: twoTokens, Limits: Limits{Rate: 1e9}, Metrics: metrics.New(), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		b.Fatal(err)
	}
	port := interceptor{g, g.callerOnPort}
	ctx := metadata.NewIncomingContext(b.Context(), metadata.Pairs(authorizationKey, "Bearer "+secret))
	ctx = grpc.NewContextWithServerTransportStream(ctx, discardHeaders{})
	b.ReportAllocs()
	for b.Loop() {
		if err := port.call(ctx, lagv1.LagService_GetGroupLag_FullMethodName, func(context.Context, identity) error { return nil }); err != nil {
			b.Fatal(err)
		}
	}
}

type discardHeaders struct{ grpc.ServerTransportStream }

func (discardHeaders) SetHeader(metadata.MD) error { return nil }
