package e2e

// States in which the latest commits alone would let the gate pass.

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/internal/testkafka"
)

// stuckOnASecondTopic has read all of the scenario's topic, and returns another with 151 records and that commit.
func (s *scenario) stuckOnASecondTopic(commit int64) *scenario {
	s.write(10)
	s.commit(stage.Offsets{0: 10})
	stuck := s.withNewTopic("stuck", 1)
	stuck.write(151)
	stuck.commit(stage.Offsets{0: commit})
	return stuck
}

func TestANegativeCommitKeepsItsTopicInScope(t *testing.T) {
	t.Parallel()
	for name, commit := range map[string]int64{"earliest": -2, "latest": -1} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, 1)
			stuck := s.stuckOnASecondTopic(commit)
			settings := filepath.Join(t.TempDir(), "lagquery.yaml")
			must(t, os.WriteFile(settings, fmt.Appendf(nil, "metrics: {groups: [%s]}", s.group), 0o600))
			s.api = ownServerWith(t, s.cluster.Brokers, patientWithKafka, "--config="+settings)
			wantFields(t, s.wantBehind("wait=0s", "no commit on "+stuck.topic, "151"), `topics: [%q, %q]`, s.topic, stuck.topic)
			s.wantBehind("wait=0s&max_pending=150")

			const want = `complete: false, total_lag: null, total_pending: 151,
				partitions: [{lag: 0}, {status: PARTITION_STATUS_NO_COMMIT, committed_offset: null, pending: 151}]`
			wantFields(t, s.lag(), want)
			listed, err := s.api.ListGroups(s.ctx(), &lagv1.ListGroupsRequest{
				Names: []string{s.group}, Topic: stuck.topic, IncludeInactive: true, IncludePartitions: true,
			})
			must(t, err)
			wantFields(t, listed, `groups: [{`+want+`}]`)
			_, scrape := s.api.get(t, "/metrics")
			for _, series := range []string{`lagquery_group_complete\{.*\} 0\n`, `lagquery_topic_pending_records\{.*-stuck"\} 151\n`} {
				if !regexp.MustCompile(series).Match(scrape) {
					t.Errorf("no series matches %s", series)
				}
			}
		})
	}
}

// onOwnServer moves the scenario to a process that has seen nothing, and whose requests can be counted.
func (s *scenario) onOwnServer() { s.api = ownServerWith(s.t, s.cluster.Brokers, patientWithKafka) }

// duringAGate makes a change once a waiting gate has looked at the group, and returns its answer.
func (s *scenario) duringAGate(request *lagv1.CheckCaughtUpRequest, change func()) *lagv1.CheckCaughtUpResponse {
	s.t.Helper()
	s.onOwnServer()
	request.Group, request.Wait = s.group, durationpb.New(8*time.Second)
	var answer *lagv1.CheckCaughtUpResponse
	ctx, done := s.ctx(), make(chan error, 1)
	s.workloads.Go(func() {
		var err error
		answer, err = s.api.CheckCaughtUp(ctx, request)
		done <- err
	})
	secondLook := regexp.MustCompile(`kafka_requests_total\{.*"OffsetFetch".*\} ([2-9]|\d\d)`)
	s.await("the gate's second look", func() bool {
		_, metrics := s.api.get(s.t, "/metrics")
		return secondLook.Match(metrics)
	})
	change()
	must(s.t, <-done)
	return answer
}

func TestTheGateKeepsATopicWhoseCommitsAreDeletedAndNamesThoseItJudged(t *testing.T) {
	s := newScenario(t, 1)
	stuck := s.stuckOnASecondTopic(0)
	during := s.duringAGate(&lagv1.CheckCaughtUpRequest{}, func() {
		deleted, err := s.stage.Admin().DeleteOffsets(s.ctx(), s.group, kadm.TopicsSet{stuck.topic: {0: {}}})
		must(t, err)
		must(t, deleted.Error())
	})
	wantFields(t, during, `verdict: VERDICT_BEHIND, topics: [%q, %q], blocking: [{status: PARTITION_STATUS_NO_COMMIT}]`, s.topic, stuck.topic)
	after := s.wantVerdict("wait=0s", lagv1.Verdict_VERDICT_CAUGHT_UP, "on topic "+s.topic+".")
	wantFields(t, after, `topics: [%q]`, s.topic)
}

