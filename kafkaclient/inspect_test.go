package kafkaclient

import (
	"context"
	"hash/crc32"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/kafkaclient/internal/budget"
	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/service/lag"
)

func (r *rig) wantRead(s *lag.Snapshot, want []int32, warning string) {
	r.t.Helper()
	if got := read(s); !slices.Equal(got, want) {
		r.t.Errorf("partitions %v were read, want %v", got, want)
	}
	if (warning == "") != (len(s.Warnings) == 0) || warning != "" && !strings.Contains(s.Warnings[0].Message, warning) {
		r.t.Errorf("the warnings are %v, want %q", s.Warnings, warning)
	}
}

func TestTheByteBudgetGoesToTheWorstPartitions(t *testing.T) {
	r := newRig(t, 40, 1)
	var all []*kgo.Record
	value, commits := incompressible(20_000), stage.Offsets{}
	for partition := range int32(40) {
		all, commits[partition] = append(all, records(partition, 50, value)...), 40-int64(partition)
	}
	r.must(r.stage.AppendWhole(r.ctx, kgo.NoCompression(), all...))
	r.must(r.stage.Commit(r.ctx, testGroup, testTopic, commits))
	for range 2 { // the second call knows that the batches are large
		before, _ := r.tap.counts()
		s := r.inspect()
		after, _ := r.tap.counts()
		if after-before > int(budget.Defaults.PerCall)+wholeBatch {
			t.Errorf("the brokers sent %d bytes", after-before)
		}
		r.wantRead(s, span(40-max(14, int32(len(read(s)))), 39), "budget")
		if !s.MaxTimeLag().Known {
			t.Error("the partitions beyond the budget have no time lag")
		}
	}
}

func TestBytesThatWereNotNeededGoToOtherPartitions(t *testing.T) {
	r := newRig(t, 1500, 1)
	r.fill(0, 1499, 10, nil, 0)
	r.wantRead(r.inspect(), span(0, 1499), "")
}

func TestBatchesSomewhatLargerThanAskedForAreAllRead(t *testing.T) {
	r := newRig(t, 300, 1)
	r.fill(0, 299, 1, incompressible(40_000), 0)
	r.wantRead(r.inspect(), span(0, 299), "")
}

func TestOneLargeBatchDoesNotCrowdOutOtherPartitions(t *testing.T) {
	r := newRig(t, 100, 1)
	r.fill(0, 0, 1, incompressible(3<<20), 0)
	r.fill(1, 99, 1, nil, 0)
	fetches := r.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Observe: true, Count: -1})
	r.wantRead(r.client.Inspect(r.ctx, r.snapshot(), lag.Need{}), span(0, 99), "")
	if fetches.Hits() != 1 {
		t.Errorf("it took %d fetches, want 1", fetches.Hits())
	}
}

func TestAnOversizedBatchCostsOnlyItsOwnPartition(t *testing.T) {
	t.Parallel()
	for name, bad := range map[string]struct {
		value     []byte
		partition int32
		warning   string
	}{
		"huge and first": {incompressible(10 << 20), 0, "too large to read"},
		"huge and last":  {incompressible(10 << 20), 3, "too large to read"},
		"a bomb":         {make([]byte, 48<<20), 1, "too large to decompress"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 4, 1)
			r.fill(bad.partition, bad.partition, 1, bad.value, 0)
			r.fill(0, 3, 1, nil, 0)
			for range 2 {
				s := r.inspect()
				r.wantRead(s, slices.Delete(span(0, 3), int(bad.partition), int(bad.partition)+1), bad.warning)
				if p := &s.Partitions[bad.partition]; p.Pending().Value != 2 || p.PendingExact() || !p.Oldest.Value.Time.Equal(written) {
					t.Errorf("want 2 pending, inexact, and a timestamp that was looked up: %+v", p)
				}
			}
		})
	}
}

func TestAHugeBatchIsNotBlamedOnThePartitionBeforeIt(t *testing.T) {
	r := newRig(t, 2, 1)
	r.fill(0, 0, 1, nil, 0)
	r.fill(1, 1, 1, incompressible(10<<20), 0)
	r.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Partitions: []int32{0}, Err: kerr.NotLeaderForPartition})
	r.inspect()
	r.wantRead(r.inspect(), []int32{0}, "too large to read")
}

