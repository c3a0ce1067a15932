package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"google.golang.org/grpc/codes"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
)

// neverCommits is a member that leaves staged commits as they are.
var neverCommits = stage.Consumer{Capacity: 1}

var anyMemberOrder = cmpopts.SortSlices(func(a, b *lagv1.MemberLag) bool { return a.GetMemberId() < b.GetMemberId() })

func TestLiveGroupsShowTheirProtocolMembersAndOwners(t *testing.T) {
	t.Parallel()
	for _, protocol := range []lagv1.GroupProtocol{lagv1.GroupProtocol_GROUP_PROTOCOL_CLASSIC, lagv1.GroupProtocol_GROUP_PROTOCOL_CONSUMER} {
		for _, members := range []int{2, 4} { // of four, one is idle
			t.Run(fmt.Sprintf("%v with %d members", protocol, members), func(t *testing.T) {
				s := newUndisturbedScenario(t, 3)
				s.write(100, 100, 100)
				s.commit(stage.Offsets{0: 99, 1: 90, 2: 0})
				consumer := neverCommits
				consumer.KIP848 = protocol == lagv1.GroupProtocol_GROUP_PROTOCOL_CONSUMER
				s.join(members, consumer)

				got := s.lag()
				wantMembers, owners := membersAndOwners(s.membership(consumer.KIP848), stage.Offsets{0: 1, 1: 10, 2: 100})
				wantEqual(t, "members", got.GetMembers(), wantMembers, anyMemberOrder)
				wantFields(t, got, `
					state: GROUP_STATE_STABLE, protocol: %v, member_count: %d, total_lag: 111, topics: [{subscribed: true}],
					partitions: [{member_id: %q}, {member_id: %q}, {member_id: %q}]`,
					protocol, members, owners[0], owners[1], owners[2])
			})
		}
	}
}

func membersAndOwners(group membership, lags stage.Offsets) (members []*lagv1.MemberLag, owners map[int32]string) {
	owners = map[int32]string{}
	for _, m := range group.members {
		var lag int64
		m.owns.Each(func(_ string, partition int32) {
			owners[partition] = m.id
			lag += lags[partition]
		})
		members = append(members, &lagv1.MemberLag{
			MemberId: m.id, ClientId: m.clientID, Host: plainHost(m.host), PartitionCount: m.partitionCount(), Lag: &lag,
		})
	}
	return members, owners
}

// plainHost drops the slash that Java prints before an address.
func plainHost(host string) string { return strings.TrimPrefix(host, "/") }

func TestAGroupThatOnlyCommitsIsManual(t *testing.T) {
	s := newScenario(t, 1)
	s.write(10)
	s.commit(stage.Offsets{0: 3})
	wantFields(t, s.lag(), `
		protocol: GROUP_PROTOCOL_MANUAL, state: GROUP_STATE_EMPTY, members: [], partitions: [{lag: 7, member_id: ""}]`)
}

func TestLagComesFromCommitsDuringARebalance(t *testing.T) {
	s := newScenario(t, 2)
	s.write(50, 50)
	s.commit(stage.Offsets{0: 20, 1: 45})
	const want = `
		state: GROUP_STATE_REBALANCING, protocol: GROUP_PROTOCOL_CLASSIC, complete: true, total_lag: 35,
		topics: [{subscribed: null}], partitions: [{lag: 30}, {lag: 5}]`
	subscription := (&kmsg.ConsumerMemberMetadata{Topics: []string{s.topic}}).AppendTo(nil)

	// The first member never hands out assignments.
	_, err := s.joinByHand(s.ctx(), s.newClient(), "consumer", subscription)
	must(t, err)
	s.awaitState("CompletingRebalance")
	wantFields(t, s.lag(), want)

	// Nor does it join again, which the second then waits for until the test ends.
	second := s.newClient()
	s.background(func(ctx context.Context) error {
		_, _ = s.joinByHand(ctx, second, "consumer", subscription)
		return nil
	})
	s.awaitState("PreparingRebalance")
	wantFields(t, s.lag(), want)
}

