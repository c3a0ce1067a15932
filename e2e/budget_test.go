package e2e

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/kafkaclient"
	"github.com/lagquery/lagquery/service"
)

const mib = 1 << 20

// metered is a service in this process, whose sockets count what the brokers send.
type metered struct {
	*service.Service
	budget *kafkaclient.Budget
	// fetched is the bytes read in answer to Fetch, and huge the responses that announced over 8 MiB.
	fetched, huge atomic.Int64
	// records leaves out the commit log, whose size on a shared broker is up to other tests.
	records atomic.Int64
}

func (s *scenario) metered(limits kafkaclient.BudgetLimits) *metered {
	s.t.Helper()
	budget, err := kafkaclient.NewBudget(limits)
	must(s.t, err)
	m := &metered{budget: budget}
	client, err := kafkaclient.New(kafkaclient.Config{
		Brokers: s.cluster.Brokers, Timeout: patience, Budget: budget,
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			socket, err := new(net.Dialer).DialContext(ctx, network, address)
			return &meteredConn{Conn: socket, meter: m}, err
		},
	})
	must(s.t, err)
	s.t.Cleanup(client.Close)
	m.Service, err = service.New(service.Config{Clusters: []service.Cluster{{Name: "test", Kafka: client}}})
	must(s.t, err)
	s.t.Cleanup(m.Close)
	return m
}

type meteredConn struct {
	net.Conn
	meter                      *metered
	fetching, commitLog, first atomic.Bool
}

func (c *meteredConn) Write(request []byte) (int, error) {
	c.fetching.Store(len(request) > 5 && request[4] == 0 && request[5] == 1)
	c.commitLog.Store(bytes.Contains(request, []byte("__consumer_offsets")))
	c.first.Store(true)
	return c.Conn.Write(request)
}

func (c *meteredConn) Read(response []byte) (int, error) {
	n, err := c.Conn.Read(response)
	if c.fetching.Load() {
		if c.meter.fetched.Add(int64(n)); !c.commitLog.Load() {
			c.meter.records.Add(int64(n))
		}
		if c.first.Swap(false) && n > 1 && (response[0] > 0 || response[1] >= 8*mib>>16) {
			c.meter.huge.Add(1)
		}
	}
	return n, err
}

func (m *metered) gate(s *scenario, wait time.Duration, request *lagv1.CheckCaughtUpRequest) *lagv1.CheckCaughtUpResponse {
	request.Group, request.Wait = s.group, durationpb.New(wait)
	answer, err := m.CheckCaughtUp(s.ctx(), request)
	if err != nil {
		s.t.Error(err)
	}
	return answer
}

// burdenPartitions is small on the embedded broker, which keeps all records in this process.
func burdenPartitions() int32 {
	if sharedCluster.Fake != nil {
		return 3
	}
	return 12
}

// writeLarge appends batches of that many records and bytes to each partition. They do not compress.
func (s *scenario) writeLarge(partitions int32, batches, records, size int) {
	s.t.Helper()
	value := make([]byte, size/records)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(value) // it never fails
	for range batches {
		var all []*kgo.Record
		for i := range partitions * int32(records) {
			all = append(all, &kgo.Record{Topic: s.topic, Partition: i % partitions, Value: value, Timestamp: ago(time.Hour)})
		}
		// Apache Kafka applies a raised limit a moment later.
		s.await("the broker to take the batches", func() bool { return s.stage.AppendWhole(s.ctx(), kgo.NoCompression(), all...) == nil })
	}
}

func (s *scenario) commitAll(partitions int32, offset int64) {
	offsets := stage.Offsets{}
	for partition := range partitions {
		offsets[partition] = offset
	}
	if err := s.stage.Commit(s.ctx(), s.group, s.topic, offsets); err != nil {
		s.t.Error(err)
	}
}

