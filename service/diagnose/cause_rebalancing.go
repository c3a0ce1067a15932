package diagnose

import (
	"fmt"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

var rebalancing = rule{
	cause:       lagv1.Cause_CAUSE_REBALANCING,
	explainedBy: []*rule{&rebalanceLoop},
	check: func(g group) outcome {
		s, all := g.snapshot(), g.Window.Rebalances
		if s.State == lagv1.GroupState_GROUP_STATE_UNKNOWN {
			return notChecked("the group's state could not be read")
		}
		if s.State != lagv1.GroupState_GROUP_STATE_REBALANCING || len(g.open) < len(g.Partitions) {
			return ruledOut()
		}
		seconds := g.Window.Now() - all[len(all)-1].From
		return found(finding{
			severity: g.severityOfPause(), confirmed: true, explains: g.where(isBehind),
			summary: fmt.Sprintf("A rebalance has been under way for at least %s.", lag.Span(seconds)),
			advice: "One that drags on is waiting for a member that is busy or gone, for up to max.poll.interval.ms. " +
				"Find the member that has not polled. " + g.rebalanceAdvice(),
			seconds:  lag.Some(seconds),
			evidence: evidence(number("rebalancing_for", seconds, "s")),
			scaling:  doesNotHelp("each one that joins starts another rebalance"),
		})
	},
}

// severityOfPause grades a rebalance by the harm that it does.
func (g group) severityOfPause() lagv1.Severity {
	if g.Outcome >= lagv1.Outcome_OUTCOME_NEVER {
		return critical
	}
	return warning
}

func (g group) rebalanceAdvice() string {
	switch s := g.snapshot(); {
	case s.Protocol != lagv1.GroupProtocol_GROUP_PROTOCOL_CLASSIC:
		return "Under this protocol only the partitions that move are paused, and the session timeout is a setting of the broker or group, not of the client."
	case s.Assignor == "cooperative-sticky":
		return "Setting group.instance.id lets a member restart without one."
	default:
		return "With an eager assignor every partition pauses: cooperative-sticky or group.protocol=consumer avoids that, " +
			"and group.instance.id lets a member restart without a rebalance."
	}
}
