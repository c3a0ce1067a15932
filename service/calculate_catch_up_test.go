package service_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

type (
	figures = lagv1.CalculateCatchUpRequest
	result  = lagv1.CalculateCatchUpResponse
)

func typed(backlog int64, produce, consume float64, more ...func(*figures)) *figures {
	request := &figures{Backlog: &backlog, ProduceRate: &produce, ConsumeRate: &consume}
	for _, add := range more {
		add(request)
	}
	return request
}

func TestCalculator(t *testing.T) {
	group := func(consumers, partitions int32, target time.Duration) func(*figures) {
		return func(f *figures) {
			f.Consumers, f.Partitions, f.Target = &consumers, &partitions, durationpb.New(target)
		}
	}
	hourOfRetention := func(f *figures) { f.Retention = durationpb.New(time.Hour) }
	for name, c := range map[string]struct {
		request *figures
		want    *result
	}{
		"surplus, with a target": {typed(120_000, 800, 1200, group(3, 6, 100*second), hourOfRetention), &result{
			Outcome: catchingUp, EtaSeconds: new(300.0), SurplusRate: 400, Margin: new(0.5), DelaySeconds: new(150.0),
			IdleConsumers: new(int32(0)), RequiredConsumeRate: new(2000.0), ConsumersNeeded: new(int32(5)),
		}},
		"target beyond the partitions": {typed(120_000, 800, 1200, group(6, 3, 100*second)), &result{
			Outcome: catchingUp, EtaSeconds: new(300.0), SurplusRate: 400, Margin: new(0.5), DelaySeconds: new(150.0),
			IdleConsumers: new(int32(3)), RequiredConsumeRate: new(2000.0),
		}},
		"deficit": {typed(960_000, 1600, 1200, hourOfRetention), &result{
			Outcome: never, SurplusRate: -400, DelaySeconds: new(600.0), SecondsUntilLoss: new(12_000.0),
		}},
		"equal rates":            {typed(100, 100, 100), &result{Outcome: never, DelaySeconds: new(1.0)}},
		"no backlog yet":         {typed(0, 100, 50), &result{Outcome: never, SurplusRate: -50, DelaySeconds: new(0.0)}},
		"nothing consumed":       {typed(100, 0, 0), &result{Outcome: stalled}},
		"nothing at all to read": {typed(0, 0, 0), &result{Outcome: caughtUp, EtaSeconds: new(0.0), DelaySeconds: new(0.0)}},
	} {
		t.Run(name, func(t *testing.T) {
			once(t, func(r *run) {
				got, err := r.api.CalculateCatchUp(r.Context(), c.request)
				r.checkAnswer(got, err)
				if diff := cmp.Diff(c.want, got, protocmp.Transform(), protocmp.IgnoreFields(got, "summary")); diff != "" {
					r.Error(diff)
				}
			})
		})
	}
}

func TestTheCalculatorSaysWhenWholePartitionsNeedMoreConsumers(t *testing.T) {
	once(t, func(r *run) {
		for partitions, want := range map[int32]string{12: "5 consumers if they share the load evenly. As partitions cannot be split, use 6.", 10: "or 5 consumers."} {
			got, err := r.api.CalculateCatchUp(r.Context(), typed(120_000, 800, 1200, func(f *figures) {
				f.Consumers, f.Partitions, f.Target = new(int32(3)), &partitions, durationpb.New(2*minute)
			}))
			r.checkAnswer(got, err)
			r.expectText(got.Summary, want)
		}
	})
}

func TestCalculatorRefusesBadFiguresByName(t *testing.T) {
	once(t, func(r *run) {
		for field, request := range map[string]*figures{
			"backlog must":      typed(-1, 1, 1),
			"backlog is":        {ProduceRate: new(1.0), ConsumeRate: new(1.0)},
			"produce_rate must": typed(1, math.NaN(), 1),
			"consume_rate must": typed(1, 1, math.Inf(1)),
			"consumers":         typed(1, 1, 1, func(f *figures) { f.Consumers = new(int32(0)) }),
			"target":            typed(1, 1, 1, func(f *figures) { f.Target = durationpb.New(0) }),
			"retention":         typed(1, 1, 1, func(f *figures) { f.Retention = durationpb.New(-second) }),
		} {
			if _, err := r.api.CalculateCatchUp(r.Context(), request); reasonOf(err) != "INVALID_ARGUMENT" || !strings.Contains(err.Error(), field) {
				r.Errorf("%s: got %v", field, err)
			}
		}
	})
}

func TestCalculatorNeverGivesAnUnsoundFigure(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	rate := func() float64 {
		return []float64{0, math.SmallestNonzeroFloat64, 1e-300, 0.5, 1, 1200, 1e300, math.MaxFloat64}[random.IntN(8)]
	}
	span := func() *durationpb.Duration {
		return durationpb.New([]time.Duration{1, minute, math.MaxInt64}[random.IntN(3)])
	}
	count := func() *int32 { return new([]int32{1, 7, math.MaxInt32}[random.IntN(3)]) }
	once(t, func(r *run) {
		for range 5000 {
			request := typed([]int64{0, 1, 1e6, math.MaxInt64}[random.IntN(4)], rate(), rate())
			request.Consumers, request.Partitions, request.Retention, request.Target = count(), count(), span(), span()
			r.checkAnswer(r.api.CalculateCatchUp(r.Context(), request))
		}
	})
}
