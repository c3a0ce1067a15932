package slack

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/timespan"
)

const (
	maxPartitions = 5
	maxFindings   = 3
	maxGroups     = 15

	good    = ":white_check_mark:"
	mending = ":chart_with_downwards_trend:"
	holding = ":large_yellow_circle:"
	bad     = ":red_circle:"
	unsure  = ":grey_question:"
	neutral = ":bar_chart:"
)

// answer makes the one call that the question stands for.
func (q question) answer(ctx context.Context, api lagv1.LagServiceClient) (*message, error) {
	switch q.verb {
	case verbETA:
		return shown(q.estimate)(api.EstimateCatchUp(ctx, &lagv1.EstimateCatchUpRequest{Cluster: q.cluster, Group: q.group}))
	case verbWhy:
		return shown(q.diagnosis)(api.ExplainStall(ctx, &lagv1.ExplainStallRequest{Cluster: q.cluster, Group: q.group}))
	case verbHistory:
		return shown(q.history)(api.GetLagHistory(ctx, q.historyRequest()))
	case verbGroups:
		// A group that has lost its members is the one that most needs to be seen.
		return shown(q.groups)(api.ListGroups(ctx, &lagv1.ListGroupsRequest{Cluster: q.cluster, Names: []string{cmp.Or(q.group, "*")}, IncludeInactive: true}))
	default:
		return shown(q.lag)(api.GetGroupLag(ctx, &lagv1.GetGroupLagRequest{Cluster: q.cluster, Group: q.group, Limit: maxPartitions}))
	}
}

func shown[T any](show func(T) *message) func(T, error) (*message, error) {
	return func(answer T, err error) (*message, error) {
		if err != nil {
			return nil, err
		}
		return show(answer), nil
	}
}

type groupAnswer interface {
	GetCluster() string
	GetGroup() string
	GetSummary() string
}

func opening(icon, verdict string, answer groupAnswer) *message {
	title := fmt.Sprintf("%s *%s* · %s on %s", icon, verdict, code(answer.GetGroup(), nameBytes), code(answer.GetCluster(), nameBytes))
	return public(verdict).markup(title).prose(answer.GetSummary())
}

func (q question) lag(answer *lagv1.GroupLag) *message {
	icon := neutral
	if answer.TotalLag == nil {
		icon = unsure
	} else if answer.GetTotalLag() == 0 {
		return opening(good, "No lag", answer).warnings(answer.GetWarnings())
	}
	var rows [][]string
	for _, p := range head(answer.GetPartitions(), maxPartitions) {
		if p.Lag == nil || p.GetLag() > 0 {
			rows = append(rows, lagRow(p))
		}
	}
	return opening(icon, "Lag "+totalLag(answer), answer).
		table([]string{"LAG", "OLDEST", "WORST PARTITIONS"}, rows).
		markup("Next: " + q.then(verbETA, q.group).typed() + " or " + q.then(verbWhy, q.group).typed()).
		warnings(answer.GetWarnings())
}

func totalLag(group *lagv1.GroupLag) string {
	if group.TotalLag == nil && group.GetKnownLag() > 0 {
		return "at least " + count(group.GetKnownLag())
	}
	return orUnknown(group.TotalLag, count)
}

func lagRow(p *lagv1.PartitionLag) []string {
	age, name := orUnknown(p.TimeLagSeconds, timespan.Format), partitionCell(p.GetTopic(), p.GetPartition())
	if p.GetTimeLagSeconds() > 0 && !p.GetTimeLagExact() {
		age = "≤" + age
	}
	if p.GetStatus() != lagv1.PartitionStatus_PARTITION_STATUS_OK {
		name += " (" + label(p.GetStatus(), "PARTITION_STATUS_") + ")"
	}
	return []string{orUnknown(p.Lag, count), age, name}
}

