package kafkaclient

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/internal/ongoing"
	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/kafkaclient/internal/budget"
	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/service/lag"
)

const mib = 1 << 20

var forAGate = lag.Need{Polling: true, Brief: true}

// limit replaces the Client.
func (r *rig) limit(limits BudgetLimits, timeout time.Duration) {
	r.t.Helper()
	b, err := NewBudget(limits)
	r.must(err)
	r.client, err = New(Config{Brokers: r.fake.ListenAddrs(), ClientID: tappedClient, Timeout: timeout, Budget: b, Dial: r.dial})
	r.must(err)
	r.t.Cleanup(r.client.Close)
}

// bytesFor counts all that the brokers send while a function runs.
func (r *rig) bytesFor(f func()) int {
	before, _ := r.tap.counts()
	f()
	after, _ := r.tap.counts()
	return after - before
}

// countLookUps counts the partitions in the requests that search by timestamp.
func (r *rig) countLookUps() *atomic.Int64 {
	var count atomic.Int64
	r.fake.ControlKey(kmsg.ListOffsets.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.fake.KeepControl()
		count.Add(int64(lookUpsIn(request)))
		return nil, nil, false
	})
	return &count
}

func lookUpsIn(request kmsg.Request) (count int) {
	if list, ok := request.(*kmsg.ListOffsetsRequest); ok {
		for _, topic := range list.Topics {
			count += len(lag.Filter(topic.Partitions, func(p kmsg.ListOffsetsRequestTopicPartition) bool { return p.Timestamp >= 0 }))
		}
	}
	return count
}

func (r *rig) commitAll(partitions int32, offset int64) {
	r.t.Helper()
	commits := stage.Offsets{}
	for partition := range partitions {
		commits[partition] = offset
	}
	r.must(r.stage.Commit(r.ctx, testGroup, testTopic, commits))
}

func (r *rig) endInMarker(partition int32) {
	r.t.Helper()
	producer, err := r.stage.NewTransactor("a")
	r.must(err)
	defer producer.Close()
	r.must(producer.Append(r.ctx, stage.Batch{Topic: testTopic, Partition: partition, Count: 1}))
	r.must(producer.End(r.ctx, kgo.TryCommit))
}

func TestAnOngoingCallSpendsItsBytesOnceAndThenStillSeesAMarker(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		wait        time.Duration
		least, most int
	}{"all at once": {0, 10 * mib, 13 * mib}, "early in a long wait": {time.Hour, 4 * mib, 7 * mib}} {
		t.Run(name, func(t *testing.T) {
			const batches = 20
			r := newRig(t, 2, 1)
			for range batches {
				r.fill(0, 1, 1, incompressible(500_000), 0)
			}
			r.endInMarker(0)
			r.endInMarker(1)
			call := ongoing.Begin(r.ctx, c.wait)
			var last *lag.Snapshot
			spent := r.bytesFor(func() {
				for offset := range int64(batches) {
					r.commitAll(2, offset)
					last = r.client.Inspect(call, r.snapshot(), forAGate)
				}
			})
			if r.wantRead(last, nil, "read_bytes_per_call"); spent < c.least || spent > c.most {
				t.Errorf("the brokers sent %d bytes, want %d to %d", spent, c.least, c.most)
			}
			budget := r.client.budget.Allowance(call).Bytes
			budget.Take(budget.Left())
			r.commitAll(2, batches+1)
			if s := r.client.Inspect(call, r.snapshot(), forAGate); s.Total((*lag.Partition).Pending) != lag.Some[int64](0) {
				t.Errorf("the markers count as pending: %+v", s)
			}
		})
	}
}

func TestASpentClusterGivesUpperBoundsAndStillSeesAMarker(t *testing.T) {
	r := newRig(t, 2, 1)
	r.fill(0, 0, 100, nil, 0)
	r.endInMarker(1)
	r.must(r.stage.Commit(r.ctx, testGroup, testTopic, stage.Offsets{1: 1}))
	r.client.budget.Fetched(budget.Records, 10<<30)
	s := r.inspect()
	r.wantRead(s, nil, "read_bytes_per_second")
	if wide, marker := &s.Partitions[0], &s.Partitions[1]; wide.Pending().Value != 100 || wide.PendingExact() || marker.Pending().Value != 0 || !s.MaxTimeLag().Known {
		t.Errorf("want at most 100 pending and then none, with a time lag: %+v", s)
	}
}

func TestRecordsThatFindNoMemoryAreNotRead(t *testing.T) {
	r := newRig(t, 1, 1)
	r.fill(0, 0, 10, incompressible(100_000), 0)
	r.fill(0, 0, 1, incompressible(500_000), 10)
	r.fill(0, 0, 10, nil, 10)
	others, leave := context.WithCancel(r.ctx)
	defer leave()
	r.must(r.client.budget.Hold(others, 64*mib))
	r.wantRead(r.inspect(), nil, "read_bytes_in_flight")
	leave()
	r.wantRead(r.inspect(), []int32{0}, "")
	r.await("all memory to be given back", func() bool { return r.client.budget.InFlight() == 0 })
}

