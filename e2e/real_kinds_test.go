//go:build realkafka

package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/internal/testkafka"
)

// These start JVMs and measure rates, so they do not run in parallel.

func (s *scenario) printedBy(tool string, args ...string) []row {
	s.t.Helper()
	output, err := s.cluster.Tool(s.ctx(), tool, append(args, "--describe", "--group", s.group, "--timeout", strconv.FormatInt(patience.Milliseconds(), 10))...)
	must(s.t, err)
	return parseTables(s.t, output)[s.group]
}

func (s *scenario) javaSharers(count int, settings string) *testkafka.Process {
	jvm := s.cluster.StartJavaApplications(s.t, slices.Repeat([]string{"kind=share topic=" + s.topic + " group.id=" + s.group + " " + settings}, count)...)
	s.awaitSharers(count)
	return jvm
}

func TestJavasShareConsumersAreTimedAndCountedAsKafkasToolCounts(t *testing.T) {
	s := scenarioOnRealKafka(t)
	s.createTopic(1)
	s.write(6_500)
	s.shareFrom(stage.Offsets{0: 0})
	jvm := s.javaSharers(3, "record.ms=15 max.poll.records=20 share.acquire.mode=record_limit")
	s.produce(60)
	// Members start to fetch some seconds apart, and no estimate foresees that.
	s.await("all three to be at work", func() bool { return s.shareLag() < 5_300 })
	got := s.estimate()
	s.await("the backlog to drain", func() bool { return s.shareLag() < 60 })
	took := time.Since(got.GetObservedAt().AsTime()).Seconds()
	t.Logf("it said %.1f s, and took %.1f s", got.GetEtaSeconds(), took)
	wantNear(t, "eta_seconds", got.EtaSeconds, took, 0.1)
	s.wantPass("min_members=3")

	s.produce(300)
	s.await("a backlog", func() bool { return s.shareLag() > 1500 })
	wantFields(t, s.explain(&lagv1.ExplainStallRequest{}), `health: HEALTH_FALLING_BEHIND, more_consumers_help: true, findings: [{cause: CAUSE_UNDER_CAPACITY}]`)

	still := s.withNewTopic("still", 2).sibling("still")
	still.write(700, 300)
	still.shareFrom(stage.Offsets{0: 0, 1: 0})
	jvm.Kill()
	jvm = still.javaSharers(1, "record.ms=10 max.poll.records=20 share.acquire.mode=record_limit")
	s.await("some to be done", func() bool { return still.shareLag() < 900 })
	jvm.Kill()
	printed, partitions := still.printedBy("consumer.group.ShareGroupCommand"), still.lag().GetPartitions()
	wantEqual(t, "rows", len(printed), len(partitions))
	for _, r := range printed {
		i, _ := strconv.Atoi(r["PARTITION"])
		wantEqual(t, "start offset and lag", []string{cell(partitions[i].CommittedOffset), cell(partitions[i].Lag)}, []string{r["START-OFFSET"], r["LAG"]})
	}
}

func TestARecordThatJavaReleasesAgainAndAgainIsNamed(t *testing.T) {
	s := scenarioOnRealKafka(t)
	s.createTopic(1)
	s.write(100)
	s.shareFrom(stage.Offsets{0: 0})
	s.javaSharers(2, "release=5 release.ms=5000")
	s.await("the others to be done", func() bool { return s.shareLag() == 1 })
	got := s.explain(&lagv1.ExplainStallRequest{})
	wantFields(t, got, `findings: [{cause: CAUSE_PARTITION_STUCK}]`)
	wantMention(t, got.GetSummary(), "pinned at 5")
}

func distinctKeys(partition int32, n int) []byte { return fmt.Appendf(nil, "%d-%d", partition, n) }

// counter is a Streams application with two sub-topologies, and so four tasks on two partitions.
func (s *scenario) counter(settings string) string {
	return "kind=streams commit.interval.ms=200 topic=" + s.topic + " application.id=" + s.group + " " + settings
}

func (s *scenario) writeKeyed(count int) {
	s.t.Helper()
	must(s.t, s.stage.Append(s.ctx(), stage.Batch{Topic: s.topic, Count: count, Key: distinctKeys}, stage.Batch{Topic: s.topic, Partition: 1, Count: count, Key: distinctKeys}))
}

// awaitCounted waits until both sub-topologies have committed that many records.
func (s *scenario) awaitCounted(records int64) {
	s.t.Helper()
	repartitioned := *s
	repartitioned.topic = s.group + "-words-repartition"
	s.await("all to be counted", func() bool {
		return repartitioned.commits()[0]+repartitioned.commits()[1] == records && s.backlog() == 0
	})
}