// advance moves the commits on by one, five times a second, up to an offset.
func (s *scenario) advance(partitions int32, to int64) {
	for offset, ticks := int64(1), time.Tick(200*time.Millisecond); offset <= to; offset++ {
		<-ticks
		s.commitAll(partitions, offset)
	}
}

func warns(warnings []*lagv1.Warning, words string) bool {
	return slices.ContainsFunc(warnings, func(w *lagv1.Warning) bool { return strings.Contains(w.GetMessage(), words) })
}

// These move hundreds of megabytes, so they run side by side but apart from the tests that measure rates.
func TestTheBudgetHoldsOnLargeRecords(t *testing.T) {
	t.Run("a waiting gate fetches one allowance in all", aWaitingGateFetchesOneAllowanceInAll)
	t.Run("what was too large is not fetched again", whatWasTooLargeIsNotFetchedAgain)
	t.Run("a gate does not fetch what it cannot decompress", aGateDoesNotFetchWhatItCannotDecompress)
	t.Run("one dear commit does not starve cheap reads of its topic", oneDearCommitDoesNotStarveCheapReadsOfItsTopic)
	t.Run("a crowd of gates keeps to the clusters budget and still sees a marker", aCrowdOfGatesKeepsToTheClustersBudgetAndStillSeesAMarker)
	t.Run("a diagnosis and its history share one allowance", aDiagnosisAndItsHistoryShareOneAllowance)
}

func aWaitingGateFetchesOneAllowanceInAll(t *testing.T) {
	partitions := burdenPartitions()
	s := newScenario(t, partitions)
	s.writeLarge(partitions, 52, 1, 500_000)
	s.commitAll(partitions, 0)
	plain, timed := s.metered(kafkaclient.BudgetLimits{}), s.metered(kafkaclient.BudgetLimits{})
	var plainAnswer, timedAnswer *lagv1.CheckCaughtUpResponse
	var gates sync.WaitGroup
	gates.Go(func() { plainAnswer = plain.gate(s, 8*time.Second, &lagv1.CheckCaughtUpRequest{}) })
	gates.Go(func() { // this one needs the record at every commit
		timedAnswer = timed.gate(s, 8*time.Second, &lagv1.CheckCaughtUpRequest{MaxTimeLag: durationpb.New(time.Second)})
	})
	s.advance(partitions, 42)
	gates.Wait()
	t.Logf("the default gate fetched %d bytes, and the one with max_time_lag %d", plain.fetched.Load(), timed.fetched.Load())
	for m, answer := range map[*metered]*lagv1.CheckCaughtUpResponse{plain: plainAnswer, timed: timedAnswer} {
		if m.fetched.Load() > 16*mib || answer.GetVerdict() != lagv1.Verdict_VERDICT_BEHIND {
			t.Errorf("%d bytes were fetched for %s", m.fetched.Load(), brief(answer))
		}
	}
	if timed.fetched.Load() < 8*mib {
		t.Errorf("only %d bytes were fetched, so the allowance was not put to the test", timed.fetched.Load())
	}
}

func whatWasTooLargeIsNotFetchedAgain(t *testing.T) {
	t.Parallel()
	for words, size := range map[string]int{"too large to read": 9_000_000, "too large to decompress": 4_500_000} {
		t.Run(words, func(t *testing.T) {
			partitions := burdenPartitions()
			s := newScenario(t, partitions)
			s.configure(map[string]string{"max.message.bytes": "10000000"})
			s.writeLarge(partitions, 1, 1, size)
			s.commitAll(partitions, 0)
			m := s.metered(kafkaclient.BudgetLimits{})
			first := m.gate(s, 8*time.Second, &lagv1.CheckCaughtUpRequest{})
			t.Logf("the gate fetched %d bytes, and hung up on %d responses", m.fetched.Load(), m.huge.Load())
			if first.GetCaughtUp() || !warns(first.GetWarnings(), "records were not read") || m.fetched.Load() > 16*mib+int64(size) {
				t.Errorf("%d bytes were fetched for %s", m.fetched.Load(), brief(first))
			}
			// Later calls try the partitions that the first had no budget for, and then there is nothing left to try.
			for range partitions + 2 {
				m.gate(s, 0, &lagv1.CheckCaughtUpRequest{})
			}
			last := m.gate(s, 0, &lagv1.CheckCaughtUpRequest{})
			if m.huge.Load() > int64(partitions) || m.records.Load() > int64(partitions)*(4_500_000+64<<10) || !warns(last.GetWarnings(), words) {
				t.Errorf("%d bytes and %d huge responses came for %s", m.records.Load(), m.huge.Load(), brief(last))
			}
		})
	}
}

