package diagnose

import (
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/forecast"
	"github.com/lagquery/lagquery/service/lag"
)

var healthOf = map[lagv1.Outcome]lagv1.Health{
	lagv1.Outcome_OUTCOME_CAUGHT_UP:   lagv1.Health_HEALTH_HEALTHY,
	lagv1.Outcome_OUTCOME_CATCHING_UP: lagv1.Health_HEALTH_RECOVERING,
	lagv1.Outcome_OUTCOME_UNKNOWN:     lagv1.Health_HEALTH_UNKNOWN,
	lagv1.Outcome_OUTCOME_NEVER:       lagv1.Health_HEALTH_FALLING_BEHIND,
	lagv1.Outcome_OUTCOME_STALLED:     lagv1.Health_HEALTH_STALLED,
}

// Explain runs every rule, and returns the API's answer.
func Explain(f *forecast.Forecast, facts lag.Facts) *lagv1.ExplainStallResponse {
	g := group{f, facts, f.Partitions}
	findings, unchecked := run(f, facts)
	scaling := g.scalingOf(findings)
	out := &lagv1.ExplainStallResponse{
		Group:                  g.snapshot().Group,
		ObservedAt:             timestamppb.New(g.snapshot().At),
		Summary:                g.summarise(findings),
		Warnings:               g.snapshot().AllWarnings(slices.Concat(f.Window.Warnings, facts.Warnings)...),
		Health:                 healthOf[f.Outcome],
		Confidence:             g.confidence(),
		MoreConsumersHelp:      scaling.helps.Ptr(),
		ScalingAdvice:          scaling.advice,
		NotChecked:             unchecked,
		SuggestedWindowSeconds: g.suggestedWindow().Ptr(),
	}
	for _, finding := range findings {
		out.Findings = append(out.Findings, g.report(finding))
	}
	return out
}

func (g group) suggestedWindow() lag.Maybe[float64] {
	window := g.SuggestedWindow()
	if g.tooSoonToTellALoop() && !churning(g.Window.Rebalances) {
		return lag.Some(max(window.Value, loopShowsIn))
	}
	return window
}

func (g group) confidence() lagv1.Confidence {
	switch g.Outcome {
	case lagv1.Outcome_OUTCOME_UNKNOWN:
		return lagv1.Confidence_CONFIDENCE_UNSPECIFIED
	case lagv1.Outcome_OUTCOME_STALLED:
		return confidenceOf(g.StallConfirmed())
	default:
		// A partition that stands still may be waiting its turn, or stuck.
		return confidenceOf(g.Settled && !slices.ContainsFunc(g.Partitions, func(p *partition) bool { return p.Idle && !p.Committing() }))
	}
}

func confidenceOf(confirmed bool) lagv1.Confidence {
	if confirmed {
		return lagv1.Confidence_CONFIDENCE_CONFIRMED
	}
	return lagv1.Confidence_CONFIDENCE_LIKELY
}

func (g group) summarise(findings []*finding) string {
	var state string
	switch g.Outcome {
	case lagv1.Outcome_OUTCOME_CAUGHT_UP:
		if state = "is healthy"; len(findings) > 0 && findings[0].severity != info {
			state = "keeps up, but needs a look"
		}
	case lagv1.Outcome_OUTCOME_CATCHING_UP:
		state = "is recovering, and should catch up in about " + lag.Span(g.Estimate().Value.ETA)
	case lagv1.Outcome_OUTCOME_NEVER:
		state = "is falling behind"
	case lagv1.Outcome_OUTCOME_STALLED:
		if state = "is probably stalled"; g.StallConfirmed() {
			state = "is stalled"
		}
	default:
		if state = "cannot be judged"; len(findings) == 0 || findings[0].severity == info {
			state = g.Verdict()
		}
	}
	summary := lag.Name(g.snapshot().Group) + " " + state + "."
	if len(findings) > 0 {
		summary += " " + findings[0].summary
	}
	return summary
}

func (g group) report(f *finding) *lagv1.Finding {
	out := &lagv1.Finding{
		Cause: f.cause, Severity: f.severity, Confidence: confidenceOf(f.confirmed), Summary: f.summary, Advice: f.advice,
		MemberIds: f.members,
		Evidence:  slices.DeleteFunc(f.evidence, func(e *lagv1.Evidence) bool { return e == nil }),
	}
	if f.members == nil {
		out.MemberIds = owners(f.partitions)
	}
	if f.seconds.Known {
		out.Since = timestamppb.New(g.Window.Time(g.Window.Now() - f.seconds.Value))
	}
	for _, p := range f.partitions {
		out.Partitions = append(out.Partitions, &lagv1.TopicPartition{Topic: p.Topic, Partition: p.ID})
	}
	return out
}
