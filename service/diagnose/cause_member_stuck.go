package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/forecast"
	"github.com/lagquery/lagquery/service/lag"
)

var memberStuck = rule{
	cause:       lagv1.Cause_CAUSE_MEMBER_STUCK,
	explainedBy: append([]*rule{&commitsStopped}, deeperThanAStall...),
	check: func(g group) outcome {
		var stalled, stopped []*partition
		for _, m := range g.Members {
			open := g.where(func(p *partition) bool { return p.Owner == m.ID && !g.pinned(p) })
			own := lag.Filter(open, isStalled)
			reads := slices.Concat(m.Partitions, lag.Filter(g.Beside, func(p *partition) bool { return p.Owner == m.ID }))
			if len(g.snapshot().Readers(forecast.AsRead(m.Partitions))) == 1 && mostlyFrozen(own, m.Partitions) && !g.movedSince(own, reads) {
				// The one in whose turn it hung may have waited too little to be called stalled itself.
				stalled, stopped = append(stalled, own...), append(stopped, lag.Filter(open, stoppedWith(own))...)
			}
		}
		if len(stalled) == 0 {
			return g.noStall()
		}
		inHand := slices.MinFunc(stopped, func(a, b *partition) int { return cmp.Compare(a.SinceCommit(), b.SinceCommit()) })
		return stallFinding(stalled, finding{
			summary: fmt.Sprintf("%s not moved a commit %s on %s, with %s waiting.", g.membersThat(owners(stalled), "has", "have"),
				forAtLeast(shortestStall(stalled)), lag.List(stopped), lag.Plural(pending(stopped), "record")),
			partitions: stopped,
			advice: g.whyStillMembers(owners(stalled)) + " take a thread dump, then restart it. If the stall " +
				"follows a partition to its next owner, the record at that commit is the cause.",
			evidence: evidence(text("partition", inHand.String()), number("committed_offset", inHand.StoredOffset(), "offset")),
			scaling:  doesNotHelp("a stuck member would keep some partitions"),
		})
	},
}

// whyStillMembers says only what is known: a static member that has closed looks like one that runs.
func (g group) whyStillMembers(ids []string) string {
	members := lag.Filter(g.snapshot().Members, func(m lag.Member) bool { return slices.Contains(ids, m.ID) })
	const keeps = "keeps its partitions until it returns or its session timeout ends"
	if i := slices.IndexFunc(members, func(m lag.Member) bool { return m.Away }); i >= 0 {
		return fmt.Sprintf("Static member %s has left, and %s: start it again. If it does run:", lag.Name(members[i].InstanceID), keeps)
	}
	if i := slices.IndexFunc(members, func(m lag.Member) bool { return m.InstanceID != "" }); i >= 0 {
		return fmt.Sprintf("%s is a static member: even if it has closed, it %s (session.timeout.ms). If it does run:", lag.Name(members[i].InstanceID), keeps)
	}
	if g.snapshot().Shares() {
		return "A poll's records must be acknowledged within share.record.lock.duration.ms, or the work counts for nothing. " +
			"If they take longer, lower max.poll.records and set share.acquire.mode=record_limit. Otherwise:"
	}
	return "Kafka still lists the owner, so its partitions stay where they are:"
}
