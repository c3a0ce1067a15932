package forecast

import (
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	thinMargin = 0.1
	// An estimate is far when it is both this many times what was observed, and this many seconds.
	farFactor, farSeconds = 30, 30 * 60
)

// Report turns the forecast into the API's answer.
func (f *Forecast) Report(facts lag.Facts) *lagv1.EstimateCatchUpResponse {
	s := f.Window.Latest
	out := &lagv1.EstimateCatchUpResponse{
		Group:                  s.Group,
		ObservedAt:             timestamppb.New(s.At),
		Summary:                lag.Name(s.Group) + " " + f.Verdict() + ".",
		Warnings:               s.AllWarnings(slices.Concat(f.Window.Warnings, facts.Warnings, f.warnings())...),
		SecondsUntilLoss:       Rounded(f.FirstLoss(facts)),
		Outcome:                f.Outcome,
		TotalPending:           s.Total((*lag.Partition).Pending).Ptr(),
		ProduceRate:            Rounded(f.Produce()),
		ConsumeRate:            Rounded(f.Consume()),
		CommitIntervalSeconds:  Rounded(f.Interval),
		ObservedSeconds:        Round(f.Observed()),
		Basis:                  f.Window.Basis,
		SuggestedWindowSeconds: f.SuggestedWindow().Ptr(),
		History:                f.history(),
	}
	if estimate := f.Estimate(); estimate.Known {
		e := estimate.Value
		out.EtaSeconds, out.EtaLowSeconds, out.EtaHighSeconds = new(Round(e.ETA)), new(Round(e.Low)), Rounded(e.High)
		out.Margin = Rounded(e.Margin)
	}
	if p := f.Bottleneck(); p != nil {
		out.Bottleneck = p.report()
	}
	for _, p := range f.Partitions {
		out.Partitions = append(out.Partitions, p.report())
	}
	return out
}

func (p *Partition) report() *lagv1.PartitionForecast {
	return &lagv1.PartitionForecast{
		Topic: p.Topic, Partition: p.ID, MemberId: p.Owner, Pending: p.Pending().Ptr(),
		ProduceRate: Rounded(p.Produce), ConsumeRate: Rounded(p.Consume), Outcome: p.Outcome, EtaSeconds: Rounded(p.ETA),
	}
}

// Round drops the digits that no measurement here can support.
func Round(value float64) float64 {
	if math.Abs(value) > 1e12 {
		return value
	}
	return math.Round(value*1000) / 1000
}

// Rounded is Round for an optional protobuf field.
func Rounded(figure lag.Maybe[float64]) *float64 {
	figure.Value = Round(figure.Value)
	return figure.Ptr()
}

// history always ends with the latest reading.
func (f *Forecast) history() []*lagv1.LagPoint {
	w := f.Window
	var points []*lagv1.LagPoint
	for _, p := range w.Lags {
		if p.At < w.Now() {
			points = append(points, &lagv1.LagPoint{Time: timestamppb.New(w.Time(p.At)), Lag: p.Lag})
		}
	}
	if total := w.Latest.Total((*lag.Partition).Lag); total.Known {
		points = append(points, &lagv1.LagPoint{Time: timestamppb.New(w.Latest.At), Lag: total.Value})
	}
	return points[max(0, len(points)-lag.MaxLagPoints):]
}

func (f *Forecast) warnings() []lag.Warning {
	if f.Outcome != catchingUp {
		return nil
	}
	var warnings []lag.Warning
	e := f.Estimate().Value
	if e.Margin.Known && e.Margin.Value < thinMargin {
		warnings = append(warnings, lag.Warnf(lag.WarnThinMargin,
			"the estimate is fragile: %.1f%% more traffic and the group never catches up", 100*e.Margin.Value))
	}
	if e.ETA > farSeconds && e.ETA > farFactor*e.Basis {
		warnings = append(warnings, lag.Warnf(lag.WarnFarEstimate,
			"the estimate reaches %s ahead on %s of history, and traffic has a daily shape", lag.Span(e.ETA), lag.Span(e.Basis)))
	}
	return warnings
}