func TestRecordsCountAsInFlightWhileTheyAreUsed(t *testing.T) {
	r := newRig(t, 1, 1)
	r.fill(0, 0, 1, incompressible(500_000), 0)
	key := newScanner(&r.snapshot().Partitions[0]).nextFetch()
	r.must(r.client.cluster.Leader(0).Fetcher(budget.Records)(r.ctx, []cluster.FetchKey{key}, func(map[cluster.FetchKey]cluster.Fetched) error {
		if held := r.client.budget.InFlight(); held < 500_000 {
			t.Errorf("%d bytes are in flight", held)
		}
		return nil
	}))
}

func TestACallDecompressesTwiceItsBytes(t *testing.T) {
	r := newRig(t, 40, 1)
	r.fill(0, 39, 1, make([]byte, mib-100), 0)
	if s := r.inspect(); len(read(s)) != 32 || !strings.Contains(s.Warnings[0].Message, "decompress") {
		t.Errorf("%d records of a MiB were read, with %v", len(read(s)), s.Warnings)
	}
}

func TestAgesAreLookedUpForAThousandPartitionsWithFourteenProbesEach(t *testing.T) {
	r := newRig(t, 1100, 1)
	r.fill(0, 1099, 5, nil, 2)
	r.client.cluster.NoteRefusal(cluster.ReadACL(testTopic))
	lookUps := r.countLookUps()
	s := r.inspect()
	aged := lag.Filter(s.Existing(), func(p *lag.Partition) bool { return p.Oldest.Known })
	if len(aged) != 1000 || lookUps.Load() > 14_000 || !strings.Contains(s.Warnings[1].Message, "were not looked up") {
		t.Errorf("%d ages took %d look-ups, with %v", len(aged), lookUps.Load(), s.Warnings)
	}
}

func probes(count int) (query lag.HistoryQuery) {
	for i := range count {
		query.Probes = append(query.Probes, written.Add(time.Duration(i)*time.Millisecond))
	}
	return query
}

func TestLookUpsEndWithTheCallsAllowanceOrTheClusters(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		limits  BudgetLimits
		ongoing bool
		want    func(took time.Duration) (least, most int64)
	}{
		"the call's": {BudgetLimits{PerSecond: 1 << 30}, true, func(time.Duration) (int64, int64) { return 32_400, 32_768 }},
		"the cluster's": {BudgetLimits{PerSecond: mib}, false, func(took time.Duration) (int64, int64) {
			return 4 * 512, int64((4+took.Seconds())*512) + 4*100
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 100, 1)
			r.fill(0, 99, 1, nil, 0)
			began := time.Now()
			r.limit(c.limits, patience)
			s, lookUps, call := r.snapshot(), r.countLookUps(), r.ctx
			if c.ongoing {
				call = ongoing.Begin(call, 0)
			}
			for range 30 {
				r.client.History(call, s, probes(12))
			}
			if least, most := c.want(time.Since(began)); lookUps.Load() < least || lookUps.Load() > most {
				t.Errorf("%d look-ups were sent, want %d to %d", lookUps.Load(), least, most)
			}
		})
	}
}

func TestAResetWithoutBudgetForItsLookUpsSaysSo(t *testing.T) {
	r := newRig(t, 1, 1)
	r.fill(0, 0, 1, nil, 0)
	r.must(r.client.budget.LookUp(budget.Records, 10_000_000))
	_, err := r.client.OffsetsAt(r.ctx, r.snapshot().Existing(), written)
	if failure, ok := errors.AsType[*lag.Error](err); !ok || failure.Reason != lag.BudgetSpent {
		t.Errorf("got %v", err)
	}
}

func TestKeySamplesTakeHalfAMiBFromEightPartitions(t *testing.T) {
	r := newRig(t, 10, 1)
	for range 15 {
		var all []*kgo.Record
		for partition := range int32(10) {
			all = append(all, records(partition, 25, incompressible(2000))...)
		}
		r.must(r.stage.AppendWhole(r.ctx, kgo.NoCompression(), all...))
	}
	r.commitAll(10, 0)
	s := r.snapshot()
	var facts lag.Facts
	if sent := r.bytesFor(func() { facts = r.client.Facts(r.ctx, lag.FactsQuery{Keys: s.Existing()}) }); sent > 8*512<<10 || len(facts.Keys) > 8 || len(facts.Keys) == 0 {
		t.Errorf("%d samples took %d bytes", len(facts.Keys), sent)
	}
}