func TestTheGateDoesNotPassRecordsThatWentWithTheirTopic(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ recreated, allowed bool }{"deleted": {}, "recreated": {recreated: true}, "allowed": {allowed: true}} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, 1)
			stuck := s.stuckOnASecondTopic(0)
			got := s.duringAGate(&lagv1.CheckCaughtUpRequest{AllowExpired: c.allowed}, func() {
				_, err := s.stage.Admin().DeleteTopic(s.ctx(), stuck.topic)
				if must(t, err); c.recreated {
					stuck.createTopic(1)
				}
			})
			wantFields(t, got, `caught_up: %t`, c.allowed)
			s.wantWarning(got.GetWarnings(), "TOPIC_DELETED", "151 records", stuck.topic+"/0")
		})
	}
}

func TestAnExpiredLastMarkerIsForgivenBySlack(t *testing.T) {
	s := newScenario(t, 1)
	producer, err := s.stage.NewTransactor(s.group)
	must(t, err)
	defer producer.Close()
	must(t, producer.Append(s.ctx(), stage.Batch{Topic: s.topic, Count: 5}))
	must(t, producer.End(s.ctx(), kgo.TryCommit))
	s.await("the marker", func() bool { return s.ends()[0] == 6 })
	s.commit(stage.Offsets{0: 5})
	must(t, s.stage.DeleteRecords(s.ctx(), s.topic, stage.Offsets{0: 6}))

	got := s.lag()
	wantFields(t, got, `partitions: [{status: PARTITION_STATUS_EXPIRED, expired: 1, pending: 0}]`)
	wantMention(t, got.GetPartitions()[0].GetDetail(), "transaction marker")
	wantMention(t, got.GetSummary(), "transaction marker")
	s.wantBehind("wait=0s", "transaction marker", "partition_slack=1")
	s.wantPass("wait=0s&partition_slack=1")
}

// withCommitLog returns a scenario whose commit puts a record in __consumer_offsets, as kfake does not by itself.
func withCommitLog(t *testing.T) (s *scenario, commit func(offset int64)) {
	if sharedCluster.Fake == nil {
		s = newScenario(t, 1)
		return s, func(offset int64) { s.commit(stage.Offsets{0: offset}) }
	}
	t.Parallel()
	cluster, err := testkafka.StartFake()
	must(t, err)
	t.Cleanup(cluster.Close)
	s = scenarioOn(t, cluster, nil)
	s.createTopic(1)
	log, err := s.stage.CreateCommitLog(s.ctx(), cluster.Fake, 1, s.group)
	must(t, err)
	return s, func(offset int64) {
		s.commit(stage.Offsets{0: offset})
		must(t, log.Write(s.ctx(), stage.CommitEntry(time.Now(), s.group, stage.Position{Topic: s.topic, Offset: offset})))
	}
}

// takeTurns has two writers commit in turn, each once a second, and ends on the one at the end of the log.
func takeTurns(commit func(int64), end int64) {
	ticks := time.Tick(time.Second / 2)
	for _, offset := range []int64{end, 10, end, 20, end, 30, end} {
		<-ticks
		commit(offset)
	}
}

func TestAProcessThatHasSeenNothingFindsConflictingCommitsInTheCommitLog(t *testing.T) {
	s, commit := withCommitLog(t)
	s.onOwnServer()
	s.write(5_000)
	takeTurns(commit, 5_000)
	wantFields(t, s.wantUnknown("wait=0s", "jumping back", s.topic+"/0"), `eta_seconds: null, blocking: [{lag: 0}]`)
	s.wantUnknown("wait=0s&max_pending=10", "jumping back")
	s.wantPass("wait=20s") // the writer that trails has stopped
}

func TestOneResetInTheCommitLogDoesNotShutTheGate(t *testing.T) {
	s, commit := withCommitLog(t)
	s.onOwnServer()
	s.write(5_000)
	for _, offset := range []int64{5_000, 0, 2_500, 5_000} {
		commit(offset)
	}
	s.wantPass("wait=0s")
}

func TestTheGateRemembersConflictingCommitsThatEarlierCallsSaw(t *testing.T) {
	s := newScenario(t, 1)
	s.write(5_000)
	takeTurns(func(offset int64) {
		s.commit(stage.Offsets{0: offset})
		s.lag()
	}, 5_000)
	s.wantUnknown("wait=0s", "jumping back")
}
