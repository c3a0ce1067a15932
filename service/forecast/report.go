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

// outcome is unknown where it depends on whether a delay is deliberate.
func outcome(standing, otherwise Standing) lagv1.Outcome {
	if outcomeOf[standing] != outcomeOf[otherwise] {
		return lagv1.Outcome_OUTCOME_UNKNOWN
	}
	return outcomeOf[standing]
}

// Report turns the forecast into the API's answer.
func (f *Forecast) Report(facts lag.Facts) *lagv1.EstimateCatchUpResponse {
	s, ahead, firstLoss := f.Window.Latest, f.Ahead(), lag.Maybe[float64]{}
	for _, p := range f.Partitions {
		firstLoss = lag.Least(firstLoss, f.UntilLoss(p, facts))
	}
	out := &lagv1.EstimateCatchUpResponse{
		Group:                   s.Group,
		ObservedAt:              timestamppb.New(s.At),
		Summary:                 lag.Name(s.Group) + " " + f.outlookInWords() + "." + ahead.Asides(),
		Warnings:                s.AllWarnings(slices.Concat(f.Window.Warnings, facts.Warnings, f.warnings(facts))...),
		SecondsUntilLoss:        lag.Rounded(firstLoss),
		Outcome:                 outcome(ahead.Standing, ahead.Otherwise()),
		TotalPending:            s.Total((*lag.Partition).Pending).Ptr(),
		ProduceRate:             lag.Rounded(f.Produce()),
		ConsumeRate:             lag.Rounded(f.Consume()),
		CommitIntervalSeconds:   lag.Rounded(f.Interval()),
		ObservedSeconds:         lag.Round(f.Observed().Seconds()),
		Basis:                   f.Window.Basis,
		SuggestedWindowSeconds:  f.SuggestedWindow().Ptr(),
		History:                 f.Window.History(),
		Partitions:              lag.Map(ahead.Partitions, f.reportOn),
		Traffic:                 trafficModel(f.FollowsShape()),
		EtaAtPresentRateSeconds: lag.Rounded(lag.Finite(f.Estimate().Value.ETA, f.Estimate().Known)),
		Projection:              f.projection(f.toProject()),
		Capacity:                lag.Rounded(f.capacity(facts)),
	}
	if estimate := ahead.Estimate(); estimate.Known {
		e := estimate.Value
		out.EtaSeconds, out.EtaLowSeconds, out.EtaHighSeconds = new(lag.Round(e.ETA)), new(lag.Round(e.Low)), lag.Rounded(e.High)
		out.Margin = lag.Rounded(e.Margin)
	}
	if p := ahead.Bottleneck(); p != nil {
		out.Bottleneck = f.reportOn(p)
	}
	return out
}

func (f *Forecast) reportOn(p *Partition) *lagv1.PartitionForecast {
	standing := p.Standing
	if f.Window.Latest.Unconfirmed {
		standing = max(standing, Unknown)
	}
	eta := lag.Finite(0, standing == AtEnd)
	if standing == Draining {
		eta = lag.Some(p.trend.estimate.ETA)
	}
	return &lagv1.PartitionForecast{
		Topic: p.Topic, Partition: p.ID, MemberId: p.SoleOwner(), Pending: p.Pending().Ptr(),
		ProduceRate: lag.Rounded(p.Produce), ConsumeRate: lag.Rounded(p.Consume), Outcome: outcome(standing, p.otherwise()),
		EtaSeconds: lag.Rounded(eta),
	}
}

func trafficModel(shaped bool) lagv1.TrafficModel {
	if shaped {
		return lagv1.TrafficModel_TRAFFIC_MODEL_DAILY_SHAPE
	}
	return lagv1.TrafficModel_TRAFFIC_MODEL_PRESENT_RATE
}

// toProject is every backlog's path, with those that stand still, or nothing if one is unknown or may not go by its rates.
func (f *Forecast) toProject() []path {
	paths, frozen := f.paths(), f.With(Frozen)
	if slices.ContainsFunc(f.Partitions, func(p *Partition) bool {
		return p.trend.holds && p.Standing == Steady || p.trend.costs.differ() || isFed(p)
	}) ||
		len(f.Ahead().With(Unknown)) > 0 || len(f.With(BetweenRuns)) > 0 || len(frozen) > 0 && !Arrivals(frozen).Known {
		return nil
	}
	if len(frozen) > 0 {
		paths = append(paths, f.expect(loadOf(frozen, backlogOn(frozen), arrivalsOn(frozen).Value, rate{})))
	}
	return paths
}

func (f *Forecast) warnings(facts lag.Facts) (warnings []lag.Warning) {
	far := f.FarAhead()
	if f.outlook.week != nil && len(far) > 0 && f.PastOf(far) == nil {
		warnings = append(warnings, pastUnknown(far))
	}
	if f.Ahead().Standing != Draining {
		return warnings
	}
	e := f.Ahead().Estimate().Value
	if sparse := lag.Filter(f.With(Draining), func(p *Partition) bool { return densityOf(p) < 1-wander || facts.Compacted[p.Topic] }); len(sparse) > 0 {
		warnings = append(warnings, lag.Warnf(lag.WarnCompactedBacklog,
			"compaction may have thinned parts of the backlog on %s, and commits cross those faster, so it can take several times more or less than estimated", lag.List(sparse)))
	}
	if e.Margin.Known && e.Margin.Value < thinMargin {
		warnings = append(warnings, lag.Warnf(lag.WarnThinMargin,
			"the estimate is fragile: %.1f%% more traffic and the group never catches up", 100*e.Margin.Value))
	}
	if f.outlook.ahead == nil && e.ETA > farSeconds && e.ETA > farFactor*e.Basis.Seconds() {
		warnings = append(warnings, lag.Warnf(lag.WarnFarEstimate,
			"the estimate reaches %s ahead on %s of history, and traffic may change by then", lag.Span(e.ETA), lag.Span(e.Basis.Seconds())))
	}
	return warnings
}

// WhyPastUnknown is the reason to give where PastOf is nil.
const WhyPastUnknown = "less than two days of past traffic could be read, for a young topic, a short retention, bad timestamps or a spent budget"

func pastUnknown(partitions []*Partition) lag.Warning {
	return lag.Warnf(lag.WarnPastTrafficUnknown, "the present rate is taken to hold on %s: %s", lag.List(partitions), WhyPastUnknown)
}
