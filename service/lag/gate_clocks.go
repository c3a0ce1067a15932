package lag

import "time"

// ClockQuery looks for a record that shows a producer's clock to be ahead by more than max_time_lag has to spare:
// the oldest unread record may then be over the limit, though its timestamp is not. Its snapshot may have no partitions.
func (g *Gate) ClockQuery(s *Snapshot) (*Snapshot, HistoryQuery) {
	waiting, oldest := &Snapshot{Group: s.Group, At: s.At}, 0.0
	for p := range s.existing {
		if g.terms.MaxTimeLag.Known && p.Pending().Or(0) > 0 {
			waiting.Partitions, oldest = append(waiting.Partitions, *p), max(oldest, p.TimeLag(s.At).Value)
		}
	}
	spare := max(ClockSkew, g.terms.MaxTimeLag.Value-Seconds(oldest))
	// Whole seconds let the gates on one group share the look-up.
	return waiting, HistoryQuery{Probes: []time.Time{s.At.Add(spare + time.Second).Truncate(time.Second)}}
}

// SeeClocks takes in the answer to ClockQuery, and warns of the partitions that it leaves out.
func (g *Gate) SeeClocks(waiting *Snapshot, h History) (warnings []Warning) {
	for tp, arrivals := range h.Arrivals {
		if arrivals[0].Offset.Known {
			g.ahead[tp] = arrivals[0]
		}
	}
	if blind := Filter(waiting.Existing(), func(p *Partition) bool { return h.Arrivals[p.TopicPartition] == nil }); len(blind) > 0 {
		warnings = append(warnings, Warnf(WarnRecordsNotRead, "timestamps could not be looked up on %s, so max_time_lag takes the producers' clocks to be right", List(blind)))
	}
	return warnings
}

// stampedAhead holds while that record is unread. Once it is read, it may have been a stray, which must not shut the gate for years.
func (g *Gate) stampedAhead(p *Partition, now time.Time) bool {
	record, found := g.ahead[p.TopicPartition]
	return found && record.Offset.Value >= p.Resume().Value && InFuture(record.Stamp, now)
}
