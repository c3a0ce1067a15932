package e2e

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
)

// wantVerdict asks the gate over HTTP, as a pipeline does.
func (s *scenario) wantVerdict(query string, verdict lagv1.Verdict, mentions ...string) *lagv1.CheckCaughtUpResponse {
	s.t.Helper()
	statusCode, body := s.api.get(s.t, "/v1/groups/"+s.group+"/gate?"+query)
	answer, passes, wantStatus := &lagv1.CheckCaughtUpResponse{}, verdict == lagv1.Verdict_VERDICT_CAUGHT_UP, http.StatusPreconditionFailed
	if passes {
		wantStatus = http.StatusOK
	}
	if err := protojson.Unmarshal(body, answer); err != nil || statusCode != wantStatus || answer.GetVerdict() != verdict || answer.GetCaughtUp() != passes {
		s.t.Errorf("gate?%s gave %d %s, want %d and %v", query, statusCode, body, wantStatus, verdict)
	}
	wantMention(s.t, answer.GetSummary(), mentions...)
	return answer
}

func (s *scenario) wantPass(query string) *lagv1.CheckCaughtUpResponse {
	s.t.Helper()
	return s.wantVerdict(query, lagv1.Verdict_VERDICT_CAUGHT_UP)
}

func (s *scenario) wantBehind(query string, mentions ...string) *lagv1.CheckCaughtUpResponse {
	s.t.Helper()
	return s.wantVerdict(query, lagv1.Verdict_VERDICT_BEHIND, mentions...)
}

func (s *scenario) wantUnknown(query string, mentions ...string) *lagv1.CheckCaughtUpResponse {
	s.t.Helper()
	return s.wantVerdict(query, lagv1.Verdict_VERDICT_UNKNOWN, mentions...)
}

// startGate asks over gRPC, and returns a function that waits for the answer.
func (s *scenario) startGate(wait *durationpb.Duration) func() *lagv1.CheckCaughtUpResponse {
	var answer *lagv1.CheckCaughtUpResponse
	ctx, done := s.ctx(), make(chan error, 1)
	s.workloads.Go(func() {
		var err error
		answer, err = s.api.CheckCaughtUp(ctx, &lagv1.CheckCaughtUpRequest{Group: s.group, Wait: wait})
		done <- err
	})
	return func() *lagv1.CheckCaughtUpResponse {
		s.t.Helper()
		must(s.t, <-done)
		return answer
	}
}

// unlessEnded drops the error with which a loop stops at the end of its test.
func unlessEnded(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func TestTheGatePassesAConsumerThatKeepsUpWhateverTheTimestamps(t *testing.T) {
	t.Parallel()
	for name, stamp := range map[string]time.Time{"current": {}, "last year's": ago(365 * day)} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, 1)
			s.background(func(ctx context.Context) (err error) {
				for ticks := time.Tick(50 * time.Millisecond); err == nil; <-ticks {
					err = s.stage.Append(ctx, stage.Batch{Topic: s.topic, Count: 5, Timestamp: stamp})
				}
				return unlessEnded(ctx, err)
			})
			s.join(1, stage.Consumer{Capacity: 10_000, CommitEvery: 5 * time.Second})
			s.awaitCommits()
			s.await("lag to build up", func() bool { return s.backlog() >= 50 })
			wantFields(t, s.wantPass(""), `eta_seconds: 0, blocking: []`)
		})
	}
}

func TestTheGateHoldsABacklogAndListsTheWorstFirst(t *testing.T) {
	s := stoppedGroupBehindOnThreePartitions(t)
	wantFields(t, s.wantBehind("wait=0.5s", "5,800", "longer wait"),
		`total_pending: 5800, eta_seconds: null, blocking: [{partition: 1}, {partition: 0}, {partition: 2}]`)
	s.wantBehind("wait=0s&partition_slack=5499")
	s.wantPass("wait=0s&partition_slack=5500")
	s.wantBehind("wait=0s&max_pending=5799", "max_pending")
	s.wantPass("wait=0s&max_pending=5800")
	s.wantBehind("wait=0s&max_pending=5800&max_time_lag=0s", "max_time_lag")

	statusCode, _ := s.api.get(t, "/v1/gate?wait=0s&soft=true&group="+s.group)
	wantEqual(t, "status of a soft no", statusCode, http.StatusOK)
}

