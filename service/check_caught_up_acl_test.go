package service_test

import (
	"context"
	"slices"
	"testing"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// hiding has commits on refunds, which may not be described. They show only in the commit log.
type hiding struct{ *world }

func (k hiding) Snapshot(ctx context.Context, q lag.Query) (*lag.Snapshot, error) {
	s, err := k.world.Snapshot(ctx, q)
	if slices.Contains(q.Scope(nil), "refunds") {
		s.Unlisted = []lag.UnlistedTopic{{Topic: "refunds", Fault: lag.Fault{Status: lagv1.PartitionStatus_PARTITION_STATUS_DENIED, Detail: "lacks Describe"}}}
	}
	return s, err
}

func (k hiding) History(ctx context.Context, s *lag.Snapshot, q lag.HistoryQuery) lag.History {
	h := k.world.History(ctx, s, q)
	h.Log.Value.Outside = map[string]bool{"refunds": true}
	return h
}

func TestGateDoesNotPassATopicThatOnlyTheCommitLogShows(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(0)
		r.through(hiding{r.world})
		r.expectVerdict(waiting(0), undecided, "also commits on topic refunds")
		r.expectVerdict(waiting(8*second), undecided, "topic refunds cannot be listed: lacks Describe")
		r.expectVerdict(&lagv1.CheckCaughtUpRequest{Topics: []string{"orders"}}, yes)
		r.expectVerdict(&lagv1.CheckCaughtUpRequest{ExcludeTopics: []string{"refunds"}}, yes)
	})
}

func TestGateWaitsWhileAKafkaPasswordThatWorkedIsReplaced(t *testing.T) {
	once(t, func(r *run) {
		refused := lag.Errorf(lag.KafkaAuthFailed, "it refused the password")
		r.topic(0)
		r.backlog(10, minute)
		r.meanwhile(second, func() { r.fail = refused })
		r.meanwhile(5*second, func() { r.fail = nil; r.logs[0].seek(10, r.now) })
		r.expectVerdict(waiting(8*second), yes)
		r.change(func() { r.fail = refused })
		if _, err := r.api.CheckCaughtUp(r.Context(), &lagv1.CheckCaughtUpRequest{Group: "g"}); err == nil {
			r.Error("one that never worked should be an error")
		}
	})
}

func TestATopicThatMayNotBeDescribedIsSeldomAskedFor(t *testing.T) {
	once(t, func(r *run) {
		r.topic(0)
		r.join(100, second, 0)
		l := r.logs[0]
		l.fault.Status = lagv1.PartitionStatus_PARTITION_STATUS_DENIED
		if readings := r.snapshotsDuring(func() { r.expectVerdict(waiting(2*minute), undecided) }); readings > 60 {
			r.Errorf("a gate took %d readings in two minutes", readings)
		}
		r.explain()
		r.pass(second)
		if readings := r.snapshotsDuring(func() { r.pass(minute) }); readings > 5 {
			r.Errorf("%d readings in the minute after a diagnosis", readings)
		}
		r.change(func() { r.after(3*second, func() { l.fault = lag.Fault{} }) })
		r.expectVerdict(waiting(4*second), yes)
	})
}

func TestABacklogThatCannotBeReadIsNotCalledMarkers(t *testing.T) {
	for records, want := range map[int64]string{1: "partition_slack", 3000: "aborted records count too"} {
		once(t, func(r *run) {
			r.describeOnly = true
			r.topic(0)
			r.join(100, second, 0)
			r.hang(0)
			r.backlog(records, minute)
			r.expectVerdict(waiting(20*second), behind, want)
		})
	}
}
