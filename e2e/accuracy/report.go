package main

import (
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
	lagOverRate = method{"lag ÷ consume rate", func(r *result) answer { return r.LagOverRate }}
	twoSamples  = method{"two samples", func(r *result) answer { return r.TwoSamples }}
)

const legend = `
Every question goes to a new service, built in this process. For sampling, its Kafka client drops the commit log.
No estimate counts as an infinite error, and as outside the range. "Fast" groups commit every 5 s or faster.
SLOW_BROKER and PARTITION_UNAVAILABLE are staged on kfake, which has no commit log; all else is on Apache Kafka.
stall_after is 30s in two runs of three for NO_MEMBERS, COMMITS_STOPPED, MEMBER_STUCK, PARTITION_STUCK and
OPEN_TRANSACTION. All other parameters are the defaults.
`

// scorecard gathers the table's rows, and the runs behind each shortfall.
type scorecard struct {
	rows, misses []string
}

// report fails if any run could not be staged, since the table then leaves it out.
func report(out io.Writer, results []*result) error {
	slices.SortFunc(results, func(a, b *result) int { return strings.Compare(a.Name, b.Name) })
	var s scorecard
	byKind := map[kind][]*result{}
	for _, r := range results {
		if r.StagingError == "" {
			byKind[r.Kind] = append(byKind[r.Kind], r)
		} else {
			s.misses = append(s.misses, fmt.Sprintf("%s: not staged: %q", r.Name, r.StagingError))
		}
	}
	unstaged := len(s.misses)
	s.scoreEstimates(byKind[catchesUp], byKind[neverCatchesUp])
	s.scoreDiagnoses(byKind[incident], byKind[healthy])
	s.scoreSpeed(byKind[catchesUp])

	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Measure\tRuns\tFigure\tTarget\t\n%s\n", strings.Join(s.rows, "\n"))
	if err := table.Flush(); err != nil {
		return err
	}
	fmt.Fprintf(out, "%s\n%d misses\n%s\n", legend, len(s.misses), strings.Join(s.misses, "\n"))
	if unstaged > 0 {
		return fmt.Errorf("%d runs could not be staged", unstaged)
	}
	return nil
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
		if a := m.of(r); missed(r, a) {
			misses++
			s.misses = append(s.misses, fmt.Sprintf("%s (%s), %s: %s: %s", r.Name, r.setting(), m.name, why, r.describe(a)))
		}
	}
	return misses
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
		failed := len(lag.Filter(never, func(r *result) bool { return m.of(r).Error != "" }))
		figure := fmt.Sprintf("%d (%d errors)", given-failed, failed)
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
	outside := s.count(runs, m, "outside the range", func(r *result, a answer) bool {
		low, high := a.bounds()
		return a.ETA == nil || r.remaining(a) < low || r.remaining(a) > high
	})
	// A range can always be made wide enough, so its width stands beside it.
	widths := mapped(runs, func(r *result) float64 {
		low, high := m.of(r).bounds()
		return (high - low) / r.remaining(m.of(r))
	})
	figure := fmt.Sprintf("%s; median width %.0f%%", share(len(runs)-outside, len(runs)), 100*quantile(widths, 0.5))
	s.row(measure, len(runs), figure, "90%", 10*outside <= len(runs))
}

func (s *scorecard) scoreDiagnoses(incidents, sound []*result) {
	for _, m := range []method{fromLog, sampled} {
		wrong := s.count(incidents, m, "wrong cause", func(r *result, a answer) bool {
			findings := a.diagnosis.GetFindings()
			return len(findings) == 0 || causeName(findings[0].GetCause()) != r.Cause
		})
		s.row("First finding is the staged cause, "+m.name, len(incidents), share(len(incidents)-wrong, len(incidents)), "95%", 20*wrong <= len(incidents))
	}
	for _, m := range []method{fromLog, sampled} {
		alarms := s.count(sound, m, "false alarm or error", func(_ *result, a answer) bool {
			health := a.diagnosis.GetHealth()
			return health == lagv1.Health_HEALTH_STALLED || health == lagv1.Health_HEALTH_FALLING_BEHIND || a.Error != ""
		})
		failed := lag.Filter(sound, func(r *result) bool { return m.of(r).Error != "" })
		unknown := lag.Filter(sound, func(r *result) bool { return m.of(r).diagnosis.GetHealth() == lagv1.Health_HEALTH_UNKNOWN })
		figure := fmt.Sprintf("%d (%d UNKNOWN, %d errors)", alarms-len(failed), len(unknown), len(failed))
		s.row("Healthy called STALLED or FALLING_BEHIND, "+m.name, len(sound), figure, "none", alarms == 0)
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

func (r *result) commitsFast() bool { return r.Consumers[0].CommitEvery <= 5 }

// remaining is the true catch-up time from the moment that an answer speaks of.
func (r *result) remaining(a answer) float64 {
	if a.At.IsZero() {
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

func (a answer) bounds() (low, high float64) {
	if a.estimate == nil || a.estimate.EtaHighSeconds == nil {
		return a.estimate.GetEtaLowSeconds(), math.Inf(1)
	}
	return a.estimate.GetEtaLowSeconds(), a.estimate.GetEtaHighSeconds()
}

func (r *result) setting() string {
	if len(r.Consumers) == 0 || len(r.Traffic) == 0 {
		return "at rest"
	}
	c, t := r.Consumers[0], r.Traffic[0]
	commits := fmt.Sprintf("%g s", c.CommitEvery)
	if c.CommitEvery == perBatch {
		commits = "batch"
	}
	return fmt.Sprintf("%d %s on %d, commit %s, %d B, jitter %g", c.Members, c.Client, len(t.Rates), commits, t.Bytes, t.Jitter)
}

func (r *result) describe(a answer) string {
	if a.Error != "" {
		return fmt.Sprintf("failed: %q", a.Error)
	}
	if a.diagnosis != nil {
		return fmt.Sprint(a.diagnosis.GetHealth(), " ", mapped(a.diagnosis.GetFindings(), func(f *lagv1.Finding) string { return causeName(f.GetCause()) }))
	}
	said := fmt.Sprintf("%s after %.1f s", a.estimate.GetOutcome(), a.Took)
	if low, high := a.bounds(); a.ETA != nil {
		said += fmt.Sprintf(", %.0f s (%.0f to %.0f)", *a.ETA, low, high)
	}
	if r.Kind == catchesUp {
		said += fmt.Sprintf(", truth %.0f s", r.remaining(a))
	}
	return said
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
