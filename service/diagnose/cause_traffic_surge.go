package diagnose

import (
	"fmt"
	"maps"
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// The producers changed, not the consumers: these would cope with the usual traffic.
var trafficSurge = rule{
	cause:       lagv1.Cause_CAUSE_TRAFFIC_SURGE,
	explainedBy: slices.Concat([]*rule{&hotPartition}, deeperThanADeficit),
	check: func(g group) outcome {
		// Each topic has its own producers.
		byTopic := lag.GroupBy(g.where(isLosing), func(p *partition) string { return p.Topic })
		var surging []*partition
		var usual, mean float64
		lasting, weekly := true, true
		for _, topic := range slices.Sorted(maps.Keys(byTopic)) {
			if past := g.PastOf(byTopic[topic]); past != nil {
				if surge := past.Surge(); surge.Known {
					surging, usual, mean = append(surging, byTopic[topic]...), usual+surge.Value.Usual, mean+past.Mean()
					lasting, weekly = lasting && surge.Value.Lasting, weekly && surge.Value.Weekly
				}
			}
		}
		produce, consume := rates(surging)
		if len(surging) == 0 || !produce.Known || !consume.Known || consume.Value < mean {
			return g.nothingInPastDays()
		}
		burdened, advice := owners(surging), "Find out what the producers are doing: a campaign, a backfill or a retry storm. Add capacity if it will last."
		if !weekly {
			advice += " The logs hold less than a week, so it may be usual for this day of the week."
		}
		return g.deficitFinding(surging, finding{
			confirmed: lasting && weekly,
			summary: fmt.Sprintf("Traffic has surged on %s: %s arrive, where %s is usual at this hour. The consumers are fast enough for a usual day.",
				lag.List(surging), lag.PerSecond(produce.Value), lag.PerSecond(usual)),
			advice:   advice,
			evidence: evidence(number("usual_produce_rate", usual, perSecond)),
			scaling:  g.scaleOut(),
			// What shares a consumer with them suffers with them.
			explains: g.where(func(p *partition) bool { return p.Owner != "" && slices.Contains(burdened, p.Owner) }),
		})
	},
}
