package diagnose

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/forecast"
	"github.com/lagquery/lagquery/service/lag"
)

var healthOf = map[forecast.Standing]lagv1.Health{
	forecast.AtEnd:       lagv1.Health_HEALTH_HEALTHY,
	forecast.BetweenRuns: lagv1.Health_HEALTH_HEALTHY,
	forecast.Draining:    lagv1.Health_HEALTH_RECOVERING,
	forecast.Steady:      lagv1.Health_HEALTH_BEHIND,
	forecast.Unknown:     lagv1.Health_HEALTH_UNKNOWN,
	forecast.Growing:     lagv1.Health_HEALTH_FALLING_BEHIND,
	forecast.Frozen:      lagv1.Health_HEALTH_STALLED,
}

// Explain runs every rule, and returns the API's answer.
func Explain(f *forecast.Forecast, facts lag.Facts) *lagv1.ExplainStallResponse {
	g := group{f, facts, f.Partitions}
	findings, unchecked := run(f, facts)
	scaling := g.scalingOf(findings)
	out := &lagv1.ExplainStallResponse{
		Group:                  g.snapshot().Group,
		ObservedAt:             timestamppb.New(g.snapshot().At),
		Summary:                g.summarise(findings) + g.Ahead().Asides(),
		Warnings:               g.snapshot().AllWarnings(slices.Concat(f.Window.Warnings, facts.Warnings, g.deletionWarnings())...),
		Health:                 healthOf[g.heading()],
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

// heading is what happens now, except that gains which the next peak will undo are no recovery.
func (g group) heading() forecast.Standing {
	if ahead := g.Ahead().Standing; g.Standing == forecast.Draining || g.Standing == forecast.Unknown && ahead == forecast.Draining {
		return ahead
	}
	return g.Standing
}

func (g group) suggestedWindow() lag.Maybe[float64] {
	window := g.SuggestedWindow()
	if g.tooSoonToTellALoop() && !g.looping() {
		return lag.Some(max(window.Value, forecast.LoopShowsIn.Seconds()))
	}
	return window
}

func (g group) confidence() lagv1.Confidence {
	switch {
	case g.heading() != g.Standing, g.Otherwise() != g.Standing, g.Standing == forecast.BetweenRuns && (g.Job.Value.Runs <= 2 || g.Job.Value.Overdue(g.Window.Now())):
		return confidenceOf(false)
	case g.Standing == forecast.Unknown:
		return lagv1.Confidence_CONFIDENCE_UNSPECIFIED
	case g.Standing == forecast.Frozen:
		return confidenceOf(g.StallConfirmed())
	default:
		if g.Standing == forecast.Growing && !g.plainlyLosing(g.With(forecast.Growing)) || g.recoveryHasNoBound() {
			return confidenceOf(false)
		}
		// A partition that stands still may be waiting its turn, or stuck.
		return confidenceOf(g.Settled && !slices.ContainsFunc(g.Partitions, func(p *partition) bool { return p.Idle() && !p.Committing() }))
	}
}

func (g group) recoveryHasNoBound() bool {
	return g.heading() == forecast.Draining && !g.Ahead().Estimate().Value.High.Known
}

func confidenceOf(confirmed bool) lagv1.Confidence {
	if confirmed {
		return lagv1.Confidence_CONFIDENCE_CONFIRMED
	}
	return lagv1.Confidence_CONFIDENCE_LIKELY
}

// summarise leads with a warning where the group itself keeps up, so that nobody stops reading at "healthy".
func (g group) summarise(findings []*finding) string {
	name, first := lag.Name(g.snapshot().Group), ""
	if len(findings) > 0 {
		first = " " + findings[0].summary
	}
	var state string
	switch g.heading() {
	case forecast.AtEnd, forecast.BetweenRuns:
		if state = "is healthy"; alarming(findings) {
			return name + " needs a look." + first + " So far it keeps up."
		}
	case forecast.Draining:
		if state = "is recovering, and should catch up " + g.Ahead().Estimate().Value.InWords(); g.recoveryHasNoBound() {
			state += ", though it may take far longer"
		}
	case forecast.Steady:
		if state = "is behind, and neither gains nor loses"; len(g.DrainingElsewhere()) > 0 || g.Otherwise() != forecast.Steady {
			state = "is behind"
		}
	case forecast.Growing:
		state = "is falling behind"
	case forecast.Frozen:
		stalled, caveat := g.StallInWords()
		state = stalled + caveat
	default:
		if state = "cannot be judged"; !alarming(findings) && (len(findings) == 0 || findings[0].cause != lagv1.Cause_CAUSE_CONFLICTING_COMMITS) {
			state = g.Verdict()
		}
	}
	if ahead := g.Ahead(); ahead.Standing == forecast.Draining && g.heading() != forecast.Draining {
		state = strings.TrimSuffix(state, ", and neither gains nor loses") + " for now, but as its daily traffic goes should catch up in about " + lag.Span(ahead.Estimate().Value.ETA)
	}
	return name + " " + state + "." + first
}

func alarming(findings []*finding) bool { return len(findings) > 0 && findings[0].severity != info }

// deletionWarnings name what no finding can: a topic leaves the group's scope with its last commit.
func (g group) deletionWarnings() (warnings []lag.Warning) {
	for _, topic := range slices.Sorted(maps.Keys(g.Window.Deleted)) {
		if !slices.ContainsFunc(g.Partitions, func(p *partition) bool { return p.Topic == topic && p.Committed.Known }) {
			warnings = append(warnings, lag.Warnf(lag.WarnCommitsDeleted,
				"the group's commits on topic %s expired or were deleted %s ago; if it should still read that topic, name it in topics",
				lag.Name(topic), span(max(0, g.Window.Now().Sub(g.Window.Deleted[topic])))))
		}
	}
	return warnings
}

func (g group) report(f *finding) *lagv1.Finding {
	out := &lagv1.Finding{
		Cause: f.cause, Severity: f.severity, Confidence: confidenceOf(f.confirmed), Summary: f.summary, Advice: f.advice,
		MemberIds: f.members,
		Evidence:  slices.DeleteFunc(f.evidence, func(e *lagv1.Evidence) bool { return e == nil }),
	}
	if f.command != "" {
		out.Advice, out.Commands = f.advice+" "+f.command, []string{f.command}
	}
	if f.members == nil {
		out.MemberIds = g.snapshot().Readers(forecast.AsRead(f.partitions))
	}
	if f.lasted.Known {
		out.Since = timestamppb.New(g.snapshot().At.Add(-f.lasted.Value))
	}
	for _, p := range f.partitions {
		out.Partitions = append(out.Partitions, &lagv1.TopicPartition{Topic: p.Topic, Partition: p.ID})
	}
	return out
}
