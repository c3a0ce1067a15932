package server

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/gen/openapi"
	"github.com/lagquery/lagquery/server/flagger"
	"github.com/lagquery/lagquery/server/internal/assistant"
	"github.com/lagquery/lagquery/server/metrics"
	"github.com/lagquery/lagquery/server/slack"
	"github.com/lagquery/lagquery/server/web"
)

// adapters is all that is served over HTTP beside the API's own routes.
var adapters = []func(wiring) (adapter, error){
	probesAdapter,
	openAPIAdapter,
	metricsAdapter,
	flaggerAdapter,
	slackAdapter,
	mcpAdapter,
	pageAdapter,
}

// adapter is another way to ask. One that the settings leave off is the zero value.
type adapter struct {
	routes []route
	// start and stop may be nil. The API is still serving during stop.
	start func()
	stop  func(context.Context)
}

// wiring is what an adapter is made from.
type wiring struct {
	Config
	// conn is its only way to the API. A call is made as the caller in the request's context.
	conn    grpc.ClientConnInterface
	health  *health.Server
	gateway *gateway
}

func (w wiring) api() lagv1.LagServiceClient { return lagv1.NewLagServiceClient(w.conn) }

// probesAdapter does not ask Kafka: an outage there would take every replica out of service,
// just when callers need to be told about it.
func probesAdapter(with wiring) (adapter, error) {
	ready := serveJSON([]byte(`{"status":"ready"}` + "\n"))
	readiness := func(w http.ResponseWriter, r *http.Request) {
		state, err := with.health.Check(r.Context(), &healthpb.HealthCheckRequest{})
		if err != nil || state.GetStatus() != healthpb.HealthCheckResponse_SERVING {
			with.gateway.writeError(w, r, errShuttingDown)
			return
		}
		ready(w, r)
	}
	return adapter{routes: []route{
		{methods: getOrHead, path: "/healthz", access: open, handler: serveJSON([]byte(`{"status":"ok"}` + "\n"))},
		{methods: getOrHead, path: "/readyz", access: open, handler: http.HandlerFunc(readiness)},
	}}, nil
}

func openAPIAdapter(wiring) (adapter, error) {
	return adapter{routes: []route{{methods: getOrHead, path: "/openapi.json", handler: serveJSON(openapi.Document)}}}, nil
}

func metricsAdapter(with wiring) (adapter, error) {
	with.Metrics.Add(metrics.Lag(with.ExportedLag, with.api()))
	return adapter{routes: []route{{methods: getOrHead, path: "/metrics", handler: with.Metrics}}}, nil
}

func flaggerAdapter(with wiring) (adapter, error) {
	hook := flagger.Hook{Client: with.api(), Fill: fillFromMap, OnError: with.gateway.noteError}
	return adapter{routes: []route{{methods: post, path: "/hooks/flagger", access: tokenInBody, handler: hook}}}, nil
}

func slackAdapter(with wiring) (adapter, error) {
	commands, err := slack.New(with.Slack, with.api(), with.Logger)
	if err != nil {
		return adapter{}, fmt.Errorf("slack: %w", err)
	}
	a := adapter{start: commands.Start, stop: commands.Shutdown}
	if with.Slack.SigningSecret.IsSet() {
		a.routes = []route{{methods: post, path: slack.Path, access: signed, handler: commands}}
	}
	return a, nil
}

// mcpAdapter takes GET too, which a client tries in order to be told that there is no stream.
func mcpAdapter(with wiring) (adapter, error) {
	if !with.MCP {
		return adapter{}, nil
	}
	tools, err := assistant.New(assistant.API{Conn: with.conn, Set: SetField, JSON: JSON})
	if err != nil {
		return adapter{}, fmt.Errorf("mcp: %w", err)
	}
	return adapter{routes: []route{{methods: []string{http.MethodPost, http.MethodGet}, path: "/mcp", handler: with.gateway.guard.origins.Handler(tools)}}}, nil
}

// pageAdapter serves its files to anyone: a browser cannot send a token until the page has asked for one.
func pageAdapter(with wiring) (a adapter, err error) {
	files, err := web.Files(with.FrameOrigins...)
	if err != nil {
		return a, fmt.Errorf("preparing the page: %w", err)
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		a.routes = append(a.routes, route{methods: getOrHead, path: path, access: open, unlisted: true, handler: files[path]})
	}
	return a, nil
}

func serveJSON(body []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body)
	}
}
