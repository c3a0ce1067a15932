package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protojson"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/authz"
	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/kafkaclient"
	"github.com/lagquery/lagquery/service"
	"github.com/lagquery/lagquery/service/lag"
)

// resettable is a group that only commits, on two topics, behind a server that knows callersFile.
// Records were written an hour before the cut and an hour after it.
//
//	      start  first after the cut  end  commit
//	a/0   4      10                   20   12
//	a/1   0      none                 10   3
//	a/2   0      0                    10   none
//	b/0   0      5                    9    7
//	b/1   0      none                 0    none
type resettable struct {
	*scenario
	b      *scenario
	cut    time.Time
	config string
}

// positions are the commits on a and on b.
type positions [2]stage.Offsets

var beforeReset = positions{{0: 12, 1: 3}, {0: 7}}

func newResettable(t *testing.T) resettable {
	t.Helper()
	return resettableOf(newScenario(t, 3))
}

// resettableOf needs a topic of three partitions.
func resettableOf(s *scenario) resettable {
	t := s.t
	t.Helper()
	r := resettable{scenario: s, config: s.guard(), b: s.withNewTopic("b", 2), cut: ago(2 * time.Hour)}
	early, late := r.cut.Add(-time.Hour), r.cut.Add(time.Hour)
	must(t, s.stage.Append(s.ctx(),
		stage.Batch{Topic: s.topic, Count: 10, Timestamp: early}, stage.Batch{Topic: s.topic, Count: 10, Timestamp: late},
		stage.Batch{Topic: s.topic, Partition: 1, Count: 10, Timestamp: early},
		stage.Batch{Topic: s.topic, Partition: 2, Count: 10, Timestamp: late},
		stage.Batch{Topic: r.b.topic, Count: 5, Timestamp: early}, stage.Batch{Topic: r.b.topic, Count: 4, Timestamp: late}))
	must(t, s.stage.DeleteRecords(s.ctx(), s.topic, stage.Offsets{0: 4}))
	return r.forGroup(s.group)
}

// forGroup gives a group the commits above.
func (r resettable) forGroup(group string) resettable {
	r.scenario, r.b = r.withGroup(group), r.b.withGroup(group)
	r.commit(beforeReset[0])
	r.b.commit(beforeReset[1])
	return r
}

func (r resettable) wantAt(want positions) {
	r.t.Helper()
	wantEqual(r.t, "commits of "+r.group, positions{r.commits(), r.b.commits()}, want)
}

func (r resettable) request(fields string, args ...any) *lagv1.ResetOffsetsRequest {
	r.t.Helper()
	request := &lagv1.ResetOffsetsRequest{}
	must(r.t, protojson.Unmarshal(fmt.Appendf(nil, "{"+fields+"}", args...), request))
	request.Group = r.group
	return request
}

func (r resettable) resetAs(token string, request *lagv1.ResetOffsetsRequest) (*lagv1.ResetOffsetsResponse, error) {
	return lagv1.NewOffsetServiceClient(r.api.conn).ResetOffsets(r.as(token), request)
}

func (r resettable) reset(request *lagv1.ResetOffsetsRequest) *lagv1.ResetOffsetsResponse {
	r.t.Helper()
	answer, err := r.resetAs("insider", request)
	must(r.t, err)
	return answer
}

const (
	everythingToTheEnd = `"target": "RESET_TARGET_LATEST", "allTopics": true`
	executed           = `, "execute": true`
	forced             = executed + `, "force": true`
)

func TestEachResetTargetMovesOnlyThePartitionsNamed(t *testing.T) {
	base := newResettable(t)
	one, all := fmt.Sprintf(`, "topics": [%q]`, base.topic), `, "allTopics": true`
	earliest, latest := `"target": "RESET_TARGET_EARLIEST"`, `"target": "RESET_TARGET_LATEST"`
	byTime := fmt.Sprintf(`"target": "RESET_TARGET_TIME", "time": %q`, base.cut.In(time.FixedZone("", 5*3600)).Format(time.RFC3339))
	given := fmt.Sprintf(`"target": "RESET_TARGET_OFFSETS", "offsets": [{"topic": %q, "offset": 0}, {"topic": %q, "offset": 99}]`, base.topic, base.b.topic)
	for name, tc := range map[string]struct {
		fields string
		want   positions
	}{
		"earliest-one": {earliest + one, positions{{0: 4, 1: 0, 2: 0}, {0: 7}}},
		"earliest-all": {earliest + all, positions{{0: 4, 1: 0}, {0: 0}}},
		"latest-one":   {latest + one, positions{{0: 20, 1: 10, 2: 10}, {0: 7}}},
		"latest-all":   {latest + all, positions{{0: 20, 1: 10}, {0: 9}}},
		"time-one":     {byTime + one, positions{{0: 10, 1: 10, 2: 0}, {0: 7}}},
		"time-all":     {byTime + all, positions{{0: 10, 1: 10}, {0: 5}}},
		"offsets":      {given, positions{{0: 4, 1: 3}, {0: 9}}},
	} {
		r := base.forGroup(base.group + "-" + name)
		wantFields(t, r.reset(r.request("%s", tc.fields+forced)), `executed: true`)
		r.wantAt(tc.want)
	}
}

