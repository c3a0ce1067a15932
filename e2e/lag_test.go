package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
)

func stoppedGroupBehindOnThreePartitions(t *testing.T) *scenario {
	t.Helper()
	s := newScenario(t, 3)
	s.write(10_000, 10_000, 10_000)
	s.commit(stage.Offsets{0: 9_800, 1: 4_500, 2: 9_900})
	return s
}

func TestLagIsEndMinusCommit(t *testing.T) {
	s := stoppedGroupBehindOnThreePartitions(t)
	got := s.lag()
	wantFields(t, got, `
		cluster: default, group: %q, state: GROUP_STATE_EMPTY, member_count: 0, members: [],
		complete: true, total_lag: 5800, known_lag: 5800, total_pending: 5800, min_lag: 100, max_lag: 5500,
		topics: [{topic: %q, lag: 5800, pending: 5800, subscribed: null}],
		partitions: [
			{partition: 0, committed_offset: 9800, end_offset: 10000, lag: 200, pending: 200, status: PARTITION_STATUS_OK},
			{partition: 1, committed_offset: 4500, end_offset: 10000, lag: 5500, pending: 5500, status: PARTITION_STATUS_OK,
				start_offset: 0, last_stable_offset: 10000, expired: 0, blocked: 0, member_id: ""},
			{partition: 2, committed_offset: 9900, end_offset: 10000, lag: 100, pending: 100, status: PARTITION_STATUS_OK}]`,
		s.group, s.topic)
	wantMention(t, got.GetSummary(), s.group, "5,800")
}

func TestLimitListsTheWorstPartitionsAndTotalsCoverAll(t *testing.T) {
	s := stoppedGroupBehindOnThreePartitions(t)
	wantFields(t, s.lagFor(&lagv1.GetGroupLagRequest{Limit: 2}),
		`total_lag: 5800, min_lag: 100, partitions: [{partition: 1}, {partition: 0}]`)
}

func TestJSONQuotesOffsetsAndWritesZerosButNotUnknowns(t *testing.T) {
	s := newScenario(t, 2)
	s.write(5, 5)
	s.commit(stage.Offsets{0: 5})
	statusCode, body := s.api.get(t, "/v1/groups/"+s.group+"/lag")
	wantEqual(t, "status", statusCode, http.StatusOK)
	var got map[string]any
	must(t, json.Unmarshal(body, &got))
	wantEqual(t, "knownLag", got["knownLag"], any("0"))
	wantEqual(t, "complete", got["complete"], any(false))
	wantEqual(t, "totalLag", got["totalLag"], nil)
}

func TestRecordsPolledButNotCommittedStillCount(t *testing.T) {
	s := stoppedGroupBehindOnThreePartitions(t)
	consumer := s.newClient(kgo.ConsumerGroup(s.group), kgo.ConsumeTopics(s.topic), kgo.DisableAutoCommit())
	for position, ctx := int64(0), s.ctx(); position < 5_000; {
		fetches := consumer.PollRecords(ctx, 1)
		must(t, fetches.Err())
		if record := fetches.Records()[0]; record.Partition == 1 {
			position = record.Offset + 1
		}
	}
	wantFields(t, s.lag(), `state: GROUP_STATE_STABLE, total_lag: 5800, partitions: [{lag: 200}, {lag: 5500}, {lag: 100}]`)
}

// It keeps a core busy, so it runs before the scenarios that measure rates.
func TestLagIsNeverNegativeWhileBothSidesRunFast(t *testing.T) {
	s := scenarioOn(t, sharedCluster, sharedServer)
	s.createTopic(1)
	s.write(1)
	s.commit(stage.Offsets{0: 1})
	// Each write is committed at once: an end read before its commit would often be the lower.
	s.background(func(ctx context.Context) (err error) {
		for end := int64(2); err == nil; end++ {
			if err = s.stage.Append(ctx, stage.Batch{Topic: s.topic, Count: 1}); err == nil {
				err = s.stage.Commit(ctx, s.group, s.topic, stage.Offsets{0: end})
			}
		}
		if ctx.Err() != nil {
			return nil
		}
		return err
	})
	s.awaitCommits()

	commitsSeen := map[int64]bool{}
	for range 1_000 {
		got := s.lag()
		wantFields(t, got, `complete: true, partitions: [{status: PARTITION_STATUS_OK}]`)
		if t.Failed() || got.GetMinLag() < 0 {
			t.Fatalf("lag must be known and not negative: %s", brief(got))
		}
		commitsSeen[got.GetPartitions()[0].GetCommittedOffset()] = true
	}
	if len(commitsSeen) < 50 {
		t.Errorf("only %d different commits were seen, so the calls hardly raced with them", len(commitsSeen))
	}
}

