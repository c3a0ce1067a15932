package terminal

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	sparkWidth = 30
	// farAhead is the number of seconds past which traffic is unlikely to stay as it is.
	farAhead = 3600
)

var outcomeTones = map[lagv1.Outcome]style{
	lagv1.Outcome_OUTCOME_CAUGHT_UP:   green,
	lagv1.Outcome_OUTCOME_CATCHING_UP: cyan,
	lagv1.Outcome_OUTCOME_NEVER:       red,
	lagv1.Outcome_OUTCOME_STALLED:     red,
}

func outcome(o lagv1.Outcome) span {
	return span{enumWords(o, "OUTCOME_"), cmp.Or(outcomeTones[o], yellow)}
}

// Estimate shows when a group will catch up.
func (s Screen) Estimate(answer *lagv1.EstimateCatchUpResponse) {
	verdict := outcome(answer.GetOutcome())
	s.headline(verdict.text, verdict.style, answer.GetSummary())
	s.line()
	s.facts(0,
		fact{"Catches up", etaInWords(answer)},
		fact{"Traffic", trafficInWords(answer)},
		fact{"Pending", count(answer.TotalPending).text},
		fact{"Rates", rate(answer.ProduceRate).text + " in, " + rate(answer.ConsumeRate).text + " out"},
		fact{"Capacity", capacityInWords(answer)},
		fact{"Margin", marginInWords(answer.Margin)},
		fact{"Data loss", ifKnown(answer.SecondsUntilLoss, "retention overtakes the group in about %s")},
		fact{"Lag", sparkline(answer.GetHistory())},
		fact{"Lag to come", projectionInWords(answer)},
		fact{"Based on", lag.Span(answer.GetObservedSeconds()) + " of history" + ifKnown(answer.CommitIntervalSeconds, ", with a commit every %s")},
		fact{"What if", answer.GetWhatIf().GetSummary()},
		fact{"Caught up then", whatIfInWords(answer.GetWhatIf())},
		longerWindow(answer.SuggestedWindowSeconds),
	)
	s.table([]column{
		{"PARTITION", words}, {"IN", figures}, {"OUT", figures}, {"PENDING", figures}, {"", bars}, {"CATCHES UP", words}, {"MEMBER", names},
	}, forecastRows(answer))
	s.warnings(answer.GetWarnings())
}

func etaInWords(answer *lagv1.EstimateCatchUpResponse) string {
	if answer.GetOutcome() != lagv1.Outcome_OUTCOME_CATCHING_UP {
		return ""
	}
	return rangeInWords(answer.EtaSeconds, answer.EtaLowSeconds, answer.EtaHighSeconds)
}

func rangeInWords(seconds, lowSeconds, highSeconds *float64) string {
	eta := ifKnown(seconds, "in %s")
	switch low, high := duration(lowSeconds).text, duration(highSeconds).text; {
	case lowSeconds == nil || low == high:
		return eta
	case highSeconds == nil:
		return eta + " (" + low + " at best, and perhaps never)"
	default:
		return eta + " (" + low + " to " + high + ")"
	}
}

func whatIfInWords(w *lagv1.WhatIf) string {
	if w == nil || w.EtaSeconds == nil || w.EtaLowSeconds == nil {
		return "" // without a range, its summary has said all
	}
	return rangeInWords(w.EtaSeconds, w.EtaLowSeconds, w.EtaHighSeconds)
}

func trafficInWords(answer *lagv1.EstimateCatchUpResponse) string {
	switch answer.GetTraffic() {
	case lagv1.TrafficModel_TRAFFIC_MODEL_DAILY_SHAPE:
		return "taken to follow its daily shape" + ifKnown(answer.EtaAtPresentRateSeconds, "; at the present rate the group would catch up in %s")
	case lagv1.TrafficModel_TRAFFIC_MODEL_PRESENT_RATE:
		if max(answer.GetEtaSeconds(), answer.GetWhatIf().GetEtaSeconds()) >= farAhead || answer.GetOutcome() == lagv1.Outcome_OUTCOME_NEVER {
			return "taken to stay at its present rate"
		}
	}
	return ""
}

