package lag

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Record is where Kafka put one record.
type Record struct {
	TopicPartition
	Offset int64
}

func (r Record) String() string { return fmt.Sprintf("%s@%d", r.TopicPartition, r.Offset) }

// Compare orders by partition, then offset.
func (r Record) Compare(other Record) int {
	return cmp.Or(r.TopicPartition.Compare(other.TopicPartition), cmp.Compare(r.Offset, other.Offset))
}

// ParseRecord reads TOPIC/PARTITION@OFFSET. It refuses the offset -1, which a producer with acks=0 is given.
func ParseRecord(text string) (Record, bool) {
	topic, rest, _ := strings.Cut(text, "/")
	partition, offset, _ := strings.Cut(rest, "@")
	id, idErr := strconv.ParseUint(partition, 10, 31)
	at, atErr := strconv.ParseUint(offset, 10, 63)
	if !ValidTopic(topic) || idErr != nil || atErr != nil {
		return Record{}, false
	}
	return Record{TopicPartition{topic, int32(id)}, int64(at)}, true
}

// awaited is a record that the group must commit past.
type awaited struct {
	Record
	// passed is as of the last look that showed the commit in its log. deleted stays, as the next commit would jump over the record.
	passed, deleted bool
}

func (g *Gate) awaitedOn(tp TopicPartition) []awaited {
	first, _ := slices.BinarySearchFunc(g.awaited, tp, func(a awaited, tp TopicPartition) int { return a.TopicPartition.Compare(tp) })
	end := first
	for end < len(g.awaited) && g.awaited[end].TopicPartition == tp {
		end++
	}
	return g.awaited[first:end]
}

// Judges reports whether a partition has a say in the verdict.
func (g *Gate) Judges(p *Partition) bool {
	return len(g.awaited) == 0 || len(g.awaitedOn(p.TopicPartition)) > 0
}

func (g *Gate) seeRecords(before *progress, p *Partition) {
	if !p.Log.Known {
		g.seeVisible(p)
		return
	}
	log, done := p.Log.Value, p.Committed.Or(0)
	// A share-partition's start offset is stored late. Its lag is counted before the end is read, so it
	// vouches only for what an earlier look showed.
	drained := p.Share != nil && p.Share.Lag == Some[int64](0) && p.Expired() == Some[int64](0)
	if drained && before.firstLook > 0 {
		done = max(done, min(before.end, log.End))
	}
	records := g.awaitedOn(p.TopicPartition)
	for i := range records {
		r := &records[i]
		if _, recreated := g.replaced[p.TopicPartition]; recreated { // its offset now belongs to another record
			r.deleted = r.deleted || !r.passed
			continue
		}
		r.passed = r.Offset < done && !p.beyondEnd()
		truncated := before.shrank(p) && log.End <= r.Offset && r.Offset < before.end
		r.deleted = r.deleted || !r.passed && (truncated || r.Offset < log.Start && !drained)
	}
}

// seeVisible lets a commit vouch for the records before it, though Kafka hides later ones.
func (g *Gate) seeVisible(p *Partition) {
	if _, recreated := g.replaced[p.TopicPartition]; !recreated && p.commitVisible() {
		records := g.awaitedOn(p.TopicPartition)
		for i := range records {
			records[i].passed = records[i].Offset < p.Committed.Value
		}
	}
}

func (p *Partition) commitVisible() bool {
	return p.Committed.Known && p.Committed.Value <= p.Fault.Visible.Or(-1) && !p.OnceEndedAt.Known
}

func (g *Gate) needsLog(p *Partition) bool {
	return !p.commitVisible() || slices.ContainsFunc(g.awaitedOn(p.TopicPartition), func(r awaited) bool { return !r.passed })
}

// recordsNeed reads only to explain why a commit rests just short of a record.
func (g *Gate) recordsNeed() Need {
	return Need{Polling: true, Brief: true, Only: func(p *Partition) bool {
		return slices.ContainsFunc(g.awaitedOn(p.TopicPartition), func(r awaited) bool { return !r.passed && r.Offset < p.Log.Value.Stable }) &&
			g.of(p).resting(g.terms)
	}}
}

// judgeRecords minds no record but those awaited, even if others have expired.
func (g *Gate) judgeRecords(s *Snapshot, judged, contested []*Partition) Ruling {
	lost, warnings := g.deletedRecords()
	obstacles := slices.Concat(conflictObstacles(contested), lost,
		g.scopeObstacles(s, s.Existing()), g.statusObstacles(Filter(judged, g.needsLog)), g.memberObstacles(s, s.Existing()), g.recordObstacles(s))
	ruling := rule(obstacles, topicsOf(s, s.Existing()))
	if ruling.Warnings, ruling.Lost = warnings, len(lost) > 0; len(judged) > 0 && len(s.Unlisted) == 0 {
		ruling.Pending = Sum(judged, (*Partition).Pending)
	}
	if len(obstacles) == 0 && len(warnings) == 0 {
		ruling.Reason = "has committed past " + List(g.terms.Records)
	} else if len(obstacles) == 0 {
		ruling.Reason += ", leaving out what was deleted as allow_expired asks"
	}
	if g.terms.Slack > 0 || g.terms.AllowUncommitted {
		ruling.Warnings = append(ruling.Warnings, Warnf(WarnParameterIgnored, "partition_slack and allow_uncommitted forgive none of records"))
	}
	return ruling
}

func (g *Gate) recordObstacles(s *Snapshot) []obstacle {
	var missing []TopicPartition
	var waiting []Record
	var partitions []*Partition
	for _, r := range g.awaited {
		switch p := s.Find(r.TopicPartition); {
		case p == nil || p.deleted():
			missing = append(missing, r.TopicPartition)
		case r.passed || r.deleted || !p.Resume().Known:
		default:
			waiting, partitions = append(waiting, r.Record), append(partitions, p)
		}
	}
	var obstacles []obstacle
	if len(missing) > 0 && len(s.Unlisted) == 0 {
		obstacles = append(obstacles, obstacle{verdict: cannotTell, words: fmt.Sprintf("there is no partition %s: topic %s has %s",
			List(slices.Compact(missing)), missing[0].Topic, Plural(s.partitionsOf(missing[0].Topic), "partition"))})
	}
	if len(waiting) > 0 {
		obstacles = append(obstacles, obstacle{behind, fmt.Sprintf("it has not committed past %s: %s", List(waiting), whyNotPast(waiting[0], partitions[0])), partitions})
	}
	return obstacles
}

func whyNotPast(r Record, p *Partition) string {
	switch log := p.Log.Value; {
	case r.Offset >= log.End:
		return fmt.Sprintf("that offset is not written yet, as %s ends at %d", p, log.End)
	case r.Offset >= log.Stable:
		return fmt.Sprintf("an open transaction holds back %s from offset %d", p, log.Stable)
	case r.Offset < p.FirstUnread():
		return fmt.Sprintf("offset %d of %s was aborted or compacted away, or is a transaction marker, so no read_committed consumer gets it", r.Offset, p)
	case !p.Committed.Known:
		return fmt.Sprintf("there is no commit on %s", p)
	default:
		return fmt.Sprintf("the commit on %s is %d, and must be %d", p, p.Committed.Value, r.Offset+1)
	}
}

func (g *Gate) deletedRecords() ([]obstacle, []Warning) {
	deleted := Filter(g.awaited, func(r awaited) bool { return r.deleted })
	if len(deleted) == 0 {
		return nil, nil
	}
	return g.loss(WarnRecordsDeleted, "Kafka deleted "+List(deleted)+" before the group committed past it", nil)
}
