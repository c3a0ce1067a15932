package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// method is one way to get an answer.
type method struct {
	name string
	of   func(*result) answer
}

var (
	fromLog     = method{"commit log", func(r *result) answer { return r.FromLog }}
	sampled     = method{"sampling", func(r *result) answer { return r.Sampled }}
	byCommand   = method{"command", func(r *result) answer { return r.ByCommand }}
	lagOverRate = method{"lag ÷ consume rate", func(r *result) answer { return r.LagOverRate }}
	gateFromLog = method{"gate, commit log", func(r *result) answer { return r.GateFromLog }}
	gateSampled = method{"gate, sampling", func(r *result) answer { return r.GateSampled }}
	twoSamples  = method{"two samples", func(r *result) answer { return r.TwoSamples }}
)

const legend = `
Every question goes to a new service, built in this process. For sampling, its Kafka client drops the commit log.
"Command" is the built lagquery eta or lagquery explain, with --brokers. The gate is asked only where a yes would be wrong.
No estimate counts as an infinite error, and as outside the range. "Fast" groups commit every 5 s or faster.
SLOW_BROKER and PARTITION_UNAVAILABLE are staged on kfake, which has no commit log; all else is on Apache Kafka.
stall_after is 30s in all but the first run of NO_MEMBERS, COMMITS_STOPPED, MEMBER_STUCK, PARTITION_STUCK, NO_COMMIT and
OPEN_TRANSACTION, and UNKNOWN is a miss in those. All other parameters are the defaults.
A false alarm is STALLED, FALLING_BEHIND, or a finding of WARNING or worse. A what-if's truth counts from the scaling.
The first table's catch-up times leave out the clients of the second; its other rows count every run.
`

// scorecard gathers the table's rows, and the runs behind each shortfall.
type scorecard struct {
	rows   []string
	misses map[*result][]miss
}

// miss is a method's answer, and each way in which it is wrong.
type miss struct {
	method method
	faults []string
}

// report fails if any run could not be staged, since the table then leaves it out.
func report(out io.Writer, results []*result) error {
	slices.SortFunc(results, func(a, b *result) int { return strings.Compare(a.Name, b.Name) })
	s := scorecard{misses: map[*result][]miss{}}
	byKind := map[kind][]*result{}
	var unstaged []error
	for _, r := range results {
		if r.StagingError == "" {
			byKind[r.Kind] = append(byKind[r.Kind], r)
		} else {
			unstaged = append(unstaged, fmt.Errorf("%s could not be staged: %s", r.Name, r.StagingError))
		}
	}
	own := lag.Filter(byKind[catchesUp], func(r *result) bool { return r.Client == "" })
	s.scoreEstimates(own, byKind[neverCatchesUp])
	s.scoreDiagnoses(byKind[incident], byKind[healthy])
	s.scoreGates(slices.Concat(byKind[incident], byKind[healthy], byKind[catchesUp]))
	s.scoreSpeed(own)

	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Measure\tRuns\tFigure\tTarget\t\n%s\n", strings.Join(s.rows, "\n"))
	s.scoreClients(table, byKind)
	if err := table.Flush(); err != nil {
		return err
	}
	fmt.Fprintf(out, "%s\n%d runs with a miss\n", legend, len(s.misses))
	for _, r := range results {
		if len(s.misses[r]) > 0 {
			fmt.Fprintf(out, "\n%s (%s)\n  %s\n", r.Name, r.setting(), r.truth())
		}
		for _, m := range s.misses[r] {
			fmt.Fprintf(out, "  %s: %s: %s\n", m.method.name, strings.Join(m.faults, ", "), r.describe(m.method.of(r)))
		}
	}
	return errors.Join(unstaged...)
}

// row has no verdict without a target, and is left out without runs.
func (s *scorecard) row(measure string, runs int, figure, target string, met bool) {
	verdict := "MISSED"
	switch {
	case runs == 0:
		return
	case target == "":
		verdict = ""
	case met:
		verdict = "met"
	}
	s.rows = append(s.rows, fmt.Sprintf("%s\t%d\t%s\t%s\t%s", measure, runs, figure, target, verdict))
}

// count lists the runs that fail a test as misses.
func (s *scorecard) count(runs []*result, m method, why string, missed func(*result, answer) bool) (misses int) {
	for _, r := range runs {
		if missed(r, m.of(r)) {
			misses++
			s.blame(r, m, why)
		}
	}
	return misses
}

