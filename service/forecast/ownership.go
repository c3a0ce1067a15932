package forecast

import (
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// ownedSince is when the members got their partitions, or zero if that is unknown. Rebalances that keep coming put it
// off by stallAfter at most, and a long loop of them not at all, until it has been calm for longer than ever.
func ownedSince(rebalances []lag.Rebalance, calmUntil lag.Time, stallAfter time.Duration) (since lag.Time, loop bool) {
	if len(rebalances) == 0 {
		return 0, false
	}
	last := rebalances[len(rebalances)-1].To
	first := last
	for _, r := range slices.Backward(rebalances) {
		if first.Sub(r.To) >= stallAfter {
			break
		}
		first = r.To
	}
	switch chain := lag.Later(rebalances, first-1); {
	case !lag.Looping(chain):
		return min(last, first.Add(stallAfter)), false
	case chain[len(chain)-1].Members > 0 && calmUntil.Sub(last) > lag.LongestCalm(chain)+calmTime:
		return last, false
	case len(chain) <= lag.TwoRestarts && len(lag.Filter(chain, func(r lag.Rebalance) bool { return r.ShortLived > 0 })) < 2:
		return min(last, first.Add(stallAfter)), true
	default:
		return first, true
	}
}

// lastDisturbance is the last rebalance before which the group was not seen to keep up. It may have stopped everyone for
// long, or taken from a member the backlog that its other partitions were waiting behind.
func lastDisturbance(rebalances []lag.Rebalance, partitions []*Partition, stallAfter time.Duration) lag.Time {
	for _, r := range slices.Backward(rebalances) {
		working, behind := false, false
		for _, p := range partitions {
			all := p.past.track.Commits
			// The commits at its very end may be what it was waiting for.
			if n := len(all) - len(lag.Later(all, r.To.Add(-lastWords))); n > 0 && r.To.Sub(all[n-1].Time()) <= stallAfter/2 {
				working, behind = true, behind || p.past.distance(all[n-1], 0) > stallAfter/2
			}
		}
		if !working || behind {
			return r.To
		}
	}
	return 0
}

// resumedAt is when a job without members came back. The commit that ends an outage is of records that waited
// through most of it: otherwise a quiet partition has committed beside a stuck one.
func resumedAt(partitions []*Partition) lag.Time {
	ended := lastOutage(commitPoints(partitions, 0, offsets))
	began, oldest := lag.Time(0), ended
	for _, p := range partitions {
		all := p.past.track.Commits
		before := len(all) - len(lag.Later(all, ended))
		if before > 0 {
			began = max(began, all[before-1].Time())
		}
		if before < len(all) {
			_, arrived := p.past.arrival(all[before].From)
			oldest = min(oldest, arrived)
		}
	}
	if ended-oldest <= oldest-began {
		return 0
	}
	return ended
}