func TestADryRunSaysWhatWouldBeSkippedOrReplayed(t *testing.T) {
	r := newResettable(t)
	got := r.reset(r.request(`"target": "RESET_TARGET_TIME", "time": %q, "topics": [%q]`, r.cut.Format(time.RFC3339), r.topic))
	wantFields(t, got, `executed: false, cluster: north, changes: [
		{partition: 0, previous_offset: 12, new_offset: 10, skipped: 0, replayed: 2},
		{partition: 1, previous_offset: 3, new_offset: 10, skipped: 7, replayed: 0},
		{partition: 2, previous_offset: null, new_offset: 0, skipped: null, replayed: null}]`)
	wantMention(t, got.GetSummary(), "Dry run", "skipping 7 offsets and replaying 2", "no earlier commit", "force")
	r.wantAt(beforeReset)

	r.commit(stage.Offsets{0: 1})
	got = r.reset(r.request(everythingToTheEnd))
	wantFields(t, got, `changes: [{previous_offset: 1, skipped: 16}, {skipped: 7}, {skipped: 2}]`)
	wantMention(t, got.GetSummary(), "earlier commit lies outside the log on "+r.topic+"/0")
}

func TestARefusedResetChangesNothing(t *testing.T) {
	r := newResettable(t)
	byOffsets := func(entries string) string {
		return `"target": "RESET_TARGET_OFFSETS", "offsets": [` + fmt.Sprintf(entries, r.topic) + `]` + forced
	}
	for _, tc := range []struct {
		token, fields string
		code          codes.Code
		mention       string
	}{
		{"reader", everythingToTheEnd + forced, codes.PermissionDenied, "admin"},
		{"other-group", everythingToTheEnd + forced, codes.PermissionDenied, "may not"},
		{"insider", everythingToTheEnd + forced + `, "cluster": "south"`, codes.FailedPrecondition, "allow_reset"},
		{"insider", everythingToTheEnd + executed, codes.FailedPrecondition, "force"},
		{"insider", `"target": "RESET_TARGET_LATEST"` + forced, codes.InvalidArgument, "all_topics"},
		{"insider", `"allTopics": true` + forced, codes.InvalidArgument, "target"},
		{"insider", `"target": 9, "allTopics": true` + forced, codes.InvalidArgument, "target"},
		{"insider", `"target": "RESET_TARGET_TIME", "allTopics": true` + forced, codes.InvalidArgument, "time"},
		{"insider", everythingToTheEnd + forced + `, "time": "2026-01-01T00:00:00Z"`, codes.InvalidArgument, "time"},
		{"insider", everythingToTheEnd + forced + `, "topics": ["t"]`, codes.InvalidArgument, "contradicts"},
		{"insider", `"target": "RESET_TARGET_LATEST", "topics": ["never-made"]` + forced, codes.NotFound, "never-made"},
		{"insider", byOffsets(`{"topic": %q, "offset": 5}, {"topic": %[1]q, "partition": 1}`), codes.InvalidArgument, "no offset"},
		{"insider", byOffsets(`{"topic": %q, "offset": -1}`), codes.InvalidArgument, "negative"},
		{"insider", byOffsets(`{"topic": %q, "offset": 5}, {"topic": %[1]q, "offset": 6}`), codes.InvalidArgument, "twice"},
		{"insider", byOffsets(`{"topic": %q, "offset": 5}, {"topic": %[1]q, "partition": 3, "offset": 6}`), codes.InvalidArgument, "does not exist"},
	} {
		_, err := r.resetAs(tc.token, r.request("%s", tc.fields))
		wantError(t, err, tc.code, "", tc.mention)
	}
	r.wantAt(beforeReset)
}

func withEachProtocol(t *testing.T, test func(resettable, stage.Consumer)) {
	t.Parallel()
	for name, kip848 := range map[string]bool{"classic": false, "KIP-848": true} {
		t.Run(name, func(t *testing.T) { test(newResettable(t), stage.Consumer{Capacity: 1, KIP848: kip848}) })
	}
}

