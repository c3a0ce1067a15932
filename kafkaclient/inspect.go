package kafkaclient

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/kafkaclient/internal/budget"
	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/kafkaclient/internal/parallel"
	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/kafkaclient/recordbatch"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	inspectionGrace = 300 * time.Millisecond

	// A partition is first asked for a share of the budget, between these bounds.
	leastShare, mostShare = 16 << 10, 128 << 10
	// wholeBatch covers Kafka's default limit on a batch.
	wholeBatch = 1<<20 + 1<<10
	// bytesPerOffset sizes the request for a small gap, when partitions are too many for leastShare each.
	bytesPerOffset = 2 << 10
)

type inspection struct {
	client    *Client
	need      lag.Need
	now       time.Time
	allowance *budget.Allowance
}

// Inspect reads the records at the commits, and returns the snapshot with what they show. It does
// not fail: what cannot be read within the budget stays an upper bound, with a warning.
func (c *Client) Inspect(ctx context.Context, snapshot *lag.Snapshot, need lag.Need) *lag.Snapshot {
	return c.InspectAll(ctx, []*lag.Snapshot{snapshot}, need)[0]
}

// InspectAll is Inspect for several groups, which share one budget in the order given.
func (c *Client) InspectAll(ctx context.Context, snapshots []*lag.Snapshot, need lag.Need) []*lag.Snapshot {
	inspected, own := make([]*lag.Snapshot, len(snapshots)), make([][]*scanner, len(snapshots))
	var scanners []*scanner
	for i, s := range snapshots {
		inspected[i] = s.Clone()
		own[i] = scannersFor(inspected[i], need)
		scanners = append(scanners, mostUrgent(slices.Clone(own[i]))...)
	}
	if len(scanners) == 0 {
		return inspected
	}
	// A slow broker may have used up most of the call's time already.
	ctx, cancel := c.boundedBy(ctx, max(c.config.Timeout-time.Since(snapshots[0].At), 0)+inspectionGrace)
	defer cancel()
	need.Polling = need.Polling || c.budget.Tight() // a count made moments ago beats none
	in := &inspection{c, need, snapshots[0].At, c.budget.Allowance(ctx)}
	in.plan(scanners)
	read, reading := in.read, ctx
	if need.Brief {
		read = in.readBriefly
	}
	// Records may come from slow storage, and look-ups then need some time left.
	if deadline, _ := ctx.Deadline(); need.Age {
		reading, cancel = context.WithTimeout(ctx, time.Until(deadline)*3/4)
		defer cancel()
	}
	lookUps, leaders := recordbatch.NewBudget(maxLookUps), cluster.ByLeader(c.cluster, scanners)
	parallel.Each(leaders, func(leader *cluster.Node, led []*scanner) {
		if leader == nil {
			abandon(in.unfinished(led), sarama.ErrLeaderNotAvailable)
			return
		}
		if read(reading, leader, led, len(leaders)); need.Age {
			in.lookUpAges(ctx, leader, led, lookUps)
		}
	})
	if slices.ContainsFunc(scanners, func(s *scanner) bool { return errors.Is(s.starved, budget.ErrCall) && s.unfinished(need) }) {
		_ = c.budget.Refuse(budget.ErrCall)
	}
	for i, s := range inspected {
		s.Warnings = append(s.Warnings, inspectionWarnings(own[i], need)...)
	}
	return inspected
}

func scannersFor(s *lag.Snapshot, need lag.Need) []*scanner {
	var scanners []*scanner
	for i := range s.Partitions {
		if p := &s.Partitions[i]; p.Resume().Known && gap(p) > 0 && (need.Only == nil || need.Only(p)) {
			scanners = append(scanners, newScanner(p))
		}
	}
	return scanners
}

// mostUrgent puts the worst partitions first, but for the tiny gaps: those cost next to nothing,
// and are the ones that turn out to be markers.
func mostUrgent(scanners []*scanner) []*scanner {
	urgency := func(s *scanner) int64 {
		if gap(s.Partition) <= 2 {
			return 1 << 62
		}
		return gap(s.Partition)
	}
	slices.SortStableFunc(scanners, func(a, b *scanner) int { return cmp.Compare(urgency(b), urgency(a)) })
	return scanners
}

func gap(p *lag.Partition) int64 { return p.Log.Value.End - p.Resume().Value }

