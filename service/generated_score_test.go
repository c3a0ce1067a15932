package service_test

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"testing"
	"text/tabwriter"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

const (
	// unstatedStallAfter is what the API documents for a question that leaves it out.
	unstatedStallAfter = 2 * minute
	// enoughSeeds make percentages more than chance.
	enoughSeeds = 300
	// shortestDrain leaves out estimates where one commit's timing would be most of the error.
	shortestDrain = 30 * second
)

// share counts how often something happened, out of the times that it could have.
type share struct{ count, of int }

func (s *share) add(happened bool) {
	if s.of++; happened {
		s.count++
	}
}

func (s share) percent() float64 { return 100 * float64(s.count) / float64(s.of) }

func (s share) String() string {
	if s.of == 0 {
		return "-"
	}
	return fmt.Sprintf("%d/%d %.1f%%", s.count, s.of, s.percent())
}

// middle is the median, which is NaN of nothing.
func middle(figures []float64) float64 {
	if len(figures) == 0 {
		return math.NaN()
	}
	return slices.Sorted(slices.Values(figures))[len(figures)/2]
}

// tally is one row of the report.
type tally struct {
	// wrongPasses is out of the gate's yeses. blindPasses are those beside a second writer that the process could not have seen.
	wrongPasses                      share
	blindPasses                      int
	falseAlarms, unknown, causeFirst share
	// reassured is out of the faults that had lasted stall_after, and counts those that were called healthy or recovering, with no warning.
	reassured              share
	confirmed, youngStalls int
	hasETA, inRange        share
	etaErrors, seconds     []float64
}

// alarm reports whether the answers accuse the group, and whether they claim to be sure.
func (h *hearing) alarm() (raised, confirmed bool) {
	const sure = lagv1.Confidence_CONFIDENCE_CONFIRMED
	health := h.explained.GetHealth()
	raised = health == lagv1.Health_HEALTH_STALLED || health == lagv1.Health_HEALTH_FALLING_BEHIND
	confirmed = raised && h.explained.GetConfidence() == sure
	for _, f := range h.explained.GetFindings() {
		if f.Severity >= lagv1.Severity_SEVERITY_WARNING {
			raised, confirmed = true, confirmed || f.Confidence == sure
		}
	}
	return raised || h.estimated.GetOutcome() == lagv1.Outcome_OUTCOME_STALLED, confirmed
}

// provableWait is what a stall must be measured against. A cold process without the commit log cannot know when
// the commit last moved, so its LIKELY goes by the records' age. With wrong timestamps, none knows when they came.
func (h *hearing) provableWait(confirmed bool) time.Duration {
	switch {
	case h.scene.stamps != goodStamps:
		return max(h.longestStill, h.oldestRecord)
	case !confirmed && h.source == answerSource{}:
		return h.oldestRecord
	}
	return h.longestWait
}

func (h *hearing) firstCause() lagv1.Cause {
	if findings := h.explained.GetFindings(); len(findings) > 0 {
		return findings[0].Cause
	}
	return lagv1.Cause_CAUSE_UNSPECIFIED
}

// drainsIn is the true answer to the estimate, and zero where there is none to score.
func (h *hearing) drainsIn() time.Duration {
	if left := h.drainedAt.Sub(h.estimated.GetObservedAt().AsTime()); h.estimated != nil && left >= shortestDrain {
		return left
	}
	return 0
}

func (h *hearing) truth() string {
	switch {
	case h.drainsIn() > 0:
		return fmt.Sprint("drains in ", h.drainsIn().Round(second))
	case !h.scene.healthy():
		return fmt.Sprint(h.scene.causes, " for ", h.lasted.Round(second))
	case len(h.scene.causes) > 0:
		return fmt.Sprint("healthy ", h.scene.causes)
	}
	return "healthy"
}

func (h *hearing) said() string {
	text := fmt.Sprintf("%v %v %v: %s", h.explained.GetHealth(), h.explained.GetConfidence(), h.firstCause(), h.explained.GetSummary())
	if h.drainsIn() > 0 {
		text += " | estimate: " + h.estimated.Summary
	}
	if h.gated.GetCaughtUp() && h.uncommitted {
		text += " | gate: " + h.gated.Summary
	}
	return text
}

// add scores a hearing, and names what was wrong with it.
func (t *tally) add(h *hearing) (faults []string) {
	fault := func(name string, is bool) bool {
		if is {
			faults = append(faults, name)
		}
		return is
	}
	s, health := h.scene, h.explained.GetHealth()
	t.seconds = append(t.seconds, h.took.Seconds())
	if h.gated.GetCaughtUp() {
		if fault("blind pass", h.uncommitted && s.plot == twoWriters && h.source == answerSource{}) {
			t.blindPasses++
		} else {
			t.wrongPasses.add(fault("WRONG PASS", h.uncommitted))
		}
	}
	raised, confirmed := h.alarm()
	if s.healthy() {
		t.falseAlarms.add(fault("FALSE ALARM", raised))
		t.unknown.add(fault("unknown", health == lagv1.Health_HEALTH_UNKNOWN))
		if fault("CONFIRMED", confirmed) {
			t.confirmed++
		}
	}
	right, due := slices.Contains(s.causes, h.firstCause()), h.lasted >= cmp.Or(s.stallAfter, unstatedStallAfter)
	if len(s.causes) > 0 && (right || due || raised) {
		t.causeFirst.add(!fault("MISS", !right))
	}
	if !s.healthy() && due {
		t.reassured.add(fault("REASSURED", !raised && (health == lagv1.Health_HEALTH_HEALTHY || health == lagv1.Health_HEALTH_RECOVERING)))
	}
	if fault("YOUNG STALL", health == lagv1.Health_HEALTH_STALLED && h.provableWait(confirmed)+tick < s.stallAfter) {
		t.youngStalls++
	}
	if truth, e := h.drainsIn().Seconds(), h.estimated; truth > 0 {
		given := e.Outcome == lagv1.Outcome_OUTCOME_CATCHING_UP
		if t.hasETA.add(!fault("no eta", !given)); given {
			t.etaErrors = append(t.etaErrors, 100*math.Abs(e.GetEtaSeconds()-truth)/truth)
			t.inRange.add(!fault("out of range", truth < e.GetEtaLowSeconds() || e.EtaHighSeconds != nil && truth > *e.EtaHighSeconds))
		}
	}
	return faults
}

