package commitlog

import (
	"cmp"
	"context"
	"time"

	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/kafkaclient/internal/budget"
	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/service/lag"
)

const bytesAtOnce = 4 << 20

// ReadRanges reads parts of the log, and keeps of the commits what points a step apart need. It
// returns what it read beside the warning for what it did not.
func (c *Reader) ReadRanges(ctx context.Context, allowance *budget.Allowance, s *lag.Snapshot, ranges []lag.LogRange, step time.Duration) ([]lag.Stretch, []lag.Warning) {
	var readers []*stretchReader
	err := c.ifAllowed(func() (err error) {
		readers, err = c.readRanges(ctx, allowance, s, ranges, step)
		return err
	})
	stretches := lag.Filter(lag.Map(readers, (*stretchReader).result), func(read lag.Stretch) bool { return !read.To.IsZero() })
	switch {
	case err == nil:
		return stretches, nil
	case isDenied(err):
		return nil, []lag.Warning{lag.Warnf(lag.WarnACLMissing, "the service's Kafka principal lacks Read on topic %s, which holds past commits", Topic)}
	default:
		return stretches, []lag.Warning{lag.Warnf(lag.WarnCommitLogUnread, "topic %s, which holds past commits, could not be read: %v", Topic, err)}
	}
}

func (c *Reader) readRanges(
	ctx context.Context, allowance *budget.Allowance, s *lag.Snapshot, ranges []lag.LogRange, step time.Duration,
) (readers []*stretchReader, err error) {
	coordinator, tp, err := c.locate(ctx, s)
	if err != nil {
		return nil, err
	}
	// The bounds come first, so that no match means that nothing was written before their end.
	bounds, err := coordinator.BoundsOf(ctx, tp)
	if err != nil {
		return nil, err
	}
	var probes []cluster.Probe
	for _, r := range ranges {
		for _, at := range []time.Time{r.From, r.To} {
			if !at.IsZero() {
				probes = append(probes, cluster.Probe{TopicPartition: tp, Millis: at.UnixMilli()})
			}
		}
	}
	found := coordinator.LookUp(ctx, allowance, nil, probes...) // a compacted topic is never tiered
	offsetAt := func(at time.Time, none int64) (int64, error) {
		answer := found[cluster.Probe{TopicPartition: tp, Millis: at.UnixMilli()}]
		switch {
		case at.IsZero():
			return none, nil
		case answer.Offset < 0:
			return bounds.End, answer.Err
		default:
			return min(answer.Offset, bounds.End), answer.Err
		}
	}
	var failed error
	for _, r := range ranges {
		from, fromErr := offsetAt(r.From, bounds.Start)
		to, toErr := offsetAt(r.To, bounds.End)
		if r.To = cmp.Or(r.To, bounds.At); fromErr == nil && toErr == nil {
			readers = append(readers, newStretchReader(s, r, step, from, to, bounds))
		}
		failed = cmp.Or(failed, fromErr, toErr)
	}
	for {
		unfinished := lag.Filter(readers, func(r *stretchReader) bool { return r.next < r.stop })
		if len(unfinished) == 0 {
			return readers, failed
		}
		if err := c.advance(ctx, allowance, coordinator, tp, unfinished); err != nil {
			return readers, err
		}
	}
}

// sizes are what fetches of one partition of the log are sized by.
type sizes struct {
	offset float64
	batch  int64
}

// advance fetches for as many readers as fit in memory at once, and decodes that, so a long range takes no more than a short one.
func (c *Reader) advance(ctx context.Context, allowance *budget.Allowance, coordinator *cluster.Node, tp lag.TopicPartition, readers []*stretchReader) error {
	size, measured := c.sizes.Recall(tp.ID)
	if !measured {
		size = sizes{offset: usualCommitBytes, batch: LeastStretch}
	}
	var keys []cluster.FetchKey
	room := min(bytesAtOnce, allowance.Bytes.Left())
	for _, r := range readers {
		// The first and the last batch lie partly outside the range.
		bytes := min(int64(float64(r.stop-r.next)*size.offset*stretchRoom)+2*size.batch, mostStretch)
		if len(keys) > 0 && bytes > room {
			break
		}
		bytes = min(bytes, max(room, LeastStretch))
		keys, room = append(keys, cluster.FetchKey{TopicPartition: tp, Offset: r.next, Bytes: int32(bytes), Isolation: sarama.ReadCommitted}), room-bytes
	}
	if room < 0 {
		return budget.ErrCall
	}
	return coordinator.Fetcher(budget.Records)(ctx, keys, func(answers map[cluster.FetchKey]cluster.Fetched) (err error) {
		for _, key := range keys {
			allowance.Bytes.Refund(-answers[key].Cost())
		}
		for i, key := range keys {
			r, answer := readers[i], answers[key]
			if err = answer.Err; err == nil {
				late := c.cluster.Budget.Decode(ctx, func() { err = r.take(answer, allowance.Decompressed) })
				err = cmp.Or(late, err)
			}
			if err != nil || r.next == key.Offset {
				return cmp.Or(err, errNoRecord)
			}
			if read := r.stretch; read.Offsets > 0 {
				c.sizes.Keep(tp.ID, sizes{float64(read.Bytes) / float64(read.Offsets), r.largestBatch}, time.Hour)
			}
		}
		return nil
	})
}