var outcomeIcons = map[lagv1.Outcome]string{
	lagv1.Outcome_OUTCOME_CAUGHT_UP: good, lagv1.Outcome_OUTCOME_CATCHING_UP: mending,
	lagv1.Outcome_OUTCOME_NEVER: bad, lagv1.Outcome_OUTCOME_STALLED: bad,
}

func (q question) estimate(answer *lagv1.EstimateCatchUpResponse) *message {
	icon, verdict := cmp.Or(outcomeIcons[answer.GetOutcome()], unsure), capital(label(answer.GetOutcome(), "OUTCOME_"))
	if icon == bad {
		verdict = "Not catching up" // only the summary says how sure a stall is
	}
	m := opening(icon, verdict, answer)
	if icon != good {
		m.table([]string{"PENDING", "IN", "OUT", "CATCHES UP", "WORST PARTITIONS"}, forecastRows(answer.GetPartitions()))
	}
	if loss := answer.SecondsUntilLoss; loss != nil && *loss < 1 {
		m.markup(":warning: Retention has reached unread records.")
	} else if loss != nil {
		m.markup(":warning: Retention overtakes the group in about " + timespan.Format(*loss) + ".")
	}
	dailyShape(m, answer)
	askAgain(m, answer.SuggestedWindowSeconds)
	if icon == bad || icon == unsure {
		m.markup("Next: " + q.then(verbWhy, q.group).typed())
	}
	return m.warnings(answer.GetWarnings())
}

// dailyShape says why the answer may not follow from the rates above it.
func dailyShape(m *message, answer *lagv1.EstimateCatchUpResponse) {
	if answer.GetTraffic() != lagv1.TrafficModel_TRAFFIC_MODEL_DAILY_SHAPE {
		return
	}
	text := "Traffic is taken to follow its daily shape."
	if seconds := answer.EtaAtPresentRateSeconds; seconds != nil {
		text += " At the present rate the group would catch up in " + timespan.Format(*seconds) + "."
	}
	m.note(text)
}

// forecastRows rests on the API's numbering of outcomes, from best to worst.
func forecastRows(partitions []*lagv1.PartitionForecast) (rows [][]string) {
	worstFirst := slices.SortedStableFunc(slices.Values(partitions), func(a, b *lagv1.PartitionForecast) int {
		return cmp.Or(cmp.Compare(b.GetOutcome(), a.GetOutcome()), cmp.Compare(b.GetEtaSeconds(), a.GetEtaSeconds()), cmp.Compare(b.GetPending(), a.GetPending()))
	})
	for _, p := range head(worstFirst, maxPartitions) {
		when := label(p.GetOutcome(), "OUTCOME_")
		switch p.GetOutcome() {
		case lagv1.Outcome_OUTCOME_CAUGHT_UP:
			continue
		case lagv1.Outcome_OUTCOME_CATCHING_UP:
			when = orUnknown(p.EtaSeconds, timespan.Format)
		}
		rows = append(rows, []string{
			orUnknown(p.Pending, count), orUnknown(p.ProduceRate, rate), orUnknown(p.ConsumeRate, rate), when, partitionCell(p.GetTopic(), p.GetPartition()),
		})
	}
	return rows
}

// askAgain stands in for a longer window, which a command cannot give.
func askAgain(m *message, seconds *float64) {
	if seconds != nil {
		m.markup("A surer answer takes about " + timespan.Format(*seconds) + " of watching. lagquery goes on watching for a while, so ask again soon.")
	}
}

var healthIcons = map[lagv1.Health]string{
	lagv1.Health_HEALTH_HEALTHY: good, lagv1.Health_HEALTH_RECOVERING: mending, lagv1.Health_HEALTH_BEHIND: holding,
	lagv1.Health_HEALTH_FALLING_BEHIND: bad, lagv1.Health_HEALTH_STALLED: bad,
}