func TestTheGateHoldsRecordsWithNoCommit(t *testing.T) {
	s := newScenario(t, 2)
	s.write(3_083, 40)
	s.commit(stage.Offsets{1: 40})
	s.wantBehind("wait=0s", "no commit", "3,083", "allow_uncommitted")
	s.wantBehind("wait=0s&max_pending=0")
	s.wantPass("wait=0s&allow_uncommitted=true")

	untouched := s.withNewTopic("untouched", 1)
	untouched.write(1)
	s.wantBehind("wait=0s&allow_uncommitted=true&topics="+untouched.topic, "no commit")
}

func TestTheGateCannotTellWithACommitBeyondTheEnd(t *testing.T) {
	s := newScenario(t, 1)
	s.write(1_611)
	s.commit(stage.Offsets{0: 2_020})
	for _, terms := range []string{"", "&max_pending=1000000", "&max_time_lag=86400s", "&partition_slack=1000000"} {
		wantFields(t, s.wantUnknown("wait=0s"+terms, s.topic+"/0"), `total_pending: null, blocking: [{status: PARTITION_STATUS_BEYOND_END}]`)
	}
}

func TestTheGateHoldsExpiredRecordsUnlessAllowed(t *testing.T) {
	s := newScenario(t, 1)
	s.write(1_000)
	s.commit(stage.Offsets{0: 100})
	must(t, s.stage.DeleteRecords(s.ctx(), s.topic, stage.Offsets{0: 600}))
	s.wantBehind("wait=0s&max_pending=400", "500", "allow_expired")
	s.wantBehind("wait=0s&allow_expired=true", "400")
	s.wantPass("wait=0s&max_pending=400&allow_expired=true")
}

func TestTheGateCannotTellOnAnEmptyScope(t *testing.T) {
	s := newScenario(t, 1)
	s.commit(stage.Offsets{0: 0})
	s.wantUnknown("wait=0s&exclude_topics="+s.topic, "scope")
}

func TestTheGateCanRequireMembers(t *testing.T) {
	s := newScenario(t, 1)
	s.write(10)
	s.commit(stage.Offsets{0: 10})
	s.wantPass("")
	s.wantBehind("wait=0s&min_members=1", "min_members")

	s.join(2, stage.Consumer{Capacity: 100})
	s.wantPass("min_members=1")
	s.wantBehind("wait=0s&min_members=2", "1 member") // the other is idle
}

// It keeps a core busy, so it runs before the scenarios that measure rates.
func TestTheGateNeverMissesTheCallersLastWrite(t *testing.T) {
	s := scenarioOn(t, sharedCluster, sharedServer)
	s.createTopic(1)
	s.commit(stage.Offsets{0: 0})
	for range 4 {
		s.background(func(ctx context.Context) (err error) {
			for err == nil {
				_, err = s.api.CheckCaughtUp(ctx, &lagv1.CheckCaughtUpRequest{Group: s.group, Wait: durationpb.New(0)})
			}
			return unlessEnded(ctx, err)
		})
	}
	for end := int64(1); end <= 200 && !t.Failed(); end++ {
		s.write(1)
		s.wantBehind([]string{"wait=0s", "wait=0s&max_pending=0"}[end%2])
		s.commit(stage.Offsets{0: end})
		s.wantPass("wait=0s")
	}
}

