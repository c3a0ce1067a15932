//go:build realkafka

package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/internal/stage"
)

func TestATailThatWasCompactedAwayIsNotPending(t *testing.T) {
	s := compactedTopic(t)
	s.writeKeys(ago(30*time.Minute), "z", []byte("v"))
	s.writeKeys(ago(20*time.Minute), "abc", []byte("v"))
	s.writeKeys(ago(10*time.Minute), "abc", nil)
	s.commit(stage.Offsets{0: 1})
	// The cleaner needs later writes to roll the segment and to come back for the tombstones.
	producer, client := s.transactor("a"), s.newClient()
	s.await("the tombstones to leave an empty batch", func() bool {
		must(t, producer.producer.Append(s.ctx(), stage.Batch{Topic: s.topic, Count: 1, Key: func(int32, int) []byte { return []byte("k") }}))
		producer.end(kgo.TryAbort)
		return slices.ContainsFunc(s.batchesInLog(s.ctx(), client), func(b kmsg.RecordBatch) bool { return b.FirstOffset == 4 && b.NumRecords == 0 })
	})
	s.wantPass("") // a fetch ends with its segment, and there may be more of them than one look reads
	wantFields(t, s.inspect(), nothingPending, s.ends()[0]-1)
}

func TestMaxTimeLagIsNotMetByTheCleanerRemovingOldRecords(t *testing.T) {
	for _, describeOnly := range []bool{false, true} {
		t.Run(fmt.Sprint("describeOnly=", describeOnly), func(t *testing.T) {
			s := compactedTopic(t)
			s.writeKeys(ago(3*time.Hour), "abc", []byte("old"))
			s.writeKeys(ago(20*time.Minute), "abc", []byte("new"))
			s.writeKeys(ago(10*time.Minute), "z", []byte("new"))
			s.awaitCompaction(4)
			if s.commit(stage.Offsets{0: 1}); describeOnly {
				s.allowOnlyDescribe()
			}
			s.wantUnknown("wait=0s&max_time_lag=1h", "compaction has removed the oldest unread records")
			s.wantBehind("wait=0s&max_time_lag=5m", "max_time_lag is 5m")
			if !describeOnly { // which forbids commits too
				s.commit(stage.Offsets{0: 3})
				s.wantPass("wait=0s&max_time_lag=1h")
			}
		})
	}
}

// awaitSetting gives the brokers time to apply a topic's settings, by writing until one shows.
func (s *scenario) awaitSetting(settings map[string]string, mask, attributes int16) {
	s.t.Helper()
	s.configure(settings)
	s.await("the broker to apply the setting", func() bool {
		s.write(1)
		batches := s.batchesInLog(s.ctx(), s.newClient())
		return batches[len(batches)-1].Attributes&mask == attributes
	})
}

// Java's framings differ from the Go producer's, most of all for snappy.
func TestBatchesThatTheBrokerCompressedAreRead(t *testing.T) {
	t.Parallel()
	for codec, number := range map[string]int16{"gzip": 1, "snappy": 2, "lz4": 3, "zstd": 4} {
		t.Run(codec, func(t *testing.T) {
			s := newScenario(t, 1)
			s.awaitSetting(map[string]string{"compression.type": codec}, 7, number)
			base, first := s.ends()[0], ago(2*time.Hour)
			s.writeBatch(kgo.NoCompression(), first, time.Second, 3_000)
			s.commit(stage.Offsets{0: base + 2_900})
			got := s.inspect()
			wantFields(t, got, `warnings: [], partitions: [{pending: 100, pending_exact: true}]`)
			s.wantOldest(got, 0, first.Add(2_900*time.Second))
		})
	}
}

func TestLogAppendTimeOverridesTheProducersTimestamps(t *testing.T) {
	t.Parallel()
	for name, codec := range map[string]kgo.CompressionCodec{"plain": kgo.NoCompression(), "compressed": kgo.ZstdCompression()} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, 1)
			s.awaitSetting(map[string]string{"message.timestamp.type": "LogAppendTime"}, 8, 8)
			base := s.ends()[0]
			s.writeBatch(codec, ago(3*day), time.Minute, 100)
			s.commit(stage.Offsets{0: base + 40})
			record := s.newClient(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{s.topic: {0: kgo.NewOffset().At(base + 40)}})).
				PollRecords(s.ctx(), 1).Records()[0]
			got := s.inspect()
			s.wantOldest(got, 0, record.Timestamp)
			if got.GetMaxTimeLagSeconds() > time.Hour.Seconds() {
				t.Errorf("time lag comes from the producer's clock: %s", brief(got))
			}
		})
	}
}