// diagnosis has the root cause in its summary, and so adds only where that is and what to do.
func (question) diagnosis(answer *lagv1.ExplainStallResponse) *message {
	icon, verdict := cmp.Or(healthIcons[answer.GetHealth()], unsure), label(answer.GetHealth(), "HEALTH_")
	if icon != unsure && answer.GetConfidence() == lagv1.Confidence_CONFIDENCE_LIKELY {
		verdict = "probably " + verdict
	}
	m := opening(icon, capital(verdict), answer)
	if findings := answer.GetFindings(); len(findings) > 0 {
		rootCause(m, findings[0], answer.GetScalingAdvice())
		otherCauses(m, findings[1:])
	}
	askAgain(m, answer.SuggestedWindowSeconds)
	var unchecked []string
	for _, cause := range answer.GetNotChecked() {
		unchecked = append(unchecked, label(cause.GetCause(), "CAUSE_"))
	}
	if len(unchecked) > 0 {
		m.note("Could not be checked: " + strings.Join(unchecked, ", "))
	}
	return m.warnings(answer.GetWarnings())
}

func rootCause(m *message, finding *lagv1.Finding, scaling string) {
	var names []string
	for _, p := range head(finding.GetPartitions(), maxPartitions) {
		names = append(names, "`"+partitionCell(p.GetTopic(), p.GetPartition())+"`")
	}
	if more := len(finding.GetPartitions()) - len(names); more > 0 {
		names = append(names, "and "+count(more)+" more")
	}
	if len(names) > 0 {
		m.markup("Partitions: " + strings.Join(names, ", "))
	}
	if advice := strings.TrimSpace(finding.GetAdvice() + " " + scaling); advice != "" {
		m.prose("Next: " + advice)
	}
}

func otherCauses(m *message, findings []*lagv1.Finding) {
	listed := head(findings, maxFindings-1)
	for _, finding := range listed {
		m.prose("Also: " + finding.GetSummary())
	}
	if more := len(findings) - len(listed); more > 0 {
		m.note("Not shown: " + plural(more, "more finding"))
	}
}

func (q question) groups(answer *lagv1.ListGroupsResponse) *message {
	all := slices.SortedStableFunc(slices.Values(answer.GetGroups()), func(a, b *lagv1.GroupLag) int {
		return cmp.Compare(listingWeight(b), listingWeight(a))
	})
	if len(all) == 0 {
		return private("No groups").markup("No group was found for " + q.typed() + ". In a glob, `*` stands for any text.").warnings(answer.GetWarnings())
	}
	var rows [][]string
	for _, g := range head(all, maxGroups) {
		rows = append(rows, []string{totalLag(g), orUnknown(g.MemberCount, count), label(g.GetState(), "GROUP_STATE_"), cell(g.GetGroup(), nameBytes)})
	}
	title := plural(len(all), "group")
	m := public(title).markup(fmt.Sprintf("%s *%s* on %s", neutral, title, code(all[0].GetCluster(), nameBytes))).
		table([]string{"LAG", "MEMBERS", "STATE", "GROUP"}, rows).
		markup("Next: " + q.then(verbWhy, all[0].GetGroup()).typed())
	groupsLeftOut(m, all[len(rows):])
	if answer.GetNextPageToken() != "" {
		m.note("There are more groups: only the first " + count(len(all)) + " by name were read. Narrow the list with a glob.")
	}
	return m.warnings(answer.GetWarnings())
}

// listingWeight puts a group whose lag is unknown above those that have none.
func listingWeight(group *lagv1.GroupLag) float64 {
	if group.TotalLag == nil {
		return float64(group.GetKnownLag()) + 0.5
	}
	return float64(group.GetTotalLag())
}

func groupsLeftOut(m *message, rest []*lagv1.GroupLag) {
	if len(rest) == 0 {
		return
	}
	text := "Not shown: " + plural(len(rest), "more group")
	if incomplete := slices.DeleteFunc(slices.Clone(rest), (*lagv1.GroupLag).GetComplete); len(incomplete) > 0 {
		text += ", " + count(len(incomplete)) + " with unknown lag"
	}
	m.note(text)
}