// answerFetches has the broker send the bytes that data gives for each partition and offset.
func (r *rig) answerFetches(data func(partition int32, offset int64) []byte) {
	r.onRequest(func(request kmsg.Request) kmsg.Response {
		fetch, ok := request.(*kmsg.FetchRequest)
		if !ok {
			return nil
		}
		response := fetch.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{{Topic: testTopic}}
		for _, p := range fetch.Topics[0].Partitions {
			response.Topics[0].Partitions = append(response.Topics[0].Partitions,
				kmsg.FetchResponseTopicPartition{Partition: p.Partition, RecordBatches: data(p.Partition, p.FetchOffset)})
		}
		return response
	})
}

func (r *rig) fetch(leader int32, keys ...cluster.FetchKey) (answers map[cluster.FetchKey]cluster.Fetched) {
	r.t.Helper()
	r.must(r.client.cluster.Leader(leader).Fetcher(budget.Records)(r.ctx, keys, func(fetched map[cluster.FetchKey]cluster.Fetched) error {
		answers = fetched
		return nil
	}))
	return answers
}

func (r *rig) batchOf(partition int32) []byte {
	r.t.Helper()
	p := r.snapshot().Partitions[partition]
	key := newScanner(&p).nextFetch()
	return r.fetch(p.LeaderID(), key)[key].Data
}

func TestACorruptBatchCostsOnlyItsOwnPartition(t *testing.T) {
	r := newRig(t, 3, 1)
	r.fill(0, 2, 5, nil, 0)
	sound := r.batchOf(0)
	corrupt := slices.Clone(sound)
	corrupt[len(corrupt)-1] ^= 1
	r.answerFetches(func(partition int32, _ int64) []byte { return [][]byte{sound, corrupt, sound}[partition] })
	s := r.inspect()
	r.wantRead(s, []int32{0, 2}, "corrupt")
	if p := &s.Partitions[1]; p.Pending().Value != 5 || p.PendingExact() {
		t.Errorf("want 5 pending, inexact: %+v", p)
	}
}

func TestASmallGapIsCountedAcrossTheEndOfASegment(t *testing.T) {
	r := newRig(t, 1, 1)
	r.fill(0, 0, 5, nil, 0)
	first := r.batchOf(0)
	r.fill(0, 0, 5, nil, 5)
	second := r.batchOf(0)
	r.must(r.stage.Commit(r.ctx, testGroup, testTopic, stage.Offsets{0: 2}))
	r.answerFetches(func(_ int32, offset int64) []byte { return [][]byte{first, second}[offset/5] })
	s := r.inspect()
	r.wantRead(s, []int32{0}, "")
	if p := &s.Partitions[0]; p.Pending().Value != 8 || !p.PendingExact() {
		t.Errorf("want exactly 8 pending: %+v", p)
	}
}

func TestALogThatEndsInAnEmptyBatchHasNothingPending(t *testing.T) {
	r := newRig(t, 1, 1)
	r.fill(0, 0, 5, nil, 2)
	const headerSize, lengthEnd, checksumEnd = 61, 12, 21
	empty := kmsg.RecordBatch{Length: headerSize - lengthEnd, Magic: 2, LastOffsetDelta: 4}
	empty.CRC = int32(crc32.Checksum(empty.AppendTo(nil)[checksumEnd:], crc32.MakeTable(crc32.Castagnoli)))
	r.answerFetches(func(int32, int64) []byte { return empty.AppendTo(nil) })
	s := r.inspect()
	r.wantRead(s, nil, "")
	if got := s.Partitions[0].Pending(); got != lag.Some[int64](0) {
		t.Errorf("pending is %v, want 0", got)
	}
}

func TestFetchesThatAskForTooMuchTogetherAreSplit(t *testing.T) {
	r := newRig(t, 20, 1)
	r.fill(0, 19, 1, nil, 0)
	var keys []cluster.FetchKey
	for _, p := range r.snapshot().Partitions {
		keys = append(keys, cluster.FetchKey{TopicPartition: p.TopicPartition, Bytes: wholeBatch})
	}
	fetches := r.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Observe: true, Count: -1})
	answers := r.fetch(0, keys...)
	unanswered := lag.Filter(keys, func(key cluster.FetchKey) bool { return len(answers[key].Data) == 0 })
	if len(unanswered) > 0 || fetches.Hits() != 2 {
		t.Errorf("%d fetches, want 2, left out %v", fetches.Hits(), unanswered)
	}
}