func TestAStreamsApplicationHasItsMembersTasksAndRestoringShown(t *testing.T) {
	s := scenarioOnRealKafka(t)
	s.createTopic(2)
	s.writeKeyed(5_000)
	classic := s.sibling("classic")
	jvm := s.cluster.StartJavaApplications(t, s.counter("group.protocol=streams num.stream.threads=2"), classic.counter("num.stream.threads=5"))
	s.awaitCounted(10_000)
	classic.awaitCounted(10_000)
	s.wantPass("wait=30s&min_members=2")
	s.wantBehind("wait=0s&min_members=3", "2 members")
	s.compareWithStreamsTool()

	classic.await("five threads", func() bool { m := classic.membership(false); return m.state == "Stable" && len(m.members) == 5 })
	whatIf, err := s.api.EstimateCatchUp(s.ctx(), &lagv1.EstimateCatchUpRequest{Group: classic.group, Consumers: new(int32(6))})
	must(t, err)
	wantFields(t, whatIf, `what_if: {idle_consumers: 2}`)
	idle := classic.explain(&lagv1.ExplainStallRequest{}).GetFindings()
	wantMention(t, fmt.Sprint(idle), "CAUSE_IDLE_MEMBERS", "may hold standbys")

	_ = jvm.Stop(s.ctx(), syscall.SIGTERM) // a JVM that is signalled never exits with 0
	s.await("its members to leave", func() bool { return s.lag().GetState() == lagv1.GroupState_GROUP_STATE_EMPTY })
	s.writeKeyed(100)
	wantFields(t, s.explain(&lagv1.ExplainStallRequest{}), `findings: [{cause: CAUSE_NO_MEMBERS}]`)

	s.cluster.StartJavaApplications(t, s.counter("group.protocol=streams restore.ms=3000"))
	var got *lagv1.ExplainStallResponse
	s.await("the broker to show the restoring", func() bool {
		got = s.explain(&lagv1.ExplainStallRequest{Window: durationpb.New(time.Second)})
		return len(got.GetFindings()) > 0 && got.GetFindings()[0].GetCause() == lagv1.Cause_CAUSE_RESTORING_STATE
	})
	if wantMention(t, got.GetSummary(), "words-repartition"); strings.Contains(got.GetFindings()[0].GetAdvice(), "restart") {
		t.Errorf("it advises a restart: %v", got)
	}
}

func (s *scenario) compareWithStreamsTool() {
	s.t.Helper()
	answer := s.lag()
	got, want := map[string]figures{}, map[string]figures{}
	for _, p := range answer.GetPartitions() {
		got[fmt.Sprint(p.GetTopic(), "/", p.GetPartition())] = figures{cell(p.CommittedOffset), cell(p.EndOffset), cell(p.Lag), p.GetMemberId()}
	}
	members, err := s.cluster.Tool(s.ctx(), "streams.StreamsGroupCommand", "--describe", "--members", "--group", s.group)
	must(s.t, err)
	ownerOf := func(topic, partition string) string {
		subtopology := map[bool]string{true: " 0:[", false: " 1:["}[topic == s.topic]
		for line := range strings.Lines(members) {
			_, tasks, _ := strings.Cut(line, subtopology)
			if ids, _, _ := strings.Cut(tasks, "]"); slices.Contains(strings.Split(ids, ","), partition) {
				return strings.Fields(line)[1]
			}
		}
		return blank
	}
	for _, r := range s.printedBy("streams.StreamsGroupCommand", "--verbose") {
		want[r["TOPIC"]+"/"+r["PARTITION"]] = figures{r["CURRENT-OFFSET"], r["LOG-END-OFFSET"], r["OFFSET-LAG"], ownerOf(r["TOPIC"], r["PARTITION"])}
	}
	wantEqual(s.t, "partitions, with the members\n"+members, got, want)
	wantFields(s.t, answer, `protocol: GROUP_PROTOCOL_STREAMS, member_count: 2, warnings: []`)
}

func TestAThrottledConsumerIsAtItsQuotaAndGetsNoWhatIfBeyondIt(t *testing.T) {
	s := scenarioOnRealKafka(t)
	s.createTopic(2)
	value := make([]byte, 1000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(value) // it never fails
	for range 200 {                                // in small batches, as a live producer writes
		must(t, s.stage.Append(s.ctx(), stage.Batch{Topic: s.topic, Count: 5, Value: value}, stage.Batch{Topic: s.topic, Partition: 1, Count: 5, Value: value}))
	}
	s.commit(stage.Offsets{0: 0, 1: 0})
	_, err := s.stage.Admin().AlterClientQuotas(s.ctx(), []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: &s.group}}, Ops: []kadm.AlterClientQuotaOp{{Key: "consumer_byte_rate", Value: 2_000}},
	}})
	must(t, err)
	s.cluster.StartJavaConsumers(t, testkafka.JavaConsumer{Protocol: testkafka.Classic, Group: s.group, ClientID: s.group, Topics: []string{s.topic}, StopOffset: 1 << 30})
	for range 3 {
		before := s.backlog()
		s.await("another fetch", func() bool { return s.backlog() < before })
	}
	diagnosis := s.explain(&lagv1.ExplainStallRequest{})
	diagnosis.Findings = diagnosis.GetFindings()[:min(1, len(diagnosis.GetFindings()))] // its backlog is a burst too
	wantFields(t, diagnosis, `more_consumers_help: false, findings: [{cause: CAUSE_QUOTA_LIMIT}]`)
	got, err := s.api.EstimateCatchUp(s.ctx(), &lagv1.EstimateCatchUpRequest{Group: s.group, Consumers: new(int32(2))})
	must(t, err)
	t.Log(brief(got))
	wantMention(t, got.GetWhatIf().GetSummary(), "consumer_byte_rate of 2,000")
	if with := got.GetWhatIf().EtaSeconds; with != nil && *with < 0.9*got.GetEtaSeconds() {
		t.Errorf("two consumers would take %.0f s, and one %.0f s", *with, got.GetEtaSeconds())
	}
}
