package service_test

import (
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// betweenLooks puts a change between two looks of a gate.
const betweenLooks = 100 * time.Millisecond

// stuckOnRefunds has read all of orders, and none of the 150 refunds. A second later, that topic changes.
func (r *run) stuckOnRefunds(alter func(refunds *log)) {
	r.topic(0)
	r.addTopic("refunds", 0)
	r.backlog(150, minute)
	r.logs[0].seek(150, r.now)
	time.AfterFunc(second+betweenLooks, func() { r.change(func() { alter(r.logs[1]) }) })
}

func TestGateKeepsATopicWhoseCommitsGoDuringTheCallAndNamesWhatItJudged(t *testing.T) {
	once(t, func(r *run) {
		r.stuckOnRefunds(func(refunds *log) { refunds.committed = lag.Maybe[int64]{} })
		during := r.expectVerdict(waiting(8*second), behind, "on topics orders and refunds", "no commit on refunds/0")
		after := r.expectVerdict(waiting(0), yes, "on topic orders.")
		if !slices.Equal(during.Topics, []string{"orders", "refunds"}) || !slices.Equal(after.Topics, []string{"orders"}) {
			r.Errorf("it judged %v, and then %v", during.Topics, after.Topics)
		}
	})
}

func TestGateDoesNotPassRecordsThatWentWithTheirTopic(t *testing.T) {
	for name, alter := range map[string]func(*run, *log){
		"deleted":             func(r *run, _ *log) { r.logs = r.logs[:1] },
		"deleted, but listed": func(_ *run, l *log) { l.fault.Status = lagv1.PartitionStatus_PARTITION_STATUS_DELETED },
		"recreated":           func(_ *run, l *log) { *l = log{topic: l.topic} },
	} {
		t.Run(name, func(t *testing.T) {
			for _, request := range []*lagv1.CheckCaughtUpRequest{{}, {MaxPending: new(int64(10))}, {AllowUncommitted: true}, {AllowExpired: true}} {
				once(t, func(r *run) {
					r.stuckOnRefunds(func(l *log) { alter(r, l) })
					want, words := behind, []string{"150 records unread on refunds/0", "allow_expired"}
					if request.AllowExpired {
						want, words = yes, nil
					}
					if answer := r.expectVerdict(request, want, words...); !hasWarning(answer.Warnings, "TOPIC_DELETED") {
						r.Errorf("its warnings are %v", answer.Warnings)
					}
				})
			}
		})
	}
}

func TestGateDoesNotPassRecordsThatExpireBeforeTheFirstCommit(t *testing.T) {
	for request, want := range map[*lagv1.CheckCaughtUpRequest]lagv1.Verdict{
		{}: behind, {MaxPending: new(int64(0))}: behind, {MaxTimeLag: durationpb.New(second)}: behind, {AllowExpired: true}: yes,
	} {
		once(t, func(r *run) {
			r.topic(0)
			r.backlog(150, minute)
			r.join(0, time.Hour, 0)
			l := r.logs[0]
			l.committed, l.start = lag.Maybe[int64]{}, 20
			r.meanwhile(second, func() { l.start = l.end })
			request.Wait = durationpb.New(8 * second)
			r.expectVerdict(request, want, either(want == yes, "is caught up", "records were deleted on orders/0, where it has no commit"))
		})
	}
}

func TestAFixedEndDoesNotMindLaterRecordsThatExpireWithNoCommit(t *testing.T) {
	once(t, func(r *run) {
		r.topic(0, 0)
		r.bulkLoad(150)
		unused := r.logs[1]
		unused.committed = lag.Maybe[int64]{}
		r.meanwhile(second, func() { unused.append(5, r.now) })
		r.meanwhile(3*second, func() { unused.start = unused.end })
		r.meanwhile(5*second, func() { r.logs[0].seek(150, r.now) })
		r.expectVerdict(&lagv1.CheckCaughtUpRequest{FixedEnd: true, Wait: given(8 * second)}, yes)
	})
}

func TestGatePassesTheDeletionOfATopicThatWasReadUpToItsLastMarker(t *testing.T) {
	once(t, func(r *run) {
		r.topic(0)
		r.addTopic("refunds", 0)
		r.backlog(150, minute)
		r.logs[1].markers = 1
		r.logs[1].seek(149, r.now)
		time.AfterFunc(second+betweenLooks, func() {
			r.change(func() {
				r.logs = r.logs[:1]
				r.logs[0].seek(150, r.now)
			})
		})
		if answer := r.expectVerdict(waiting(8*second), yes); len(answer.Warnings) > 0 {
			r.Errorf("its warnings are %v", answer.Warnings)
		}
	})
}

func TestSlackForgivesOneExpiredOffsetAndNoMore(t *testing.T) {
	once(t, func(r *run) {
		r.topic(0)
		r.backlog(100, minute)
		slack := func(offsets int64) *lagv1.CheckCaughtUpRequest {
			return &lagv1.CheckCaughtUpRequest{Wait: durationpb.New(0), PartitionSlack: offsets}
		}
		r.change(func() { r.logs[0].start, r.logs[0].committed.Value = 100, 99 })
		r.expectVerdict(slack(0), behind, "transaction marker", "partition_slack=1")
		r.expectVerdict(slack(1), yes)
		if answer := r.expectVerdict(&lagv1.CheckCaughtUpRequest{PartitionSlack: 1, MaxPending: new(int64(0))}, yes); len(answer.Warnings) > 0 {
			r.Errorf("its warnings are %v", answer.Warnings)
		}

		r.change(func() { r.logs[0].append(1, r.now) })
		r.expectVerdict(slack(1), behind, "1 record pending")
		r.expectVerdict(slack(2), yes)

		r.change(func() { r.logs[0].committed.Value = 98 })
		r.expectVerdict(slack(1000), behind, "2 offsets expired", "allow_expired")
	})
}

func TestRetentionDoesNotKeepAnUnreadPartitionUnderATimeLimit(t *testing.T) {
	once(t, func(r *run) {
		r.topic(0, 0)
		r.logs[1].append(100, r.now.Add(-minute))
		r.logs[1].append(100, r.now)
		r.join(0, time.Hour, 0, 1)
		r.logs[1].committed, r.logs[1].start = lag.Maybe[int64]{}, 100
		request := &lagv1.CheckCaughtUpRequest{MaxTimeLag: durationpb.New(30 * second), Wait: durationpb.New(0)}
		r.expectVerdict(request, undecided, "no commit on orders/1", "allow_expired")
		request.AllowExpired = true
		r.expectVerdict(request, yes)
	})
}
