package server

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	"google.golang.org/protobuf/proto"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// gateway is the whole HTTP surface. It has no http.ServeMux in front, which would redirect
// the paths of groups with names such as "..".
type gateway struct {
	mux    *runtime.ServeMux
	routes []string
	guard  *guard
	log    *slog.Logger
}

func newGateway(client grpc.ClientConnInterface, checks *health.Server, guard *guard) (*gateway, error) {
	g := &gateway{guard: guard, log: guard.log}
	g.mux = runtime.NewServeMux(
		runtime.WithMarshalerOption(runtime.MIMEWildcard, jsonFormat),
		runtime.WithUnescapingMode(runtime.UnescapingModeAllExceptReserved),
		runtime.WithDisablePathLengthFallback(),
		runtime.WithMiddlewares(g.screenResets, holdParameters),
		runtime.WithIncomingHeaderMatcher(noHeader),
		runtime.WithOutgoingHeaderMatcher(noHeader),
		runtime.WithForwardResponseOption(limitWriteTime),
		runtime.WithForwardResponseOption(setGateStatus),
		runtime.WithWriteContentLength(), // a chunked answer takes an extra write
		runtime.WithErrorHandler(g.writeError),
		runtime.WithRoutingErrorHandler(g.writeNoRoute),
	)
	api := lagv1.NewLagServiceClient(client)
	if err := errors.Join(g.addAPI(client), g.addPlainRoutes(checks), g.addPage(), g.addFlaggerHook(api)); err != nil {
		return nil, err
	}
	return g, nil
}

// limitWriteTime keeps a caller that stops reading from holding its answer for as long as a gate may wait.
func limitWriteTime(_ context.Context, w http.ResponseWriter, _ proto.Message) error {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(answerTimeout)) // the server's own still holds if this fails
	return nil
}

func noHeader(string) (string, bool) { return "", false }

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r, err := g.guard.admitHTTP(r)
	if err == nil {
		err = bufferBody(w, r)
	}
	if err != nil {
		g.writeError(r.Context(), g.mux, jsonFormat, w, r, err)
		return
	}
	g.mux.ServeHTTP(w, r)
}

// bufferBody reads the body first, because generated handlers ignore errors in one they discard.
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

func (g *gateway) writeError(ctx context.Context, mux *runtime.ServeMux, format runtime.Marshaler, w http.ResponseWriter, r *http.Request, err error) {
	g.noteError(w, r, err)
	if refused, ok := errors.AsType[*failure](err); ok && refused.httpStatus != 0 {
		err = &runtime.HTTPStatusError{HTTPStatus: refused.httpStatus, Err: err}
	}
	runtime.DefaultHTTPErrorHandler(ctx, mux, format, challenger{w}, r, err)
}

// noteError sets an error's headers, and logs a refusal that never reached the gRPC server's log.
func (g *gateway) noteError(w http.ResponseWriter, r *http.Request, err error) {
	if refused, ok := errors.AsType[*failure](err); ok {
		g.log.InfoContext(r.Context(), "refused request", "path", quote(r.URL.Path), "reason", refused.reason, "field", refused.field, "peer", r.RemoteAddr)
	}
	setRetryAfter(w, err)
}
