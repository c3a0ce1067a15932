package commitlog

import (
	"cmp"
	"context"
	"time"

	"github.com/IBM/sarama"
	"golang.org/x/sync/errgroup"

	"github.com/lagquery/lagquery/kafkaclient/internal/budget"
	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	rangesAtOnce = 8
	// batchRoom is for the part of the first and last batch that lies outside a range.
	batchRoom = 4 << 10
)

// ReadRanges reads parts of the log, and keeps of the commits what points a step apart need. It
// returns what it read beside the warning for what it did not.
func (c *Reader) ReadRanges(ctx context.Context, allowance *budget.Allowance, s *lag.Snapshot, ranges []lag.LogRange, step time.Duration) ([]lag.Stretch, []lag.Warning) {
	stretches := make([]lag.Stretch, len(ranges))
	err := c.ifAllowed(func() error { return c.readRanges(ctx, allowance, s, ranges, step, stretches) })
	stretches = lag.Filter(stretches, func(read lag.Stretch) bool { return !read.To.IsZero() })
	switch {
	case err == nil:
		return stretches, nil
	case isDenied(err):
		return nil, []lag.Warning{lag.Warnf(lag.WarnACLMissing, "the service's Kafka principal lacks Read on topic %s, which holds past commits", Topic)}
	default:
		return stretches, []lag.Warning{lag.Warnf(lag.WarnCommitLogUnread, "topic %s, which holds past commits, could not be read: %v", Topic, err)}
	}
}

func (c *Reader) readRanges(ctx context.Context, allowance *budget.Allowance, s *lag.Snapshot, ranges []lag.LogRange, step time.Duration, into []lag.Stretch) error {
	coordinator, tp, err := c.locate(ctx, s)
	if err != nil {
		return err
	}
	// The bounds come first, so that no match means that nothing was written before their end.
	bounds, err := coordinator.Bounds.AskOne(ctx, tp)
	if err = cmp.Or(err, bounds.Err); err != nil {
		return err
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
	var reads errgroup.Group
	reads.SetLimit(rangesAtOnce)
	for i, r := range ranges {
		reads.Go(func() error {
			from, fromErr := offsetAt(r.From, bounds.Start)
			to, toErr := offsetAt(r.To, bounds.End)
			if err := cmp.Or(fromErr, toErr); err != nil {
				return err
			}
			r.To = cmp.Or(r.To, bounds.At)
			reader := newStretchReader(s, r, step, from, to, bounds.Bounds)
			err := c.fill(ctx, allowance, coordinator, tp, reader)
			into[i] = reader.result()
			return err
		})
	}
	return reads.Wait()
}

// fill decodes each fetch as it comes, so that a long range takes no more memory than a short one.
func (c *Reader) fill(ctx context.Context, allowance *budget.Allowance, coordinator *cluster.Node, tp lag.TopicPartition, r *stretchReader) error {
	for r.next < r.stop {
		perOffset, measured := c.offsetBytes.Recall(tp.ID)
		if !measured {
			perOffset = usualCommitBytes
		}
		bytes := min(int64(float64(r.stop-r.next)*perOffset*stretchRoom)+batchRoom, mostStretch, max(allowance.Bytes.Left(), batchRoom))
		key := cluster.FetchKey{TopicPartition: tp, Offset: r.next, Bytes: int32(bytes), Isolation: sarama.ReadCommitted}
		err := coordinator.Fetcher(budget.Records).One(ctx, allowance.Bytes, key, func(answer cluster.Fetched) (err error) {
			late := c.cluster.Budget.Decode(ctx, func() { err = r.take(answer, allowance.Decompressed) })
			return cmp.Or(late, err)
		})
		if err != nil {
			return err
		}
		if r.next == key.Offset {
			return errNoRecord
		}
		if read := r.stretch; read.Offsets > 0 {
			c.offsetBytes.Keep(tp.ID, float64(read.Bytes)/float64(read.Offsets), time.Hour)
		}
	}
	return nil
}
