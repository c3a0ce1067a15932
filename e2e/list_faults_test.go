//go:build !realkafka

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/internal/testkafka"
	"github.com/lagquery/lagquery/internal/wiretap"
	"github.com/lagquery/lagquery/service/lag"
)

func scenarioOnOwnFake(t *testing.T, options ...kfake.Opt) *scenario {
	t.Helper()
	t.Parallel()
	cluster, err := testkafka.StartFake(options...)
	must(t, err)
	t.Cleanup(cluster.Close)
	return scenarioOn(t, cluster, ownServer(t, cluster.Brokers...))
}

func TestAnUnreadableGroupIsListedAsUnknown(t *testing.T) {
	s := newScenario(t, 1)
	s.write(10)
	s.sibling("a").commit(stage.Offsets{0: 1})
	s.sibling("b").commit(stage.Offsets{0: 2})
	t.Cleanup(s.cluster.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetFetch}, Group: s.group + kin + "a", Err: kerr.GroupAuthorizationFailed, Count: -1}).Remove)
	got := s.list(s.siblings())
	wantFields(t, got, `groups: [
		{state: GROUP_STATE_UNKNOWN, complete: false, total_lag: null, total_pending: null, max_time_lag_seconds: null, member_count: null},
		{total_lag: 8}]`)
	wantMention(t, got.GetGroups()[0].GetSummary(), "Describe")
}

func TestASilentBrokerCostsAListOnlyItsOwnGroupsAndPartitions(t *testing.T) {
	s := spreadOverBrokers(t)
	lost := "lost"
	for s.cluster.Fake.CoordinatorFor(lost) != faulty {
		lost += "x"
	}
	s.withGroup(lost).commit(stage.Offsets{0: 0})
	wantFields(t, s.list(&lagv1.ListGroupsRequest{IncludeInactive: true}), `warnings: [], groups: [{known_lag: 100}, {total_lag: 111}]`)
	s.breakBroker(nil)
	got := s.list(&lagv1.ListGroupsRequest{Names: []string{lost, s.group}, IncludeInactive: true})
	wantFields(t, got, `groups: [{group: %q, state: GROUP_STATE_UNKNOWN, total_lag: null}, {total_lag: null, known_lag: 110}]`, lost)
	s.wantWarning(got.GetWarnings(), string(lag.WarnGroupsMissing), s.cluster.Brokers[faulty], "no answer in time")
}

func TestAListWaitsForTheOnlyBrokerThoughItIsSlow(t *testing.T) {
	s := scenarioOnOwnFake(t, kfake.NumBrokers(1))
	s.createTopic(1)
	s.commit(stage.Offsets{0: 0})
	s.cluster.Fake.ControlKey(kmsg.ListGroups.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		s.cluster.Fake.DropControl()
		s.cluster.Fake.SleepControl(func() { time.Sleep(5 * time.Second) })
		return nil, nil, false
	})
	stdout, _ := s.wantExit(0, binary, "groups", "--include-inactive", "--kafka-timeout=10s", s.brokersFlag())
	wantMention(t, stdout, s.group)
}

func TestOldBrokersListAndResetGroupsToo(t *testing.T) {
	t.Parallel()
	for name, versions := range map[string]*kversion.Versions{"2.3": kversion.V2_3_0(), "2.8": kversion.V2_8_0(), "3.6": kversion.V3_6_0()} {
		t.Run(name, func(t *testing.T) {
			s := scenarioOnOwnFake(t, kfake.MaxVersions(versions))
			s.createTopic(1)
			s.write(10)
			for i, suffix := range []string{"a", "b", "c", "d", "live"} {
				s.sibling(suffix).commit(stage.Offsets{0: int64(i)})
			}
			s.sibling("live").join(1, neverCommits)
			s.wantListedAsAlone("a", "b", "c", "d", "live")
			wantFields(t, s.list(&lagv1.ListGroupsRequest{}), `groups: [{member_count: 1, total_lag: 6}]`)
			s.wantExit(0, binary, "reset", s.group+kin+"a", s.brokersFlag(), "--all-topics", "--to-latest", "--execute", "--force")
			wantEqual(t, "commits", s.sibling("a").commits(), stage.Offsets{0: 10})
		})
	}
}

