package lag

import "time"

// SeenCommitted is where sampling saw a commit stand at a time, if the window still has that detail.
func (w Window) SeenCommitted(tp TopicPartition, at time.Time) Maybe[int64] {
	i, found := w.index(tp, 0)
	if !found || w.Latest.Shares() {
		return Maybe[int64]{}
	}
	t, when := w.Tracks[i], w.Clock(at)
	if when < max(t.Since, w.WatchedSince()) || when > w.Now() {
		return Maybe[int64]{}
	}
	if later := Later(t.Commits, when); len(later) > 0 {
		return Maybe[int64]{Value: later[0].From, Known: later[0].Since <= when && !later[0].Jump}
	}
	return w.Latest.Partitions[i].Committed
}
