package diagnose

import (
	"cmp"
	"fmt"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

var rebalanceLoop = rule{
	cause: lagv1.Cause_CAUSE_REBALANCE_LOOP,
	check: func(g group) outcome {
		const watchFor = 30.0
		all, now := g.Window.Rebalances, g.Window.Now()
		if !churning(all) {
			if len(all) > 0 && g.Observed() < watchFor {
				return notChecked("a rebalance was seen, but too little history to tell whether they keep coming")
			}
			return ruledOut()
		}
		first, last := all[0], all[len(all)-1]
		every := (last.From - first.From) / float64(len(all)-1)
		if now-last.To > max(10, 2*every) {
			return ruledOut()
		}
		return found(finding{
			severity: g.severityOfPause(), confirmed: len(all) > 4, explains: g.open,
			summary: fmt.Sprintf("The group has rebalanced %d times in %s.", len(all), lag.Span(now-first.From)),
			advice: "Unless a deploy is rolling, members are crashing or being expelled: look in their logs for restarts, " +
				"and for polls further apart than max.poll.interval.ms. " + g.rebalanceAdvice(),
			seconds:  lag.Some(now - first.From),
			evidence: evidence(number("rebalances", len(all), ""), number("every", every, "s")),
			scaling:  doesNotHelp("each one that joins starts another rebalance"),
		})
	},
}

// churning tells members that keep coming and going from scaling or one restart, and from the
// second round that a cooperative assignor takes for each change.
func churning(rebalances []lag.Rebalance) bool {
	var changes, level, reversals, direction int
	for i := 1; i < len(rebalances); i++ {
		next := cmp.Compare(rebalances[i].Members, rebalances[i-1].Members)
		if next == 0 {
			level++
			continue
		}
		if changes++; next == -direction {
			reversals++
		}
		direction = next
	}
	// Three changes that alternate are a loop only if they are all that was seen: a start comes before a restart.
	return reversals >= 3 || reversals == 2 && changes == 3 && rebalances[0].From >= 0 || level >= changes+2
}
