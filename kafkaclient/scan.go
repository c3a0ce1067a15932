package kafkaclient

import (
	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/kafkaclient/recordbatch"
	"github.com/lagquery/lagquery/service/lag"
)

// scanner works through one partition's log from the group's commit.
type scanner struct {
	*lag.Partition
	scan lag.Scan
	// bytes is how much to ask for next.
	bytes int64
	// paidFrom is where those bytes were set aside, or else starved says why they were not.
	paidFrom *recordbatch.Budget
	starved  error
	// cramped is set when the usual request is too small, and dear once a fetch has brought or inflated to more than that.
	cramped, dear bool
	// inflated is how much was decompressed to find its first record.
	inflated int64
	// unaged is the limit that kept the first record's age from being looked up.
	unaged error
	// remote is set when it begins in tiered storage.
	remote bool
	// crowded is set when it may only read what is fetched for other groups.
	crowded bool
	// cutShort is set when the count is worth another fetch.
	cutShort bool
	// peeked is set when all that lies past the stable offset has been seen.
	peeked bool
	// err ends the scan. What was found before it still holds.
	err error
}

func newScanner(p *lag.Partition) *scanner {
	from := p.Resume().Value
	p.Scan, p.Oldest = lag.Maybe[lag.Scan]{}, lag.Maybe[lag.Stamp]{}
	return &scanner{Partition: p, scan: lag.Scan{To: from, First: from}}
}

// detached returns a copy that shares nothing which it changes.
func (s *scanner) detached() *scanner {
	own, partition := *s, *s.Partition
	own.Partition = &partition
	return &own
}

// adopt takes over what a detached copy has found.
func (s *scanner) adopt(other *scanner) {
	partition := s.Partition
	*s, *partition = *other, *other.Partition
	s.Partition = partition
}

// peeking means that only offsets past the stable one are left. They all count, so all that
// remains to learn is the age of the first.
func (s *scanner) peeking() bool { return s.scan.To >= s.Log.Value.Stable }

// unfinished reports whether the first unread record is still to be found.
func (s *scanner) unfinished(need lag.Need) bool {
	if s.err != nil || s.scan.Records > 0 || s.scan.To >= s.Log.Value.End {
		return false
	}
	return !s.peeking() || need.Age && !s.Oldest.Known && !s.peeked
}

// restFits reports whether the offsets up to the stable one would have fitted in a fetch that
// began at from and brought that many bytes. If so it ended with a log segment, as fetches do.
func (s *scanner) restFits(from, got int64) bool {
	if s.err != nil || s.scan.Records == 0 || s.peeking() || s.scan.To == from {
		return false
	}
	return float64(got)/float64(s.scan.To-from)*float64(s.Log.Value.Stable-from) <= float64(s.bytes)
}

// sparse reports whether so few of the offsets read were records that a full count may meet the caller's limit.
func (s *scanner) sparse(need lag.Need) bool {
	return s.err == nil && s.scan.Records > 0 && !s.peeking() &&
		float64(s.scan.Records) <= need.CountIfSparserThan*float64(s.scan.To-s.Resume().Value)
}

func (s *scanner) nextFetch() cluster.FetchKey {
	key := cluster.FetchKey{TopicPartition: s.TopicPartition, Offset: s.scan.To, Bytes: int32(s.bytes), Isolation: sarama.ReadCommitted}
	if s.peeking() {
		key.Isolation = sarama.ReadUncommitted
	}
	return key
}

// absorb takes in a fetch. An empty one proves nothing.
func (s *scanner) absorb(answer cluster.Fetched, budget *recordbatch.Budget) {
	peeking := s.peeking()
	s.err = answer.Err
	for batch, err := range recordbatch.All(answer.Data, answer.Aborts) {
		switch s.err = err; {
		case err != nil, batch.Last() < s.scan.To:
		case peeking:
			s.err = s.peek(batch, budget)
		default:
			s.err = s.count(batch, budget)
		}
		if s.err != nil || peeking && (s.Oldest.Known || s.peeked) || !peeking && s.peeking() {
			return
		}
	}
}

func (s *scanner) peek(batch *recordbatch.Batch, budget *recordbatch.Budget) (err error) {
	if batch.Live() {
		_, err = s.enter(batch, budget)
	}
	s.peeked = batch.Last()+1 >= s.Log.Value.End
	return err
}

// count extends the scan over a batch. Only the first live one is decompressed: for the others,
// the header tells all.
func (s *scanner) count(batch *recordbatch.Batch, budget *recordbatch.Budget) error {
	stable, kept := s.Log.Value.Stable, batch.Count()
	switch {
	case batch.First() >= stable, !batch.Live():
	case s.scan.Records > 0:
		s.scan.Records += batch.Count()
	default:
		first, err := s.enter(batch, budget)
		if err != nil {
			return err
		}
		s.scan.Records, s.scan.First, kept = first.remaining, first.offset, first.remaining
		s.Oldest.Value.AfterGap = first.remaining > 0 && (s.scan.Gaps > 0 || first.offset > s.scan.To)
	}
	to := min(batch.Last()+1, stable)
	s.scan.To, s.scan.Gaps = to, s.scan.Gaps+max(0, to-s.scan.To-kept)
	if s.scan.Records == 0 {
		s.scan.First = s.scan.To
	}
	return nil
}

type entry struct{ offset, remaining int64 }

// enter finds a batch's first record at or after the scan's position, and notes its timestamp.
func (s *scanner) enter(batch *recordbatch.Batch, budget *recordbatch.Budget) (entry, error) {
	defer func() { s.inflated += batch.Decoded() }()
	remaining := batch.Count()
	for record, err := range batch.Records(budget) {
		if err != nil {
			return entry{}, err
		}
		if record.Offset >= s.scan.To {
			s.Oldest = lag.Some(lag.Stamp{Time: record.Time, Exact: true})
			return entry{record.Offset, remaining}, nil
		}
		remaining--
	}
	return entry{}, nil
}

// finish writes what was found to the partition.
func (s *scanner) finish() {
	if s.scan.To > s.Resume().Value {
		s.Scan = lag.Some(s.scan)
	}
}