// scoreboard has a tally for each source: overall, and for each kind.
type scoreboard map[scoreRow]*tally

type scoreRow struct {
	source answerSource
	kind   kind
}

const anyKind kind = "all"

func (b *scoreboard) add(h *hearing) (faults []string) {
	if *b == nil {
		*b = scoreboard{}
	}
	for _, k := range append(h.scene.kinds(), anyKind) {
		row := scoreRow{h.source, k}
		(*b)[row] = cmp.Or((*b)[row], &tally{})
		faults = (*b)[row].add(h)
	}
	return faults
}

func (b scoreboard) print(out io.Writer) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	heading := func(title string) {
		fmt.Fprintf(table, "\n%s\tasked\twrong yes\tfalse alarms\tconfirmed\tunknown\tcause first\treassured\tyoung\thas eta\teta error\tin range\ttook\n", title)
	}
	line := func(name any, t *tally) {
		if t == nil {
			return
		}
		etaError := "-"
		if len(t.etaErrors) > 0 {
			etaError = fmt.Sprintf("%.1f%%", middle(t.etaErrors))
		}
		fmt.Fprintf(table, "%v\t%d\t%d/%d\t%v\t%d\t%v\t%v\t%v\t%d\t%v\t%s\t%v\t%.1fs\n", name, len(t.seconds), t.wrongPasses.count, t.wrongPasses.of,
			t.falseAlarms, t.confirmed, t.unknown, t.causeFirst, t.reassured, t.youngStalls, t.hasETA, etaError, t.inRange, middle(t.seconds))
	}
	sources := []answerSource{{true, false}, {false, false}, {true, true}, {false, true}}
	for _, source := range sources[:2] {
		heading(source.String())
		for _, w := range slices.Concat(weights.plot, weights.commits, weights.threads, weights.trait, weights.traffic, weights.stamps) {
			line(w.kind, b[scoreRow{source, w.kind}])
		}
		line(inTransactions, b[scoreRow{source, inTransactions}])
	}
	heading("overall")
	for _, source := range sources {
		line(source, b[scoreRow{source, anyKind}])
	}
	table.Flush()
	if t := b[scoreRow{kind: anyKind}]; t != nil {
		fmt.Fprintf(out, "Apart from these, a cold process without the commit log said yes beside a second writer %d times.\n", t.blindPasses)
	}
}

// limits are percentages. They are what docs/accuracy.md reports, with a margin for chance in a few hundred
// seeds, so that nothing gets worse unseen. Tighten them as it gets better.
var limits = map[answerSource]struct{ falseAlarms, unknown, causeFirst, reassured, hasETA, etaError, inRange float64 }{
	{commitLog: true}: {falseAlarms: 1, unknown: 12, causeFirst: 94, reassured: 4, hasETA: 65, etaError: 5, inRange: 85},
	{}:                {falseAlarms: 11, unknown: 27, causeFirst: 60, reassured: 13, hasETA: 50, etaError: 8, inRange: 85},
}

// checkLimits holds cold processes to every limit, and warm ones, of which there are few, to those that allow no exception.
func (b scoreboard) checkLimits(t *testing.T) {
	for _, source := range []answerSource{{true, false}, {false, false}, {true, true}, {false, true}} {
		all := cmp.Or(b[scoreRow{source, anyKind}], &tally{})
		limit := func(name string, figure, least, most float64) {
			if figure < least || figure > most {
				t.Errorf("%s: %s is %.3g, outside %g to %g; -gen.list names the seeds", source, name, figure, least, most)
			}
		}
		limit("the count of wrong gate passes", float64(all.wrongPasses.count), 0, 0)
		limit("the count of confirmed false alarms", float64(all.confirmed), 0, 0)
		limit("the count of stalls younger than stall_after", float64(all.youngStalls), 0, 0)
		if want, held := limits[source]; held && len(all.seconds) >= enoughSeeds {
			limit("the percentage of false alarms", all.falseAlarms.percent(), 0, want.falseAlarms)
			limit("the percentage of healthy groups called UNKNOWN", all.unknown.percent(), 0, want.unknown)
			limit("the percentage with the staged cause first", all.causeFirst.percent(), want.causeFirst, 100)
			limit("the percentage of faults called healthy or recovering", all.reassured.percent(), 0, want.reassured)
			limit("the percentage of draining groups with an estimate", all.hasETA.percent(), want.hasETA, 100)
			limit("the median catch-up error", middle(all.etaErrors), 0, want.etaError)
			limit("the percentage of ranges that hold the truth", all.inRange.percent(), want.inRange, 100)
		}
	}
}
