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
	fetchBudget  = 16 << 20
	decodeBudget = 32 << 20
	fetchRounds  = 4

	// A partition is first asked for a share of the budget, between these bounds.
	leastShare, mostShare = 16 << 10, 128 << 10
	// wholeBatch covers Kafka's default limit on a batch.
	wholeBatch = 1<<20 + 1<<10
	// bytesPerOffset sizes the request for a small gap.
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
	s := snapshot.Clone()
	scanners := scannersFor(s, need)
	if len(scanners) == 0 {
		return snapshot
	}
	ctx, cancel := c.budget(ctx)
	defer cancel()
	in := &inspection{c, need, s.At, recordbatch.NewBudget(fetchBudget), recordbatch.NewBudget(decodeBudget)}
	toRead := in.plan(scanners)
	lookUps := recordbatch.NewBudget(maxLookUps)
	eachAtOnce(byLeader(c, scanners), func(leader *node, led []*scanner) {
		if leader == nil {
			return
		}
		in.read(ctx, leader, lag.Filter(led, func(s *scanner) bool { return toRead[s] }))
		if need.Age {
			in.lookUpAges(ctx, leader, led, lookUps)
		}
	})
	s.Warnings = append(s.Warnings, inspectionWarnings(scanners, need)...)
	return s
}

// scannersFor puts the worst partitions first, but for the tiny gaps: those cost next to nothing,
// and are the ones that turn out to be markers.
func scannersFor(s *lag.Snapshot, need lag.Need) []*scanner {
	var scanners []*scanner
	for i := range s.Partitions {
		if p := &s.Partitions[i]; p.Resume().Known && gap(p) > 0 && (need.Only == nil || need.Only(p)) {
			scanners = append(scanners, newScanner(p))
		}
	}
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
func (in *inspection) plan(scanners []*scanner) map[*scanner]bool {
	share := int64(leastShare)
	if in.need.Count {
		share = min(max(fetchBudget/2/int64(len(scanners)), leastShare), mostShare)
	}
	toRead := map[*scanner]bool{}
	for _, s := range scanners {
		in.recall(s)
		s.finish()
		if s.ReadDenied = in.client.refused(readACL(s.Topic)); s.ReadDenied || !s.unfinished(in.need) {
			continue
		}
		s.bytes = int32(min(min(gap(s.Partition), share)*bytesPerOffset, share))
		if _, large := in.client.largeBatches.recall(s.TopicPartition); large {
			s.bytes = wholeBatch
		}
		toRead[s] = in.reserve(s)
	}
	return toRead
}

var errNoBudget = errors.New("the call's byte budget was spent")

func (in *inspection) reserve(s *scanner) bool {
	if !in.fetches.Take(int64(s.bytes)) {
		s.err = errNoBudget
	}
	return s.err == nil
}

// read takes one round trip, and more only to get past markers or to fetch a batch that did not fit.
func (in *inspection) read(ctx context.Context, leader *node, scanners []*scanner) {
	for round := 1; len(scanners) > 0; round++ {
		keys := make([]fetchKey, len(scanners))
		for i, s := range scanners {
			keys[i] = s.nextFetch()
		}
		answers, err := leader.fetches.ask(ctx, keys...)
		for i, s := range scanners {
			answer := answers[keys[i]]
			answer.err = cmp.Or(err, answer.err)
			in.absorb(s, answer)
		}
		scanners = lag.Filter(scanners, func(s *scanner) bool { return s.unfinished(in.need) && round < fetchRounds && in.reserve(s) })
	}
}

func (in *inspection) absorb(s *scanner, answer fetched) {
	asked := s.bytes
	in.fetches.Refund(int64(asked) - int64(len(answer.data)))
	whole := s.absorb(answer, in.decode)
	switch {
	case errors.Is(s.err, sarama.ErrTopicAuthorizationFailed):
		s.ReadDenied = true
		in.client.noteRefusal(readACL(s.Topic))
	case s.err == nil && (!whole || len(answer.data) > int(asked)):
		s.bytes = wholeBatch
		in.client.largeBatches.keep(s.TopicPartition, struct{}{}, time.Minute)
	default:
		s.bytes = min(max(4*asked, mostShare), wholeBatch)
	}
	s.finish()
	in.remember(s)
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
		why := cmp.Or(unread[0].err, errors.New("the reads ended before the first record"))
		warnings = append(warnings, lag.Warnf(lag.WarnRecordsNotRead,
			"records were not read on %s, so pending is an upper bound and time lag is inexact: %s", lag.List(unread), inWords(why)))
	}
	return warnings
}
