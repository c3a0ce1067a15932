package forecast

import (
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// Some applications commit every so many records, but only the partition of the record in hand. Each partition's
// commits then come by chance, and any one of them may be passed over for minutes while its records are read.

// lotsOf is how many of an owner's records go to one such commit, or 0 if it does not commit so. The signs are that nearly all its commits
// come one at a time and land at the end of their logs, and that most cover records which had waited through other partitions' commits.
func lotsOf(moving []*Partition) (records float64) {
	var commits []lag.Time
	var waits, gaps []time.Duration
	var odd float64
	for _, p := range moving {
		for _, c := range lag.Later(p.past.track.Commits, p.past.now.Add(-longestWindow)) {
			_, arrived := p.past.awaited(c)
			if commits = append(commits, c.Time()); !c.Jump {
				waits = append(waits, c.Time().Sub(max(arrived, c.Since)))
			}
			if p.past.distance(c, strayOffsets) > leastBacklog {
				odd++
			}
		}
	}
	// A sink that commits each partition by its own count leaves nothing to chance.
	byCount := lag.Filter(moving, func(p *Partition) bool { return p.rhythm.unit > 0 && p.rhythm.step == p.rhythm.unit })
	if len(waits) < 2*fewestSteps || moving[0].Owner == "" || 2*len(byCount) > len(moving) {
		return 0
	}
	slices.Sort(commits)
	for i := 1; i < len(commits); i++ {
		if gaps = append(gaps, commits[i].Sub(commits[i-1])); gaps[i-1] < sameMoment {
			odd++
		}
	}
	if gap := lag.Median(gaps); odd <= trickle*float64(len(commits)) && lag.Median(waits).Seconds() > periodSpread*gap.Seconds() && gap > leastBacklog {
		return gap.Seconds() * arrivalsBy(moving).perSecond
	}
	return 0
}

// byLot lengthens a rhythm to what chance allows a partition of its traffic.
func (r rhythm) byLot(p *Partition, records float64) rhythm {
	if mean := lag.Finite(records/p.Produce.Value, records > 0); mean.Known {
		unlucky := min(lag.Seconds(standsOut*mean.Value), longestTurn)
		r.habit, r.longest, r.recurring = max(r.habit, unlucky), lag.Some(max(r.longest.Value, unlucky)), 0
	}
	return r
}
