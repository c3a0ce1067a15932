// Package diagnose names the causes of a group's lag. Each cause is a rule in a file of its own.
// It does no I/O and reads no clock.
package diagnose

import (
	"cmp"
	"slices"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/forecast"
	"github.com/lagquery/lagquery/service/lag"
)

// rules are in order from root cause to symptom, so each comes after those that explain it.
var rules = []*rule{
	&partitionUnavailable, &offsetBeyondEnd, &conflictingCommits, &periodicJob, &rebalanceLoop, &noMembers, &rebalancing, &openTransaction,
	&unsubscribedTopic, &unassignedPartition, &restoringState, &quotaLimit, &noCommit, &commitOffByOne,
	&commitsStopped, &memberStuck, &partitionStuck, &recordsExpired,
	&slowerSinceRollout, &hotPartition, &trafficSurge, &slowBroker, &unevenAssignment, &slowMember, &dailyPeak, &underCapacity,
	&retentionRisk, &replay, &steadyDelay, &burst, &phantomLag, &idleMembers, &commitInterval,
}

type rule struct {
	cause lagv1.Cause
	// explainedBy are the causes of which this one can be a symptom. The partitions that they
	// account for are kept from this rule.
	explainedBy []*rule
	// needsReplicas marks a cause that too few replicas in sync can imitate, with no broker known to be down.
	needsReplicas bool
	check         func(group) outcome
}

// outcome is one of found, ruledOut and notChecked, so that missing data never looks healthy.
type outcome struct {
	finding   *finding
	unchecked string
	// lookFirst opens the advice for this cause's symptoms, where it is plausible and cannot be checked. They are then not confirmed.
	lookFirst string
}

func found(f finding) outcome       { return outcome{finding: &f} }
func ruledOut() outcome             { return outcome{} }
func notChecked(why string) outcome { return outcome{unchecked: why} }

type finding struct {
	cause           lagv1.Cause
	severity        lagv1.Severity
	confirmed       bool
	summary, advice string
	// command ends the advice, which leads up to it.
	command    string
	partitions []*partition
	// explains are further partitions whose trouble follows from this.
	explains []*partition
	// members are the owners of the partitions, unless given.
	members []string
	// lasted is how long it has held, at least.
	lasted   lag.Maybe[time.Duration]
	evidence []*lagv1.Evidence
	scaling  scaling
}

const (
	info     = lagv1.Severity_SEVERITY_INFO
	warning  = lagv1.Severity_SEVERITY_WARNING
	critical = lagv1.Severity_SEVERITY_CRITICAL
)

const brokersFirst = "First check that all brokers are back: with too few replicas in sync, Kafka refuses commits and cannot finish a rebalance. "

// run returns the findings, gravest first and otherwise root cause first, and the causes left open.
func run(f *forecast.Forecast, facts lag.Facts) ([]*finding, []*lagv1.NotChecked) {
	var findings []*finding
	var unchecked []*lagv1.NotChecked
	byRule := map[*rule]outcome{}
	shrunk := slices.ContainsFunc(f.Partitions, func(p *partition) bool { return p.ShrunkTo > 0 })
	for _, r := range rules {
		result := r.check(group{f, facts, unexplained(f.Partitions, r, byRule)})
		switch byRule[r] = result; {
		case result.finding != nil:
			result.finding.cause = r.cause
			for _, cause := range slices.Backward(r.explainedBy) {
				if first := byRule[cause].lookFirst; first != "" {
					result.finding.advice, result.finding.confirmed = first+" "+result.finding.advice, false
				}
			}
			if (f.Refused || shrunk && r.needsReplicas) && result.finding.severity != info {
				result.finding.advice = brokersFirst + result.finding.advice
			}
			findings = append(findings, result.finding)
		case result.unchecked != "":
			unchecked = append(unchecked, &lagv1.NotChecked{Cause: r.cause, Reason: result.unchecked})
		}
	}
	slices.SortStableFunc(findings, func(a, b *finding) int { return cmp.Compare(b.severity, a.severity) })
	return findings, unchecked
}

func unexplained(partitions []*partition, r *rule, byRule map[*rule]outcome) []*partition {
	explained := map[*partition]bool{}
	for _, cause := range r.explainedBy {
		if f := byRule[cause].finding; f != nil {
			for _, p := range slices.Concat(f.partitions, f.explains) {
				explained[p] = true
			}
		}
	}
	return lag.Filter(partitions, func(p *partition) bool { return !explained[p] })
}

// Wanted lists the facts that the suspects in a forecast call for.
func Wanted(f *forecast.Forecast) lag.FactsQuery {
	g := group{Forecast: f, open: f.Partitions}
	query := lag.FactsQuery{
		Keys:         forecast.AsRead(g.hot()),
		Transactions: forecast.AsRead(g.where(heldTooLong)),
		Quotas:       forecast.AsRead(g.worthSizing()),
		Retention:    f.TopicsAtRisk(),
		Sizable:      forecast.AsRead(f.Partitions),
	}
	if f.Standing == forecast.Frozen && !f.Abandoned && !g.snapshot().Shares() {
		query.Stalled = g.snapshot().Group
	}
	return query
}
