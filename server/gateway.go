package server

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/codes"
)

// gateway is the whole HTTP surface. It has no http.ServeMux in front, which would redirect
// the paths of groups with names such as "..".
type gateway struct {
	mux   *runtime.ServeMux
	conn  *direct
	guard *guard
	// access is by method and path. A route that is not in it needs credentials, as do the API's.
	access map[string]access
	// listed are the routes that a 404 names.
	listed   []string
	streamed sharedJSON
}

func newGateway(conn *direct, guard *guard) (*gateway, error) {
	g := &gateway{conn: conn, guard: guard, access: map[string]access{}}
	g.mux = runtime.NewServeMux(
		runtime.WithMarshalerOption(runtime.MIMEWildcard, jsonFormat),
		runtime.WithUnescapingMode(runtime.UnescapingModeAllExceptReserved),
		runtime.WithDisablePathLengthFallback(),
		runtime.WithIncomingHeaderMatcher(func(string) (string, bool) { return "", false }),
		runtime.WithErrorHandler(func(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, r *http.Request, err error) {
			g.writeError(w, r, err)
		}),
		runtime.WithRoutingErrorHandler(g.writeNoRoute),
	)
	return g, g.addAPI()
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.guard.traceRequest(w, r, g.access[r.Method+" "+r.URL.EscapedPath()], g.serve)
}

func (g *gateway) serve(w http.ResponseWriter, r *http.Request, rule access) {
	r, err := g.guard.admitHTTP(r, rule)
	if err == nil {
		err = bufferBody(w, r)
	}
	if err != nil {
		g.writeError(w, r, err)
		return
	}
	g.mux.ServeHTTP(w, r)
}

// bufferBody reads the body first, so that every route refuses a large one alike.
func bufferBody(w http.ResponseWriter, r *http.Request) error {
	if r.Body == http.NoBody {
		return nil
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return &failure{
			code: codes.InvalidArgument, reason: "BODY_TOO_LARGE", httpStatus: http.StatusRequestEntityTooLarge,
			message: "the request body is larger than 1 MiB",
		}
	}
	if err != nil {
		return &failure{code: codes.InvalidArgument, reason: "INVALID_ARGUMENT", message: "reading the request body: " + err.Error()}
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	return nil
}

func (g *gateway) writeError(w http.ResponseWriter, r *http.Request, err error) {
	g.noteError(w, r, err)
	if refused, ok := errors.AsType[*failure](err); ok && refused.httpStatus != 0 {
		err = &runtime.HTTPStatusError{HTTPStatus: refused.httpStatus, Err: err}
	}
	runtime.DefaultHTTPErrorHandler(r.Context(), g.mux, jsonFormat, challenger{w}, r, err)
}

// noteError sets an error's headers, and logs a refusal that never reached the gRPC server's log.
func (g *gateway) noteError(w http.ResponseWriter, r *http.Request, err error) {
	if refused, ok := errors.AsType[*failure](err); ok {
		fields := []any{"path", quote(r.URL.Path), "reason", refused.reason, "field", refused.field, "peer", r.RemoteAddr}
		if refused.code == codes.Unauthenticated { // other messages may quote the request
			fields = append(fields, "error", refused.message)
		}
		g.guard.log.InfoContext(r.Context(), "refused request", fields...)
	}
	setRetryAfter(w, err)
}
