package terminal

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

var healthTones = map[lagv1.Health]style{
	lagv1.Health_HEALTH_HEALTHY:        green,
	lagv1.Health_HEALTH_RECOVERING:     cyan,
	lagv1.Health_HEALTH_BEHIND:         yellow,
	lagv1.Health_HEALTH_FALLING_BEHIND: red,
	lagv1.Health_HEALTH_STALLED:        red,
}

var severityTones = map[lagv1.Severity]style{
	lagv1.Severity_SEVERITY_INFO:     cyan,
	lagv1.Severity_SEVERITY_CRITICAL: red,
}

// Diagnosis shows why a group has lag, root cause first.
func (s Screen) Diagnosis(answer *lagv1.ExplainStallResponse) {
	health := enumWords(answer.GetHealth(), "HEALTH_")
	if answer.GetConfidence() == lagv1.Confidence_CONFIDENCE_LIKELY && answer.GetHealth() != lagv1.Health_HEALTH_UNKNOWN {
		health = "likely " + health
	}
	s.headline(health, cmp.Or(healthTones[answer.GetHealth()], yellow), answer.GetSummary())
	for _, f := range answer.GetFindings() {
		s.finding(f, answer)
	}
	closing := append([]fact{{"Scaling", answer.GetScalingAdvice()}}, notChecked(answer.GetNotChecked())...)
	s.line()
	s.facts(0, append(closing, longerWindow(answer.SuggestedWindowSeconds))...)
	s.warnings(answer.GetWarnings())
}

func (s Screen) finding(f *lagv1.Finding, answer *lagv1.ExplainStallResponse) {
	grade := enumWords(f.GetSeverity(), "SEVERITY_") + " · " + enumWords(f.GetConfidence(), "CONFIDENCE_")
	if f.GetSince() != nil && answer.GetObservedAt() != nil {
		grade += " · for at least " + lag.Span(max(0, answer.GetObservedAt().AsTime().Sub(f.GetSince().AsTime()).Seconds()))
	}
	s.line()
	s.line(span{"● ", cmp.Or(severityTones[f.GetSeverity()], yellow)},
		span{strings.TrimPrefix(f.GetCause().String(), "CAUSE_"), bold}, span{"  " + grade, dim})

	var partitions, members []string
	for _, p := range f.GetPartitions() {
		partitions = append(partitions, partitionName(p.GetTopic(), p.GetPartition()))
	}
	for _, id := range f.GetMemberIds() {
		members = append(members, shortMember(id))
	}
	facts := []fact{{"Seen", f.GetSummary()}, {"Partitions", lag.List(partitions)}, {"Members", lag.List(members)}}
	if strings.Contains(answer.GetSummary(), f.GetSummary()) {
		facts = facts[1:] // the headline has said it
	}
	var evidence []string
	for _, e := range f.GetEvidence() {
		evidence = append(evidence, strings.ReplaceAll(e.GetName(), "_", " ")+": "+evidenceValue(e))
	}
	advice := f.GetAdvice()
	for _, command := range f.GetCommands() {
		advice = strings.Replace(advice, " "+command, "", 1)
	}
	s.facts(2, append(append(facts, listFacts("Evidence", evidence)...), fact{"Advice", advice})...)
	for _, command := range f.GetCommands() {
		s.line(spaces(4), span{command, cyan}) // never wrapped, so that it can be copied
	}
}

func evidenceValue(e *lagv1.Evidence) string {
	switch value := e.GetValue().(type) {
	case *lagv1.Evidence_Number:
		return measurement(value.Number, e.GetUnit())
	case *lagv1.Evidence_Text:
		return strings.TrimSpace(value.Text + " " + e.GetUnit())
	default:
		return unknown.text
	}
}

func measurement(number float64, unit string) string {
	switch unit {
	case "fraction":
		return strconv.FormatFloat(number*100, 'f', 0, 64) + "%"
	case "records/s":
		return lag.PerSecond(number)
	case "records":
		return lag.Plural(int64(math.Round(number)), "record")
	case "s":
		return lag.Span(number)
	case "offset":
		unit = "" // and no commas, so that it can be pasted
	}
	return strings.TrimSpace(strconv.FormatFloat(number, 'f', -1, 64) + " " + unit)
}

// notChecked gives each reason once, with its causes.
func notChecked(skipped []*lagv1.NotChecked) []fact {
	var reasons []string
	causes := map[string][]string{}
	for _, n := range skipped {
		if causes[n.GetReason()] == nil {
			reasons = append(reasons, n.GetReason())
		}
		causes[n.GetReason()] = append(causes[n.GetReason()], enumWords(n.GetCause(), "CAUSE_"))
	}
	for i, reason := range reasons {
		reasons[i] = strings.Join(causes[reason], ", ") + ": " + reason
	}
	return listFacts("Not checked", reasons)
}

// listFacts names only the first of several values.
func listFacts(name string, values []string) []fact {
	var facts []fact
	for _, value := range values {
		facts, name = append(facts, fact{name, value}), ""
	}
	return facts
}
