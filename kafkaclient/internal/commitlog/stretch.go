package commitlog

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/kafkaclient/recordbatch"
	"github.com/lagquery/lagquery/service/lag"
)

// mostInStep bounds what two writers that overwrite each other's commits can make us keep.
const mostInStep = 6

// stretchReader turns the batches of one range into a Stretch.
type stretchReader struct {
	snapshot *lag.Snapshot
	name     []byte
	step     time.Duration
	// The range is the offsets from first up to end. An open transaction can make stop come sooner.
	first, next, stop, end int64
	// broken is set while no record has been read since something was missing.
	broken       bool
	newest       time.Time
	largestBatch int64
	stretch      lag.Stretch
}

func newStretchReader(s *lag.Snapshot, r lag.LogRange, step time.Duration, from, to int64, log lag.Bounds) *stretchReader {
	reader := &stretchReader{snapshot: s, name: spelt(s.Group), step: step, first: from, stop: min(to, log.Stable), end: to}
	reader.stretch = lag.Stretch{
		From: r.From, To: r.To, Unread: max(0, reader.stop-from-r.Offsets),
		Commits: map[lag.TopicPartition][]lag.LoggedCommit{}, Records: map[lag.TopicPartition]int64{}, Dropped: map[string]time.Time{},
	}
	// A look-up skips what compaction has removed. The offset before the range is there only if it skipped nothing.
	reader.next = max(from-1, log.Start)
	if reader.broken = reader.stretch.Unread > 0 || from == log.Start && from > 0; reader.broken {
		reader.next = from + reader.stretch.Unread
	}
	return reader
}

func (r *stretchReader) take(answer cluster.Fetched, decompressed *recordbatch.Budget) error {
	for batch, err := range recordbatch.All(answer.Data, answer.Aborts) {
		if err != nil || r.next >= r.stop {
			return err
		}
		if batch.First() > r.next {
			r.broken, r.stretch.Compacted = true, true
		}
		if batch.First() < r.stop && batch.Last() >= r.next {
			if err := r.takeBatch(batch, decompressed); err != nil {
				return err
			}
		}
		r.next = max(r.next, batch.Last()+1)
	}
	return nil
}

func (r *stretchReader) takeBatch(batch *recordbatch.Batch, decompressed *recordbatch.Budget) error {
	r.stretch.Offsets, r.stretch.Bytes = r.stretch.Offsets+batch.Count(), r.stretch.Bytes+batch.Size()
	if r.largestBatch = max(r.largestBatch, batch.Size()); batch.Live() {
		for record, err := range batch.Records(decompressed) {
			if err != nil {
				return err
			}
			if record.Offset >= r.first && record.Offset < r.stop && !record.Time.IsZero() {
				r.add(record)
			}
		}
	}
	if batch.Count() <= batch.Last()-batch.First() {
		r.broken, r.stretch.Compacted = true, true
	}
	return nil
}

func (r *stretchReader) add(record recordbatch.Record) {
	if r.newest = record.Time; r.broken { // an unread record may have the same millisecond
		r.broken, r.stretch.From = false, record.Time.Add(time.Millisecond)
	}
	if !isAbout(record, r.name) {
		return
	}
	r.stretch.ShowsGroup = true
	switch versionOf(record.Key) {
	case keyCommitV0, keyCommit:
		if tp, commit, ok := commitIn(record); !ok {
			r.broken = true
		} else if p := r.snapshot.Find(tp); p != nil {
			r.stretch.Records[p.TopicPartition]++
			r.stretch.Commits[p.TopicPartition] = r.keep(r.stretch.Commits[p.TopicPartition], commit)
		} else if record.Value == nil {
			r.stretch.Dropped[wire.Text(tp.Topic)] = record.Time
		}
	case keyClassicGroup:
		if value, ok := generationIn(record); ok {
			ids := lag.Map(value.Members, func(m kmsg.GroupMetadataValueMember) string { return m.MemberID })
			r.stretch.Members = append(r.stretch.Members, lag.MemberChange{Time: record.Time, Members: ids})
		}
	case keyConsumerMember, keyStreamsMember:
		change := lag.MemberChange{Time: record.Time, Members: []string{memberIn(record, r.name)}, Kind: lag.MemberCame}
		if record.Value == nil {
			change.Kind = lag.MemberLeft
		}
		r.stretch.Members = append(r.stretch.Members, change)
	}
}

// keep lets a commit replace the last one where that is neither the first of its step, nor part of a rewind.
func (r *stretchReader) keep(kept []lag.LoggedCommit, c lag.LoggedCommit) []lag.LoggedCommit {
	n := len(kept)
	// After a break, a repeat is news: it shows where the commit stands.
	if n > 0 && kept[n-1].Offset == c.Offset && !kept[n-1].Time.Before(r.stretch.From) {
		return kept
	}
	sameStep := func(back int) bool {
		return n >= back && kept[n-back].Time.UnixNano()/int64(r.step) == c.Time.UnixNano()/int64(r.step)
	}
	rises := func(a, b lag.LoggedCommit) bool { return a.Offset.Or(-1) < b.Offset.Or(-1) }
	if sameStep(2) && rises(kept[n-2], kept[n-1]) && rises(kept[n-1], c) || sameStep(mostInStep) {
		kept = kept[:n-1]
	}
	return append(kept, c)
}

// result has no To if nothing was read.
func (r *stretchReader) result() lag.Stretch {
	s := r.stretch
	if r.next < r.stop || r.stop < r.end {
		s.To = r.newest
	}
	if r.broken || s.From.After(s.To) {
		s.From = s.To
	}
	return s
}
