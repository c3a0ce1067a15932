package demo

import (
	"cmp"
	"context"
	"maps"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lagquery/lagquery/internal/stage"
)

// reset stages the start of the scene in place of whatever the topic holds.
func (p *player) reset(ctx context.Context) error {
	if err := p.abortTransaction(ctx); err != nil {
		return err
	}
	base, err := p.stage.Ends(ctx, p.topic)
	if err != nil {
		return err
	}
	// The old records go first: in one segment with backdated ones, they would mislead look-ups by time.
	if err := p.moveTo(ctx, base, base); err != nil {
		return err
	}
	now := time.Now()
	arrivals, err := p.arrivals(now)
	if err != nil {
		return err
	}
	if err := p.stage.Backfill(ctx, p.topic, arrivals...); err != nil {
		return err
	}
	if err := p.writeTransaction(ctx); err != nil {
		return err
	}
	p.began = now
	p.pastCommits, p.firstCommits = p.commitsUntil(now, base, arrivals)
	err = p.moveTo(ctx, p.firstCommits, advanced(base, p.expired))
	p.staged = time.Now()
	return err
}

// moveTo commits before it deletes, so that no record is lost but those that the scene means to lose.
func (p *player) moveTo(ctx context.Context, commits, starts stage.Offsets) error {
	commit := p.stage.Commit
	if p.share {
		commit = p.stage.ShareFrom
	}
	if err := commit(ctx, p.group, p.topic, commits); err != nil {
		return err
	}
	return p.stage.DeleteRecords(ctx, p.topic, starts)
}

func advanced(base stage.Offsets, by []int) stage.Offsets {
	offsets := maps.Clone(base)
	for partition, count := range by {
		offsets[int32(partition)] += int64(count)
	}
	return offsets
}

func (s scene) arrivals(now time.Time) ([]stage.Arrivals, error) {
	const fastest = 1
	zstd, err := kgo.DefaultCompressor(kgo.ZstdCompression().WithLevel(fastest))
	all := make([]stage.Arrivals, s.partitions())
	for partition := range all {
		var rate stage.Rate
		if s.week != nil {
			shape := s.week.shape(now)
			rate = func(at time.Time) float64 { return s.rates[partition] * shape(at) }
		} else {
			rate = stage.Steady(float64(s.written[partition]) / (s.oldest - s.newest).Seconds())
		}
		all[partition] = stage.Arrive(now.Add(-s.span()), now.Add(-s.newest), rate)
		if s.week != nil {
			all[partition].Compressor = zstd
		}
		if s.key != nil {
			all[partition].Key = func(n int) []byte { return s.key(int32(partition), n) }
		}
	}
	return all, err
}

// commitsUntil gives the commits that brought the group to the start of the scene, and where they leave it.
func (s scene) commitsUntil(now time.Time, base stage.Offsets, arrivals []stage.Arrivals) ([]stage.LogEntry, stage.Offsets) {
	past := stage.PastConsumer{
		Group: s.group, Topic: s.topic, From: now.Add(-s.span()), To: now, CommitEvery: s.commitEvery(), Base: base,
		SkipUnchanged: s.stuck == nil, // only a member that works on other partitions repeats a commit
	}
	if s.week != nil {
		past.Capacity = s.week.capacity(now, s.capacity)
		return past.Commits(arrivals...)
	}
	past.Stop = advanced(base, s.read)
	past.Capacity = func(at time.Time) float64 {
		if s.joined > 0 && now.Sub(at) > s.joined {
			return 0
		}
		return cmp.Or(s.capacity, math.Inf(1))
	}
	entries, reached := past.Commits(arrivals...)
	for partition, offset := range past.Stop {
		if reached[partition] < offset { // it has read a transaction too
			entries = append(entries, stage.CommitEntry(now.Add(s.commitEvery()-s.newest), s.group, stage.Position{Topic: s.topic, Partition: partition, Offset: offset}))
		}
	}
	return entries, past.Stop
}
