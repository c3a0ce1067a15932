package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"google.golang.org/grpc/codes"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/internal/testkafka"
)

func (s *scenario) shareFrom(offsets stage.Offsets) {
	s.t.Helper()
	s.await("the share coordinator", func() bool { return s.stage.ShareFrom(s.ctx(), s.group, s.topic, offsets) == nil })
}

// shareLag is the broker's own figure.
func (s *scenario) shareLag() (total int64) {
	s.t.Helper()
	offsets, err := s.stage.ShareOffsets(s.ctx(), s.group, s.topic)
	must(s.t, err)
	for _, o := range offsets {
		total += o.Lag
	}
	return total
}

func (s *scenario) awaitSharers(count int) {
	s.t.Helper()
	s.await("each member to have a partition", func() bool {
		groups, err := s.stage.Admin().DescribeShareGroups(s.ctx(), s.group)
		must(s.t, err)
		working := 0
		for _, m := range groups[s.group].Members {
			working += min(1, len(m.Assignment))
		}
		return working == count
	})
}

func (s *scenario) scrape() string {
	s.t.Helper()
	config := filepath.Join(s.t.TempDir(), "lagquery.yaml")
	must(s.t, os.WriteFile(config, []byte("metrics: {groups: ["+s.group+"]}"), 0o600))
	_, scraped := ownServerWith(s.t, s.cluster.Brokers, patientWithKafka, "--config="+config).get(s.t, "/metrics")
	return string(scraped)
}

func TestAShareGroupHasLagMembersAndAGate(t *testing.T) {
	s := newUndisturbedScenario(t, 2)
	s.write(300, 200)
	s.shareFrom(stage.Offsets{0: 100, 1: 50})
	wantFields(t, s.inspect(), `protocol: GROUP_PROTOCOL_SHARE, state: GROUP_STATE_EMPTY, total_lag: 350, total_pending: 350, warnings: [],
		partitions: [{committed_offset: 100, lag: 200, pending_exact: true, time_lag_exact: true}, {committed_offset: 50, lag: 150}]`)
	s.wantBehind("wait=0s", "350 records")
	wantMention(t, s.scrape(), `kafka_consumergroup_lag_sum{cluster="default",consumergroup="`+s.group+`",topic="`+s.topic+`"} 350`)

	for range 3 {
		s.background(func(ctx context.Context) error {
			return s.stage.Consume(ctx, stage.Consumer{Group: s.group, Topics: []string{s.topic}, Share: true, Capacity: 500})
		})
	}
	s.awaitSharers(3)
	s.wantPass("wait=30s&min_members=3")
	wantEqual(t, "the broker's lag after a yes", s.shareLag(), 0)
	wantFields(t, s.inspect(), `member_count: 3, total_lag: 0, members: [{lag: null}, {lag: null}, {lag: null}], partitions: [{member_id: ""}, {member_id: ""}]`)
}

// Apache Kafka rests for two seconds when it is asked for several share groups' offsets at once.
func TestManyShareGroupsAreAllListed(t *testing.T) {
	s := newUndisturbedScenario(t, 2)
	s.write(30, 20)
	const groups = 12
	for i := range groups {
		s.sibling(fmt.Sprint("listed-", i)).shareFrom(stage.Offsets{0: 0, 1: 0})
	}
	for range 5 {
		got := s.list(s.siblings()).GetGroups()
		wantEqual(t, "groups", len(got), groups)
		for _, g := range got {
			wantFields(t, g, `total_lag: 50`)
		}
	}
}

func TestOneUnacknowledgedRecordIsALagOfOneAndHoldsTheGate(t *testing.T) {
	s := newUndisturbedScenario(t, 1)
	s.write(100)
	s.shareFrom(stage.Offsets{0: 0})
	client := s.newClient(kgo.ShareGroup(s.group), kgo.ConsumeTopics(s.topic))
	records := client.PollFetches(s.ctx()).Records()
	wantEqual(t, "records", len(records), 100)
	for _, r := range records {
		if r.Offset != 5 {
			r.Ack(kgo.AckAccept)
		}
	}
	must(t, client.FlushAcks(s.ctx()))
	got := s.inspect()
	wantFields(t, got, `total_lag: 1, total_pending: 1, partitions: [{time_lag_exact: false}]`)
	wantMention(t, got.GetSummary(), "the start offset of "+s.topic+"/0 rests at")
	s.wantBehind("wait=0s", "1 record")
	s.wantPass("wait=0s&max_pending=1")
	records[5].Ack(kgo.AckAccept)
	must(t, client.FlushAcks(s.ctx()))
	s.wantPass("wait=0s")

	must(t, s.stage.DeleteRecords(s.ctx(), s.topic, stage.Offsets{0: 100}))
	wantFields(t, s.inspect(), `partitions: [{status: PARTITION_STATUS_OK, expired: 0}]`)
}

// shareGroupOn is 60 records behind, on a broker that has a request only up to a version, or not at all.
func shareGroupOn(t *testing.T, key kmsg.Key, version int16) *scenario {
	t.Helper()
	t.Parallel()
	versions := kversion.Tip()
	versions.SetMaxKeyVersion(key.Int16(), version)
	cluster, err := testkafka.StartFake(kfake.MaxVersions(versions))
	must(t, err)
	t.Cleanup(cluster.Close)
	s := scenarioOn(t, cluster, ownServerWith(t, cluster.Brokers, patientWithKafka))
	s.createTopic(1)
	s.write(100)
	s.shareFrom(stage.Offsets{0: 40})
	return s
}

func TestWithoutTheBrokersLagPendingIsAnUpperBound(t *testing.T) {
	s := shareGroupOn(t, kmsg.DescribeShareGroupOffsets, 0)
	got := s.inspect()
	wantFields(t, got, `complete: false, total_lag: null, partitions: [{committed_offset: 40, lag: null, pending: 60, pending_exact: false}]`)
	s.wantWarning(got.GetWarnings(), "SHARE_LAG_UNKNOWN", "4.2")
	s.wantBehind("wait=0s")
}

func TestAShareGroupThatCannotBeDescribedIsListedAsUnreadable(t *testing.T) {
	t.Parallel()
	for _, key := range []kmsg.Key{kmsg.ShareGroupDescribe, kmsg.DescribeShareGroupOffsets} {
		t.Run(key.Name(), func(t *testing.T) {
			s := shareGroupOn(t, key, -1)
			s.wantEveryCallToFail(question{group: s.group}, codes.FailedPrecondition, "SHARE_GROUP_UNSUPPORTED", s.group)
			got := s.list(&lagv1.ListGroupsRequest{IncludeInactive: true})
			wantFields(t, got, `groups: [{group: %q, complete: false, total_lag: null}]`, s.group)
			s.wantWarning(got.GetGroups()[0].GetWarnings(), "GROUP_UNREADABLE", "share group")
			if scraped := s.scrape(); strings.Contains(scraped, "kafka_consumergroup_lag") {
				t.Errorf("it has a lag in %s", scraped)
			} else {
				wantMention(t, scraped, `lagquery_group_complete{cluster="default",consumergroup="`+s.group+`"} 0`)
			}
		})
	}
}

func TestAShareGroupCannotBeReset(t *testing.T) {
	r := newResettable(t)
	r.scenario = r.sibling("share")
	r.shareFrom(stage.Offsets{0: 5})
	_, err := r.resetAs("insider", r.request(everythingToTheEnd))
	wantError(t, err, codes.FailedPrecondition, "SHARE_GROUP_UNSUPPORTED", "kafka-share-groups.sh")
}
