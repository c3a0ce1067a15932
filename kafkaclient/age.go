package kafkaclient

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/lagquery/lagquery/kafkaclient/internal/budget"
	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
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

var errTooManyAges = errors.New("one call looks up the timestamps of " + lag.Plural(maxLookUps, "partition") + " at most")

// bracket closes in on the timestamp of the record at an offset, needing only Describe. It takes
// timestamps to rise with offsets.
type bracket struct {
	*scanner
	offset int64
	// horizon lies just beyond any timestamp that clock skew explains.
	horizon time.Time
	// The timestamp lies between earliest and latest.
	earliest, latest time.Time
	probes           int
	// afterGap is set when the log's first record lies past the offset.
	afterGap bool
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
func (b *bracket) narrow(now, at time.Time, answer cluster.Offset) bool {
	stamp, found := recordbatch.Time(answer.Timestamp), answer.Offset >= 0
	b.probes++
	switch {
	case b.probes == 2 && (!found || answer.Offset >= b.offset || stamp.IsZero()),
		found && answer.Offset == b.offset,
		b.probes == 1 && found && answer.Offset < b.offset: // a future record hides all that follow it
		b.earliest, b.afterGap = stamp, found && answer.Offset > b.offset
		return true
	case found && answer.Offset < b.offset:
		b.earliest = stamp
	default:
		b.latest = at
	}
	oldest, youngest := now.Sub(b.earliest), now.Sub(b.latest)
	return b.probes >= 2 && (b.probes >= maxProbes || oldest <= bracketWidth || oldest-youngest <= bracketWidth ||
		oldest.Seconds() <= bracketRatio*youngest.Seconds())
}

// lookUpAges finds the age of the oldest unread record wherever it could not be read.
func (in *inspection) lookUpAges(ctx context.Context, leader *cluster.Node, scanners []*scanner, partitions *recordbatch.Budget) {
	// Callers in the same half second send the same probes, which the lane then merges.
	now := in.now.Truncate(time.Second / 2).Add(time.Second / 2)
	var wanted []*scanner
	for _, s := range scanners {
		if s.Oldest.Known || s.Pending().Value == 0 {
			continue
		}
		if stamp, found := in.client.ages.Recall(placeOf(s.Partition, s.scan.First)); found {
			s.Oldest = lag.Some(stamp)
		} else if !s.crowded {
			wanted = append(wanted, s)
		}
	}
	tiers, err := leader.Tiers(ctx, partitionsOf(wanted))
	if err != nil {
		return
	}
	var open []*bracket
	for _, s := range wanted {
		remote := tiers.Remote(s.TopicPartition, s.scan.First)
		switch {
		case remote && !in.allowance.RemoteReads.Take(1):
			s.unaged = errRemote
		case !partitions.Take(1):
			s.unaged = errTooManyAges
		// A search that cannot be finished is not begun.
		case !in.allowance.LookUps.Take(maxProbes):
			s.unaged = in.client.budget.Refuse(budget.ErrCall)
		default:
			open = append(open, &bracket{scanner: s, offset: s.scan.First, horizon: now.Add(lag.ClockSkew)})
		}
	}
	in.allowance.LookUps.Refund(int64(len(open)) * maxProbes)
	for len(open) > 0 {
		open = in.probeOnce(ctx, leader, tiers, open, now)
	}
}

func (in *inspection) probeOnce(ctx context.Context, leader *cluster.Node, tiers cluster.Tiers, open []*bracket, now time.Time) (still []*bracket) {
	probes := make([]cluster.Probe, len(open))
	for i, b := range open {
		probes[i] = cluster.Probe{TopicPartition: b.TopicPartition, Millis: b.next(now).UnixMilli()}
	}
	answers := leader.LookUp(ctx, in.allowance, tiers, probes...)
	for i, b := range open {
		switch answer := answers[probes[i]]; {
		case budget.Spent(answer.Err):
			b.unaged = answer.Err
		case answer.Err != nil:
		case b.narrow(now, time.UnixMilli(probes[i].Millis), answer):
			b.Oldest = lag.Some(lag.Stamp{Time: b.earliest, AfterGap: b.afterGap})
			at := placeOf(b.Partition, b.offset)
			in.client.ages.Keep(at, b.Oldest.Value, at.lifetime(tiers.Remote(b.TopicPartition, b.offset)))
		default:
			still = append(still, b)
		}
	}
	return still
}
