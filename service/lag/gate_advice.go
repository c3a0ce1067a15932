package lag

import (
	"fmt"
	"math"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

const (
	// Commits that land further behind than this show a backlog, and not a checkpoint's delay.
	longestCheckpoint = 5 * time.Minute
	// A delay that changes by more than this share from one commit to a later one is a backlog that grows or drains.
	steadyDelay = 0.2
	// A suggested max_time_lag is this much above the oldest that records were seen to get.
	timeLagHeadroom = 1.25
)

// landings is how far behind the end of its log a partition's commits were when they landed.
type landings struct {
	// firstEnd is the end of the log at firstAt.
	firstEnd int64
	firstAt  moment
	// first and last are distances in offsets, and widest is the largest just before a commit. They only shape advice, so may be rounded.
	first, last, widest float32
	begun, landed       bool
}

func (l *landings) see(p *Partition, before Maybe[int64], now moment) {
	if !p.Lag().Known {
		return
	}
	if !l.begun {
		l.begun, l.firstEnd, l.firstAt = true, p.Log.Value.End, now
	}
	if before.Known && p.Committed.Or(0) > before.Value {
		if l.last = float32(p.Lag().Value); !l.landed {
			l.landed, l.first = true, l.last
		}
		l.widest = max(l.widest, float32(p.Log.Value.End-before.Value))
	}
}

// delays gives the last landing and the widest distance as seconds of arrivals, which needs no
// timestamps. It reports false unless the commits hold their distance.
func (l *landings) delays(end int64, now moment) (landed, oldest float64, steady bool) {
	arrived := end - l.firstEnd
	if !l.landed || arrived <= 0 {
		return 0, 0, false
	}
	each := now.since(l.firstAt).Seconds() / float64(arrived)
	first, landed := float64(l.first)*each, float64(l.last)*each
	steady = landed <= targetAge.Seconds() || landed <= longestCheckpoint.Seconds() && math.Abs(landed-first) <= steadyDelay*first
	return landed, float64(l.widest) * each, steady
}

// suitingParameter says what would suit a group that fails the default rule only by how it commits.
func (g *Gate) suitingParameter(s *Snapshot, short []*Partition, now moment) string {
	if words := g.longerWait(s, short); words != "" {
		return words + ", or a max_time_lag above its commit interval"
	}
	if silent := Filter(short, func(p *Partition) bool {
		return g.of(p).qualifiedAt >= g.of(p).movedAt && now.since(g.of(p).movedAt) > targetAge
	}); len(silent) > 0 {
		return fmt.Sprintf("; the last commit on %s was near the end, but came %s ago, so its consumer has hung or needs a longer wait",
			silent[0], Span(now.since(g.of(silent[0]).movedAt).Seconds()))
	}
	var stalest, oldest float64
	for _, p := range short {
		landed, widest, steady := g.of(p).delays(p.Log.Value.End, now)
		if !steady {
			return ""
		}
		stalest, oldest = max(stalest, landed), max(oldest, widest)
	}
	if stalest <= targetAge.Seconds() {
		return "; the last commit there fell just short, and a longer wait would see the next"
	}
	return fmt.Sprintf("; commits land there about %s behind the log, and the default rule allows %s: "+
		"if that is usual for this group, as with checkpoints, max_time_lag=%.0fs suits it, but first ask explain whether it is falling behind",
		Span(stalest), Span(targetAge.Seconds()), 10*math.Ceil(oldest*timeLagHeadroom/10))
}

func (g *Gate) longerWait(s *Snapshot, partitions []*Partition) string {
	still, where := Filter(partitions, func(p *Partition) bool { return !g.of(p).everMoved }), "there"
	if len(still) == 0 {
		return ""
	} else if len(still) < len(partitions) {
		where = "on " + List(still)
	}
	words := "; no commit was seen " + where + " during the call, and a group that commits less often needs a longer wait"
	if s.State == lagv1.GroupState_GROUP_STATE_EMPTY && s.Protocol != lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL {
		return "; it has no members, so check that its consumers are running" + words
	}
	return words
}
