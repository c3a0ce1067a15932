package lag

// inOrder gives a share group's snapshot as a Window keeps it, so that it is judged like any other group. Each
// partition stands where it would if its records were done in order: some record at or before that offset is
// not done, so its age is the least that any has waited. Partitions that have members in common get one owner.
func (w Window) inOrder(s *Snapshot) *Snapshot {
	s = s.Clone()
	pools := s.sharePools()
	for i := range s.Partitions {
		p := &s.Partitions[i]
		if p.Owner = pools[p.TopicPartition]; !p.Committed.Known {
			continue
		}
		share, reached := *p.Share, p.reached()
		share.Since = w.Clock(s.At)
		if j, found := w.index(p.TopicPartition, i); found {
			if old := &w.Latest.Partitions[j]; old.Share != nil && old.Committed.Known && continues(old, p) && old.Share.Start <= share.Start {
				reached = p.provenSince(old)
				if old.Share.Start == share.Start {
					if share.Since, share.Passed = old.Share.Since, old.Share.Passed; reached > old.Committed.Value {
						share.Passed++
					}
				}
			}
		}
		p.Share, p.Committed = &share, Some(reached)
	}
	return s
}

// provenSince keeps arrivals from passing for progress: the broker's count is from before our reading of
// the end, and after the last one.
func (p *Partition) provenSince(old *Partition) int64 {
	before, endBefore := old.Committed.Value, old.Log.Value.End
	if p.Share.Start > before || endBefore-p.Share.Lag.Or(endBefore) > before || p.Share.Lag == Some[int64](0) {
		return max(before, p.reached())
	}
	return before
}

// sharePools names each partition's pool after one of its members.
func (s *Snapshot) sharePools() map[TopicPartition]string {
	joined, pools := map[string]string{}, map[TopicPartition]string{}
	root := func(id string) string {
		for joined[id] != "" {
			id = joined[id]
		}
		return id
	}
	read := s.byMember(s.Existing())
	for _, m := range s.Members {
		for _, p := range read[m.ID] {
			if other := root(pools[p.TopicPartition]); other != "" && other != m.ID {
				joined[other] = m.ID
			}
			pools[p.TopicPartition] = m.ID
		}
	}
	for tp, id := range pools {
		pools[tp] = root(id)
	}
	return pools
}