func TestAListByTopicKeepsAGroupWhoseTopicsARebalanceHides(t *testing.T) {
	s := newScenario(t, 1)
	_, err := s.joinByHand(s.ctx(), s.newClient(), "consumer", (&kmsg.ConsumerMemberMetadata{Topics: []string{s.topic}}).AppendTo(nil))
	must(t, err)
	s.awaitState("CompletingRebalance")
	got := s.list(&lagv1.ListGroupsRequest{Names: []string{s.group}, Topic: s.topic})
	wantFields(t, got, `groups: [{state: GROUP_STATE_REBALANCING, total_lag: null}]`)
	s.wantWarning(got.GetGroups()[0].GetWarnings(), "ASSIGNMENTS_UNKNOWN", "rebalances")
}

// joinByHand takes the first step of the classic protocol, and none of those that should follow.
func (s *scenario) joinByHand(ctx context.Context, client *kgo.Client, protocolType string, metadata []byte) (*kmsg.JoinGroupResponse, error) {
	const timeoutMillis = 240_000
	request := kmsg.NewPtrJoinGroupRequest()
	request.Group, request.ProtocolType = s.group, protocolType
	request.SessionTimeoutMillis, request.RebalanceTimeoutMillis = timeoutMillis, timeoutMillis
	request.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: "default", Metadata: metadata}}
	response, err := request.RequestWith(ctx, client)
	if err == nil && response.ErrorCode == kerr.MemberIDRequired.Code {
		request.MemberID = response.MemberID
		response, err = request.RequestWith(ctx, client)
	}
	if err != nil {
		return nil, err
	}
	return response, kerr.ErrorForCode(response.ErrorCode)
}

func TestATopicThatNoMemberWantsCountsUnlessLeftOut(t *testing.T) {
	t.Parallel()
	for name, kip848 := range map[string]bool{"classic": false, "KIP-848": true} {
		t.Run(name, func(t *testing.T) {
			s := newUndisturbedScenario(t, 1)
			abandoned := s.withNewTopic("abandoned", 1)
			s.write(10)
			s.commit(stage.Offsets{0: 7})
			abandoned.write(500)
			abandoned.commit(stage.Offsets{0: 100})
			consumer := neverCommits
			consumer.KIP848 = kip848
			s.join(1, consumer)

			wantFields(t, s.lag(), `
				total_lag: 403, topics: [{topic: %q, lag: 3, subscribed: true}, {topic: %q, lag: 400, subscribed: false}]`,
				s.topic, abandoned.topic)
			for _, request := range []*lagv1.GetGroupLagRequest{{Topics: []string{s.topic}}, {ExcludeTopics: []string{abandoned.topic}}} {
				wantFields(t, s.lagFor(request), `total_lag: 3, topics: [{topic: %[1]q}], partitions: [{topic: %[1]q}]`, s.topic)
			}
		})
	}
}

func TestANamedTopicIsInScopeWithoutCommits(t *testing.T) {
	s := newScenario(t, 1)
	s.commit(stage.Offsets{0: 0})
	unread := s.withNewTopic("unread", 1)
	unread.write(25)
	wantFields(t, s.lagFor(&lagv1.GetGroupLagRequest{Topics: []string{unread.topic}}),
		`complete: false, partitions: [{topic: %q, status: PARTITION_STATUS_NO_COMMIT, pending: 25}]`, unread.topic)
}

func TestGroupsOfWorkersAreNotConsumerGroups(t *testing.T) {
	t.Parallel()
	for name, protocolType := range map[string]string{"Connect": "connect", "Schema Registry": "sr"} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, 1)
			client, notASubscription := s.newClient(), []byte(`{"host":"worker-1","port":8081}`)
			joined, err := s.joinByHand(s.ctx(), client, protocolType, notASubscription)
			must(t, err)
			s.syncByHand(client, joined, notASubscription)

			s.wantEveryCallToFail(question{group: s.group}, codes.FailedPrecondition, "NOT_A_CONSUMER_GROUP", s.group)
		})
	}
}
