package kafkaclient

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/kafkaclient/recordbatch"
	"github.com/lagquery/lagquery/service/lag"
)

// What one inspection may cost.
const (
	fetchBudget     = 16 << 20
	decodeBudget    = 32 << 20
	inspectionGrace = 300 * time.Millisecond
	fetchRounds     = 4

	// A partition is first asked for a share of the budget, between these bounds.
	leastShare, mostShare = 16 << 10, 128 << 10
	// wholeBatch covers Kafka's default limit on a batch.
	wholeBatch = 1<<20 + 1<<10
	// bytesPerOffset sizes the request for a small gap, when partitions are too many for leastShare each.
	bytesPerOffset = 2 << 10
)

type inspection struct {
	client          *Client
	need            lag.Need
	now             time.Time
	fetches, decode *recordbatch.Budget
}

// Inspect reads the records at the commits, and returns the snapshot with what they show. It does
// not fail: what cannot be read within the budget stays an upper bound, with a warning.
func (c *Client) Inspect(ctx context.Context, snapshot *lag.Snapshot, need lag.Need) *lag.Snapshot {
	return c.InspectAll(ctx, []*lag.Snapshot{snapshot}, need)[0]
}

// InspectAll is Inspect for several groups, which share one budget.
func (c *Client) InspectAll(ctx context.Context, snapshots []*lag.Snapshot, need lag.Need) []*lag.Snapshot {
	inspected, own := make([]*lag.Snapshot, len(snapshots)), make([][]*scanner, len(snapshots))
	for i, s := range snapshots {
		inspected[i] = s.Clone()
		own[i] = scannersFor(inspected[i], need)
	}
	scanners := mostUrgent(slices.Concat(own...))
	if len(scanners) == 0 {
		return inspected
	}
	// A slow broker may have used up most of the call's time already.
	ctx, cancel := c.budgetOf(ctx, max(c.config.Timeout-time.Since(snapshots[0].At), 0)+inspectionGrace)
	defer cancel()
	in := &inspection{c, need, snapshots[0].At, recordbatch.NewBudget(fetchBudget), recordbatch.NewBudget(decodeBudget)}
	in.plan(scanners)
	lookUps, leaders := recordbatch.NewBudget(maxLookUps), byLeader(c, scanners)
	eachAtOnce(leaders, func(leader *node, led []*scanner) {
		if leader == nil {
			return
		}
		in.read(ctx, leader, led, len(leaders))
		if need.Age {
			in.lookUpAges(ctx, leader, led, lookUps)
		}
	})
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
		s.ReadDenied, s.cutShort = in.client.refused(readACL(s.Topic)), s.sparse(in.need)
	}
	crowdOut(lag.Filter(scanners, func(s *scanner) bool { return s.unfinished(in.need) }))
	scanners = in.unfinished(scanners)
	share, spare := int64(leastShare), int64(fetchBudget)
	if in.need.Count {
		share = mostShare
	}
	for _, s := range scanners {
		s.bytes = max(min(share, fetchBudget/2/int64(len(scanners))), min(gap(s.Partition), leastShare/bytesPerOffset)*bytesPerOffset)
		if _, s.cramped = in.client.largeBatches.recall(s.TopicPartition); !s.cramped {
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
	spent := false
	for _, s := range scanners {
		spent = spent || !in.fetches.Take(s.bytes)
		s.starved = spent
	}
}

// read takes one round trip, and more only to get past markers or the end of a segment, to fetch
// a batch that did not fit, or to spend what other partitions turned out not to need.
func (in *inspection) read(ctx context.Context, leader *node, scanners []*scanner, leaders int) {
	// Records may come from slow storage, and look-ups then need some time left.
	if deadline, _ := ctx.Deadline(); in.need.Age {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)*3/4)
		defer cancel()
	}
	others := crowdAmong(scanners)
	for round := range fetchRounds {
		if scanners = in.unfinished(scanners); round > 0 {
			in.reserve(scanners, in.fetches.Left()/int64(leaders))
		}
		ready := lag.Filter(scanners, func(s *scanner) bool { return !s.starved })
		if len(ready) == 0 {
			return
		}
		in.fetch(ctx, leader, ready, others)
	}
}

func (in *inspection) fetch(ctx context.Context, leader *node, scanners []*scanner, others crowd) {
	keys := make([]fetchKey, len(scanners))
	for i, s := range scanners {
		keys[i] = s.nextFetch()
	}
	answers, err := leader.fetches.ask(ctx, keys...)
	for i, s := range scanners {
		answer := answers[keys[i]]
		answer.err = cmp.Or(err, answer.err)
		in.absorb(s, answer)
		for _, other := range others.within(keys[i], s.scan.To) {
			other.absorb(answer, in.decode)
			other.finish()
			in.remember(other)
		}
	}
}

func (in *inspection) absorb(s *scanner, answer fetched) {
	got, from, wasPeeking := int64(len(answer.data)), s.scan.To, s.peeking()
	in.fetches.Refund(s.bytes - got)
	s.absorb(answer, in.decode)
	s.cutShort = in.need.Count && s.restFits(from, got) || s.sparse(in.need)
	if errors.Is(s.err, sarama.ErrTopicAuthorizationFailed) {
		s.ReadDenied = true
		in.client.noteRefusal(readACL(s.Topic))
	}
	if s.cramped = got > s.bytes || s.unfinished(in.need) && s.peeking() == wasPeeking; s.cramped {
		s.bytes *= 4
		in.client.largeBatches.keep(s.TopicPartition, struct{}{}, time.Minute)
	}
	s.finish()
	in.remember(s)
}

var (
	errNoBudget = errors.New("the call's byte budget was spent")
	errNoRecord = errors.New("the reads ended before the first record")
)

func (s *scanner) whyUnread() error {
	switch {
	case s.starved:
		return errNoBudget
	case s.crowded:
		return cmp.Or(s.err, errCrowded)
	default:
		return cmp.Or(s.err, errNoRecord)
	}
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
			"records were not read on %s, so pending is an upper bound and time lag is inexact: %s", lag.List(unread), inWords(unread[0].whyUnread())))
	}
	return warnings
}
