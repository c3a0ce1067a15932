package diagnose

import (
	"fmt"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// Having no members is normal for a group that assigns its own partitions, so commits must have
// stopped too.
var noMembers = rule{
	cause:       lagv1.Cause_CAUSE_NO_MEMBERS,
	explainedBy: []*rule{&rebalanceLoop, &periodicJob},
	check: func(g group) outcome {
		s := g.snapshot()
		if !s.MembersKnown {
			return notChecked("the group's members could not be read")
		}
		if len(s.Members) > 0 {
			return ruledOut()
		}
		manual := s.Protocol == lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL
		own := g.where(func(p *partition) bool { return !manual || p.Committed.Known && !p.Held })
		stalled := lag.Filter(own, isStalled)
		if waiting := g.where(isBehind); len(stalled) == 0 && len(waiting) > 0 && g.Abandoned {
			summary := "The group has no members."
			if g.SuggestedWindow().Known { // or else no wait would make it one
				summary = fmt.Sprintf("The group has no members, with %s waiting, though not yet for long enough to be a stall.", lag.Plural(pending(waiting), "record"))
			}
			return found(finding{
				severity: info, partitions: waiting, explains: g.Partitions,
				summary:  summary,
				advice:   "If no deploy is under way, and it is no job between two runs, start the consumers.",
				evidence: evidence(number("pending", pending(waiting), "records")),
			})
		}
		if len(stalled) == 0 || g.movedSince(stalled, g.Partitions) {
			return g.noStall()
		}
		advice := "Start the consumers, or find out why they exit: look for crash loops, failed deploys and authentication errors. " +
			"One that still runs may have left because a batch outlasted max.poll.interval.ms."
		summary := fmt.Sprintf("The group has no members and its commits do not move, with %s waiting.", lag.Plural(pending(own), "record"))
		if manual {
			summary = fmt.Sprintf("The group commits without members, and those commits have stopped, with %s waiting.", lag.Plural(pending(own), "record"))
			advice = "Flink and callers of assign() commit this way. Check that the job runs and completes its checkpoints. If MirrorMaker " +
				"copies this group, check the mirror and the group at its source. If it commits less often than stall_after, raise that."
		}
		if job := g.Job.Value; g.Job.Known {
			summary += fmt.Sprintf(" It used to run every %s, and last began %s ago.", span(job.Period), span(g.Window.Now().Sub(job.LastStart)))
		}
		wouldHelp := fmt.Sprintf("Any consumer would help, as none is in the group; up to %d can have a partition.", s.UsefulConsumers())
		if s.Shares() {
			wouldHelp = "Any consumer would help, as none is in the group."
		} else if manual {
			wouldHelp = "A consumer would help if none is running, which Kafka does not show of a group that only commits."
		}
		return stallFinding(stalled, finding{
			summary:  summary,
			advice:   advice,
			explains: g.Partitions,
			scaling:  helps(wouldHelp),
		})
	},
}