// holdFetches keeps every Fetch unanswered until release is called.
func (r *rig) holdFetches() (held *atomic.Int32, release func()) {
	holding, release := context.WithCancel(r.ctx)
	r.t.Cleanup(release)
	held = &atomic.Int32{}
	r.fake.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		r.fake.KeepControl()
		held.Add(1)
		r.fake.SleepControl(func() { <-holding.Done() })
		return nil, nil, false
	})
	return held, release
}

func TestAGateDoesNotWaitOutASlowFetchAndUsesItOnceItHasCome(t *testing.T) {
	r := newRig(t, 1, 1)
	r.endInMarker(0)
	r.commitAll(1, 1)
	r.limit(BudgetLimits{}, 15*time.Second)
	fetches, release := r.holdFetches()
	call := ongoing.Begin(r.ctx, time.Minute)
	for range 10 { // if each look waited, the fetch would have timed out and been sent again
		r.wantRead(r.client.Inspect(call, r.snapshot(), forAGate), nil, "no answer in time")
	}
	release()
	r.await("the marker to be seen", func() bool { return r.client.Inspect(call, r.snapshot(), forAGate).Partitions[0].Pending().Value == 0 })
	if fetches.Load() != 1 {
		t.Errorf("%d fetches were sent, want 1", fetches.Load())
	}
}

func TestOffsetsDoNotWaitBehindRecords(t *testing.T) {
	r := newRig(t, 1, 1)
	r.fill(0, 0, 100, nil, 0)
	s := r.snapshot()
	fetches, _ := r.holdFetches()
	for offset := range int64(40) { // each needs a request of its own
		own := s.Clone()
		own.Partitions[0].Committed = lag.Some(offset)
		go r.client.Inspect(r.ctx, own, lag.Need{})
		if offset < 6 {
			r.await("its fetch to leave", func() bool { return int64(fetches.Load()) > offset })
		}
	}
	began := time.Now()
	r.await("more flights to have been due", func() bool { return !r.snapshot().Faulty() && time.Since(began) > time.Second })
	if fetches.Load() != 6 {
		t.Errorf("%d fetches hold connections, want 6", fetches.Load())
	}
}

func TestRequestsUnderWayLeaveTheNextOnlyTheRestOfTheClustersBytes(t *testing.T) {
	r := newRig(t, 30, 1)
	r.fill(0, 29, 100, nil, 0)
	r.limit(BudgetLimits{PerSecond: mib}, patience) // it saves up 3 MiB for records
	var mu sync.Mutex
	var asked []int
	r.fake.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.fake.KeepControl()
		mu.Lock()
		asked = append(asked, len(request.(*kmsg.FetchRequest).Topics[0].Partitions))
		mu.Unlock()
		r.fake.SleepControl(func() { <-r.ctx.Done() })
		return nil, nil, false
	})
	for sent := 1; sent <= 2; sent++ {
		go r.client.Inspect(r.ctx, r.snapshot(), everything)
		r.await("its fetch to leave", func() bool { mu.Lock(); defer mu.Unlock(); return len(asked) == sent })
	}
	if want := []int{3 * mib / mostShare, 1}; !slices.Equal(asked, want) {
		t.Errorf("the requests were for %v partitions, want %v", asked, want)
	}
}

func TestLookingForMarkersAmongLargeRecordsLeavesOtherTopicsTheirs(t *testing.T) {
	r := newRig(t, 4, 1)
	r.fill(0, 3, 1, incompressible(7*mib), 0)
	r.must(r.stage.CreateTopic(r.ctx, "quiet", 1))
	r.must(r.fake.MoveTopicPartition("quiet", 0, 0))
	producer, err := r.stage.NewTransactor("a")
	r.must(err)
	defer producer.Close()
	r.must(producer.Append(r.ctx, stage.Batch{Topic: "quiet", Count: 1}))
	r.must(producer.End(r.ctx, kgo.TryCommit))
	r.must(r.stage.Commit(r.ctx, "resting", "quiet", stage.Offsets{0: 1}))
	r.client.budget.Fetched(budget.Records, 10<<30)
	for range 6 {
		if s := r.client.Inspect(r.ctx, r.snapshot(), lag.Need{}); s.Total((*lag.Partition).Pending).Value != 4 {
			t.Fatalf("large records do not count as pending: %+v", s)
		}
	}
	r.client.budget.Fetched(budget.MarkersAmongLarge, 10<<30)
	resting, err := r.client.Snapshot(r.ctx, lag.Query{Group: "resting"})
	r.must(err)
	if s := r.client.Inspect(r.ctx, resting, lag.Need{}); s.Partitions[0].Pending().Value != 0 {
		t.Errorf("the marker counts as pending: %+v", s)
	}
}
