package forecast

import (
	"fmt"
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

// unseenWork gives a member's topics outside the scope on which its latest commits may have been missed.
func unseenWork(m lag.Member, beside []*Partition, w lag.Window, options Options) []string {
	if !options.Narrowed {
		return nil
	}
	// Once the commit log has shown the group, its silence on those topics is evidence too.
	logged := w.Basis == lagv1.Basis_BASIS_COMMIT_LOG && w.Beside != nil && (w.Beside.Reach == lag.RecentLog || w.Beside.Reach == lag.WholeLog)
	return lag.Filter(w.Latest.Outside(m), func(topic string) bool {
		own := lag.Filter(beside, func(p *Partition) bool { return p.Topic == topic })
		idle := len(own) > 0 && lag.Sum(own, (*Partition).Pending).Value == 0
		return !idle && !slices.ContainsFunc(own, func(p *Partition) bool {
			return logged || p.Committing() || p.past.now.Sub(p.past.track.Since) >= min(options.StallAfter, slowestClock+nearEnd)
		})
	})
}

// Outside gives the topics beyond the scope that the owners of the partitions with a standing also read.
func (f *Forecast) Outside(standing Standing) []string {
	if !f.Options.Narrowed {
		return nil
	}
	owners := lag.GroupBy(f.With(standing), func(p *Partition) string { return p.Owner })
	return f.Window.Latest.Outside(lag.Filter(f.Window.Latest.Members, func(m lag.Member) bool { return owners[m.ID] != nil })...)
}

// awaitOutside gives the reason where records await their turn behind a backlog that is out of scope, and so has no time.
func (m *Member) awaitOutside(beside []*Partition, busy turns) {
	if own := turnsOf(beside, 0); len(own.moving) > 0 && own.busyUntil == busy.busyUntil {
		for _, p := range lag.Filter(m.Partitions, func(p *Partition) bool { return p.Standing == Unknown && isQueued(p) }) {
			p.position.final = true
			p.trend.reason = fmt.Sprintf("records await their turn or are stuck, while their owner works on topic %s, which is outside the scope. %s",
				own.moving[0].Topic, backlogInWords([]*Partition{p}))
		}
	}
}
