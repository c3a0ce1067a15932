package server

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

func TestPanicsAreLoggedAndHiddenFromCallers(t *testing.T) {
	h := start(t, Config{}, func(context.Context, *lagv1.GetGroupLagRequest) (*lagv1.GroupLag, error) { panic("private") })
	overHTTP := h.get("/v1/groups/g/lag")
	overHTTP.wantError(t, http.StatusInternalServerError, "INTERNAL")
	_, err := h.api.GetGroupLag(t.Context(), &lagv1.GetGroupLagRequest{})
	if status.Code(err) != codes.Internal || strings.Contains(err.Error()+overHTTP.text, "private") {
		t.Errorf("got %v and %s", err, overHTTP.text)
	}
	if n := strings.Count(h.log.String(), `"panic":"private"`); n != 2 {
		t.Errorf("%d panics logged, want 2:\n%s", n, h.log.String())
	}
}

func TestOnlyFailedCallsAreLoggedAboveDebug(t *testing.T) {
	h := start(t, Config{}, echoGroup)
	h.get("/v1/groups/g/lag")
	_, err := h.api.GetGroupLag(t.Context(), &lagv1.GetGroupLagRequest{})
	must(t, err)
	if log := h.log.String(); strings.Count(log, `"level":"DEBUG"`) != 2 || strings.Count(log, "\n") != 2 {
		t.Errorf("want two debug lines, got:\n%s", log)
	}
	h.get("/v1/groups/g/stall") // not implemented by the fake
	h.get("/v1/lag?nope=1")
	if log := h.log.String(); strings.Count(log, `"level":"DEBUG"`) != 2 || strings.Count(log, "\n") != 4 {
		t.Errorf("want two more lines above debug, got:\n%s", log)
	}
}

func TestGRPCRequestsAreLimitedToOneMiB(t *testing.T) {
	_, err := start(t, Config{}, echoGroup).api.GetGroupLag(t.Context(), &lagv1.GetGroupLagRequest{Group: strings.Repeat("x", 1<<20)})
	if status.Code(err) != codes.ResourceExhausted {
		t.Errorf("got %v", err)
	}
}

func TestHealthCoversTheServerAndTheService(t *testing.T) {
	checks := healthpb.NewHealthClient(start(t, Config{}, nil).conn)
	for _, service := range []string{"", "lagquery.v1.LagService"} {
		got, err := checks.Check(t.Context(), &healthpb.HealthCheckRequest{Service: service})
		if got.GetStatus() != healthpb.HealthCheckResponse_SERVING {
			t.Errorf("%q: got %v, %v", service, got, err)
		}
	}
}

func TestReflectionDescribesTheService(t *testing.T) {
	stream, err := reflectionpb.NewServerReflectionClient(start(t, Config{}, nil).conn).ServerReflectionInfo(t.Context())
	must(t, err)
	must(t, stream.Send(&reflectionpb.ServerReflectionRequest{
		MessageRequest: &reflectionpb.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: "lagquery.v1.LagService"},
	}))
	got, err := stream.Recv()
	must(t, err)
	if len(got.GetFileDescriptorResponse().GetFileDescriptorProto()) == 0 {
		t.Errorf("got %v", got)
	}
}

func TestAnAnswerThatIsNeverReadIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, Config{}, func(context.Context, *lagv1.GetGroupLagRequest) (*lagv1.GroupLag, error) {
			return &lagv1.GroupLag{Summary: strings.Repeat("x", 1<<20)}, nil // more than a stream's window
		})
		stream, err := h.conn.NewStream(t.Context(), &grpc.StreamDesc{}, lagv1.LagService_GetGroupLag_FullMethodName)
		must(t, err)
		must(t, stream.SendMsg(&lagv1.GetGroupLagRequest{}))
		time.Sleep(30 * time.Minute)
		if err := stream.RecvMsg(&lagv1.GroupLag{}); status.Code(err) != codes.Unavailable {
			t.Errorf("the server still held the answer: %v", err)
		}
		_, err = h.api.GetGroupLag(t.Context(), &lagv1.GetGroupLagRequest{})
		must(t, err)
	})
}

func TestRetiringAConnectionCutsNoWaitShort(t *testing.T) {
	for age := 8 * time.Minute; age <= 12*time.Minute; age += time.Minute {
		synctest.Test(t, func(t *testing.T) {
			h := start(t, Config{}, answerAfter(15*time.Minute))
			h.conn.Connect()
			time.Sleep(age)
			wantBothAnswered(t, h.callBoth())
		})
	}
}
