//go:build !realkafka

package e2e

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/internal/testkafka"
)

// faulty is the broker that tests break. It is the first that the server is told of.
const faulty = 0

// spreadOverBrokers gives the test its own cluster and server. Broker p leads partition p, the lags
// are 1, 10 and 100, and the faulty broker is not the coordinator.
func spreadOverBrokers(t *testing.T) *scenario {
	t.Helper()
	t.Parallel()
	cluster, err := testkafka.StartFake()
	must(t, err)
	t.Cleanup(cluster.Close)
	s := scenarioOn(t, cluster, ownServer(t, cluster.Brokers...)).withSoundCoordinator("spread")
	s.createTopic(3)
	for partition := range int32(3) {
		must(t, cluster.Fake.MoveTopicPartition(s.topic, partition, partition))
	}
	s.write(100, 100, 100)
	s.commit(stage.Offsets{0: 99, 1: 90, 2: 0})
	return s
}

func (s *scenario) withSoundCoordinator(prefix string) *scenario {
	for i := 0; ; i++ {
		if group := fmt.Sprintf("%s-%d", prefix, i); s.cluster.Fake.CoordinatorFor(group) != faulty {
			return s.withGroup(group)
		}
	}
}

// breakBroker has the faulty broker close each connection with the error, or with none ignore every
// request. The channel is closed at the first request that it fails.
func (s *scenario) breakBroker(failure error) (struck <-chan struct{}, mend func()) {
	fake, first := s.cluster.Fake, make(chan struct{})
	strike := sync.OnceFunc(func() { close(first) })
	var mended atomic.Bool
	fake.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		if mended.Load() || fake.CurrentNode() != faulty {
			return nil, nil, false
		}
		fake.KeepControl()
		strike()
		return nil, failure, true
	})
	return first, func() { mended.Store(true) }
}

const wholeAnswer = `complete: true, total_lag: 111, partitions: [{lag: 1}, {lag: 10}, {lag: 100}]`

func TestALostLeaderCostsOnlyItsOwnPartitions(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]struct {
		failure error
		warm    bool
	}{
		"down from the start":   {errors.New("broker is down"), false},
		"down after a call":     {errors.New("broker is down"), true},
		"silent from the start": {nil, false},
		"silent after a call":   {nil, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := spreadOverBrokers(t)
			if fault.warm {
				wantFields(t, s.lag(), wholeAnswer)
			}
			_, mend := s.breakBroker(fault.failure)
			wantFields(t, s.lag(), `
				complete: false, total_lag: null, total_pending: null, known_lag: 110,
				partitions: [
					{status: PARTITION_STATUS_UNAVAILABLE, committed_offset: 99, end_offset: null, lag: null, pending: null},
					{status: PARTITION_STATUS_OK, lag: 10},
					{status: PARTITION_STATUS_OK, lag: 100}]`)

			mend()
			s.await("a whole answer again", func() bool { return diffFields(t, s.lag(), wholeAnswer) == "" })
		})
	}
}

func TestASilentLeaderDoesNotHoldUpGroupsOnOtherBrokers(t *testing.T) {
	s := spreadOverBrokers(t)
	bystander := s.withSoundCoordinator("bystander").withNewTopic("elsewhere", 1)
	must(t, s.cluster.Fake.MoveTopicPartition(bystander.topic, 0, faulty+1))
	bystander.write(10)
	bystander.commit(stage.Offsets{0: 3})
	wantFields(t, s.lag(), wholeAnswer)

	struck, _ := s.breakBroker(nil)
	heldUp, answered := context.WithCancel(t.Context())
	s.workloads.Go(func() {
		defer answered()
		_, _ = s.api.GetGroupLag(t.Context(), &lagv1.GetGroupLagRequest{Group: s.group}) // only its timing matters
	})
	select {
	case <-struck:
	case <-heldUp.Done():
		t.Fatal("the call never reached the silent broker")
	}
	for range 5 {
		wantFields(t, bystander.lag(), `total_lag: 7`)
	}
	if heldUp.Err() != nil {
		t.Error("the other group's answers came only after the call that waited for the silent broker")
	}
}

// during runs change once, after the next request of this kind arrives and before it is handled.
func (s *scenario) during(key kmsg.Key, change func()) {
	fake := s.cluster.Fake
	var begun atomic.Bool
	changed := make(chan struct{})
	fake.ControlKey(key.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		if !begun.Swap(true) {
			go func() {
				change()
				close(changed)
			}()
		}
		fake.SleepControl(func() { <-changed })
		return nil, nil, false
	})
	s.t.Cleanup(func() {
		if !begun.Load() {
			s.t.Errorf("no %s request came, so nothing moved", key.Name())
		}
	})
}

func TestLeadersThatMoveDuringACallAreFollowed(t *testing.T) {
	s := spreadOverBrokers(t)
	s.during(kmsg.ListOffsets, func() {
		for partition := range int32(3) {
			if err := s.cluster.Fake.MoveTopicPartition(s.topic, partition, (partition+1)%3); err != nil {
				t.Error(err)
			}
		}
	})
	got := s.lag()
	wantFields(t, got, wholeAnswer)
	wantFields(t, got, `partitions: [{leader_id: 1}, {leader_id: 2}, {leader_id: 0}]`)
}

func (s *scenario) moveCoordinatorDuringTheNextCall() {
	fake := s.cluster.Fake
	before := fake.CoordinatorFor(s.group)
	s.during(kmsg.OffsetFetch, func() {
		for fake.CoordinatorFor(s.group) == before {
			fake.RehashCoordinators()
		}
	})
}

func TestACoordinatorThatMovesDuringACallIsFollowed(t *testing.T) {
	s := spreadOverBrokers(t)
	s.moveCoordinatorDuringTheNextCall()
	got := s.lag()
	wantFields(t, got, wholeAnswer)
	wantFields(t, got, `coordinator_id: %d`, s.cluster.Fake.CoordinatorFor(s.group))
}

func TestCheckNamesABrokerThatCannotBeReached(t *testing.T) {
	s := spreadOverBrokers(t)
	s.breakBroker(errors.New("broker is down"))
	stdout, _ := s.wantExit(1, binary, "check", s.group, s.brokersFlag())
	wantMention(t, stdout, "FAILED", s.cluster.Brokers[faulty])
}
