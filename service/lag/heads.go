package lag

import (
	"slices"
	"time"
)

// headLifetime limits how long a record that compaction has removed can pass for the oldest unread.
const headLifetime = 10 * time.Minute

// Heads is what inspections found at one group's commits, in order of partition. Each holds while
// its commit stays put, so a list that has no budget to read a group can still give its time lag.
type Heads []head

type head struct {
	TopicPartition
	// The topic id changes when the topic is recreated, and the epoch before the log can be truncated.
	topicID     [16]byte
	leaderEpoch int32
	resume      int64
	// first is the first offset that may hold an unread record, and written that record's time, if known.
	first   int64
	written Maybe[int64]
	readAt  Time
	// isRecord is set if first is known to hold a record, and afterGap if compaction removed those before it.
	isRecord, afterGap bool
}

func (h Heads) of(p *Partition, now time.Time) (head, bool) {
	i, found := slices.BinarySearchFunc(h, p.TopicPartition, func(at head, tp TopicPartition) int { return at.Compare(tp) })
	if !found {
		return head{}, false
	}
	at := h[i]
	return at, at.topicID == p.TopicID && at.leaderEpoch == p.LeaderEpoch && Some(at.resume) == p.Resume() &&
		at.first <= p.Log.Value.Stable && now.Sub(at.readAt.Wall()) < headLifetime
}

func ageless(p *Partition) bool { return p.Pending().Or(0) > 0 && !p.Oldest.Known }

// LacksAges reports whether the age of some partition's pending records was not found out.
func (s *Snapshot) LacksAges() bool { return Heads(nil).LeaveAgeless(s) }

// Updated returns what an inspected snapshot shows, with what still holds where it shows nothing.
func (h Heads) Updated(s *Snapshot) Heads {
	var next Heads
	for p := range s.existing {
		if !p.Resume().Known || p.TopicID == noTopicID {
			continue
		}
		found := head{p.TopicPartition, p.TopicID, p.LeaderEpoch, p.Resume().Value, p.FirstUnread(), Maybe[int64]{}, Time(s.At.UnixNano()), p.FoundRecord(), p.Superseded()}
		// A record of an open transaction may yet be aborted.
		if p.Oldest.Known && found.first < p.Log.Value.Stable {
			found.written = Some(p.Oldest.Value.Time.UnixMilli())
		}
		if old, holds := h.of(p, s.At); holds && ageless(p) && old.first >= found.first {
			next = append(next, old)
		} else if found.written.Known || found.first > found.resume {
			next = append(next, found)
		}
	}
	return slices.Clone(next)
}

func (h Heads) fillIn(p Partition, now time.Time) Partition {
	at, holds := h.of(&p, now)
	if !holds || !ageless(&p) {
		return p
	}
	if at.first > p.FirstUnread() {
		p.Scan = Some(Scan{To: at.first, First: at.first})
	}
	if at.written.Known && at.first == p.FirstUnread() {
		p.Oldest = Some(Stamp{Time: time.UnixMilli(at.written.Value), AfterGap: at.afterGap})
		if at.isRecord && !p.FoundRecord() {
			p.Scan = Some(Scan{To: at.first + 1, Records: 1, First: at.first})
		}
	}
	return p
}

// FillIn returns the snapshot with the heads wherever it lacks an age. Such an age is not exact.
func (h Heads) FillIn(s *Snapshot) *Snapshot {
	if len(h) == 0 || !s.LacksAges() {
		return s
	}
	filled := s.Clone()
	for i, p := range filled.Partitions {
		filled.Partitions[i] = h.fillIn(p, s.At)
	}
	return filled
}

// LeaveAgeless reports whether some pending records would have no age, even with the heads filled in.
func (h Heads) LeaveAgeless(s *Snapshot) bool {
	return slices.ContainsFunc(s.Partitions, func(p Partition) bool {
		p = h.fillIn(p, s.At)
		return ageless(&p)
	})
}
