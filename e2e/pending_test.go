package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lagquery/lagquery/internal/stage"
)

const nothingPending = `total_pending: 0, max_time_lag_seconds: 0, warnings: [],
	partitions: [{lag: %d, pending: 0, pending_exact: true, blocked: 0, time_lag_seconds: 0, time_lag_exact: true}]`

func (s *scenario) stageTrailingMarker() {
	s.transactor("a").write(1).end(kgo.TryCommit)
	s.commit(stage.Offsets{0: 1})
}

func TestATrailingMarkerIsLagButNotPending(t *testing.T) {
	s := newScenario(t, 1)
	s.stageTrailingMarker()
	wantFields(t, s.inspect(), nothingPending, 1)
	s.wantPass("wait=0s")
	s.wantPass("wait=0s&max_pending=0")
	s.wantPass("wait=0s&max_time_lag=0s")

	written := ago(time.Minute)
	s.writeAt(written, 1)
	got := s.inspect()
	wantFields(t, got, `partitions: [{lag: 2, pending: 1, pending_exact: true}]`)
	s.wantOldest(got, 0, written)
	s.wantBehind("wait=0s", "1 record")
}

func TestAnOpenTransactionIsPendingUntilItAborts(t *testing.T) {
	t.Parallel()
	for name, ending := range map[string]struct {
		outcome kgo.TransactionEndTry
		pending int
	}{"committed": {kgo.TryCommit, 1}, "aborted": {kgo.TryAbort, 0}} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, 1)
			s.commit(stage.Offsets{0: 0})
			written := ago(time.Minute)
			open := s.transactor("a").writeAt(written, 1)
			got := s.inspect()
			wantFields(t, got, `warnings: [], partitions: [{last_stable_offset: 0, end_offset: 1, lag: 1, pending: 1, blocked: 1}]`)
			s.wantOldest(got, 0, written)
			s.wantBehind("wait=0s", "open transaction")

			open.end(ending.outcome)
			wantFields(t, s.inspect(), `partitions: [{end_offset: 2, lag: 2, pending: %d, pending_exact: true, blocked: 0}]`, ending.pending)
		})
	}
}

func TestAbortedRecordsAreNotPending(t *testing.T) {
	s := newScenario(t, 1)
	producer := s.transactor("a")
	producer.write(2).end(kgo.TryCommit)
	producer.write(5).end(kgo.TryAbort)
	producer.write(3).write(4).end(kgo.TryAbort)
	for _, commit := range []int64{2, 3, 5, 12} { // at a marker, at an aborted batch, inside one, and at a later one
		s.commit(stage.Offsets{0: commit})
		wantFields(t, s.inspect(), nothingPending, 17-commit)
		s.wantPass("wait=0s")
	}
}

func TestAnAbortedRunLongerThanOneFetchIsNotPending(t *testing.T) {
	s := newScenario(t, 1)
	s.commit(stage.Offsets{0: 0})
	producer, value := s.transactor("a"), noise(50<<10)
	for range 12 {
		must(t, producer.producer.Append(s.ctx(), stage.Batch{Topic: s.topic, Count: 1, Key: func(int32, int) []byte { return value }}))
	}
	producer.end(kgo.TryAbort)
	s.wantPass("wait=0s")
	wantFields(t, s.inspect(), nothingPending, 13)
}

func TestMaxPendingIsJudgedPastALongRunOfAbortedRecords(t *testing.T) {
	s := newScenario(t, 1)
	s.commit(stage.Offsets{0: 0})
	s.write(2)
	producer, values := s.transactor("a"), noise(30<<10)
	for range 30 {
		must(t, producer.producer.Append(s.ctx(), stage.Batch{Topic: s.topic, Count: 30, Key: func(_ int32, i int) []byte { return values[i<<10:][:1<<10] }}))
	}
	producer.end(kgo.TryAbort)
	s.wantBehind("wait=0s&max_pending=1", "up to", "longer wait")
	s.wantPass("max_pending=30")
}

func TestInterleavedTransactionsAreCountedFromEveryCommit(t *testing.T) {
	s := newScenario(t, 1)
	a, b := s.transactor("a"), s.transactor("b")
	a.write(2)           // 0 and 1, aborted
	b.write(2)           // 2 and 3
	s.write(1)           // 4
	a.write(1)           // 5, aborted
	a.end(kgo.TryAbort)  // 6
	a.write(2)           // 7 and 8
	b.end(kgo.TryCommit) // 9
	b.write(1)           // 10, aborted
	a.end(kgo.TryCommit) // 11
	b.end(kgo.TryAbort)  // 12
	a.write(1)           // 13, still open
	b.write(1)           // 14, aborted behind it
	b.end(kgo.TryAbort)  // 15
	counted := []int64{2, 3, 4, 7, 8, 13, 14, 15}
	for commit := range int64(17) {
		s.commit(stage.Offsets{0: commit})
		passed, _ := slices.BinarySearch(counted, commit)
		got := s.inspect()
		wantFields(t, got, `warnings: [], partitions: [{committed_offset: %d, pending: %d, blocked: %d}]`, commit, len(counted)-passed, 16-max(13, commit))
		if got.MaxTimeLagSeconds == nil {
			t.Errorf("no time lag: %s", brief(got))
		}
	}
}

// leadAll puts every partition on one broker, as they already are on Apache Kafka.
func (s *scenario) leadAll(partitions int32) {
	if s.cluster.Fake == nil {
		return
	}
	for partition := range partitions {
		must(s.t, s.cluster.Fake.MoveTopicPartition(s.topic, partition, 0))
	}
}

func TestLargeBatchesOnOneBrokerAreReadAsFarAsTheBudgetGoes(t *testing.T) {
	t.Parallel()
	for name, size := range map[string]struct {
		partitions int32
		leastExact int
	}{"all fit": {12, 12}, "too many": {24, 14}} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, size.partitions)
			s.leadAll(size.partitions)
			var records []*kgo.Record
			value, first, commits := noise(99_000), ago(time.Hour), stage.Offsets{}
			for partition := range size.partitions {
				commits[partition] = 5
				for i := range 10 {
					records = append(records, &kgo.Record{Topic: s.topic, Partition: partition, Value: value, Timestamp: first.Add(time.Duration(i) * time.Minute)})
				}
			}
			must(t, s.stage.AppendWhole(s.ctx(), kgo.NoCompression(), records...))
			s.commit(commits)

			got, exact := s.inspect(), 0
			wantFields(t, got, `total_pending: %d`, 5*size.partitions)
			for i, p := range got.GetPartitions() {
				wantNear(t, "time lag", p.TimeLagSeconds, got.GetObservedAt().AsTime().Sub(first.Add(5*time.Minute)).Seconds(), 0.05)
				if p.GetPendingExact() {
					exact++
					s.wantOldest(got, i, first.Add(5*time.Minute))
				}
			}
			if exact < size.leastExact || exact > 17 {
				t.Errorf("%d partitions were read, want from %d to 17: %v", exact, size.leastExact, got.GetWarnings())
			}
			if exact < int(size.partitions) {
				s.wantWarning(got.GetWarnings(), "RECORDS_NOT_READ", "budget")
			}
		})
	}
}