func aGateDoesNotFetchWhatItCannotDecompress(t *testing.T) {
	const partitions, records = 12, 40
	s := newScenario(t, partitions)
	var all []*kgo.Record
	for i := range int32(partitions * records) {
		all = append(all, &kgo.Record{Topic: s.topic, Partition: i % partitions, Value: make([]byte, 100_000)})
	}
	s.configure(map[string]string{"max.message.bytes": "10000000"})
	must(t, s.stage.AppendWhole(s.ctx(), kgo.ZstdCompression(), all...))
	s.commitAll(partitions, records-1)
	m := s.metered(kafkaclient.BudgetLimits{})
	timed := func(wait time.Duration) *lagv1.CheckCaughtUpResponse {
		return m.gate(s, wait, &lagv1.CheckCaughtUpRequest{MaxTimeLag: durationpb.New(0)})
	}
	// The first try cannot know how the batches inflate. Later ones may fetch only the few that the allowance still pays for.
	const batchBytes, paidFor = 1600, 5
	if first := timed(4 * time.Second); m.records.Load() > (partitions+paidFor)*batchBytes || !warns(first.GetWarnings(), "records were not read") {
		t.Errorf("%d bytes were fetched for %s", m.records.Load(), brief(first))
	}
	t.Logf("the first gate fetched %d bytes of records, and %d in all", m.records.Load(), m.fetched.Load())
	s.await("later calls to read the rest", func() bool { return !warns(timed(0).GetWarnings(), "records were not read") })
	before := m.records.Load()
	if last := timed(4 * time.Second); m.records.Load() > before || warns(last.GetWarnings(), "records were not read") {
		t.Errorf("%d more bytes were fetched for %s", m.records.Load()-before, brief(last))
	}
}

// restBeforeMarker writes a transaction of one large record to partition 0, and commits before its marker.
func (s *scenario) restBeforeMarker() {
	s.t.Helper()
	before := s.ends()[0]
	producer := s.transactor("a")
	must(s.t, producer.producer.Append(s.ctx(), stage.Batch{Topic: s.topic, Count: 1}))
	producer.end(kgo.TryCommit)
	s.commit(stage.Offsets{0: before + 1})
}

func oneDearCommitDoesNotStarveCheapReadsOfItsTopic(t *testing.T) {
	const partitions, records = 120, 40
	s := newScenario(t, partitions)
	var all []*kgo.Record
	for range records {
		all = append(all, &kgo.Record{Topic: s.topic, Value: make([]byte, 100_000)})
	}
	for i := range int32(partitions * 10) { // too many each to be read as markers
		all = append(all, &kgo.Record{Topic: s.topic, Partition: i % partitions})
	}
	s.configure(map[string]string{"max.message.bytes": "10000000"})
	must(t, s.stage.AppendWhole(s.ctx(), kgo.ZstdCompression(), all...))
	cheap := s.sibling("cheap")
	s.commitAll(1, records-1)
	cheap.commitAll(partitions, 0)
	m := s.metered(kafkaclient.BudgetLimits{})
	for _, group := range []*scenario{s, cheap} {
		got, err := m.GetGroupLag(s.ctx(), &lagv1.GetGroupLagRequest{Group: group.group})
		if must(t, err); warns(got.GetWarnings(), "records were not read") {
			t.Error(brief(got))
		}
	}
}

