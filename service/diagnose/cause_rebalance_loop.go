package diagnose

import (
	"fmt"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// A group that only grows or only shrinks is being scaled, however many rebalances that takes.
var rebalanceLoop = rule{
	cause:       lagv1.Cause_CAUSE_REBALANCE_LOOP,
	explainedBy: []*rule{&noMembers},
	check: func(g group) outcome {
		const fewest, watchFor = 3, 30.0
		all, now := g.Window.Rebalances, g.Window.Now()
		if len(all) < fewest || len(g.open) == 0 {
			if len(all) > 0 && g.Observed() < watchFor {
				return notChecked("a rebalance was seen, but too little history to tell whether they keep coming")
			}
			return ruledOut()
		}
		first, last := all[0], all[len(all)-1]
		every := (last.From - first.From) / float64(len(all)-1)
		if !churning(all) || now-last.To > max(10, 2*every) {
			return ruledOut()
		}
		return found(finding{
			severity: g.severityOfPause(), confirmed: len(all) > fewest, explains: g.open,
			summary: fmt.Sprintf("The group has rebalanced %d times in %s.", len(all), lag.Span(now-first.From)),
			advice: "Unless a deploy is rolling, members are crashing or being expelled: look in their logs for restarts, " +
				"and for polls further apart than max.poll.interval.ms. " + g.rebalanceAdvice(),
			seconds:  lag.Some(now - first.From),
			evidence: evidence(number("rebalances", len(all), ""), number("every", every, "s")),
			scaling:  doesNotHelp("each one that joins starts another rebalance"),
		})
	},
}

// churning tells members that come and go from scaling, where a cooperative assignor takes two
// rounds for each change.
func churning(rebalances []lag.Rebalance) bool {
	var rose, fell, level int
	for i := 1; i < len(rebalances); i++ {
		switch change := rebalances[i].Members - rebalances[i-1].Members; {
		case change > 0:
			rose++
		case change < 0:
			fell++
		default:
			level++
		}
	}
	return rose > 0 && fell > 0 || level > rose+fell+1
}
