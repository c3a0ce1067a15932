package kafkaclient

import (
	"context"
	"math"
	"time"

	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/kafkaclient/recordbatch"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	// maxLookUps bounds the partitions of one call whose age is looked up: each probe costs the
	// broker an index search and a batch read.
	maxLookUps = 1000
	// A bracket is narrow enough at this ratio between its ends, or this width.
	bracketRatio = 1.03
	bracketWidth = 100 * time.Millisecond
	maxProbes    = 14
)

// probe asks for a partition's first record, in offset order, whose timestamp is at or after a time.
type probe struct {
	lag.TopicPartition
	millis int64
}

func (n *node) sendProbes(ctx context.Context, probes []probe) (map[probe]offsetAnswer, error) {
	identify := func(p probe) (lag.TopicPartition, int8) { return p.TopicPartition, 0 }
	return inWaves(probes, identify, func(wave []probe) map[probe]offsetAnswer {
		partitions := make([]lag.TopicPartition, len(wave))
		for i, p := range wave {
			partitions[i] = p.TopicPartition
		}
		response, err := n.listOffsets(ctx, partitions, sarama.ReadUncommitted, func(i int) int64 { return wave[i].millis })
		answers := make(map[probe]offsetAnswer, len(wave))
		for _, p := range wave {
			if answers[p] = (offsetAnswer{err: err}); err == nil {
				answers[p] = offsetOf(response, p.TopicPartition)
			}
		}
		return answers
	}), nil
}

// bracket closes in on the timestamp of the record at an offset, needing only Describe. It takes
// timestamps to rise with offsets.
type bracket struct {
	*lag.Partition
	offset int64
	// horizon lies just beyond any timestamp that clock skew explains.
	horizon time.Time
	// The timestamp lies between earliest and latest.
	earliest, latest time.Time
	probes           int
}

// next tries the future, then the beginning of time, and then halves the bracket by ratio of ages.
func (b *bracket) next(now time.Time) time.Time {
	switch b.probes {
	case 0:
		return b.horizon
	case 1:
		return time.UnixMilli(0)
	}
	if b.latest.After(now) {
		return now
	}
	oldest, youngest := now.Sub(b.earliest), max(now.Sub(b.latest), bracketWidth/2)
	return now.Add(-time.Duration(math.Sqrt(float64(oldest) * float64(youngest))))
}

// narrow takes in the answer to a probe at a time, and reports whether the bracket is done.
func (b *bracket) narrow(now, at time.Time, answer offsetAnswer) bool {
	stamp, found := recordbatch.Time(answer.timestamp), answer.offset >= 0
	b.probes++
	switch {
	case b.probes == 2 && (!found || answer.offset >= b.offset || stamp.IsZero()),
		found && answer.offset == b.offset,
		b.probes == 1 && found && answer.offset < b.offset: // a future record hides all that follow it
		b.earliest = stamp
		return true
	case found && answer.offset < b.offset:
		b.earliest = stamp
	default:
		b.latest = at
	}
	oldest, youngest := now.Sub(b.earliest), now.Sub(b.latest)
	return b.probes >= 2 && (b.probes >= maxProbes || oldest <= bracketWidth || oldest-youngest <= bracketWidth ||
		oldest.Seconds() <= bracketRatio*youngest.Seconds())
}

// lookUpAges finds the age of the oldest unread record wherever it could not be read.
func (in *inspection) lookUpAges(ctx context.Context, leader *node, scanners []*scanner, allowance *recordbatch.Budget) {
	// Callers in the same half second send the same probes, which the lane then merges.
	now := in.now.Truncate(time.Second / 2).Add(time.Second / 2)
	var open []*bracket
	for _, s := range scanners {
		if s.Oldest.Known || s.Pending().Value == 0 {
			continue
		}
		if stamp, found := in.client.ages.recall(placeOf(s.Partition, s.scan.First)); found {
			s.Oldest = lag.Some(stamp)
		} else if !s.crowded && allowance.Take(1) {
			open = append(open, &bracket{Partition: s.Partition, offset: s.scan.First, horizon: now.Add(lag.ClockSkew)})
		}
	}
	for len(open) > 0 {
		open = in.probeOnce(ctx, leader, open, now)
	}
}

func (in *inspection) probeOnce(ctx context.Context, leader *node, open []*bracket, now time.Time) (still []*bracket) {
	probes := make([]probe, len(open))
	for i, b := range open {
		probes[i] = probe{b.TopicPartition, b.next(now).UnixMilli()}
	}
	answers, err := leader.probes.ask(ctx, probes...)
	for i, b := range open {
		switch answer := answers[probes[i]]; {
		case err != nil || answer.err != nil:
		case b.narrow(now, time.UnixMilli(probes[i].millis), answer):
			b.Oldest = lag.Some(lag.Stamp{Time: b.earliest})
			at := placeOf(b.Partition, b.offset)
			in.client.ages.keep(at, b.Oldest.Value, at.lifetime())
		default:
			still = append(still, b)
		}
	}
	return still
}
