package diagnose

import (
	"fmt"
	"slices"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// Members report their tasks' offsets this often, by default.
const taskReportInterval = time.Minute

// sinceRebalance is the time in which a commit shows that a report of restoring is out of date.
func (g group) sinceRebalance() time.Duration {
	if n := len(g.Window.Rebalances); n > 0 {
		return min(taskReportInterval, g.Window.Now().Sub(g.Window.Rebalances[n-1].From))
	}
	return taskReportInterval
}

// A Streams task processes nothing until its state is restored, and a restart may make it begin again.
var restoringState = rule{
	cause:       lagv1.Cause_CAUSE_RESTORING_STATE,
	explainedBy: []*rule{&noMembers, &rebalanceLoop},
	check: func(g group) outcome {
		s := g.snapshot()
		if !s.Streams() {
			return ruledOut()
		}
		// The broker's word counts even while nothing waits, or for no longer than earlier gaps between commits.
		readable := g.where(func(p *partition) bool { return p.Pending().Known && !p.Held })
		left := map[lag.Task]int64{}
		restoring := lag.Filter(readable, func(p *partition) bool {
			i, task := slices.IndexFunc(s.Members, func(m lag.Member) bool { return m.ID == p.Owner }), s.TaskOf(p.TopicPartition)
			if i < 0 || s.Members[i].Unrestored[task] == 0 || p.CommittedWithin(g.sinceRebalance()) {
				return false
			}
			left[task] = s.Members[i].Unrestored[task]
			return true
		})
		if len(restoring) == 0 && !slices.ContainsFunc(readable, (*partition).Idle) {
			return ruledOut()
		}
		if len(restoring) == 0 {
			return outcome{
				unchecked: "the broker shows no task that is restoring, but it does that only for a streams group (KIP-1071), and up to a minute late",
				lookFirst: `Kafka Streams commits nothing for a task that is restoring its state, so first look for "Restoration in progress" ` +
					"in the application's log. If it is there, let it finish.",
			}
		}
		var offsets int64
		for _, own := range left {
			offsets += own
		}
		severity := info
		if slices.ContainsFunc(restoring, isStalled) {
			severity = warning
		}
		return found(finding{
			severity: severity, confirmed: true, partitions: restoring,
			summary: fmt.Sprintf("%s restoring state for %s, with %s of changelogs to go and %s waiting.",
				g.membersThat(owners(restoring), "is", "are"), lag.List(restoring), lag.Plural(offsets, "offset"), lag.Plural(pending(restoring), "record")),
			advice: "Leave it running: a task processes nothing until its state is whole, and work that is interrupted may be done again. " +
				"If the offsets to go have not fallen in a few minutes, the restore itself hangs: take a thread dump. " +
				"For next time, keep state.dir on a lasting volume, and set num.standby.replicas.",
			evidence: evidence(number("changelog_offsets_left", offsets, "offsets"), number("tasks", len(left), ""), number("pending", pending(restoring), "records")),
			scaling:  doesNotHelp("a task that moves restores its state again"),
		})
	},
}
