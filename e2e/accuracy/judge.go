package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

func (r *result) commitsFast() bool { return r.Consumers[0].CommitEvery <= 5 }

// remaining is the true catch-up time from the moment that an answer speaks of.
func (r *result) remaining(a answer) float64 {
	switch {
	case r.Kind == whatIf:
		return r.CaughtUpAt.Sub(r.ScaledAt).Seconds()
	case a.At.IsZero():
		return r.CaughtUpAt.Sub(r.AskedAt).Seconds()
	}
	return r.CaughtUpAt.Sub(a.At).Seconds()
}

func (r *result) errorOf(a answer) float64 {
	if a.ETA == nil {
		return math.Inf(1)
	}
	return math.Abs(*a.ETA/r.remaining(a) - 1)
}

// bounds is the what-if's range where there is a what-if. With no range at all, both are NaN.
func (a answer) bounds() (low, high float64) {
	var from, to *float64
	if w := a.estimate.GetWhatIf(); w != nil {
		from, to = w.EtaLowSeconds, w.EtaHighSeconds
	} else if a.estimate != nil {
		from, to = a.estimate.EtaLowSeconds, a.estimate.EtaHighSeconds
	}
	switch {
	case from == nil:
		return math.NaN(), math.NaN()
	case to == nil:
		return *from, math.Inf(1)
	}
	return *from, *to
}

func (r *result) outsideRange(a answer) bool {
	low, high := a.bounds()
	return a.ETA == nil || math.IsNaN(low) || r.remaining(a) < low || r.remaining(a) > high
}

func (r *result) wrongCause(a answer) bool {
	findings := a.diagnosis.GetFindings()
	undecided := r.Stalled && a.diagnosis.GetHealth() == lagv1.Health_HEALTH_UNKNOWN
	return undecided || len(findings) == 0 || causeName(findings[0].GetCause()) != r.Cause
}

// alarms has the confidence of each part of a diagnosis that would wake someone.
func (a answer) alarms() (raised []lagv1.Confidence) {
	if health := a.diagnosis.GetHealth(); health == lagv1.Health_HEALTH_STALLED || health == lagv1.Health_HEALTH_FALLING_BEHIND {
		raised = append(raised, a.diagnosis.GetConfidence())
	}
	for _, f := range a.diagnosis.GetFindings() {
		if f.GetSeverity() >= lagv1.Severity_SEVERITY_WARNING {
			raised = append(raised, f.GetConfidence())
		}
	}
	return raised
}

func failed(_ *result, a answer) bool { return a.Error != "" }

func passed(_ *result, a answer) bool { return a.gate.GetCaughtUp() }

func (r *result) askedGate() bool { return r.GateFromLog.Took > 0 }

func (r *result) setting() string {
	if len(r.Consumers) == 0 || len(r.Traffic) == 0 {
		return "at rest"
	}
	c, t := r.Consumers[0], r.Traffic[0]
	commits := fmt.Sprintf("%g s", c.CommitEvery)
	if c.CommitCount > 0 {
		commits = fmt.Sprint(c.CommitCount, " records")
	} else if c.CommitEvery == perBatch {
		commits = "batch"
	}
	return fmt.Sprintf("%d %s on %d, commit %s, %d B, jitter %g", c.Members, c.Client, len(t.Rates), commits, t.Bytes, t.Jitter)
}

func (r *result) describe(a answer) string {
	switch {
	case a.Error != "":
		return fmt.Sprintf("failed: %q", a.Error)
	case a.gate != nil:
		return fmt.Sprintf("%s %q", a.gate.GetVerdict(), a.gate.GetSummary())
	case a.diagnosis != nil:
		findings := mapped(a.diagnosis.GetFindings(), func(f *lagv1.Finding) string {
			return causeName(f.GetCause()) + "/" + strings.TrimPrefix(f.GetSeverity().String(), "SEVERITY_")
		})
		return fmt.Sprintf("%s %s %v %q", a.diagnosis.GetHealth(), a.diagnosis.GetConfidence(), findings, a.diagnosis.GetSummary())
	}
	said := fmt.Sprintf("%s after %.1f s", a.estimate.GetOutcome(), a.Took)
	if a.ETA != nil {
		said += fmt.Sprintf(", %.0f s", *a.ETA)
	}
	if low, high := a.bounds(); low <= high {
		said += fmt.Sprintf(" (%.0f to %.0f)", low, high)
	}
	if !r.CaughtUpAt.IsZero() {
		said += fmt.Sprintf(", truth %.0f s", r.remaining(a))
	}
	if e := a.estimate; e.ProduceRate != nil && e.ConsumeRate != nil {
		said += fmt.Sprintf("; %d pending, %.1f in and %.1f out a second, over %.0f s", e.GetTotalPending(), *e.ProduceRate, *e.ConsumeRate, e.GetObservedSeconds())
	}
	return fmt.Sprintf("%s %q", said, strings.TrimSpace(a.estimate.GetSummary()+" "+a.estimate.GetWhatIf().GetSummary()))
}

// truth is how things really stood at the question.
func (r *result) truth() string {
	said := fmt.Sprint("truth: ", cmp.Or(r.Cause, string(r.Kind)), ", unhandled ", mapped(r.Truth, func(p progress) int64 { return p.Written - p.Handled }))
	// The trace has a moment for each second. Before the consumers start, a backlog is being written.
	now := slices.IndexFunc(r.Trace.Log, func(m moment) bool { return m.Seconds == 0 })
	if first := slices.IndexFunc(r.Trace.Log, func(m moment) bool { return sum(m.Handled) > 0 }); 0 <= first && first < now {
		span := min(now-first, 30)
		from, to := r.Trace.Log[now-span], r.Trace.Log[now]
		said += fmt.Sprintf(", %.1f in and %.1f out a second over the last %d s",
			float64(sum(to.Ends)-sum(from.Ends))/float64(span), float64(sum(to.Handled)-sum(from.Handled))/float64(span), span)
	}
	if len(r.Events) > 0 {
		last := r.Events[len(r.Events)-1]
		said += fmt.Sprintf("; %q at %+.0f s", last.What, last.At.Sub(r.AskedAt).Seconds())
	}
	return fmt.Sprintf("%s; the producer's longest pause was %.1f s", said, r.LongestPause)
}
