package forecast

import (
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// A caller's choice of topics narrows the answer, but a member still takes turns among all that it reads.

// besideOf reads the partitions outside the scope as far as their rhythm. They are not judged.
func besideOf(w lag.Window, s setting) []*Partition {
	if w.Beside == nil {
		return nil
	}
	beside := lag.Filter(partitionsOf(*w.Beside), func(p *Partition) bool { return isReadable(p) && p.Owner != "" })
	for _, p := range beside {
		p.rhythm = rhythmOf(p.past, s.owned, w.Rebalances)
	}
	return beside
}

// worksUnseen reports whether a member has partitions outside the scope whose latest commits may have been missed.
func worksUnseen(m lag.Member, beside []*Partition, w lag.Window, options Options) bool {
	// Once the commit log has shown the group, its silence on those topics is evidence too.
	logged := w.Basis == lagv1.Basis_BASIS_COMMIT_LOG && w.Beside != nil && w.Beside.Reach == lag.RecentLog
	return slices.ContainsFunc(w.Latest.Outside(m), func(topic string) bool {
		return !slices.ContainsFunc(beside, func(p *Partition) bool {
			return p.Topic == topic && (logged || p.Committing() || w.Now().Sub(p.past.track.Since) >= min(options.StallAfter, slowestClock+nearEnd))
		})
	})
}

// Outside gives the topics beyond the scope that the owners of the partitions with a standing also read.
func (f *Forecast) Outside(standing Standing) []string {
	owners := lag.GroupBy(f.With(standing), func(p *Partition) string { return p.Owner })
	return f.Window.Latest.Outside(lag.Filter(f.Window.Latest.Members, func(m lag.Member) bool { return owners[m.ID] != nil })...)
}

// awaitOutside gives the reason where records await their turn behind a backlog that is out of scope, and so has no time.
func (m *Member) awaitOutside(beside []*Partition, busy turns) {
	if own := turnsOf(beside, 0); len(own.moving) > 0 && own.busyUntil == busy.busyUntil {
		for _, p := range lag.Filter(m.Partitions, func(p *Partition) bool { return p.Standing == Unknown && isQueued(p) }) {
			p.position.final = true
			p.trend.reason = "records await their turn while their owner works on topic " + own.moving[0].Topic + ", which is outside the scope"
		}
	}
}
