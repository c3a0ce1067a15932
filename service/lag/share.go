package lag

// Share is what a share group adds to a partition. Its members finish records out of order, and the broker
// stores the start offset one write late, so some offsets past it are nearly always done.
type Share struct {
	// Start is the start offset.
	Start int64
	// Lag is the broker's count of the offsets that are not done, taken just before the log's end was read.
	Lag Maybe[int64]

	// Only a Window knows since when Start has stood, and how often the group has moved on meanwhile.
	Since  Time
	Passed int
}

// DonePastStart counts the offsets past a share-partition's start that are done. It errs high, by what arrived since the broker counted.
func (p *Partition) DonePastStart() int64 {
	if p.Share == nil || !p.Share.Lag.Known || !p.Log.Known {
		return 0
	}
	return max(0, p.Log.Value.End-p.Share.Start-p.Share.Lag.Value)
}

// reached is where the group would stand if it had done as much in order.
func (p *Partition) reached() int64 {
	if p.Share == nil {
		return p.Committed.Value
	}
	return max(p.Committed.Value, p.Share.Start+p.DonePastStart())
}

// MostlyDone holds where records wait, and yet most of what lies past the start offset is done.
func (p *Partition) MostlyDone() bool {
	return p.Pending().Or(0) > 0 && p.DonePastStart() > p.Lag().Value
}

// mayHaveExpired holds where retention has passed the start offset while some offsets are not done: Kafka does not say which.
func (p *Partition) mayHaveExpired() bool {
	return p.Share != nil && p.Expired() == Some[int64](0) && p.Share.Start < p.Log.Value.Start && p.Lag().Or(0) > 0
}

// countable is false where both records that are done and offsets that are no records lie past the start offset.
func (p *Partition) countable() bool {
	return p.Share == nil || p.Share.Lag.Known && (p.DonePastStart() == 0 || p.Scan.Value.Records == p.Log.Value.End-p.Share.Start)
}

func (s *Snapshot) shareWarnings() []Warning {
	if !s.Shares() {
		return nil
	}
	uncounted := Filter(s.Existing(), func(p *Partition) bool { return p.Committed.Known && p.Resume().Known && !p.Lag().Known })
	if len(uncounted) == 0 {
		return nil
	}
	return []Warning{Warnf(WarnShareLagUnknown,
		"the broker gave no lag for %s, which Kafka does from 4.2 on, so pending counts all that lies past the start offset", List(uncounted))}
}
