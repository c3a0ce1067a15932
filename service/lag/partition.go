package lag

import (
	"fmt"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// ClockSkew is how far producers' clocks may run ahead of ours before a timestamp is disbelieved.
const ClockSkew = 5 * time.Second

// Partition is a group's position on one partition.
type Partition struct {
	TopicPartition
	// TopicID changes when a topic is recreated. It is zero on brokers before 2.8.
	TopicID     [16]byte
	Leader      Maybe[int32]
	LeaderEpoch int32
	// ShrunkTo is how many of its replicas are in sync, or 0 while all are.
	ShrunkTo int32
	Owner    string
	// Committed is a share-partition's start offset, and Share is nil for any other.
	Committed Maybe[int64]
	Share     *Share
	// OnceEndedAt is where the log was seen to end, short of this same commit.
	OnceEndedAt Maybe[int64]
	// Log is unknown exactly when Fault says why.
	Log   Maybe[Bounds]
	Fault Fault

	// The rest is filled by an inspection of the records.
	Scan   Maybe[Scan]
	Oldest Maybe[Stamp]
	// ReadDenied is set when the service lacks Read on the topic.
	ReadDenied bool
}

// Bounds are a log's offsets, with Start ≤ Stable ≤ End.
type Bounds struct {
	Start, Stable, End int64
	At                 time.Time
}

// Scan is what a read found between the resume offset and To, which never passes the stable offset.
type Scan struct {
	To int64
	// Records leaves out markers, aborted records and compaction gaps.
	Records int64
	// First is the offset of the first of them, or To when there is none.
	First int64
	// Gaps counts the offsets that compaction has emptied.
	Gaps int64
}

// Stamp is the timestamp of the oldest unread record.
type Stamp struct {
	// Time is zero when the record has no timestamp.
	Time time.Time
	// Exact is false when Time is only the earliest that it can be.
	Exact bool
	// AfterGap means that compaction has emptied offsets between the commit and this record.
	AfterGap bool
}

// LeaderID is -1 for a partition with no leader.
func (p *Partition) LeaderID() int32 { return p.Leader.Or(-1) }

func (p *Partition) deleted() bool {
	return p.Fault.Status == lagv1.PartitionStatus_PARTITION_STATUS_DELETED
}

func (p *Partition) beyondEnd() bool {
	return p.Committed.Known && p.Log.Known && p.Committed.Value > min(p.Log.Value.End, p.OnceEndedAt.Or(p.Log.Value.End))
}

// Status classifies the partition.
func (p *Partition) Status() lagv1.PartitionStatus {
	switch {
	case !p.Log.Known:
		return p.Fault.Status
	case !p.Committed.Known:
		return lagv1.PartitionStatus_PARTITION_STATUS_NO_COMMIT
	case p.beyondEnd():
		return lagv1.PartitionStatus_PARTITION_STATUS_BEYOND_END
	case p.reached() < p.Log.Value.Start:
		return lagv1.PartitionStatus_PARTITION_STATUS_EXPIRED
	default:
		return lagv1.PartitionStatus_PARTITION_STATUS_OK
	}
}

// Detail explains any status but OK.
func (p *Partition) Detail() string {
	log := p.Log.Value
	switch p.Status() {
	case lagv1.PartitionStatus_PARTITION_STATUS_NO_COMMIT:
		if p.Share != nil {
			return "no start offset, with " + Plural(log.End-log.Start, "offset") + " retained: Kafka shows none until a record is acknowledged"
		}
		return "no commit, with " + Plural(log.End-log.Start, "offset") + " retained"
	case lagv1.PartitionStatus_PARTITION_STATUS_BEYOND_END:
		if p.Committed.Value <= log.End {
			return fmt.Sprintf("the commit %d lay beyond the log end %d, and the log has since grown past it, so the records between may never have been read",
				p.Committed.Value, p.OnceEndedAt.Value)
		}
		return fmt.Sprintf("the commit %d lies beyond the log end %d: the topic was recreated or truncated, or the commit was set by hand",
			p.Committed.Value, log.End)
	case lagv1.PartitionStatus_PARTITION_STATUS_EXPIRED:
		if p.OnlyMarkerMayHaveExpired() {
			return "1 offset expired before being read, which may have been only a transaction marker"
		}
		return Plural(p.Expired().Value, "offset") + " expired before being read"
	default:
		return p.Fault.Detail
	}
}

// Lag is end minus committed, or the broker's figure for a share group. With no commit it is known only if the log holds nothing.
func (p *Partition) Lag() Maybe[int64] {
	log := p.Log.Value
	switch {
	case !p.Log.Known || p.beyondEnd():
		return Maybe[int64]{}
	case p.Committed.Known && p.Share != nil && p.Share.Start < log.End:
		return p.Share.Lag
	case p.Committed.Known:
		return Some(log.End - p.Committed.Value)
	case log.Start == log.End:
		return Some[int64](0)
	default:
		return Maybe[int64]{}
	}
}

// Resume is the lowest retained offset that the group has not committed.
func (p *Partition) Resume() Maybe[int64] {
	if !p.Log.Known || p.beyondEnd() {
		return Maybe[int64]{}
	}
	return Some(max(p.Committed.Or(0), p.Log.Value.Start))
}

// FirstUnread is the lowest offset that may hold an unread record. It needs a known Resume.
func (p *Partition) FirstUnread() int64 {
	return p.unread().First
}

// Superseded reports whether compaction may have removed unread records in favour of later ones that are unread too.
// The group is then further behind than its oldest unread record shows.
func (p *Partition) Superseded() bool {
	scan := p.unread()
	return p.Oldest.Value.AfterGap || scan.Records == 0 && scan.Gaps > 0 && scan.To < p.Log.Value.Stable
}

// FirstOwed is FirstUnread, unless later records stand for earlier ones: the cleaner's work is no progress of the group's.
func (p *Partition) FirstOwed() int64 {
	if p.Superseded() {
		return p.Resume().Value
	}
	return p.FirstUnread()
}

// FoundRecord reports whether a read has shown that FirstUnread holds a record, and no marker.
func (p *Partition) FoundRecord() bool { return p.unread().Records > 0 }

// unread is the scan, or an empty one. Where a share group's records are taken to be done in order, the one that
// is not may lie before the scan.
func (p *Partition) unread() Scan {
	if p.Scan.Known && (p.Share == nil || p.Committed.Value <= p.Share.Start) {
		return p.Scan.Value
	}
	return Scan{To: p.Resume().Value, First: p.Resume().Value}
}

// SoleOwner is empty in a share group, where Owner may stand for several members.
func (p *Partition) SoleOwner() string {
	if p.Share != nil {
		return ""
	}
	return p.Owner
}

// StoredOffset is the commit or start offset that Kafka's tools show.
func (p *Partition) StoredOffset() int64 {
	if p.Share != nil {
		return p.Share.Start
	}
	return p.Committed.Value
}

// Pending counts the records still to read. Every offset that was not scanned counts as one.
func (p *Partition) Pending() Maybe[int64] {
	resume := p.Resume()
	if !resume.Known {
		return resume
	}
	scan := p.unread()
	pending := scan.Records + max(0, p.Log.Value.End-scan.To)
	if p.Share != nil {
		pending = min(pending, p.Share.Lag.Or(pending))
	}
	return Some(pending)
}

// PendingExact is false when Pending is unknown or an upper bound.
func (p *Partition) PendingExact() bool {
	return p.Pending() == Some[int64](0) || p.Scan.Known && p.Scan.Value.To == p.Log.Value.End && p.countable()
}

// Expired counts the offsets that were deleted before they were read.
func (p *Partition) Expired() Maybe[int64] {
	if !p.Committed.Known || !p.Resume().Known {
		return Maybe[int64]{}
	}
	return Some(max(0, p.Log.Value.Start-p.reached()))
}

// OnlyMarkerMayHaveExpired reports whether exactly one offset expired unread. A consumer that has read
// all of a transactional topic rests before its last marker, so that need not be a loss.
func (p *Partition) OnlyMarkerMayHaveExpired() bool { return p.Expired() == Some[int64](1) }

// Blocked counts the offsets that an open transaction hides from a read_committed consumer.
func (p *Partition) Blocked() Maybe[int64] {
	resume := p.Resume()
	if !resume.Known {
		return resume
	}
	return Some(p.Log.Value.End - max(p.Log.Value.Stable, resume.Value))
}

// TimeLag is the age in seconds of the oldest unread record.
func (p *Partition) TimeLag(now time.Time) Maybe[float64] {
	if p.Pending() == Some[int64](0) {
		return Some(0.0)
	}
	written := p.Oldest.Value.Time
	if !p.Oldest.Known || TooEarly(written) || InFuture(written, now) {
		return Maybe[float64]{}
	}
	return Some(max(0, now.Sub(written).Round(time.Millisecond).Seconds()))
}

// TooEarly reports whether a timestamp is missing or before 2001, as one written in seconds is.
func TooEarly(stamp time.Time) bool { return stamp.UTC().Year() < 2001 }

// InFuture reports whether a timestamp lies further ahead than clock skew explains.
func InFuture(stamp, now time.Time) bool { return stamp.After(now.Add(ClockSkew)) }

// Report returns the partition as the API shows it.
func (p *Partition) Report(now time.Time) *lagv1.PartitionLag {
	return p.reportIn(&partitionReport{}, now)
}

// partitionReport holds a message together with what its optional fields point to, which saves
// ten allocations a partition.
type partitionReport struct {
	message lagv1.PartitionLag
	leader  Maybe[int32]
	timeLag Maybe[float64]

	committed, start, stable, end, lag, pending, expired, blocked Maybe[int64]
}

func (p *Partition) reportIn(r *partitionReport, now time.Time) *lagv1.PartitionLag {
	r.leader, r.timeLag, r.committed = p.Leader, p.TimeLag(now), p.Committed
	r.lag, r.pending, r.expired, r.blocked = p.Lag(), p.Pending(), p.Expired(), p.Blocked()
	if log := p.Log.Value; p.Log.Known {
		r.start, r.stable, r.end = Some(log.Start), Some(log.Stable), Some(log.End)
	}
	r.message = lagv1.PartitionLag{
		Topic:            p.Topic,
		Partition:        p.ID,
		LeaderId:         inPlace(&r.leader),
		MemberId:         p.Owner,
		CommittedOffset:  inPlace(&r.committed),
		StartOffset:      inPlace(&r.start),
		EndOffset:        inPlace(&r.end),
		LastStableOffset: inPlace(&r.stable),
		Lag:              inPlace(&r.lag),
		Pending:          inPlace(&r.pending),
		PendingExact:     p.PendingExact(),
		Expired:          inPlace(&r.expired),
		Blocked:          inPlace(&r.blocked),
		TimeLagSeconds:   inPlace(&r.timeLag),
		TimeLagExact:     r.timeLag.Known && (r.pending.Value == 0 || p.Oldest.Value.Exact && p.DonePastStart() == 0),
		Status:           p.Status(),
		Detail:           p.Detail(),
	}
	return &r.message
}

func inPlace[T any](m *Maybe[T]) *T {
	if !m.Known {
		return nil
	}
	return &m.Value
}