func TestTheGatePassesOnTheCommitThatEndsABacklog(t *testing.T) {
	s := newScenario(t, 1)
	s.write(1_000)
	s.commit(stage.Offsets{0: 0})
	answer := s.startGate(durationpb.New(time.Minute))
	for _, commit := range []int64{400, 999} {
		s.commit(stage.Offsets{0: commit})
		s.wantBehind("wait=0.6s")
	}
	before := time.Now()
	s.commit(stage.Offsets{0: 1_000})
	after, got := time.Now(), answer()
	wantFields(t, got, `caught_up: true, total_pending: 0`)
	// observed_at is when the deciding read began, which may be just before the commit landed.
	if looked := got.GetObservedAt().AsTime(); looked.Before(before.Add(-500*time.Millisecond)) || looked.After(after.Add(time.Second)) {
		t.Errorf("the gate passed on a read begun %v after the last commit", looked.Sub(after))
	}
}

func TestTheGateWaitsForAGroupToAppear(t *testing.T) {
	s := newScenario(t, 2)
	s.write(50, 50)
	answer := s.startGate(durationpb.New(time.Minute))
	s.wantUnknown("wait=0.6s", "does not exist")
	s.join(1, stage.Consumer{Capacity: 200, CommitEvery: 200 * time.Millisecond})
	wantFields(t, answer(), `caught_up: true, total_pending: 0`)
}

func TestTheGateRefusesLimitsThatItCannotHonour(t *testing.T) {
	s := newScenario(t, 1)
	s.commit(stage.Offsets{0: 0})
	for query, field := range map[string]string{
		"maxpending=5": "maxpending", "max_lag=5": "max_lag", "max_pending=-1": "max_pending", "max_pending=few": "max_pending",
		"max_pending=": "max_pending", "max_pending=1.5": "max_pending", "max_pending=1&max_pending=9": "max_pending",
		"max_time_lag=-5s": "max_time_lag", "max_time_lag=5": "max_time_lag", "max_time_lag=": "max_time_lag",
		"min_members=-1": "min_members", "partition_slack=-1": "partition_slack", "wait=-1s": "wait", "wait=901s": "wait",
		"soft=true&max_pending=-1": "max_pending",
	} {
		t.Run(query, func(t *testing.T) {
			wantError(t, s.api.getError(t, "/v1/groups/"+s.group+"/gate?"+query, http.StatusBadRequest), codes.InvalidArgument, "", field)
		})
	}
}

func TestAMaxPendingOfZeroIsALimit(t *testing.T) {
	s := newScenario(t, 1)
	s.write(1)
	s.commit(stage.Offsets{0: 0})
	// The default rule would pass this, so only a limit that is honoured holds it.
	got := s.wantBehind("wait=0s&partition_slack=1&max_pending=0", "max_pending is 0")
	s.wantWarning(got.GetWarnings(), "PARAMETER_IGNORED", "partition_slack")
}

// Apache Kafka names the topics that a pattern matched. kfake gives only their ids.
func TestTheGateCountsATopicThatOnlyAPatternBringsIn(t *testing.T) {
	s := newUndisturbedScenario(t, 1)
	s.withNewTopic("b", 1).write(5_000)
	s.commit(stage.Offsets{0: 0})
	s.newClient(kgo.ConsumerGroup(s.group), kgo.ConsumeRegex(), kgo.ConsumeTopics("^"+s.topic+"(-b)?$"),
		kgo.DisableAutoCommit(), kgo.Balancers(kgo.RangeBalancer()), kgo.ServerSideBalancer())
	s.await("the member to have its partitions", func() bool {
		got := s.lag()
		return got.GetState() == lagv1.GroupState_GROUP_STATE_STABLE && len(got.GetMembers()) == 1 && got.GetMembers()[0].GetPartitionCount() > 0
	})
	wantFields(t, s.lag(), `complete: false, total_lag: null`)
	for _, terms := range []string{"", "&exclude_topics=unrelated"} {
		statusCode, _ := s.api.get(t, "/v1/gate?wait=0s&group="+s.group+terms)
		wantEqual(t, "status"+terms, statusCode, http.StatusPreconditionFailed)
	}
	s.wantPass("wait=0s&topics=" + s.topic)
	s.wantPass("wait=0s&exclude_topics=" + s.topic + "-b")
}
