package stage

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Rate is records a second, at each time.
type Rate func(time.Time) float64

// Steady is a rate that never changes.
func Steady(perSecond float64) Rate { return func(time.Time) float64 { return perSecond } }

// arrivalSteps is how often a rate is sampled: once a minute, over a week.
const arrivalSteps = 7 * 24 * 60

// Arrivals is when each record of a partition's past was written.
type Arrivals struct {
	from time.Time
	step float64 // seconds
	// totals is how many records had arrived at the start of each step, and at the end of the last.
	totals []float64
	// Key gives the key of the nth record. It is nil for no keys.
	Key func(n int) []byte
	// Compressor is nil for batches that are not compressed.
	Compressor kgo.Compressor
	// BatchRecords is the most in one batch, or 0 to fill each. A look-up by time decodes a batch, and a full one holds 1,500.
	BatchRecords int32
}

// Arrive spreads records between two times, at a rate. Partitions with the same traffic can share the result.
func Arrive(from, to time.Time, rate Rate) Arrivals {
	a := Arrivals{from: from, step: to.Sub(from).Seconds() / arrivalSteps, totals: make([]float64, arrivalSteps+1)}
	for i := range arrivalSteps {
		a.totals[i+1] = a.totals[i] + a.step*max(0, rate(a.timeOf(float64(i)+0.5)))
	}
	return a
}

func (a Arrivals) timeOf(steps float64) time.Time {
	return a.from.Add(time.Duration(steps * a.step * float64(time.Second)))
}

// Count is how many records had arrived by a time: the end offset then, of a partition that was empty before.
func (a Arrivals) Count(at time.Time) int64 {
	steps := min(max(at.Sub(a.from).Seconds()/a.step, 0), arrivalSteps)
	i := min(int(steps), arrivalSteps-1)
	return int64(math.Round(a.totals[i] + (steps-float64(i))*(a.totals[i+1]-a.totals[i])))
}

// records stamps each with the time at which Count first includes it.
func (a Arrivals) records(yield func(dated) bool) {
	due, value := 0.5, []byte{}
	for i := range arrivalSteps {
		for ; due <= a.totals[i+1]; due++ {
			record := dated{time: a.timeOf(float64(i) + (due-a.totals[i])/(a.totals[i+1]-a.totals[i])), value: value}
			if a.Key != nil {
				record.key = a.Key(int(due))
			}
			if !yield(record) {
				return
			}
		}
	}
}

// Backfill appends backdated records of about 10 bytes to a topic. The arrivals are indexed by partition.
func (s *Stage) Backfill(ctx context.Context, topic string, arrivals ...Arrivals) error {
	partitions, err := s.appenders(ctx, topic)
	if err != nil {
		return err
	}
	if len(arrivals) > len(partitions) {
		return fmt.Errorf("backfill %d partitions of %q, which has %d", len(arrivals), topic, len(partitions))
	}
	for partition, a := range arrivals {
		partitions[partition].compressor, partitions[partition].batchRecords = a.Compressor, a.BatchRecords
		if err := partitions[partition].append(ctx, a.records); err != nil {
			return err
		}
	}
	return nil
}

// PastConsumer is how a group worked through a topic that Backfill filled.
type PastConsumer struct {
	Group, Topic string
	// It has read everything at From, and commits then and at each CommitEvery up to To.
	From, To    time.Time
	CommitEvery time.Duration
	// Capacity is the most that it clears on each partition. While that is 0, it does not commit.
	Capacity Rate
	// Base is where each partition ended before it was filled, and Stop an offset that it never gets past. Both may be nil.
	Base, Stop Offsets
	// SkipUnchanged leaves out a commit that would change nothing, as many clients do.
	SkipUnchanged bool
}

// Commits returns its entries for the commit log, and the last offsets among them, which are for Stage.Commit.
func (c PastConsumer) Commits(arrivals ...Arrivals) (entries []LogEntry, last Offsets) {
	last = Offsets{}
	read := make([]float64, len(arrivals))
	for partition, a := range arrivals {
		read[partition] = float64(a.Count(c.From))
	}
	for at, cleared := c.From, 0.0; !at.After(c.To); at = at.Add(c.CommitEvery) {
		if cleared > 0 || at.Equal(c.From) {
			for partition, a := range arrivals {
				read[partition] = min(read[partition]+cleared, float64(a.Count(at)))
				p := Position{c.Topic, int32(partition), c.Base[int32(partition)] + int64(read[partition])}
				if stop, ok := c.Stop[p.Partition]; ok {
					p.Offset = min(p.Offset, stop)
				}
				if before, ok := last[p.Partition]; !ok || before != p.Offset || !c.SkipUnchanged {
					last[p.Partition], entries = p.Offset, append(entries, CommitEntry(at, c.Group, p))
				}
			}
		}
		cleared = c.Capacity(at.Add(c.CommitEvery/2)) * c.CommitEvery.Seconds()
	}
	return entries, last
}