// plan answers from memory where it can, and shares out the budget among the rest.
func (in *inspection) plan(scanners []*scanner) {
	for _, s := range scanners {
		in.recall(s)
		s.finish()
		s.ReadDenied, s.cutShort = in.client.cluster.Refused(cluster.ReadACL(s.Topic)), s.sparse(in.need)
	}
	crowdOut(lag.Filter(scanners, func(s *scanner) bool { return s.unfinished(in.need) }))
	scanners = in.unfinished(scanners)
	whole := in.allowance.Bytes.Left()
	share, spare := int64(leastShare), whole
	if in.need.Count {
		share = mostShare
	}
	for _, s := range scanners {
		s.bytes = max(min(share, whole/2/int64(len(scanners))), min(gap(s.Partition), leastShare/bytesPerOffset)*bytesPerOffset)
		if _, s.cramped = in.client.largeBatches.Recall(s.TopicPartition); !s.cramped {
			spare -= s.bytes
		}
	}
	in.reserve(scanners, spare)
}

func (in *inspection) unfinished(scanners []*scanner) []*scanner {
	return lag.Filter(scanners, func(s *scanner) bool {
		return !s.ReadDenied && !s.crowded && (s.unfinished(in.need) || s.cutShort)
	})
}

// reserve sets aside the bytes for each scanner's next fetch, in order, until they run out. Those that
// need more room than usual divide spare among them.
func (in *inspection) reserve(scanners []*scanner, spare int64) {
	cramped := lag.Filter(scanners, func(s *scanner) bool { return s.cramped })
	for _, s := range cramped {
		s.bytes = min(max(s.bytes, spare/int64(len(cramped))), wholeBatch)
	}
	// What could not be decompressed would only have to be fetched again.
	room := in.allowance.Decompressed.Left()
	spent, nearlySpent := room < in.client.budget.Limits().PerCall/2, in.allowance.Bytes.Left() < wholeBatch
	for _, s := range scanners {
		_, large := in.client.largeTopics.Recall(s.Topic)
		var inflation int64
		if _, tried := in.client.noMarkers.Recall(placeOf(s.Partition, s.scan.To)); tried { // a first try may well be cheap
			inflation, _ = in.client.inflations.Recall(s.Topic)
		}
		switch {
		case errors.Is(s.starved, budget.ErrCluster), errors.Is(s.starved, budget.ErrMemory): // too soon to ask again
		case spent, inflation > room, nearlySpent && large: // the broker would send a whole batch, however little is asked for
			s.starved = budget.ErrCall
		default:
			spent, room = !s.setAside(in.allowance.Bytes), room-inflation
		}
	}
}

// setAside takes the bytes of a scanner's next fetch, until they are released.
func (s *scanner) setAside(from *recordbatch.Budget) bool {
	if !from.Take(s.bytes) {
		s.starved = budget.ErrCall
		return false
	}
	s.paidFrom, s.starved = from, nil
	return true
}

func (s *scanner) release() {
	if s.paidFrom != nil {
		s.paidFrom.Refund(s.bytes)
		s.paidFrom = nil
	}
}

var errNoRecord = errors.New("the reads ended before the first record")

func (s *scanner) whyUnread() error {
	if s.crowded {
		return cmp.Or(s.err, errCrowded)
	}
	return cmp.Or(s.err, s.starved, errNoRecord)
}

func inspectionWarnings(scanners []*scanner, need lag.Need) []lag.Warning {
	var warnings []lag.Warning
	var denied []string
	var unread []*scanner
	for _, s := range scanners {
		switch {
		case s.ReadDenied:
			denied = append(denied, s.Topic)
		case s.err != nil && s.scan.Records == 0 || s.unfinished(need):
			unread = append(unread, s)
		}
	}
	if slices.Sort(denied); len(denied) > 0 {
		warnings = append(warnings, lag.Warnf(lag.WarnACLMissing,
			"the service's Kafka principal lacks Read on topic %s, so pending is an upper bound and time lag is inexact", lag.List(slices.Compact(denied))))
	}
	if len(unread) > 0 {
		warnings = append(warnings, lag.Warnf(lag.WarnRecordsNotRead,
			"records were not read on %s, so pending is an upper bound and time lag is inexact: %s", lag.List(unread), wire.InWords(unread[0].whyUnread())))
	}
	if unaged := lag.Filter(scanners, func(s *scanner) bool { return s.unaged != nil }); len(unaged) > 0 {
		warnings = append(warnings, lag.Warnf(lag.WarnRecordsNotRead,
			"timestamps were not looked up on %s, so time lag is unknown: %v", lag.List(unaged), unaged[0].unaged))
	}
	return warnings
}
