package e2e

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/internal/stage"
)

const anonymous = "User:ANONYMOUS"

// createACLs binds the test's own clients too, so it comes after the staging.
func (s *scenario) createACLs(acls *kadm.ACLBuilder) {
	s.t.Helper()
	results, err := s.stage.Admin().CreateACLs(s.ctx(), acls.ResourcePatternType(kadm.ACLPatternLiteral))
	must(s.t, err)
	for _, result := range results {
		must(s.t, result.Err)
	}
}

// allowOnlyDescribe leaves no other permission on the group and the topic. On kfake, whose ACLs need
// SASL, fetches are refused instead.
func (s *scenario) allowOnlyDescribe() {
	s.t.Helper()
	if fake := s.cluster.Fake; fake != nil {
		refusal := fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: s.topic, Err: kerr.TopicAuthorizationFailed, Count: -1})
		s.t.Cleanup(refusal.Remove)
		return
	}
	s.createACLs(kadm.NewACLs().Topics(s.topic).Groups(s.group).Allow(anonymous).Operations(kadm.OpDescribe))
	s.await("Read to be refused", func() bool {
		reader := s.newClient(kgo.ConsumeTopics(s.topic))
		defer reader.Close()
		ctx, cancel := context.WithTimeout(s.ctx(), time.Second)
		defer cancel()
		return errors.Is(reader.PollFetches(ctx).Err(), kerr.TopicAuthorizationFailed)
	})
}

func TestDescribeIsEnoughForTimeLagWithinFivePercent(t *testing.T) {
	s := newScenario(t, 1)
	oldest := s.stageFortyMinutesBehind()
	s.allowOnlyDescribe()
	for range 2 { // the second call remembers the refusal
		got := s.inspect()
		wantFields(t, got, `complete: true, partitions: [{lag: 2400, pending: 2400, pending_exact: false, time_lag_exact: false}]`)
		s.wantWarning(got.GetWarnings(), "KAFKA_ACL_MISSING", "Read", s.topic)
		age := got.GetObservedAt().AsTime().Sub(oldest).Seconds()
		if lag := got.GetMaxTimeLagSeconds(); lag < age-0.002 || lag > 1.05*age {
			t.Errorf("time lag is %.3f s, want %.3f s or up to 5%% more", lag, age)
		}
	}
	s.wantPass("wait=0s&max_time_lag=3000s")
	s.wantBehind("wait=0s&max_time_lag=2390s", "max_time_lag")
}

func TestDescribeIsEnoughToDateABurstAfterIdleDays(t *testing.T) {
	s := newScenario(t, 1)
	burst := ago(20 * time.Second)
	s.writeAt(ago(3*day), 50)
	s.writeAt(burst, 50)
	s.commit(stage.Offsets{0: 50})
	s.allowOnlyDescribe()
	got := s.inspect()
	wantNear(t, "time lag", got.MaxTimeLagSeconds, got.GetObservedAt().AsTime().Sub(burst).Seconds(), 0.05)
}

func TestWithoutReadAMarkerHoldsTheGateUnlessForgiven(t *testing.T) {
	s := newScenario(t, 1)
	s.stageTrailingMarker()
	s.allowOnlyDescribe()
	wantFields(t, s.inspect(), `partitions: [{lag: 1, pending: 1, pending_exact: false}]`)
	s.wantBehind("wait=0s", "Read", s.topic, "partition_slack")
	s.wantBehind("wait=0s&max_pending=0", "Read")
	s.wantPass("wait=0s&partition_slack=1")
}