func TestRecordsWithNoCommitHaveUnknownLag(t *testing.T) {
	s := newScenario(t, 2)
	s.write(3_083, 40)
	s.commit(stage.Offsets{1: 40})
	got := s.lag()
	wantFields(t, got, `
		complete: false, total_lag: null, known_lag: 0, total_pending: 3083, topics: [{lag: null, pending: 3083}],
		partitions: [
			{status: PARTITION_STATUS_NO_COMMIT, committed_offset: null, end_offset: 3083, lag: null, pending: 3083},
			{status: PARTITION_STATUS_OK, lag: 0, pending: 0}]`)
	wantMention(t, strings.ToLower(got.GetSummary()), "at least")
}

func TestAnEmptyPartitionNeedsNoCommit(t *testing.T) {
	s := newScenario(t, 2)
	s.write(40)
	s.commit(stage.Offsets{0: 30})
	wantFields(t, s.lag(), `complete: true, total_lag: 10, partitions: [{lag: 10}, {committed_offset: null, lag: 0, pending: 0}]`)
}

func TestACommitBeyondTheEndHasUnknownLag(t *testing.T) {
	s := newScenario(t, 1)
	s.write(1_611)
	s.commit(stage.Offsets{0: 2_020})
	wantFields(t, s.lag(), `
		complete: false, total_lag: null, total_pending: null, min_lag: null, max_lag: null,
		partitions: [{status: PARTITION_STATUS_BEYOND_END, committed_offset: 2020, end_offset: 1611, lag: null, pending: null}]`)
}

func TestAHugeCommitSpoilsOnlyItsOwnPartition(t *testing.T) {
	s := newScenario(t, 2)
	s.write(10, 10)
	s.commit(stage.Offsets{0: math.MaxInt64 - 1, 1: 5})
	wantFields(t, s.lag(), `total_lag: null, known_lag: 5, partitions: [{status: PARTITION_STATUS_BEYOND_END}, {lag: 5}]`)
}

func TestDeletedRecordsAreLagButNotPending(t *testing.T) {
	s := newScenario(t, 1)
	s.write(1_000)
	s.commit(stage.Offsets{0: 100})
	must(t, s.stage.DeleteRecords(s.ctx(), s.topic, stage.Offsets{0: 600}))
	wantFields(t, s.lag(), `
		total_lag: 900, total_pending: 400,
		partitions: [{status: PARTITION_STATUS_EXPIRED, start_offset: 600, lag: 900, expired: 500, pending: 400}]`)
}

func TestAnOpenTransactionBlocksItsOffsets(t *testing.T) {
	s := newScenario(t, 1)
	s.commit(stage.Offsets{0: 0})
	producer := s.newClient(kgo.TransactionalID(s.group), kgo.TransactionTimeout(5*time.Minute))
	must(t, producer.BeginTransaction())
	must(t, producer.ProduceSync(s.ctx(), &kgo.Record{Topic: s.topic}).FirstErr())
	wantFields(t, s.lag(), `partitions: [{last_stable_offset: 0, end_offset: 1, lag: 1, pending: 1, blocked: 1}]`)
}

func TestAPartitionAddedSinceTheLastCallIsCounted(t *testing.T) {
	s := newScenario(t, 1)
	s.write(10)
	s.commit(stage.Offsets{0: 10})
	wantFields(t, s.lag(), `complete: true, total_lag: 0`)

	added, err := s.stage.Admin().CreatePartitions(s.ctx(), 1, s.topic)
	must(t, errors.Join(err, added.Error()))
	s.await("the new partition", func() bool {
		ends, err := s.stage.Ends(s.ctx(), s.topic)
		return err == nil && len(ends) == 2
	})
	writer := s.newClient(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	must(t, writer.ProduceSync(s.ctx(), &kgo.Record{Topic: s.topic, Partition: 1}).FirstErr())
	wantFields(t, s.lag(), `complete: false, partitions: [{lag: 0}, {status: PARTITION_STATUS_NO_COMMIT, pending: 1}]`)
}
