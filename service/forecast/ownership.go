package forecast

import (
	"slices"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// ownership is since when the members must answer for their partitions.
type ownership struct {
	// owned is when they got them, and paused the end of the last rebalance that may have stopped them all for long.
	owned, paused lag.Time
	// looping means that they keep losing them, so that a partition which awaits its turn may never get it.
	// headway means that the group's lag shrinks all the same.
	looping, headway bool
	ended            []lag.Rebalance
}

func ownershipOf(w lag.Window, partitions []*Partition, stallAfter time.Duration) ownership {
	ended, underWay := w.Settled()
	calmUntil := w.Now()
	if len(underWay) > 0 {
		calmUntil = underWay[0].From
	}
	o := ownership{ended: ended, paused: lastPause(ended, partitions, stallAfter)}
	o.owned, o.looping = ownedSince(ended, calmUntil, stallAfter)
	if o.headway = o.looping && w.Shrinking(); w.Latest.Protocol == lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL {
		o.owned = max(o.owned, resumedAt(partitions))
	}
	return o
}

// rebalanced is when partitions may last have changed hands.
func (o ownership) rebalanced() lag.Time {
	if len(o.ended) == 0 {
		return 0
	}
	return o.ended[len(o.ended)-1].To
}

// of narrows it to one partition. Other members' restarts do not excuse an owner that kept it.
func (o ownership) of(p *Partition, draining bool) ownership {
	if draining && !o.looping { // however long a deploy goes on, it may only await its turn
		o.owned = max(o.owned, o.rebalanced())
	}
	if kept := max(p.past.track.Owned.Or(p.past.now), o.paused); kept < o.owned && o.hadTimeToCommit(p, kept) {
		o.owned = kept
	}
	o.looping, o.headway = o.looping && !p.Kept, o.headway && !p.Kept
	return o
}

// hadTimeToCommit reports whether its records have waited out a usual interval with no rebalance, which may restart a commit timer.
func (o ownership) hadTimeToCommit(p *Partition, since lag.Time) bool {
	since = max(since, p.past.now.Add(-p.Waited), p.past.lastCommit().Value.By)
	var calm time.Duration
	for _, r := range lag.Later(o.ended, since) {
		calm, since = max(calm, r.From.Sub(since)), r.To
	}
	return late(max(calm, p.past.now.Sub(since)), p.rhythm.interval.Or(slowestClock/lateFactor))
}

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

// lastPause is the last rebalance before which nobody was seen to commit. The commit log does not say how long one took.
func lastPause(rebalances []lag.Rebalance, partitions []*Partition, stallAfter time.Duration) lag.Time {
	for _, r := range slices.Backward(rebalances) {
		// The commits at its very end may be what it was waiting for.
		if !slices.ContainsFunc(partitions, func(p *Partition) bool {
			commits := lag.Later(p.past.track.Commits, r.To.Add(-stallAfter/2))
			return len(commits) > 0 && commits[0].Time() <= r.To.Add(-lastWords)
		}) {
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