func (s *scorecard) blame(r *result, m method, why string) {
	i := slices.IndexFunc(s.misses[r], func(known miss) bool { return known.method.name == m.name })
	if i < 0 {
		s.misses[r] = append(s.misses[r], miss{m, []string{why}})
	} else if known := &s.misses[r][i]; !slices.Contains(known.faults, why) {
		known.faults = append(known.faults, why)
	}
}

func (s *scorecard) scoreEstimates(finite, never []*result) {
	fast := lag.Filter(finite, (*result).commitsFast)
	s.scoreError("Error of the catch-up time, commit log", finite, fromLog, 0.05, 0.15)
	s.scoreError("  sampling, fast groups", fast, sampled, 0.10, 0.25)
	truths := mapped(finite, func(r *result) float64 { return r.remaining(answer{}) })
	s.row("  true times", len(finite), fmt.Sprintf("%.0f s to %.0f s", quantile(truths, 0), quantile(truths, 1)), "", false)
	for _, m := range []method{lagOverRate, twoSamples} {
		s.row("  "+m.name+", fast groups", len(fast), spread(errorsOf(fast, m)), "", false)
		s.row("  "+m.name+", all groups", len(finite), spread(errorsOf(finite, m)), "", false)
	}
	s.scoreRange("Truth inside the range, commit log", finite, fromLog)
	s.scoreRange("  sampling, fast groups", fast, sampled)
	for _, m := range []method{fromLog, sampled} {
		given := s.count(never, m, "never catches up", func(_ *result, a answer) bool { return a.ETA != nil || a.Error != "" })
		errs := len(lag.Filter(never, func(r *result) bool { return m.of(r).Error != "" }))
		figure := fmt.Sprintf("%d (%d errors)", given-errs, errs)
		s.row("Estimates for groups that never catch up, "+m.name, len(never), figure, "none", given == 0)
	}
	for _, m := range []method{lagOverRate, twoSamples} {
		given := lag.Filter(never, func(r *result) bool { return m.of(r).ETA != nil })
		s.row("  "+m.name, len(never), fmt.Sprint(len(given)), "", false)
	}
}

func (s *scorecard) scoreError(measure string, runs []*result, m method, median, p90 float64) {
	errs := errorsOf(runs, m)
	s.row(measure, len(runs), spread(errs), fmt.Sprintf("median %.0f%%, p90 %.0f%%", 100*median, 100*p90),
		quantile(errs, 0.5) <= median && quantile(errs, 0.9) <= p90)
	s.count(runs, m, "far off", func(r *result, a answer) bool { return r.errorOf(a) > p90 })
}

func (s *scorecard) scoreRange(measure string, runs []*result, m method) {
	outside := s.count(runs, m, "outside the range", (*result).outsideRange)
	// A range can always be made wide enough, so its width stands beside it.
	widths := mapped(runs, func(r *result) float64 {
		low, high := m.of(r).bounds()
		if math.IsNaN(low) {
			return math.Inf(1)
		}
		return (high - low) / r.remaining(m.of(r))
	})
	figure := fmt.Sprintf("%s; median width %.0f%%", share(len(runs)-outside, len(runs)), 100*quantile(widths, 0.5))
	s.row(measure, len(runs), figure, "90%", 10*outside <= len(runs))
}

func (s *scorecard) scoreDiagnoses(incidents, sound []*result) {
	for i, m := range []method{fromLog, sampled} {
		right, target := len(incidents)-s.count(incidents, m, "wrong cause", (*result).wrongCause), []int{97, 90}[i]
		s.row("First finding is the staged cause, "+m.name, len(incidents), share(right, len(incidents)),
			fmt.Sprintf("%d%%", target), 100*right >= target*len(incidents))
	}
	for i, m := range []method{fromLog, sampled} {
		t, target := s.tallyHealthy(sound, m), []float64{0.5, 2}[i]
		figure := fmt.Sprintf("%s; %d CONFIRMED, %d UNKNOWN, %d errors", share(t.alarms, len(sound)), t.confirmed, t.unknown, t.failed)
		s.row("False alarms, "+m.name, len(sound), figure, fmt.Sprintf("%g%%, none CONFIRMED", target),
			100*float64(t.alarms) <= target*float64(len(sound)) && t.confirmed+t.failed == 0)
	}
}

// healthyTally counts the answers about healthy groups.
type healthyTally struct{ alarms, confirmed, unknown, failed int }

