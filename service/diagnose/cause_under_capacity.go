package diagnose

import (
	"fmt"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/forecast"
	"github.com/lagquery/lagquery/service/lag"
)

// Whatever falls behind with no narrower explanation is short of capacity.
var underCapacity = rule{
	cause:       lagv1.Cause_CAUSE_UNDER_CAPACITY,
	explainedBy: append([]*rule{&hotPartition, &slowBroker, &unevenAssignment, &slowMember, &trafficSurge, &dailyPeak}, deeperThanADeficit...),
	check: func(g group) outcome {
		losing := g.where(isLosing)
		if len(losing) == 0 {
			return g.shortOverADay()
		}
		f := finding{
			confirmed: 2*len(losing) > len(g.where(hasTraffic)),
			summary: fmt.Sprintf("Commits move, but more slowly than records arrive on %d of %s: %s.",
				len(losing), lag.Plural(len(g.Partitions), "partition"), ratesInWords(losing)),
			advice: "Offsets cannot tell a slow handler from a slow database, or from a quota that others share. Check the time spent per record, " +
				"downstream latency and the consumers' fetch-throttle-time; then add capacity where it is short.",
			evidence: evidence(number("members", len(g.snapshot().Members), ""), number("useful_consumers", g.snapshot().UsefulConsumers(), "")),
			scaling:  g.scaleOut(),
		}
		if before, now := g.Slowdown(losing); before.Known {
			f.summary += fmt.Sprintf(" The same members have slowed from %s to %s.", lag.PerSecond(before.Value), lag.PerSecond(now))
			f.advice = "Find what has slowed them before you add more: a database or service that they call, a pause or back-off, heavier records, " +
				"or a quota (see the consumers' fetch-throttle-time)."
			f.evidence = append(f.evidence, number("earlier_consume_rate", before.Value, perSecond))
		}
		if still := g.standingStill(losing); len(still) > 0 {
			f.confirmed = false
			f.summary += fmt.Sprintf(" Nothing was committed on %s lately: its records await their turn, or are stuck.", lag.List(still))
		}
		return g.deficitFinding(losing, f)
	},
}

// standingStill are those that are known to have had no commit for several of the group's.
func (g group) standingStill(partitions []*partition) []*partition {
	long := max(forecast.LoopShowsIn, 3*lag.Seconds(g.Interval().Value))
	return lag.Filter(partitions, func(p *partition) bool {
		return p.Idle() && p.Committing() && p.Waited > long && !p.CommittedWithin(long)
	})
}
