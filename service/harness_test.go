package service_test

import (
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service"
)

const (
	second = time.Second
	minute = time.Minute
)

// run is one scenario on a fake clock, with a service that has just started.
type run struct {
	*testing.T
	*world
	api *service.Service
}

func simulate(t *testing.T, seed uint64, config service.Config, scenario func(*run)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(seed)
		config.Clusters = []service.Cluster{{Name: "test", Kafka: w}}
		api, err := service.New(config)
		if err != nil {
			t.Fatal(err)
		}
		defer api.Close()
		scenario(&run{t, w, api})
	})
}

var phases uint64 = 4

// atEveryPhase plays a scenario by sampling and from the commit log, with commits at several phases.
func atEveryPhase(t *testing.T, scenario func(*run)) {
	t.Helper()
	for _, commitLog := range []bool{false, true} {
		for seed := range phases {
			t.Run(fmt.Sprintf("commitLog=%t,seed=%d", commitLog, seed), func(t *testing.T) {
				simulate(t, seed, service.Config{}, func(r *run) {
					r.commitLog = commitLog
					scenario(r)
				})
			})
		}
	}
}

// pass lets time go by, and then makes any changes.
func (r *run) pass(d time.Duration, changes ...func()) {
	time.Sleep(d)
	r.change(func() {
		for _, alter := range changes {
			alter()
		}
	})
}

// repeat makes a change now, and again after every period until the test ends.
func (r *run) repeat(period time.Duration, alter func()) {
	r.change(func() { r.every(period, alter) })
}

func (r *run) estimate(request *lagv1.EstimateCatchUpRequest) *lagv1.EstimateCatchUpResponse {
	r.Helper()
	request.Group = "g"
	answer, err := r.api.EstimateCatchUp(r.Context(), request)
	r.checkAnswer(answer, err)
	return answer
}

func (r *run) expectOutcome(want lagv1.Outcome) *lagv1.EstimateCatchUpResponse {
	r.Helper()
	answer := r.estimate(&lagv1.EstimateCatchUpRequest{})
	if answer.Outcome != want {
		r.Fatalf("outcome is %v, want %v: %s", answer.Outcome, want, answer.Summary)
	}
	return answer
}

func (r *run) explain() *lagv1.ExplainStallResponse {
	r.Helper()
	return r.explainWith(&lagv1.ExplainStallRequest{})
}

func (r *run) explainWith(request *lagv1.ExplainStallRequest) *lagv1.ExplainStallResponse {
	r.Helper()
	request.Group = "g"
	answer, err := r.api.ExplainStall(r.Context(), request)
	r.checkAnswer(answer, err)
	return answer
}

func (r *run) gate(request *lagv1.CheckCaughtUpRequest) *lagv1.CheckCaughtUpResponse {
	r.Helper()
	request.Group = "g"
	answer, err := r.api.CheckCaughtUp(r.Context(), request)
	r.checkAnswer(answer, err)
	return answer
}

func (r *run) checkAnswer(answer proto.Message, err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
	if problem := unsoundFigure(answer); problem != nil {
		r.Fatalf("%v in %v", problem, answer)
	}
}

// unsoundFigure finds a NaN, an infinity or a negative figure. Only a surplus may be negative.
func unsoundFigure(answer proto.Message) error {
	return protorange.Range(answer.ProtoReflect(), func(v protopath.Values) error {
		last := v.Index(-1)
		figure, isDouble := last.Value.Interface().(float64)
		if isDouble && (math.IsNaN(figure) || math.IsInf(figure, 0) || figure < 0 && last.Step.FieldDescriptor().Name() != "surplus_rate") {
			return fmt.Errorf("%v is %v", v.Path, figure)
		}
		return nil
	})
}

func (r *run) expectNear(name string, got *float64, want, tolerance float64) {
	r.Helper()
	if got == nil {
		r.Errorf("%s is absent, want %.4g", name, want)
	} else if math.Abs(*got-want) > tolerance*want {
		r.Errorf("%s is %.4g, want %.4g within %.0f%%", name, *got, want, 100*tolerance)
	}
}

func reasonOf(err error) string {
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			return info.Reason
		}
	}
	return ""
}

func hasWarning(warnings []*lagv1.Warning, code string) bool {
	for _, w := range warnings {
		if w.Code == code {
			return true
		}
	}
	return false
}
