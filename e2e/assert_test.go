package e2e

import (
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEqual[T any](t *testing.T, what string, got, want T, options ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, append(options, protocmp.Transform())...); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// wantFields compares the fields that expected names, in YAML's flow style. A null means absent.
// Lists must have the same length, and their messages are compared in the same way.
func wantFields(t *testing.T, got proto.Message, expected string, args ...any) {
	t.Helper()
	if diff := diffFields(t, got, expected, args...); diff != "" {
		t.Errorf("answer (-want +got):\n%s\nin full: %s", diff, brief(got))
	}
}

// wantNear allows a relative error, for figures that are measured from live traffic.
func wantNear(t *testing.T, what string, got *float64, want, tolerance float64) {
	t.Helper()
	switch {
	case got == nil:
		t.Errorf("%s is absent, want about %.4g", what, want)
	case math.IsNaN(*got) || math.Abs(*got-want) > tolerance*want:
		t.Errorf("%s is %.4g, want %.4g within %.0f%%", what, *got, want, 100*tolerance)
	}
}

func wantMention(t *testing.T, text string, mentions ...string) {
	t.Helper()
	for _, mention := range mentions {
		if !strings.Contains(text, mention) {
			t.Errorf("%q does not mention %q", text, mention)
		}
	}
}

// wantError checks the code, the ErrorInfo reason unless that is empty, and words in the message.
func wantError(t *testing.T, err error, code codes.Code, reason string, mentions ...string) {
	t.Helper()
	got := status.Convert(err)
	if got.Code() != code {
		t.Errorf("got %v (%v), want %v %s", got.Code(), err, code, reason)
		return
	}
	if reason != "" {
		wantEqual(t, "reason of "+got.Message(), reasonOf(got), reason)
	}
	wantMention(t, got.Message(), mentions...)
}

func reasonOf(s *status.Status) string {
	for _, detail := range s.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			return info.GetReason()
		}
	}
	return ""
}

// getError expects the HTTP status, and returns the error in the body as gRPC would give it.
func (s *server) getError(t *testing.T, path string, wantStatus int) error {
	t.Helper()
	statusCode, body := s.get(t, path)
	var failure statuspb.Status
	if err := protojson.Unmarshal(body, &failure); err != nil || statusCode != wantStatus {
		t.Fatalf("GET %s gave %d %s, want %d and an error in JSON", path, statusCode, body, wantStatus)
	}
	return status.ErrorProto(&failure)
}

// brief prints an answer without its history, which is long.
func brief(answer proto.Message) string {
	answer = proto.Clone(answer)
	if history := answer.ProtoReflect().Descriptor().Fields().ByName("history"); history != nil {
		answer.ProtoReflect().Clear(history)
	}
	return protojson.MarshalOptions{}.Format(answer)
}

// ignoreWording leaves out what differs between two answers about the same state.
var ignoreWording = protocmp.IgnoreFields(&lagv1.GroupLag{}, "observed_at", "summary")