func TestAGroupCanBeResetOnlyOnceItsMembersHaveLeft(t *testing.T) {
	withEachProtocol(t, func(r resettable, consumer stage.Consumer) {
		leave := r.join(1, consumer)
		_, err := r.resetAs("insider", r.request(everythingToTheEnd+forced))
		wantError(r.t, err, codes.FailedPrecondition, "GROUP_ACTIVE", "stop its consumers")
		r.wantAt(beforeReset)

		leave()
		r.await("the member to leave", func() bool { return r.membership(consumer.KIP848).state == "Empty" })
		wantFields(r.t, r.reset(r.request(everythingToTheEnd+executed)), `executed: true`)
		r.wantAt(positions{{0: 20, 1: 10}, {0: 9}})
	})
}

// interrupted lets something happen between a reset's checks and its commit.
type interrupted struct {
	service.Kafka
	beforeCommit func()
}

func (k interrupted) Commit(ctx context.Context, group string, offsets map[lag.TopicPartition]int64) map[lag.TopicPartition]error {
	k.beforeCommit()
	return k.Kafka.Commit(ctx, group, offsets)
}

func TestAMemberThatJoinsJustBeforeTheCommitStopsTheReset(t *testing.T) {
	withEachProtocol(t, func(r resettable, consumer stage.Consumer) {
		client, err := kafkaclient.New(kafkaclient.Config{Brokers: r.cluster.Brokers, Timeout: patience})
		must(r.t, err)
		defer client.Close()
		kafka := interrupted{client, func() { r.join(1, consumer) }}
		api, err := service.New(service.Config{Clusters: []service.Cluster{{Name: "own", AllowReset: true, Kafka: kafka}}})
		must(r.t, err)
		defer api.Close()

		got, err := api.ResetOffsets(authz.With(r.ctx(), authz.Unrestricted("test", authz.Admin)), r.request(everythingToTheEnd+forced))
		must(r.t, err)
		wantFields(r.t, got, `executed: false, changes: [{error: %q}, {error: %[1]q}, {error: %[1]q}]`, "a member has joined the group")
		r.wantAt(beforeReset)
	})
}

func TestAResetIsLoggedAndItsPreviousOffsetsUndoIt(t *testing.T) {
	r := newResettable(t)
	r = r.forGroup("dc-1/" + r.group)
	statusCode, body := r.sendAs("insider", http.MethodPost, "/v1/groups/"+url.PathEscape(r.group)+"/offsets/reset", "{"+everythingToTheEnd+forced+"}")
	wantEqual(t, "status of "+body, statusCode, http.StatusOK)
	r.wantAt(positions{{0: 20, 1: 10}, {0: 9}})
	line, err := r.api.process.AwaitLine(r.ctx(), `"msg":"resetting offsets"`)
	must(t, err)
	wantMention(t, line, `"caller":"insider"`, r.group, r.topic+`/0":12`, r.topic+`/1":3`, r.b.topic+`/0":7`)

	answer, undo := &lagv1.ResetOffsetsResponse{}, r.request(`"target": "RESET_TARGET_OFFSETS"`+forced)
	must(t, protojson.Unmarshal([]byte(body), answer))
	for _, c := range answer.GetChanges() {
		undo.Offsets = append(undo.Offsets, &lagv1.PartitionOffset{Topic: c.GetTopic(), Partition: c.GetPartition(), Offset: c.PreviousOffset})
	}
	r.reset(undo)
	r.wantAt(beforeReset)
}

func TestAResetAndItsUndoKeepTheCommitsMetadata(t *testing.T) {
	r := newResettable(t)
	const streamTime = "AgAAAYzuxq0A"
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: r.topic, At: 12, LeaderEpoch: -1, Metadata: streamTime})
	must(t, r.stage.Admin().CommitAllOffsets(r.ctx(), r.group, offsets))
	for _, offset := range []int64{18, 12} {
		const toOffset = `"target": "RESET_TARGET_OFFSETS", "offsets": [{"topic": %q, "offset": %d}], "force": true, "execute": %t`
		for _, execute := range []bool{false, true} {
			wantMention(t, r.reset(r.request(toOffset, r.topic, offset, execute)).GetSummary(), "on 1 partition ("+r.topic+"/0)")
		}
		stored, err := r.stage.Admin().FetchOffsets(r.ctx(), r.group)
		must(t, err)
		wantEqual(t, "offset", stored[r.topic][0].At, offset)
		wantEqual(t, "metadata", stored[r.topic][0].Metadata, streamTime)
	}
}
