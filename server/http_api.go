package server

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/gen/openapi"
)

// The API's routes do not use the handlers in gen. Their query parser drops unknown parameters and
// can be replaced only for the whole process, and their streams cannot break a silence.

// apiRoute is one HTTP binding of an RPC.
type apiRoute struct {
	method, path string
	// rpc is the call's name in gRPC: /lagquery.v1.LagService/GetGroupLag.
	rpc     string
	streams bool
	request protoreflect.MessageType
}

// apiRoutes reads the OpenAPI document, so that the routes follow the proto.
func apiRoutes() (routes []apiRoute, err error) {
	var document struct {
		Paths map[string]map[string]struct{ OperationID string }
	}
	if err := json.Unmarshal(openapi.Document, &document); err != nil {
		return nil, fmt.Errorf("reading the OpenAPI document: %w", err)
	}
	for path, operations := range document.Paths {
		for method, operation := range operations {
			route, err := routeOf(operation.OperationID)
			if err != nil {
				return nil, fmt.Errorf("finding the call behind %s: %w", path, err)
			}
			route.method, route.path = strings.ToUpper(method), path
			routes = append(routes, route)
		}
	}
	slices.SortFunc(routes, func(a, b apiRoute) int { return cmp.Or(cmp.Compare(a.method, b.method), cmp.Compare(a.path, b.path)) })
	return routes, nil
}

// routeOf takes an id such as LagService_GetGroupLag2, which numbers an RPC's second route.
func routeOf(operationID string) (route apiRoute, err error) {
	service, name, _ := strings.Cut(strings.TrimRight(operationID, "0123456789"), "_")
	serviceName := lagv1.File_lagquery_v1_service_proto.Package().Append(protoreflect.Name(service))
	found, err := protoregistry.GlobalFiles.FindDescriptorByName(serviceName.Append(protoreflect.Name(name)))
	if err != nil {
		return route, err
	}
	method := found.(protoreflect.MethodDescriptor)
	route.rpc, route.streams = "/"+string(serviceName)+"/"+name, method.IsStreamingServer()
	route.request, err = protoregistry.GlobalTypes.FindMessageByName(method.Input().FullName())
	return route, err
}

func (g *gateway) addAPI() error {
	routes, err := apiRoutes()
	if err != nil {
		return err
	}
	for _, route := range routes {
		err := g.mux.HandlePath(route.method, route.path, func(w http.ResponseWriter, r *http.Request, path map[string]string) {
			noteRoute(r, route.path)
			if err := g.serveCall(w, r, route, path); err != nil {
				g.writeError(w, r, err)
			}
		})
		if err != nil {
			return err
		}
		g.listed = append(g.listed, route.method+" "+route.path)
	}
	return nil
}

// serveCall returns an error only if it has written nothing.
func (g *gateway) serveCall(w http.ResponseWriter, r *http.Request, route apiRoute, path map[string]string) error {
	request := route.request.New().Interface()
	if err := g.readRequest(r, path, request); err != nil {
		return err
	}
	ctx, err := g.withDeadline(r, route.rpc)
	if err != nil {
		return err
	}
	if route.streams {
		return g.serveStream(w, r.WithContext(ctx), route.rpc, request)
	}
	answer, err := g.conn.call(ctx, route.rpc, request)
	if err != nil {
		return err
	}
	buffer := answerBuffers.Get().(*[]byte)
	defer answerBuffers.Put(buffer)
	text, err := appendJSON((*buffer)[:0], answer)
	if err != nil {
		return err
	}
	*buffer = text
	limitWriteTime(w, answerTimeout)
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(text))) // a chunked answer takes an extra write
	w.WriteHeader(httpStatusOf(request, answer))
	_, _ = w.Write(text) // fails only once the caller has gone
	return nil
}

// withDeadline applies Grpc-Timeout, if the caller sent it.
func (g *gateway) withDeadline(r *http.Request, rpc string) (context.Context, error) {
	if r.Header.Get("Grpc-Timeout") == "" {
		return r.Context(), nil
	}
	return runtime.AnnotateContext(r.Context(), g.mux, r, rpc)
}

func (g *gateway) readRequest(r *http.Request, path map[string]string, request proto.Message) error {
	if reset, ok := request.(*lagv1.ResetOffsetsRequest); ok {
		if err := g.readReset(r, path["group"], reset); err != nil {
			return g.guard.refusedHTTP(err)
		}
	}
	return parameters{path, r.URL.RawQuery}.fill(request)
}

// limitWriteTime keeps a caller that stops reading from holding its answer for as long as a gate may wait.
func limitWriteTime(w http.ResponseWriter, limit time.Duration) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(limit)) // the server's own still holds if this fails
}
