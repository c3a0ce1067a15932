package forecast

import (
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

var outcomeOf = map[Standing]lagv1.Outcome{
	AtEnd: lagv1.Outcome_OUTCOME_CAUGHT_UP, BetweenRuns: lagv1.Outcome_OUTCOME_CATCHING_UP, Draining: lagv1.Outcome_OUTCOME_CATCHING_UP,
	Steady: lagv1.Outcome_OUTCOME_NEVER, Growing: lagv1.Outcome_OUTCOME_NEVER,
	Unknown: lagv1.Outcome_OUTCOME_UNKNOWN, Frozen: lagv1.Outcome_OUTCOME_STALLED,
}

// Report turns the forecast into the API's answer.
func (f *Forecast) Report(facts lag.Facts) *lagv1.EstimateCatchUpResponse {
	s, firstLoss := f.Window.Latest, lag.Maybe[float64]{}
	for _, p := range f.Partitions {
		firstLoss = lag.Least(firstLoss, f.UntilLoss(p, facts))
	}
	out := &lagv1.EstimateCatchUpResponse{
		Group:                  s.Group,
		ObservedAt:             timestamppb.New(s.At),
		Summary:                lag.Name(s.Group) + " " + f.Verdict() + ".",
		Warnings:               s.AllWarnings(slices.Concat(f.Window.Warnings, facts.Warnings, f.warnings())...),
		SecondsUntilLoss:       lag.Rounded(firstLoss),
		Outcome:                outcomeOf[f.Standing],
		TotalPending:           s.Total((*lag.Partition).Pending).Ptr(),
		ProduceRate:            lag.Rounded(f.Produce()),
		ConsumeRate:            lag.Rounded(f.Consume()),
		CommitIntervalSeconds:  lag.Rounded(f.Interval()),
		ObservedSeconds:        lag.Round(f.Observed().Seconds()),
		Basis:                  f.Window.Basis,
		SuggestedWindowSeconds: f.SuggestedWindow().Ptr(),
		History:                f.Window.History(),
		Partitions:             lag.Map(f.Partitions, (*Partition).report),
	}
	if estimate := f.Estimate(); estimate.Known {
		e := estimate.Value
		out.EtaSeconds, out.EtaLowSeconds, out.EtaHighSeconds = new(lag.Round(e.ETA)), new(lag.Round(e.Low)), lag.Rounded(e.High)
		out.Margin = lag.Rounded(e.Margin)
	}
	if p := f.Bottleneck(); p != nil {
		out.Bottleneck = p.report()
	}
	return out
}

func (p *Partition) report() *lagv1.PartitionForecast {
	eta := lag.Finite(0, p.Standing == AtEnd)
	if p.Standing == Draining {
		eta = lag.Some(p.trend.estimate.ETA)
	}
	return &lagv1.PartitionForecast{
		Topic: p.Topic, Partition: p.ID, MemberId: p.SoleOwner(), Pending: p.Pending().Ptr(),
		ProduceRate: lag.Rounded(p.Produce), ConsumeRate: lag.Rounded(p.Consume), Outcome: outcomeOf[p.Standing],
		EtaSeconds: lag.Rounded(eta),
	}
}

func (f *Forecast) warnings() []lag.Warning {
	if f.Standing != Draining {
		return nil
	}
	var warnings []lag.Warning
	e := f.Estimate().Value
	if e.Margin.Known && e.Margin.Value < thinMargin {
		warnings = append(warnings, lag.Warnf(lag.WarnThinMargin,
			"the estimate is fragile: %.1f%% more traffic and the group never catches up", 100*e.Margin.Value))
	}
	if e.ETA > farSeconds && e.ETA > farFactor*e.Basis.Seconds() {
		warnings = append(warnings, lag.Warnf(lag.WarnFarEstimate,
			"the estimate reaches %s ahead on %s of history, and traffic has a daily shape", lag.Span(e.ETA), lag.Span(e.Basis.Seconds())))
	}
	return warnings
}
