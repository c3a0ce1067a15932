package diagnose

import (
	"cmp"
	"fmt"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// loopShowsIn is how many seconds of history it takes to rule a loop out.
const loopShowsIn = 30.0

var rebalanceLoop = rule{
	cause: lagv1.Cause_CAUSE_REBALANCE_LOOP,
	check: func(g group) outcome {
		all, now := g.Window.Rebalances, g.Window.Now()
		switch {
		case churning(all):
		case !g.tooSoonToTellALoop():
			return ruledOut()
		case g.Window.LastVisit.Known:
			return g.shortLivedMember(g.Window.LastVisit.Value)
		default:
			return notChecked("a rebalance was seen, but too little history to tell whether they keep coming")
		}
		first, last := all[0], all[len(all)-1]
		every := (last.From - first.From) / float64(len(all)-1)
		if now-last.To > max(10, 2*every) {
			return ruledOut()
		}
		return g.loopFinding(finding{
			confirmed: len(all) > 4,
			summary:   fmt.Sprintf("The group has rebalanced %d times in %s.", len(all), lag.Span(now-first.From)),
			seconds:   lag.Some(now - first.From),
			evidence:  evidence(number("rebalances", len(all), ""), number("every", every, "s")),
		})
	},
}

func (g group) tooSoonToTellALoop() bool {
	return len(g.Window.Rebalances) > 0 && g.Observed() < loopShowsIn
}

// shortLivedMember is one turn of a crash loop: a deploy's new members stay.
func (g group) shortLivedMember(v lag.Visit) outcome {
	return g.loopFinding(finding{
		summary: fmt.Sprintf("Member %s on %s joined and was gone %s later, as in a crash loop.",
			lag.Name(v.Member.ClientID), lag.Name(v.Member.Host), lag.Span(v.To-v.From)),
		members:  []string{v.Member.ID},
		seconds:  lag.Some(g.Window.Now() - v.From),
		evidence: evidence(number("rebalances", len(g.Window.Rebalances), ""), number("member_lifetime", v.To-v.From, "s")),
	})
}

func (g group) loopFinding(f finding) outcome {
	f.severity, f.explains, f.scaling = g.severityOfPause(), g.open, doesNotHelp("each one that joins starts another rebalance")
	f.advice = "Unless a deploy is rolling, members are crashing or being expelled: look in their logs for restarts, " +
		"and for polls further apart than max.poll.interval.ms. " + g.rebalanceAdvice()
	return found(f)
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
