package commitlog

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/kafkaclient/internal/budget"
	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/kafkaclient/recordbatch"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	LeastStretch, mostStretch = 16 << 10, 2 << 20
	// usualCommitBytes sizes the first fetch, before any has shown how large the records are.
	usualCommitBytes = 128
	// stretchRoom is how much more than the expected bytes a fetch asks for.
	stretchRoom = 1.25
)

// stretch is a fetch, of which the offsets between from and to count.
type stretch struct {
	cluster.Fetched
	from, to int64
}

// newest is an unbroken part of a log, up to the offset that was asked for.
type newest struct {
	from int64
	// stretches are oldest first.
	stretches []stretch
}

var errNoRecord = errors.New("a fetch brought no whole batch")

// backwardReader reads one stretch of one partition. What it reads counts as in flight until its context ends.
type backwardReader struct {
	budget *budget.Cluster
	fetch  cluster.Fetcher
	tp     lag.TopicPartition
	// purse pays for the fetches, which end when it or left runs out.
	purse     *recordbatch.Budget
	left      int64
	perOffset float64
}

// readNewest reads between two offsets from the end backwards, so that what fits in the budget, and in
// the time, is the newest part. It fails only if that is nothing.
func (r *backwardReader) readNewest(ctx context.Context, from, to int64) (newest, error) {
	r.left, r.perOffset = min(r.left, r.purse.Left()), usualCommitBytes
	read := newest{from: max(from, to)}
	var err error
	for read.from > from && r.left >= LeastStretch && err == nil {
		offsets := int64(float64(min(r.left/3, mostStretch)) / stretchRoom / r.perOffset)
		start := max(from, read.from-max(1, offsets))
		var stretches []stretch
		if stretches, err = r.between(ctx, start, read.from); stretches != nil {
			read.from, read.stretches = start, slices.Concat(stretches, read.stretches)
		}
	}
	if from < to && read.stretches == nil {
		return read, cmp.Or(err, budget.ErrCall)
	}
	return read, nil
}

// between returns nothing once the records prove too large for all of these offsets to fit.
func (r *backwardReader) between(ctx context.Context, from, to int64) (stretches []stretch, err error) {
	for from < to {
		expected := int64(float64(to-from) * r.perOffset)
		if stretches != nil && (expected > r.left || r.left < LeastStretch) {
			return nil, nil
		}
		bytes := min(max(int64(float64(expected)*stretchRoom), LeastStretch), mostStretch, r.left)
		if stretches == nil { // a sample, as it is wasted if the records here are far larger
			bytes = min(bytes, max(r.left/32, LeastStretch))
		}
		answer, err := r.keep(ctx, cluster.FetchKey{TopicPartition: r.tp, Offset: from, Bytes: int32(bytes), Isolation: sarama.ReadCommitted})
		if err != nil {
			return nil, err
		}
		r.left -= int64(len(answer.Data))
		first, next, err := offsetsIn(answer)
		if err != nil || next <= from {
			return nil, cmp.Or(err, errNoRecord)
		}
		r.perOffset = float64(len(answer.Data)) / float64(next-min(first, from))
		stretches, from = append(stretches, stretch{answer, from, min(next, to)}), next
	}
	return stretches, nil
}

// keep copies its part of a response, or it would hold on to other callers' parts too.
func (r *backwardReader) keep(ctx context.Context, key cluster.FetchKey) (kept cluster.Fetched, err error) {
	err = r.fetch.One(ctx, r.purse, key, func(answer cluster.Fetched) error {
		if err := r.budget.Hold(ctx, int64(len(answer.Data))); err != nil {
			return err
		}
		kept, kept.Data = answer, slices.Clone(answer.Data)
		return nil
	})
	return kept, err
}

// offsetsIn gives the first offset of a fetch's whole batches, and the one after their last.
func offsetsIn(answer cluster.Fetched) (first, next int64, err error) {
	for batch, err := range recordbatch.All(answer.Data, answer.Aborts) {
		if err != nil {
			return 0, 0, err
		}
		if next == 0 {
			first = batch.First()
		}
		next = batch.Last() + 1
	}
	return first, next, nil
}

// visit goes through the committed records, oldest first.
func (n newest) visit(ctx context.Context, b *budget.Cluster, decompressed *recordbatch.Budget, visit func(recordbatch.Record)) error {
	for _, s := range n.stretches {
		var err error
		late := b.Decode(ctx, func() {
			err = recordbatch.Visit(s.Data, s.Aborts, s.from, decompressed, func(r recordbatch.Record) {
				if r.Offset < s.to {
					visit(r)
				}
			})
		})
		if err = cmp.Or(late, err); err != nil {
			return err
		}
	}
	return nil
}