// capacityInWords is silent while the group works at its capacity, since the rates have said it.
func capacityInWords(answer *lagv1.EstimateCatchUpResponse) string {
	if answer.Capacity == nil || math.Abs(answer.GetCapacity()-answer.GetConsumeRate()) <= 0.05*answer.GetCapacity() {
		return ""
	}
	return lag.PerSecond(answer.GetCapacity()) + " when it has a backlog"
}

// projectionInWords draws only a daily shape: at a constant rate there is nothing to see.
func projectionInWords(answer *lagv1.EstimateCatchUpResponse) string {
	projection := answer.GetProjection()
	if answer.GetTraffic() != lagv1.TrafficModel_TRAFFIC_MODEL_DAILY_SHAPE || len(projection) < 2 {
		return ""
	}
	// The projection goes on to the end of the range, which would read as the catch-up time.
	for len(projection) > 2 && projection[len(projection)-1].GetLag() == 0 && projection[len(projection)-2].GetLag() == 0 {
		projection = projection[:len(projection)-1]
	}
	ahead := func(p *lagv1.ProjectedLag) string {
		return " in " + lag.Span(p.GetTime().AsTime().Sub(answer.GetObservedAt().AsTime()).Seconds())
	}
	first, last := projection[0], projection[len(projection)-1]
	words := sparkline(projection) + ahead(last)
	peak := slices.MaxFunc(projection, func(a, b *lagv1.ProjectedLag) int { return cmp.Compare(a.GetLag(), b.GetLag()) })
	if peak != first && peak != last {
		words += ", after a peak of " + lag.Count(peak.GetLag()) + ahead(peak)
	}
	return words
}

func marginInWords(margin *float64) string {
	if margin == nil || *margin <= 0 {
		return ""
	}
	return fmt.Sprintf("%.0f%% more traffic would make it never", max(1, *margin*100))
}

func forecastRows(answer *lagv1.EstimateCatchUpResponse) []row {
	var rows []row
	for _, p := range answer.GetPartitions() {
		when := outcome(p.GetOutcome())
		if p.GetOutcome() == lagv1.Outcome_OUTCOME_CATCHING_UP && p.EtaSeconds != nil {
			when.text = "in " + lag.Span(p.GetEtaSeconds())
		}
		if b := answer.GetBottleneck(); len(answer.GetPartitions()) > 1 && b.GetTopic() == p.GetTopic() && b.GetPartition() == p.GetPartition() {
			when.text += " (bottleneck)"
		}
		rows = append(rows, row{size: p.Pending, tone: when.style, cells: []span{
			{text: partitionName(p.GetTopic(), p.GetPartition())}, rate(p.ProduceRate), rate(p.ConsumeRate), count(p.Pending),
			when, {shortMember(p.GetMemberId()), dim},
		}})
	}
	return rows
}

// sparkline scales from the least lag to the most, so it gives the first and last beside it.
func sparkline[Point interface{ GetLag() int64 }](history []Point) string {
	if len(history) < 2 {
		return ""
	}
	first, last := history[0].GetLag(), history[len(history)-1].GetLag()
	least, most := first, first
	for _, point := range history {
		least, most = min(least, point.GetLag()), max(most, point.GetLag())
	}
	levels := []rune("▁▂▃▄▅▆▇█")
	marks := make([]rune, min(len(history), sparkWidth))
	for i := range marks {
		value := history[i*(len(history)-1)/(len(marks)-1)].GetLag()
		share := (float64(value) - float64(least)) / max(1, float64(most)-float64(least))
		marks[i] = levels[int(share*float64(len(levels)-1)+0.5)]
	}
	return lag.Count(first) + " " + string(marks) + " " + lag.Count(last)
}