func TestAnEmptyFetchNeverLowersPending(t *testing.T) {
	r := newRig(t, 1, 1)
	r.fill(0, 0, 5, nil, 0)
	r.answerFetches(func(int32, int64) []byte { return nil })
	s := r.inspect()
	r.wantRead(s, nil, "ended before the first record")
	if p := &s.Partitions[0]; p.Pending().Value != 5 || p.PendingExact() {
		t.Errorf("want 5 pending, inexact: %+v", p)
	}
}

func TestAThrottledBrokerIsLeftAlone(t *testing.T) {
	r := newRig(t, 1, 1)
	r.fill(0, 0, 5, nil, 0)
	var fetches atomic.Int32
	r.onRequest(func(request kmsg.Request) kmsg.Response {
		response, ok := request.ResponseKind().(*kmsg.FetchResponse)
		if !ok {
			return nil
		}
		fetches.Add(1)
		response.ThrottleMillis = 600_000
		return response
	})
	for range 2 {
		r.wantRead(r.inspect(), nil, "throttling")
	}
	if fetches.Load() != 1 {
		t.Errorf("%d fetches were sent, want 1", fetches.Load())
	}
	r.await("the muted connection to close", func() bool {
		_, closed := r.tap.counts()
		return closed > 0
	})
}

func TestAFetchThatHangsLeavesTimeToLookUpAges(t *testing.T) {
	r := newRig(t, 1, 1)
	r.fill(0, 0, 5, nil, 2)
	s := r.snapshot()
	r.fake.ControlKey(int16(kmsg.Fetch), func(kmsg.Request) (kmsg.Response, error, bool) {
		r.fake.KeepControl()
		return nil, nil, true // handled, and never answered
	})
	ctx, cancel := context.WithTimeout(r.ctx, 6*time.Second)
	defer cancel()
	s = r.client.Inspect(ctx, s, everything)
	if r.wantRead(s, nil, "no answer in time"); !s.MaxTimeLag().Known {
		t.Error("there is no time lag")
	}
}

func TestARefusalIsRemembered(t *testing.T) {
	r := newRig(t, 1, 1)
	r.fill(0, 0, 5, nil, 2)
	refusals := r.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	for range 3 {
		r.wantRead(r.inspect(), nil, "lacks Read on topic "+testTopic)
	}
	if refusals.Hits() != 1 {
		t.Errorf("%d fetches were sent, want 1", refusals.Hits())
	}
}

func TestARecreatedTopicIsNotServedFromMemory(t *testing.T) {
	r := newRig(t, 1, 1)
	recreate := func() {
		r.must(r.fake.DeleteTopic(testTopic))
		r.must(r.fake.CreateTopic(testTopic, 1, nil))
		r.stage, _ = stage.New(r.fake.ListenAddrs()) // as before, but without the old topic's id
		t.Cleanup(r.stage.Close)
	}
	recreate() // so that both lives have the same leader epoch
	for range 3 {
		r.fill(0, 0, 1, incompressible(mostShare-1000), 0)
	}
	fetches := r.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Observe: true, Count: -1})
	r.inspect()
	if old := r.inspect().Partitions[0]; fetches.Hits() != 1 || !old.Oldest.Value.Time.Equal(written) {
		t.Fatalf("after %d fetches, want the second call served from memory: %+v", fetches.Hits(), old)
	}

	recreate()
	fresh := records(0, 3, nil)
	fresh[0].Timestamp = written.Add(-time.Minute)
	r.must(r.stage.AppendWhole(r.ctx, kgo.NoCompression(), fresh...))
	r.must(r.stage.Commit(r.ctx, testGroup, testTopic, stage.Offsets{0: 0}))
	if got := r.inspect().Partitions[0].Oldest.Value; !got.Time.Equal(written.Add(-time.Minute)) {
		t.Errorf("the oldest record is %+v, want the new topic's", got)
	}
}
