// Package flagger answers Flagger's webhooks with the gate. Flagger reads only the status, and
// shows the body in its events.
package flagger

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// tokenKey is in the metadata because Flagger cannot set headers.
const tokenKey = "token"

// Hook is the webhook's handler.
type Hook struct {
	Client lagv1.LagServiceClient
	// Fill sets a request's fields from named values, and refuses any that it cannot use.
	Fill func(request proto.Message, values map[string]string) error
	// OnError is told of an error before it is written, and may set headers.
	OnError func(http.ResponseWriter, *http.Request, error)
}

// ServeHTTP answers 200 only for a yes. The soft parameter has no say, as any 200 passes a canary.
func (h Hook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer, err := h.ask(r)
	switch {
	case err != nil:
		h.OnError(w, r, err)
		refusal := status.Convert(err)
		writeLine(w, runtime.HTTPStatusFromCode(refusal.Code()), refusal.Message())
	case answer.GetCaughtUp():
		writeLine(w, http.StatusOK, answer.GetSummary())
	default:
		writeLine(w, http.StatusPreconditionFailed, answer.GetSummary())
	}
}

// verdict is the answer of either gate.
type verdict interface {
	GetCaughtUp() bool
	GetSummary() string
}

// severalGroups are the keys that only CheckGroupsCaughtUp takes.
var severalGroups = []string{"groups", "topic", "in_order", "inOrder"}

func (h Hook) ask(r *http.Request) (verdict, error) {
	values, err := readMetadata(r)
	if err != nil {
		return nil, err
	}
	ctx, err := withToken(r.Context(), values[tokenKey])
	if err != nil {
		return nil, err
	}
	delete(values, tokenKey)
	if slices.ContainsFunc(severalGroups, func(key string) bool { _, given := values[key]; return given }) {
		request := &lagv1.CheckGroupsCaughtUpRequest{}
		if err := h.Fill(request, values); err != nil {
			return nil, err
		}
		return h.Client.CheckGroupsCaughtUp(ctx, request)
	}
	request := &lagv1.CheckCaughtUpRequest{}
	if err := h.Fill(request, values); err != nil {
		return nil, err
	}
	return h.Client.CheckCaughtUp(ctx, request)
}

// readMetadata ignores the payload's other fields, which are Flagger's to add to. Its errors
// never quote the body, which may hold a token.
func readMetadata(r *http.Request) (map[string]string, error) {
	if r.URL.RawQuery != "" {
		return nil, status.Error(codes.InvalidArgument, "the hook takes no query: put the gate's parameters in the webhook's metadata")
	}
	var payload struct {
		Metadata map[string]string `json:"metadata"`
	}
	body, err := io.ReadAll(r.Body)
	if err != nil || json.Unmarshal(body, &payload) != nil {
		return nil, status.Error(codes.InvalidArgument, "the body must be a JSON object whose metadata has only strings for values: quote numbers and booleans")
	}
	if len(payload.Metadata) == 0 {
		return nil, status.Error(codes.InvalidArgument, "the webhook has no metadata: it needs group, groups or topic, at least")
	}
	return payload.Metadata, nil
}

func withToken(ctx context.Context, token string) (context.Context, error) {
	token = strings.TrimRight(token, "\r\n")
	if token == "" {
		return ctx, nil
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return nil, status.Error(codes.InvalidArgument, "token must be printable ASCII")
	}
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token), nil
}

func writeLine(w http.ResponseWriter, httpStatus int, text string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(httpStatus)
	fmt.Fprintln(w, strings.Map(blankUnprintable, text))
}

func blankUnprintable(r rune) rune {
	if unicode.IsGraphic(r) {
		return r
	}
	return ' '
}
