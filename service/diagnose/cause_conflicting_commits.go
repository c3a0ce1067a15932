package diagnose

import (
	"fmt"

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
		return found(finding{
			severity: critical, confirmed: len(rewinds) > 2, partitions: contested, lasted: lag.Some(lasted),
			summary: fmt.Sprintf("Commits keep jumping back and forth on %s: %d times in %s, last from %d to %d.",
				lag.List(contested), len(rewinds), span(lasted), last.From, last.To),
			advice: "Two writers share this group id, such as two jobs that call assign(), or a mirror that copies offsets into a live group. " +
				"Give each a group id of its own. Until then, whichever restarts may resume from the other's offset.",
			evidence: evidence(number("rewinds", len(rewinds), ""), number("higher_offset", last.From, "offset"), number("lower_offset", last.To, "offset")),
			scaling:  doesNotHelp("the commits are wrong, not slow"),
		})
	},
}
