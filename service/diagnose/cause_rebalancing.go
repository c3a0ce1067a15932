package diagnose

import (
	"fmt"
	"slices"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/forecast"
	"github.com/lagquery/lagquery/service/lag"
)

// Any deploy brings a rebalance of up to this length.
const routineRebalance = 10 * time.Second

var rebalancing = rule{
	cause:         lagv1.Cause_CAUSE_REBALANCING,
	explainedBy:   []*rule{&rebalanceLoop, &periodicJob},
	needsReplicas: true,
	check: func(g group) outcome {
		s := g.snapshot()
		if s.State == lagv1.GroupState_GROUP_STATE_UNKNOWN {
			return notChecked("the group's state could not be read")
		}
		// Kafka also calls it reconciling while a static member is away, though no partition moves.
		awaited := s.Awaited()
		onlyAway := len(awaited) == 0 && slices.ContainsFunc(s.Members, func(m lag.Member) bool { return m.Away })
		if s.State != lagv1.GroupState_GROUP_STATE_REBALANCING || len(g.open) < len(g.Partitions) || onlyAway {
			return ruledOut()
		}
		_, underWay := g.Window.Settled()
		lasted := g.Window.Now().Sub(underWay[0].From)
		// A member that was stuck before it began is more likely its cause.
		paused := g.where(func(p *partition) bool {
			return isBehind(p) && (p.Owner == "" || p.Stall.Lasted < lasted+g.Options.StallAfter)
		})
		severity := severityOfPause(paused)
		if lasted < routineRebalance && severity == warning {
			severity = info
		}
		f := finding{
			severity: severity, confirmed: true, explains: paused, summary: "A rebalance is under way.",
			lasted:   lag.Some(lasted),
			evidence: evidence(number("rebalancing_for", lasted.Seconds(), "s")),
			scaling:  doesNotHelp("each one that joins starts another rebalance"),
		}
		if lasted >= time.Second {
			f.summary = fmt.Sprintf("A rebalance has been under way for at least %s.", span(lasted))
		}
		next := "Find the member that has not polled. "
		// Until its next heartbeat, every member is unreconciled.
		if len(awaited) > 0 && g.Window.Now().Sub(underWay[len(underWay)-1].From) >= routineRebalance {
			f.members = lag.Map(awaited, func(m lag.Member) string { return m.ID })
			f.summary += " " + g.membersThat(f.members, "has", "have") + " yet to hand over partitions."
			next = "Take a thread dump there, then restart it. "
			if slices.ContainsFunc(g.Partitions, func(p *partition) bool {
				return slices.Contains(f.members, p.Owner) && p.CommittedWithin(min(lasted, time.Minute))
			}) {
				next = "It still commits, so let it finish. A lower max.poll.records shortens the handover. "
			}
		}
		f.advice = "One that drags on is waiting for a member that is busy or gone, for up to max.poll.interval.ms. " + next + g.rebalanceAdvice()
		return found(f)
	},
}

// severityOfPause grades a rebalance by the harm that it does.
func severityOfPause(paused []*partition) lagv1.Severity {
	if slices.ContainsFunc(paused, func(p *partition) bool { return p.Standing >= forecast.Growing }) {
		return critical
	}
	return warning
}

func (g group) rebalanceAdvice() string {
	switch s := g.snapshot(); {
	case s.Protocol != lagv1.GroupProtocol_GROUP_PROTOCOL_CLASSIC:
		return "Under this protocol only the partitions that move are paused, and the session timeout is a setting of the broker or group, not of the client."
	case s.Streams():
		return "Kafka Streams rebalances cooperatively, so only the tasks that move are paused. Setting group.instance.id lets an instance " +
			"restart without one, and num.standby.replicas shortens the restoring that follows."
	case slices.ContainsFunc(s.Members, func(m lag.Member) bool { return m.InstanceID != "" }):
		return "A static member restarts without a rebalance only if it is back within session.timeout.ms, with the same group.instance.id."
	case s.Assignor == "cooperative-sticky":
		return "Setting group.instance.id lets a member restart without one."
	default:
		return "With an eager assignor every partition pauses: cooperative-sticky or group.protocol=consumer avoids that, " +
			"and group.instance.id lets a member restart without a rebalance."
	}
}
