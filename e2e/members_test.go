package e2e

// What the coordinator says of members that are not as they seem.

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/internal/stage"
)

func TestAStaticMemberThatHasClosedDoesNotMeetMinMembers(t *testing.T) {
	s := newUndisturbedScenario(t, 1)
	s.commit(stage.Offsets{0: 0})
	member := s.newClient(kgo.ConsumerGroup(s.group), kgo.ConsumeTopics(s.topic), kgo.InstanceID("pod-0"),
		kgo.DisableAutoCommit(), kgo.Balancers(kgo.RangeBalancer()), kgo.ServerSideBalancer())
	s.awaitSettled(true, 1, 1)
	s.wantPass("wait=0s&min_members=1")
	member.Close()
	got := s.lag()
	wantFields(t, got, `member_count: 1`)
	wantMention(t, got.GetSummary(), "1 static member has left")
	s.wantBehind("wait=0s&min_members=1", "0 members running", "1 static member has left")
}

func TestFieldsThatALaterClientAppendsHideNoOwner(t *testing.T) {
	s := newScenario(t, 1)
	s.commit(stage.Offsets{0: 0})
	const laterVersion, laterFields = 9, "\x00\x00\x00\x07"
	client := s.newClient()
	subscription := kmsg.ConsumerMemberMetadata{Version: laterVersion, Topics: []string{s.topic}}
	joined, err := s.joinByHand(s.ctx(), client, "consumer", append(subscription.AppendTo(nil), laterFields...))
	must(t, err)
	assignment := kmsg.ConsumerMemberAssignment{
		Version: laterVersion, Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: s.topic, Partitions: []int32{0}}},
	}
	s.syncByHand(client, joined, append(assignment.AppendTo(nil), laterFields...))
	wantFields(t, s.lag(), `warnings: [], topics: [{subscribed: true}], partitions: [{member_id: %q}]`, joined.MemberID)
	s.wantPass("wait=0s&min_members=1")
}

// syncByHand gives a group's only member its assignment.
func (s *scenario) syncByHand(client *kgo.Client, joined *kmsg.JoinGroupResponse, assignment []byte) {
	s.t.Helper()
	request := kmsg.NewPtrSyncGroupRequest()
	request.Group, request.Generation, request.MemberID = s.group, joined.Generation, joined.MemberID
	request.ProtocolType, request.Protocol = joined.ProtocolType, joined.Protocol
	request.GroupAssignment = []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: assignment}}
	response, err := request.RequestWith(s.ctx(), client)
	must(s.t, err)
	must(s.t, kerr.ErrorForCode(response.ErrorCode))
	s.awaitState("Stable")
}
