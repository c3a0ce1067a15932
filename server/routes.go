package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/gen/openapi"
	"github.com/lagquery/lagquery/internal/authz"
	"github.com/lagquery/lagquery/server/flagger"
	"github.com/lagquery/lagquery/server/slack"
)

// addAPI takes the names of the routes from the OpenAPI document, so they follow the proto.
func (g *gateway) addAPI(client grpc.ClientConnInterface) error {
	var document struct {
		Paths map[string]map[string]json.RawMessage `json:"paths"`
	}
	if err := json.Unmarshal(openapi.Document, &document); err != nil {
		return fmt.Errorf("reading the OpenAPI document: %w", err)
	}
	for path, methods := range document.Paths {
		for method := range methods {
			g.routes = append(g.routes, strings.ToUpper(method)+" "+path)
		}
	}
	slices.Sort(g.routes)
	return errors.Join(
		lagv1.RegisterLagServiceHandlerClient(context.Background(), g.mux, lagv1.NewLagServiceClient(client)),
		lagv1.RegisterOffsetServiceHandlerClient(context.Background(), g.mux, lagv1.NewOffsetServiceClient(client)))
}

// addPlainRoutes adds the routes that lie outside the proto.
func (g *gateway) addPlainRoutes(checks *health.Server) error {
	for _, route := range []struct {
		path    string
		handler runtime.HandlerFunc
	}{
		{"/healthz", serveJSON([]byte(`{"status":"ok"}` + "\n"))},
		{"/readyz", g.serveReadiness(checks)},
		{"/openapi.json", g.limited(serveJSON(openapi.Document))},
		{"/metrics", g.limited(g.serveMetrics)},
	} {
		for _, method := range []string{http.MethodGet, http.MethodHead} {
			if err := g.mux.HandlePath(method, route.path, route.handler); err != nil {
				return err
			}
		}
		g.routes = append(g.routes, "GET "+route.path)
	}
	return nil
}

func (g *gateway) addFlaggerHook(client lagv1.LagServiceClient) error {
	const path = "/hooks/flagger"
	g.routes = append(g.routes, "POST "+path)
	return g.mux.HandlePath(http.MethodPost, path, releaseParameters(flagger.Hook{Client: client, Fill: fillFromMap, OnError: g.noteError}))
}

func (g *gateway) addSlackHook(adapter *slack.Adapter) error {
	g.guard.signedRoute = "POST " + slack.Path
	g.routes = append(g.routes, g.guard.signedRoute)
	return g.mux.HandlePath(http.MethodPost, slack.Path, releaseParameters(adapter))
}

// limited counts a request once against its caller's limits, however many calls it makes.
func (g *gateway) limited(next runtime.HandlerFunc) runtime.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request, path map[string]string) {
		budget := g.guard.budgets.of(authz.From(r.Context()).Name)
		if err := budget.take(); err != nil {
			g.writeError(r.Context(), g.mux, jsonFormat, w, r, g.guard.refusedHTTP(err))
			return
		}
		defer budget.release()
		next(w, r.WithContext(context.WithValue(r.Context(), countedKey{}, true)), path)
	}
}

func (g *gateway) serveMetrics(w http.ResponseWriter, r *http.Request, _ map[string]string) {
	// A scrape makes several calls at once, and its URL is about none of them.
	g.guard.metrics.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), parametersKey{}, nil)))
}

func serveJSON(body []byte) runtime.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request, _ map[string]string) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body)
	}
}

// serveReadiness does not ask Kafka: an outage there would take every replica out of service,
// just when callers need to be told about it.
func (g *gateway) serveReadiness(checks *health.Server) runtime.HandlerFunc {
	serveReady := serveJSON([]byte(`{"status":"ready"}` + "\n"))
	return func(w http.ResponseWriter, r *http.Request, _ map[string]string) {
		state, err := checks.Check(r.Context(), &healthpb.HealthCheckRequest{})
		if err != nil || state.GetStatus() != healthpb.HealthCheckResponse_SERVING {
			stopping := &failure{code: codes.Unavailable, reason: "SHUTTING_DOWN", message: "the server is shutting down"}
			g.writeError(r.Context(), g.mux, jsonFormat, w, r, stopping)
			return
		}
		serveReady(w, r, nil)
	}
}

func (g *gateway) writeNoRoute(ctx context.Context, mux *runtime.ServeMux, format runtime.Marshaler, w http.ResponseWriter, r *http.Request, httpStatus int) {
	problem := &failure{code: codes.NotFound, reason: "ROUTE_NOT_FOUND"}
	if httpStatus == http.StatusMethodNotAllowed {
		problem = &failure{code: codes.Unimplemented, reason: "METHOD_NOT_ALLOWED", httpStatus: httpStatus}
	}
	problem.message = fmt.Sprintf("no route for %s. The routes are %s. In a path, write a group's / as %%2F",
		quote(r.Method+" "+r.URL.EscapedPath()), strings.Join(g.routes, ", "))
	g.writeError(ctx, mux, format, w, r, problem)
}