func (s *scorecard) tallyHealthy(sound []*result, m method) healthyTally {
	return healthyTally{
		alarms: s.count(sound, m, "false alarm", func(_ *result, a answer) bool { return len(a.alarms()) > 0 }),
		confirmed: s.count(sound, m, "CONFIRMED", func(_ *result, a answer) bool {
			return slices.Contains(a.alarms(), lagv1.Confidence_CONFIDENCE_CONFIRMED)
		}),
		unknown: s.count(sound, m, "UNKNOWN", func(_ *result, a answer) bool { return a.diagnosis.GetHealth() == lagv1.Health_HEALTH_UNKNOWN }),
		failed:  s.count(sound, m, "error", failed),
	}
}

func (s *scorecard) scoreGates(runs []*result) {
	asked := lag.Filter(runs, (*result).askedGate)
	for _, m := range []method{gateFromLog, gateSampled} {
		passes := s.count(asked, m, "wrong pass", passed)
		errs := s.count(asked, m, "error", failed)
		s.row("Wrong passes of the "+m.name, len(asked), fmt.Sprintf("%d (%d errors)", passes, errs), "none", passes+errs == 0)
	}
}

// scoreClients writes a table of the other people's clients, if any ran.
func (s *scorecard) scoreClients(table io.Writer, byKind map[kind][]*result) {
	heading := "\nClient\tBy\tMedian error\tTruth in range\tWhat-if error\tWhat-if in range\tFalse alarms\tCONFIRMED\tUNKNOWN\tCause first\tWrong passes\n"
	for _, c := range otherClients {
		of := func(k kind) []*result { return lag.Filter(byKind[k], func(r *result) bool { return r.Client == c }) }
		drains, scaled, sound, incidents := of(catchesUp), of(whatIf), of(healthy), of(incident)
		if len(drains)+len(scaled)+len(sound)+len(incidents) == 0 {
			continue
		}
		gated := lag.Filter(slices.Concat(drains, sound, incidents), (*result).askedGate)
		passes := func(m method) string {
			return fmt.Sprintf("%d/%d", s.count(gated, m, "wrong pass", passed), len(gated))
		}
		wrongPasses := []string{passes(gateFromLog), passes(gateSampled), ""}
		for i, m := range []method{fromLog, sampled, byCommand} {
			right := func(runs []*result, why string, missed func(*result, answer) bool) string {
				return fmt.Sprintf("%d/%d", len(runs)-s.count(runs, m, why, missed), len(runs))
			}
			s.count(drains, m, "far off", func(r *result, a answer) bool { return r.errorOf(a) > 0.15 })
			t := s.tallyHealthy(sound, m)
			fmt.Fprintf(table, "%s%s\t%s\t%.1f%%\t%s\t%.1f%%\t%s\t%d/%d\t%d\t%d\t%s\t%s\n", heading, c, m.name,
				100*quantile(errorsOf(drains, m), 0.5), right(drains, "outside the range", (*result).outsideRange),
				100*quantile(errorsOf(scaled, m), 0.5), right(scaled, "outside the range", (*result).outsideRange),
				t.alarms, len(sound), t.confirmed, t.unknown, right(incidents, "wrong cause", (*result).wrongCause), wrongPasses[i])
			heading = ""
		}
	}
}

func (s *scorecard) scoreSpeed(runs []*result) {
	quick := mapped(runs, func(r *result) float64 { return r.FromLog.Took })
	slow := quantile(mapped(runs, func(r *result) float64 { return r.Sampled.Took }), 0.5)
	ratio := quantile(quick, 0.5) / slow
	figure := fmt.Sprintf("%.3f (medians %.2f s, %.1f s; p90 %.2f s)", ratio, quantile(quick, 0.5), slow, quantile(quick, 0.9))
	s.row("Time to the first estimate, commit log ÷ sampling", len(runs), figure, "under 0.1", ratio < 0.1)
	s.count(runs, fromLog, "slow", func(_ *result, a answer) bool { return a.Took >= slow/10 })
}

func errorsOf(runs []*result, m method) []float64 {
	return mapped(runs, func(r *result) float64 { return r.errorOf(m.of(r)) })
}

func spread(errs []float64) string {
	return fmt.Sprintf("median %.1f%%, p90 %.1f%%", 100*quantile(errs, 0.5), 100*quantile(errs, 0.9))
}

func share(part, whole int) string {
	return fmt.Sprintf("%.1f%% (%d)", 100*float64(part)/float64(whole), part)
}

// quantile is by nearest rank.
func quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	return slices.Sorted(slices.Values(values))[max(0, int(math.Ceil(q*float64(len(values))))-1)]
}

func mapped[T, U any](values []T, f func(T) U) []U {
	out := make([]U, len(values))
	for i, value := range values {
		out[i] = f(value)
	}
	return out
}
