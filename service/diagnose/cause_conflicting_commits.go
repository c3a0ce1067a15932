package diagnose

import (
	"fmt"
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// Kafka keeps only the last commit, so while two writers take turns no lag figure means anything.
var conflictingCommits = rule{
	cause: lagv1.Cause_CAUSE_CONFLICTING_COMMITS,
	check: func(g group) outcome {
		contested := g.where(func(p *partition) bool { return len(p.Conflict) > 0 })
		if len(contested) == 0 {
			return g.noneAmongReadable()
		}
		rewinds := contested[0].Conflict
		last, lasted := rewinds[len(rewinds)-1], g.Window.Now().Wall().Sub(rewinds[0].At)
		severity, advice := g.whoRewinds(contested)
		return found(finding{
			severity: severity, confirmed: len(rewinds) > 2 && !mayBeResets(rewinds), partitions: contested, lasted: lag.Some(lasted),
			summary: fmt.Sprintf("Commits keep jumping back and forth on %s: %d times in %s, last from %d to %d.",
				lag.List(contested), len(rewinds), span(lasted), last.From, last.To),
			advice:   advice,
			evidence: evidence(number("rewinds", len(rewinds), ""), number("higher_offset", last.From, "offset"), number("lower_offset", last.To, "offset")),
			scaling:  doesNotHelp("the commits are wrong, not slow"),
		})
	},
}

// mayBeResets holds for rewinds that are few and slow enough to be a person's.
func mayBeResets(rewinds []lag.Rewind) bool {
	n := len(rewinds)
	return n <= lag.MostResets && rewinds[n-1].At.Sub(rewinds[n-2].At) > lag.ConflictSpan
}

// whoRewinds goes by this: while a group has members, its coordinator refuses everyone else's commits.
func (g group) whoRewinds(contested []*partition) (lagv1.Severity, string) {
	const apart = "Give each a group id of its own. Until then, whichever restarts may resume from the other's offset."
	rewinds, owned := contested[0].Conflict, !slices.ContainsFunc(contested, func(p *partition) bool { return !p.RewoundByMembers })
	back := rewinds[len(rewinds)-1].To
	switch toOneOffset := rewinds[len(rewinds)-2].To == back; {
	case owned && toOneOffset:
		return critical, fmt.Sprintf("Its own members keep committing offset %d again, as Kafka refuses anyone else's commits while a group has members. "+
			"Look for a seek() after each failure, or for a worker that is stuck there and still commits.", back)
	case owned:
		severity := info
		if slices.ContainsFunc(contested, func(p *partition) bool { return p.RewoundBy() >= g.Options.StallAfter }) {
			severity = critical
		}
		return severity, "Its own members commit out of order, as workers do that each commit the record that they have just finished. " +
			"A crash would then skip the unfinished ones, so commit the lowest unfinished offset instead."
	case toOneOffset:
		return critical, fmt.Sprintf("They keep returning to offset %d, so first check whether the job keeps restarting from one savepoint. "+
			"If not, two writers share this group id, and one is stuck there. %s", back, apart)
	case mayBeResets(rewinds):
		return critical, "First check whether someone has reset it, or restored it from a savepoint, that often. If not, two writers share this group id. " + apart
	default:
		return critical, "Two writers share this group id, such as two jobs that call assign(), or a mirror that copies offsets into a live group. " + apart
	}
}
