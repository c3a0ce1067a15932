package diagnose

import (
	"fmt"
	"slices"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// deeperThanAStall are the causes that freeze commits, or only seem to.
var deeperThanAStall = []*rule{
	&conflictingCommits, &noMembers, &rebalanceLoop, &rebalancing, &openTransaction, &unsubscribedTopic, &unassignedPartition,
	&restoringState, &quotaLimit, &noCommit, &commitOffByOne,
}

// Partitions with nothing to read prove nothing, so the frozen ones must be most of the group's.
var commitsStopped = rule{
	cause:         lagv1.Cause_CAUSE_COMMITS_STOPPED,
	explainedBy:   deeperThanAStall,
	needsReplicas: true,
	check: func(g group) outcome {
		stalled := g.where(func(p *partition) bool { return isStalled(p) && !g.pinned(p) })
		if !mostlyFrozen(stalled, g.open) || g.movedSince(stalled, slices.Concat(g.Partitions, g.Beside)) ||
			len(owners(lag.Filter(g.open, stoppedWith(stalled)))) == 1 && len(owners(g.open)) > 1 {
			return g.noStall()
		}
		lasted := shortestStall(stalled)
		for _, p := range g.Partitions {
			lasted = min(lasted, p.SinceCommit())
		}
		return stallFinding(stalled, finding{
			summary: fmt.Sprintf("No commit has moved %s, with %s waiting.", forAtLeast(lasted), lag.Plural(pending(g.where(stoppedWith(stalled))), "record")),
			advice: g.whyStillMembers(owners(stalled)) + " look for what the members share, such as a downstream outage, a deadlock, " +
				"paused consumers, commits that fail, or transactions that abort. A thread dump and the logs of any one member will tell which.",
			explains: g.open,
			scaling:  doesNotHelp("the ones that are running do not commit"),
		})
	},
}

// stoppedWith tests for some stalled partitions, and for those that have waited nearly as long and may soon be called so.
func stoppedWith(stalled []*partition) func(*partition) bool {
	half := shortestWait(stalled) / 2
	still := min(half, shortestStall(stalled)-time.Second) // a backlog's records are far older than its stall
	return func(p *partition) bool { return isStalled(p) || p.Waited > half && !p.CommittedWithin(still) }
}

// mostlyFrozen reports whether the stall is general among some partitions.
func mostlyFrozen(stalled, among []*partition) bool {
	if len(stalled) == 0 {
		return false
	}
	stopped := stoppedWith(stalled)
	idle := lag.Filter(among, func(p *partition) bool { return p.Idle() || stopped(p) })
	// A topic that is wholly quiet, as one for retries, says nothing either way.
	inUse := 0
	for _, partitions := range lag.GroupBy(among, func(p *partition) string { return p.Topic }) {
		if slices.ContainsFunc(partitions, func(p *partition) bool { return hasTraffic(p) || p.Behind() }) {
			inUse += len(partitions)
		}
	}
	// One owner's quiet partitions may have had nothing to read, so two that wait are enough there.
	return 2*len(idle) > inUse || len(idle) > 1 && len(owners(among)) == 1
}