func aCrowdOfGatesKeepsToTheClustersBudgetAndStillSeesAMarker(t *testing.T) {
	const groups, batches, batchBytes, perSecond = 30, 10, 344_000, mib
	partitions := burdenPartitions()
	s := newScenario(t, partitions)
	s.writeLarge(partitions, batches, 100, batchBytes)
	done := s.withNewTopic("done", 1).withGroup(s.group + "-done")
	done.restBeforeMarker()
	for i := range groups {
		s.withGroup(fmt.Sprint(s.group, "-", i)).commitAll(partitions, int64(i*33))
	}
	began := time.Now()
	m := s.metered(kafkaclient.BudgetLimits{PerSecond: perSecond})
	var gates sync.WaitGroup
	var warned atomic.Int32
	for i := range groups {
		gates.Go(func() {
			answer := m.gate(s.withGroup(fmt.Sprint(s.group, "-", i)), 4*time.Second, &lagv1.CheckCaughtUpRequest{})
			if answer.GetVerdict() != lagv1.Verdict_VERDICT_BEHIND {
				t.Errorf("got %s", brief(answer))
			}
			if warns(answer.GetWarnings(), "read_bytes_per_second") {
				warned.Add(1)
			}
		})
	}
	s.await("the crowd to spend what was saved up", func() bool { return m.fetched.Load() >= 3*perSecond })
	if answer := m.gate(done, 0, &lagv1.CheckCaughtUpRequest{}); !answer.GetCaughtUp() {
		t.Errorf("a trailing marker held the gate: %s", brief(answer))
	}
	gates.Wait()
	// Up to six requests to each broker may leave on the last byte.
	underWay := float64(len(s.cluster.Brokers)) * 6 * 2 * batchBytes
	if most := (4+time.Since(began).Seconds())*perSecond + underWay; float64(m.fetched.Load()) > most || warned.Load() == 0 {
		t.Errorf("%d bytes were fetched, want %.0f at most; %d answers named the limit", m.fetched.Load(), most, warned.Load())
	}
	s.await("all memory to be given back", func() bool { return m.budget.InFlight() == 0 })
}

func aDiagnosisAndItsHistoryShareOneAllowance(t *testing.T) {
	const partitions = 20
	s := newScenario(t, partitions)
	s.writeLarge(partitions, 2, 1, 900_000)
	s.commitAll(partitions, 0)
	m := s.metered(kafkaclient.BudgetLimits{})
	answer, err := m.ExplainStall(s.ctx(), &lagv1.ExplainStallRequest{Group: s.group, Window: durationpb.New(3 * time.Second)})
	if fetched := m.fetched.Load(); err != nil || fetched < 8*mib || fetched > 16*mib {
		t.Errorf("%d bytes were fetched for %s, %v", fetched, brief(answer), err)
	}
}

func TestSettingsReachTheBudgetAndMetricsShowThem(t *testing.T) {
	s := newScenario(t, 1)
	s.writeLarge(1, 1, 1, 200_000)
	s.commitAll(1, 0)
	api := ownServerWith(t, s.cluster.Brokers, "--read-bytes-per-second=2MiB", "--read-bytes-in-flight=1Gi")
	api.get(t, "/v1/lag?group="+s.group)
	_, scrape := api.get(t, "/metrics")
	for _, series := range []string{
		`lagquery_read_limit_bytes\{limit="cluster"\} 2.097152e\+06`, `lagquery_read_limit_bytes\{limit="memory"\} 1.073741824e\+09`,
		`lagquery_kafka_fetched_bytes_total\{cluster="default"\} 2\d{5}\n`, `lagquery_reads_refused_total\{cluster="default",limit="call"\} 0`,
	} {
		if !regexp.MustCompile(series).Match(scrape) {
			t.Errorf("no series matches %s", series)
		}
	}
}
