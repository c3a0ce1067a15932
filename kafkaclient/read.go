package kafkaclient

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/internal/tracing"
	"github.com/lagquery/lagquery/kafkaclient/internal/budget"
	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/kafkaclient/recordbatch"
	"github.com/lagquery/lagquery/service/lag"
)

const fetchRounds = 4

var errRemote = errors.New("they are in tiered storage, and the call's budget for reads from there was spent")

// read fetches for the scanners of one leader. It takes one round trip, and more only to get past
// markers or the end of a segment, to fetch a batch that did not fit, or to spend what other partitions
// turned out not to need.
func (in *inspection) read(ctx context.Context, leader *cluster.Node, scanners []*scanner, leaders int) {
	others := crowdAmong(scanners)
	scanners = in.unfinished(scanners)
	tiers, err := leader.Tiers(ctx, partitionsOf(scanners))
	if err != nil {
		abandon(scanners, err)
		return
	}
	for _, s := range scanners {
		if s.remote = tiers.Remote(s.TopicPartition, s.scan.To); s.remote {
			s.release()
		}
	}
	local := lag.Filter(scanners, func(s *scanner) bool { return !s.remote })
	for round := range fetchRounds {
		if local = in.unfinished(local); round > 0 {
			in.reserve(local, in.allowance.Bytes.Left()/int64(leaders))
		}
		ready := lag.Filter(local, func(s *scanner) bool { return s.starved == nil })
		if len(ready) == 0 {
			break
		}
		in.fetch(ctx, leader.Fetcher(budget.Records), ready, others)
	}
	in.checkForMarkers(ctx, leader, in.unfinished(local))
	for _, s := range lag.Filter(scanners, func(s *scanner) bool { return s.remote }) {
		if s.starved, s.bytes = errRemote, leastShare; ctx.Err() == nil && in.allowance.RemoteReads.Take(1) && s.setAside(in.allowance.Bytes) {
			in.fetch(ctx, leader.RemoteFetcher(), []*scanner{s}, others)
		}
	}
}

// checkForMarkers gives narrow gaps that got no budget a few bytes from the reserve. A broker sends
// one batch whole however few are asked for, so a topic of large batches is checked only for a marker or
// two, and only while that leaves something for the others.
func (in *inspection) checkForMarkers(ctx context.Context, leader *cluster.Node, scanners []*scanner) {
	reserve := in.allowance.Reserve
	checked := map[budget.Share][]*scanner{}
	for _, s := range scanners {
		width, share := s.Log.Value.Stable-s.scan.To, budget.Markers
		_, refuted := in.client.noMarkers.Recall(placeOf(s.Partition, s.scan.To))
		if s.starved == nil || s.scan.Records > 0 || width < 1 || width > lag.MostMarkers || refuted {
			continue
		}
		if _, large := in.client.largeTopics.Recall(s.Topic); large {
			if share = budget.MarkersAmongLarge; width > 2 || reserve.Left() < wholeBatch {
				continue
			}
		}
		starved := s.starved
		if s.bytes = width * bytesPerOffset; s.setAside(reserve) {
			checked[share] = append(checked[share], s)
		}
		s.starved = starved
	}
	for share, own := range checked {
		in.fetch(ctx, leader.Fetcher(share), own, nil)
	}
}

func (in *inspection) fetch(ctx context.Context, fetch cluster.Fetcher, scanners []*scanner, others crowd) {
	if len(scanners) == 0 {
		return
	}
	keys := make([]cluster.FetchKey, len(scanners))
	for i, s := range scanners {
		keys[i] = s.nextFetch()
	}
	err := fetch(ctx, keys, func(answers map[cluster.FetchKey]cluster.Fetched) error {
		return in.client.budget.Decode(ctx, func() {
			for i, s := range scanners {
				in.absorb(s, answers[keys[i]])
				for _, other := range others.within(keys[i], s.scan.To) {
					other.absorb(answers[keys[i]], in.allowance.Decompressed)
					other.finish()
					in.remember(other)
				}
			}
		})
	})
	if err != nil {
		abandon(scanners, err)
	}
}

