package server

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/codes"

	"github.com/lagquery/lagquery/internal/authz"
)

// access is how a route learns who is calling.
type access int

const (
	// byHeader needs a token or a certificate. The request counts once against the caller's
	// limits, however many calls it makes.
	byHeader access = iota
	// tokenInBody is for senders that cannot set a header. A request without credentials arrives
	// with no caller, and its calls are refused unless the adapter adds a token.
	tokenInBody
	// signed checks a signature itself, which no web page can make, and names its own caller.
	signed
	// open has no caller, so any call that it made would be a stranger's.
	open
)

var (
	getOrHead = []string{http.MethodGet, http.MethodHead}
	post      = []string{http.MethodPost}
)

// route is one path of an adapter.
type route struct {
	methods []string
	path    string
	access  access
	// unlisted keeps it out of the message of a 404.
	unlisted bool
	handler  http.Handler
}

func (g *gateway) add(r *route) error {
	serve := func(w http.ResponseWriter, request *http.Request, _ map[string]string) {
		noteRoute(request, r.path)
		r.handler.ServeHTTP(w, request)
	}
	if r.access == byHeader {
		serve = g.limited(serve)
	}
	for _, method := range r.methods {
		if err := g.mux.HandlePath(method, r.path, serve); err != nil {
			return err
		}
		g.access[method+" "+r.path] = r.access
	}
	if !r.unlisted {
		g.listed = append(g.listed, r.methods[0]+" "+r.path)
	}
	return nil
}

func (g *gateway) limited(next runtime.HandlerFunc) runtime.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request, path map[string]string) {
		refusal := g.guard.withinLimits(r.Context(), authz.From(r.Context()), func(ctx context.Context) error {
			next(w, r.WithContext(context.WithValue(ctx, countedKey{}, true)), path)
			return nil
		})
		if refusal != nil {
			g.writeError(w, r, g.guard.refusedHTTP(refusal))
		}
	}
}

func (g *gateway) writeNoRoute(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, r *http.Request, httpStatus int) {
	problem := &failure{code: codes.NotFound, reason: "ROUTE_NOT_FOUND"}
	if httpStatus == http.StatusMethodNotAllowed {
		problem = &failure{code: codes.Unimplemented, reason: "METHOD_NOT_ALLOWED", httpStatus: httpStatus}
	}
	problem.message = fmt.Sprintf("no route for %s. The routes are %s. In a path, write a group's / as %%2F",
		quote(r.Method+" "+r.URL.EscapedPath()), strings.Join(g.listed, ", "))
	g.writeError(w, r, problem)
}
