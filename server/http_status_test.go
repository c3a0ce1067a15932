package server

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/gen/openapi"
)

type gateFunc func(context.Context, *lagv1.CheckCaughtUpRequest) (*lagv1.CheckCaughtUpResponse, error)

type fakeGate struct {
	lagv1.UnimplementedLagServiceServer
	check gateFunc
}

func (f fakeGate) CheckCaughtUp(ctx context.Context, req *lagv1.CheckCaughtUpRequest) (*lagv1.CheckCaughtUpResponse, error) {
	return f.check(ctx, req)
}

// CheckGroupsCaughtUp passes only a pipeline.
func (fakeGate) CheckGroupsCaughtUp(_ context.Context, req *lagv1.CheckGroupsCaughtUpRequest) (*lagv1.CheckGroupsCaughtUpResponse, error) {
	return &lagv1.CheckGroupsCaughtUpResponse{CaughtUp: req.GetInOrder(), Summary: "It is " + strings.Join(req.GetGroups(), " ") + req.GetTopic() + "."}, nil
}

// verdictByName gives the verdict that the group is named after.
func verdictByName(_ context.Context, req *lagv1.CheckCaughtUpRequest) (*lagv1.CheckCaughtUpResponse, error) {
	verdict := lagv1.Verdict(lagv1.Verdict_value["VERDICT_"+req.GetGroup()])
	return &lagv1.CheckCaughtUpResponse{
		Group: req.GetGroup(), Verdict: verdict, CaughtUp: verdict == lagv1.Verdict_VERDICT_CAUGHT_UP, Summary: "It is " + req.GetGroup() + ".",
	}, nil
}

func TestAGatesNoIs412UnlessSoft(t *testing.T) {
	h := startAPI(t, Config{}, fakeGate{check: verdictByName})
	for group, want := range map[string]int{"CAUGHT_UP": 200, "BEHIND": 412, "UNKNOWN": 412} {
		for _, target := range []string{"/v1/groups/" + group + "/gate?", "/v1/gate?group=" + group + "&"} {
			plain, hard, soft := h.get(target), h.get(target+"soft=false"), h.get(target+"soft=true")
			if plain.status != want || hard.status != want || soft.status != http.StatusOK {
				t.Errorf("%s: got %d, %d with soft=false and %d with soft=true", target, plain.status, hard.status, soft.status)
			}
			if plain.text != soft.text || plain.Group != group {
				t.Errorf("%s: the body is %s, and with soft=true %s", target, plain.text, soft.text)
			}
		}
		if got, err := h.api.CheckCaughtUp(t.Context(), &lagv1.CheckCaughtUpRequest{Group: group}); got.GetGroup() != group {
			t.Errorf("gRPC: got %v, %v", got, err)
		}
	}
}

func TestTheOpenAPIDocumentHasTheGates412(t *testing.T) {
	var document struct {
		Paths map[string]struct {
			Get struct{ Responses map[string]json.RawMessage }
		}
	}
	must(t, json.Unmarshal(openapi.Document, &document))
	for _, path := range []string{"/v1/gate", "/v1/groups/{group}/gate"} {
		if got := string(document.Paths[path].Get.Responses["412"]); !strings.Contains(got, "CheckCaughtUpResponse") {
			t.Errorf("%s: 412 is described as %q", path, got)
		}
	}
}

func TestOnlyExhaustionSaysWhenToRetry(t *testing.T) {
	later, err := status.New(codes.ResourceExhausted, "busy").WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(2500 * time.Millisecond)})
	must(t, err)
	for want, refusal := range map[string]error{
		"1": status.Error(codes.ResourceExhausted, "busy"),
		"3": later.Err(),
		"":  status.Error(codes.NotFound, "gone"),
	} {
		h := start(t, Config{}, func(context.Context, *lagv1.GetGroupLagRequest) (*lagv1.GroupLag, error) { return nil, refusal })
		if got := h.get("/v1/groups/g/lag").header.Get("Retry-After"); got != want {
			t.Errorf("%v: Retry-After is %q, want %q", refusal, got, want)
		}
	}
}