// Verdict says the outcome in words, to follow the group's name.
func (f *Forecast) Verdict() string {
	switch f.Outcome {
	case caughtUp:
		return "is caught up" + f.caughtUpDetail()
	case catchingUp:
		e := f.Estimate().Value
		return fmt.Sprintf("will catch up in about %s (%s)%s", lag.Span(e.ETA), e.rangeInWords(), f.figures())
	case never:
		return "will never catch up at these rates: " + f.deficitInWords()
	case stalled:
		return f.stallInWords()
	default:
		return "cannot be judged: " + f.WhyUnknown()
	}
}

func (e Estimate) rangeInWords() string {
	if !e.High.Known {
		return lag.Span(e.Low) + " at best, possibly never"
	}
	return lag.Span(e.Low) + " to " + lag.Span(e.High.Value)
}

func (f *Forecast) caughtUpDetail() string {
	if produce := f.Produce(); produce.Or(0) > 0 {
		return ", keeping pace with " + lag.PerSecond(produce.Value)
	}
	return ""
}

func (f *Forecast) figures() string {
	pending, produce, consume := f.Window.Latest.Total((*lag.Partition).Pending), f.Produce(), f.Consume()
	if !pending.Known || !produce.Known || !consume.Known {
		return ""
	}
	return fmt.Sprintf(": %s pending, %s in, %s out", lag.Count(pending.Value), lag.PerSecond(produce.Value), lag.PerSecond(consume.Value))
}

func (f *Forecast) deficitInWords() string {
	p := f.Bottleneck()
	produce, consume := f.Produce(), f.Consume()
	if len(f.With(never)) > len(f.Partitions)/2 && produce.Known && consume.Known && consume.Value <= 1.02*produce.Value {
		return fmt.Sprintf("%s arrive and %s are consumed, with the most trouble on %s", lag.PerSecond(produce.Value), lag.PerSecond(consume.Value), p)
	}
	if !p.Produce.Known || !p.Consume.Known {
		return fmt.Sprintf("lag grows on %s", p)
	}
	return fmt.Sprintf("%s receives %s and clears %s", p, lag.PerSecond(p.Produce.Value), lag.PerSecond(p.Consume.Value))
}

func (f *Forecast) stallInWords() string {
	partitions := f.With(stalled)
	words := "is probably stalled"
	if f.StallConfirmed() {
		words = "is stalled"
	}
	return fmt.Sprintf("%s on %s, with %s waiting", words, lag.List(partitions),
		lag.Plural(lag.Sum(partitions, (*Partition).pending).Value, "record"))
}

// StallConfirmed reports whether any partition is stalled beyond doubt.
func (f *Forecast) StallConfirmed() bool {
	for _, p := range f.Partitions {
		if p.Stall.Value.Confirmed {
			return true
		}
	}
	return false
}

// WhyUnknown explains an UNKNOWN outcome.
func (f *Forecast) WhyUnknown() string {
	s := f.Window.Latest
	for _, p := range f.Partitions {
		if !p.Resume().Known || p.Expired().Or(0) > 0 && p.Pending().Value == 0 {
			return fmt.Sprintf("%s: %s", p, p.Detail())
		}
	}
	switch {
	case len(s.Unlisted) > 0:
		return fmt.Sprintf("topic %s: %s", s.Unlisted[0].Topic, s.Unlisted[0].Detail)
	case len(f.Partitions) == 0:
		return "no partition is in scope"
	}
	seen := "too few commits to measure were seen"
	switch {
	case !f.CommitSeen:
		seen = "records are waiting and no commit was seen"
	case !slices.ContainsFunc(f.With(unknown), func(p *Partition) bool { return !p.Produce.Known || !p.Consume.Known }):
		seen = "its rates varied by more than they differed"
	}
	return fmt.Sprintf("%s in %s; ask again with window=%.0fs", seen, lag.Span(f.Observed()), f.SuggestedWindow().Value)
}