func abandon(scanners []*scanner, err error) {
	for _, s := range scanners {
		s.release()
		s.err, s.starved, s.cutShort = err, nil, false
	}
}

func (in *inspection) absorb(s *scanner, answer cluster.Fetched) {
	got, from, wasPeeking := int64(len(answer.Data)), s.scan.To, s.peeking()
	s.paidFrom.Refund(-answer.Cost())
	if answer.Cost() > max(s.bytes, leastShare) {
		in.client.largeTopics.Keep(s.Topic, struct{}{}, longLifetime)
	}
	switch s.release(); {
	case budget.Spent(answer.Err):
		s.starved = answer.Err
		return
	case errors.Is(answer.Err, cluster.ErrNoMarker):
		in.noMarkerAt(placeOf(s.Partition, from))
		return
	}
	s.absorb(answer, in.allowance.Decompressed)
	if errors.Is(s.err, recordbatch.ErrOverBudget) {
		in.noMarkerAt(placeOf(s.Partition, s.scan.To))
	} else if s.inflated > max(got, mostShare) {
		in.client.inflations.Keep(s.Topic, s.inflated, scanLifetime)
	}
	s.cutShort = in.need.Count && s.restFits(from, got) || s.sparse(in.need)
	if errors.Is(s.err, sarama.ErrTopicAuthorizationFailed) {
		s.ReadDenied = true
		in.client.cluster.NoteRefusal(cluster.ReadACL(s.Topic))
	}
	s.dear = s.dear || max(got, s.inflated) > mostShare
	if s.cramped = got > s.bytes || s.unfinished(in.need) && s.peeking() == wasPeeking; s.cramped && !answer.Displaced {
		s.bytes *= 4
		in.client.largeBatches.Keep(s.TopicPartition, struct{}{}, time.Minute)
	}
	s.finish()
	in.remember(s)
}

func (in *inspection) noMarkerAt(at place) {
	in.client.noMarkers.Keep(at, struct{}{}, at.lifetime(true))
}

// readBriefly is read for a caller who will look again, and so does not wait for a slow leader. The
// fetches go on, and leave what they find in memory for that next look.
func (in *inspection) readBriefly(ctx context.Context, leader *cluster.Node, scanners []*scanner, leaders int) {
	slow := leader.Pool.Blame(context.DeadlineExceeded)
	if _, overdue := in.allowance.Overdue.Load(leader); overdue || len(in.unfinished(scanners)) == 0 {
		abandon(in.unfinished(scanners), slow)
		return
	}
	copies := make([]*scanner, len(scanners))
	for i, s := range scanners {
		copies[i], s.paidFrom = s.detached(), nil
	}
	deadline, _ := ctx.Deadline()
	lasting, finish := context.WithDeadline(tracing.Carry(in.client.life, ctx), deadline)
	done := make(chan struct{})
	in.allowance.Overdue.Store(leader, struct{}{})
	go func() {
		defer close(done)
		defer in.allowance.Overdue.Delete(leader)
		defer finish()
		in.read(lasting, leader, copies, leaders)
	}()
	// How long the offsets took allows for a distant cluster.
	patient, cancel := context.WithTimeout(ctx, in.client.config.Timeout/5+time.Since(in.now))
	defer cancel()
	select {
	case <-done:
		for i, s := range scanners {
			s.adopt(copies[i])
		}
	case <-patient.Done():
		abandon(in.unfinished(scanners), cmp.Or(leader.Pool.Blame(ctx.Err()), slow))
	}
}

func partitionsOf(scanners []*scanner) []*lag.Partition {
	partitions := make([]*lag.Partition, len(scanners))
	for i, s := range scanners {
		partitions[i] = s.Partition
	}
	return partitions
}
