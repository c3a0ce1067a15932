package e2e

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lagquery/lagquery/internal/stage"
)

const day = 24 * time.Hour

func TestAnIdleTopicHasTimeLagOnlyFromItsNextBurst(t *testing.T) {
	s := newScenario(t, 1)
	s.writeAt(ago(3*day), 50)
	s.commit(stage.Offsets{0: 50})
	wantFields(t, s.inspect(), nothingPending, 0)

	burst := ago(20 * time.Second)
	s.writeAt(burst, 500)
	s.wantOldest(s.inspect(), 0, burst)
	s.wantPass("wait=0s&max_time_lag=3600s")
	s.wantBehind("wait=0s&max_time_lag=10s", "max_time_lag")
}

// stageFortyMinutesBehind writes a record a second for an hour, and returns the oldest unread one's timestamp.
func (s *scenario) stageFortyMinutesBehind() time.Time {
	first := ago(time.Hour)
	s.writeBatch(kgo.NoCompression(), first, time.Second, 1_000)
	s.writeBatch(kgo.SnappyCompression(), first.Add(1_000*time.Second), time.Second, 2_600)
	s.commit(stage.Offsets{0: 1_200})
	return first.Add(20 * time.Minute)
}

func TestTimeLagNeedsNoHistory(t *testing.T) {
	s := newScenario(t, 1)
	oldest := s.stageFortyMinutesBehind()
	s.api = ownServer(t, s.cluster.Brokers...)
	got := s.inspect()
	s.wantOldest(got, 0, oldest)
	wantNear(t, "the group's time lag", got.MaxTimeLagSeconds, 2_400, 0.05)
	wantFields(t, s.lag(), `max_time_lag_seconds: null, partitions: [{time_lag_seconds: null, pending: 2400, pending_exact: false}]`)
}

func TestACommitInsideABatchHasItsOwnRecordsAge(t *testing.T) {
	t.Parallel()
	// In the order of Kafka's codec numbers.
	codecs := []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}
	for number, name := range []string{"none", "gzip", "snappy", "lz4", "zstd"} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, 1)
			first := ago(2 * time.Hour)
			s.writeBatch(codecs[number], first, time.Minute, 100)
			if batches := s.batchesInLog(s.ctx(), s.newClient()); len(batches) != 1 || int(batches[0].Attributes&7) != number {
				t.Fatalf("want one batch with codec %d, got %d with attributes %#x", number, len(batches), batches[0].Attributes)
			}
			s.wantEachRecordsAge(first)
		})
	}
}

// wantEachRecordsAge expects 100 records, a minute apart.
func (s *scenario) wantEachRecordsAge(first time.Time) {
	s.t.Helper()
	for _, commit := range []int64{0, 37, 99} {
		s.commit(stage.Offsets{0: commit})
		got := s.inspect()
		wantFields(s.t, got, `warnings: [], partitions: [{pending: %d, pending_exact: true}]`, 100-commit)
		s.wantOldest(got, 0, first.Add(time.Duration(commit)*time.Minute))
	}
}

func TestTimestampsThatAreAheadMissingOrInSecondsGiveNoTimeLag(t *testing.T) {
	t.Parallel()
	for name, stamp := range map[string]time.Time{"an hour ahead": time.Now().Add(time.Hour), "missing": time.UnixMilli(-1), "in seconds": time.UnixMilli(time.Now().Unix())} {
		for acls, limit := range map[string]func(*scenario){"with Read": func(*scenario) {}, "with Describe only": (*scenario).allowOnlyDescribe} {
			t.Run(name+" "+acls, func(t *testing.T) {
				s := newScenario(t, 1)
				s.writeAt(stamp, 5)
				s.commit(stage.Offsets{0: 2})
				limit(s)
				got := s.inspect()
				wantFields(t, got, `max_time_lag_seconds: null, partitions: [{pending: 3, time_lag_seconds: null, time_lag_exact: false}]`)
				s.wantWarning(got.GetWarnings(), "BAD_TIMESTAMPS", s.topic)
				s.wantUnknown("wait=0s&max_time_lag=86400s", "max_time_lag")
				s.wantPass("wait=0s&max_pending=3")
			})
		}
	}
}

func TestAClockThatIsAnHourAheadDoesNotHideAnHourOfBacklogFromAGate(t *testing.T) {
	s := newScenario(t, 1)
	s.writeBatch(kgo.NoCompression(), ago(10*time.Second), time.Second, 3_600)
	s.commit(stage.Offsets{0: 0})
	s.wantUnknown("wait=0s&max_time_lag=5m", "stamped in the future")
	s.wantPass("wait=0s&max_time_lag=2h")
}