func TestAThousandGroupsCostTensOfRequests(t *testing.T) {
	const groups, topics, partitions, mostRequests = 1000, 100, 24, 30
	var network wiretap.Network
	s := scenarioOnOwnFake(t, kfake.ListenFn(network.Listen))
	atStart := stage.Offsets{}
	for partition := range int32(partitions) {
		atStart[partition] = 0
	}
	for i := range topics {
		topic := s.withNewTopic(fmt.Sprint(i), partitions)
		topic.write(i + 1)
		for group := i; group < groups; group += topics {
			topic.sibling(fmt.Sprintf("%04d", group)).commit(atStart)
		}
	}
	s.stage.Close()

	// Each new connection opens with ApiVersions, which is no part of the list.
	sent := func() int64 { return network.TotalRequests() - network.Requests()[kmsg.ApiVersions.Int16()] }
	before, beforeAll := sent(), network.TotalRequests()
	got := s.list(&lagv1.ListGroupsRequest{IncludeInactive: true})
	t.Logf("%d requests, or %d with handshakes", sent()-before, network.TotalRequests()-beforeAll)
	if requests := sent() - before; requests > mostRequests {
		t.Errorf("the list took %d requests, want %d at most", requests, mostRequests)
	}
	wantEqual(t, "groups", len(got.GetGroups()), groups)
	for i, g := range got.GetGroups() {
		wantEqual(t, "lag of "+g.GetGroup(), g.TotalLag, new(int64(i%topics+1)))
	}
}

func TestACommitWhoseAnswerIsLostStaysInDoubtAndInTheUndo(t *testing.T) {
	s := scenarioOnOwnFake(t)
	s.createTopic(1)
	s.write(10)
	s.commit(stage.Offsets{0: 3})
	for _, err := range []*kerr.Error{kerr.RequestTimedOut, kerr.UnknownMemberID} {
		s.cluster.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: err, Count: 1})
	}
	stdout, _ := s.wantExit(1, binary, "reset", s.group, s.brokersFlag(), "--all-topics", "--to-latest", "--execute", "--force")
	wantMention(t, stdout, lag.CommitInDoubt, "--to-offsets="+s.topic+"/0=3")
}

func TestAListFollowsACoordinatorThatMoves(t *testing.T) {
	s := spreadOverBrokers(t)
	s.moveCoordinatorDuringTheNextCall()
	wantFields(t, s.list(&lagv1.ListGroupsRequest{IncludeInactive: true}), `groups: [{total_lag: 111}]`)
}

func TestAListTakesNoOneBrokersWordThatATopicIsGone(t *testing.T) {
	s := spreadOverBrokers(t)
	s.cluster.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Metadata}, Topic: s.topic, Err: kerr.UnknownTopicOrPartition, Count: 1})
	wantFields(t, s.list(&lagv1.ListGroupsRequest{IncludeInactive: true}), `groups: [{total_lag: 111}]`)
}

func TestAResetByTimeFollowsALeaderThatMoves(t *testing.T) {
	s := scenarioOnOwnFake(t)
	s.createTopic(1)
	s.writeAt(ago(time.Hour), 4)
	s.write(6)
	s.commit(stage.Offsets{0: 10})
	fake, moved := s.cluster.Fake, false
	fake.ControlKey(kmsg.ListOffsets.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if !moved && request.(*kmsg.ListOffsetsRequest).Topics[0].Partitions[0].Timestamp > 0 {
			moved = true
			next := (fake.CurrentNode() + 1) % 3
			fake.SleepControl(func() { _ = fake.MoveTopicPartition(s.topic, 0, next) }) // the leader is checked below
		}
		return nil, nil, false
	})
	before := fake.LeaderFor(s.topic, 0)
	s.wantExit(0, binary, "reset", s.group, s.brokersFlag(), "--all-topics", "--to-time", ago(time.Minute).Format(time.RFC3339), "--execute", "--force")
	wantEqual(t, "commits", s.commits(), stage.Offsets{0: 4})
	wantEqual(t, "whether the leader moved", fake.LeaderFor(s.topic, 0) != before, true)
}

func TestAnOldBrokerIsNotMadeToListItsGroupsForEachMissingOne(t *testing.T) {
	var network wiretap.Network
	s := scenarioOnOwnFake(t, kfake.NumBrokers(1), kfake.MaxVersions(kversion.V3_6_0()), kfake.ListenFn(network.Listen))
	s.wantUnknown("wait=2s")
	// One asks after share groups, and one after near names.
	wantEqual(t, "listings", network.Requests()[kmsg.ListGroups.Int16()], 2)
}
