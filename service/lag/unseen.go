package lag

import (
	"slices"
	"time"
)

// rereadAfter spares Kafka a read for each caller. It is half of the calm that ends a loop of rebalances.
const rereadAfter = 5 * time.Second

// MayHaveMissedMembers reports whether the commit log could show some that came and went between two samples,
// as a crash loop's or a brief job's do. An epoch shows only that something changed.
func (w Window) MayHaveMissedMembers() bool {
	unsettled := len(w.Latest.Members) == 0 && !w.Latest.Epoch.Known || len(Later(w.Rebalances, w.logReadAt)) > 0 || w.LatelyChurning()
	return unsettled && w.Reach != NoLog && w.Now().Sub(w.logAskedAt) > rereadAfter
}

// LatelyChurning reports whether a loop may be going on. A classic rebalance that keeps the members can fall between two samples.
func (w Window) LatelyChurning() bool {
	return !w.Latest.Epoch.Known && Churning(Later(w.Rebalances, w.logReadAt.Add(-ShortStay)))
}

// RereadQuery asks for the commit log since it was last read.
func (w Window) RereadQuery() HistoryQuery {
	return HistoryQuery{Since: w.logReadAt.Add(w.skew).Wall()}
}

// Reread takes the logged rebalances for those that were sampled, if they are more.
func (w Window) Reread(h History) Window {
	log := h.Log.Value
	if w.logAskedAt, w.Warnings = w.Now(), h.Warnings; !log.Complete {
		return w
	}
	since := max(w.logReadAt, w.logClock(log.Since))
	logged := Later(loggedRebalances(log.Rebalances, w.logClock, w.Now()), since)
	w.logReadAt = w.Now()
	ended, underWay := w.Settled()
	if sampled := Later(ended, since); len(logged) > len(sampled) {
		w.Rebalances = slices.Concat(ended[:len(ended)-len(sampled)], Filter(logged, func(r Rebalance) bool { return len(underWay) == 0 || r.To < underWay[0].From }), underWay)
		w.MembersSeen = Some(max(w.MembersSeen.Value, logged[len(logged)-1].To))
	}
	return w
}
