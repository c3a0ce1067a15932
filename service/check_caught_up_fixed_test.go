package service_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

func barrier(records ...string) *lagv1.CheckCaughtUpRequest {
	return &lagv1.CheckCaughtUpRequest{Records: records}
}

func fixedEnd(wait time.Duration) *lagv1.CheckCaughtUpRequest {
	return &lagv1.CheckCaughtUpRequest{FixedEnd: true, Wait: durationpb.New(wait)}
}

// meanwhile makes a change between two looks of a gate that starts now.
func (r *run) meanwhile(d time.Duration, alter func()) {
	time.AfterFunc(d+betweenLooks, func() { r.change(alter) })
}

func (r *run) expectWaited(got, want float64) {
	r.Helper()
	if got < want || got > want+0.5 {
		r.Errorf("it answered after %gs, want just after %gs", got, want)
	}
}

func TestABarrierPassesAtTheCommitPastItsRecordWhateverTheRestOfTheGroupDoes(t *testing.T) {
	once(t, func(r *run) {
		r.topic(0, 0, 0)
		r.backlog(1_000_000, minute)
		r.logs[2].fault.Status = lagv1.PartitionStatus_PARTITION_STATUS_UNAVAILABLE
		r.meanwhile(second, func() { r.logs[0].seek(41, r.now) })
		r.meanwhile(2*second, func() { r.logs[0].seek(42, r.now) })
		answer := r.expectVerdict(barrier("orders/0@7,orders/0@41"), yes, "has committed past orders/0@7 and orders/0@41")
		if r.expectWaited(answer.WaitedSeconds, 2); answer.GetTotalPending() != 1_000_000-42 {
			r.Errorf("%d are pending", answer.GetTotalPending())
		}
		r.expectVerdict(barrier("orders/0@7", "orders/1@0"), behind, "the commit on orders/1 is 0, and must be 1")
		r.expectVerdict(barrier("orders/2@0"), undecided)
		r.expectVerdict(barrier("orders/9@0"), undecided, "no partition orders/9")
	})
}

func TestABarrierPassesACommittedRecordThoughKafkaHidesLaterOnes(t *testing.T) {
	once(t, func(r *run) {
		r.topic(0)
		r.backlog(100, minute)
		r.logs[0].seek(100, r.now)
		r.logs[0].fault = lag.Fault{Status: lagv1.PartitionStatus_PARTITION_STATUS_UNAVAILABLE, Detail: "hidden", Visible: lag.Some[int64](100)}
		r.expectVerdict(barrier("orders/0@99"), yes)
		r.expectVerdict(barrier("orders/0@99", "orders/0@100"), undecided, "hidden")
		r.expectVerdict(fixedEnd(second), undecided, "hidden")
		r.change(func() { r.logs[0].committed.Value = 150 })
		r.expectVerdict(barrier("orders/0@99"), undecided)
	})
}

func TestNothingPassesACommitThatTheLogHasGrownPast(t *testing.T) {
	once(t, func(r *run) {
		r.topic(0)
		r.backlog(200, minute)
		r.logs[0].seek(200, r.now)
		r.logs[0].onceEndedAt = lag.Some[int64](100)
		r.expectVerdict(waiting(second), undecided, "beyond the log end 100")
		r.expectCause(lagv1.Cause_CAUSE_OFFSET_BEYOND_END, "has since grown past it")
		r.change(func() { r.logs[0].fault = lag.Fault{Status: leaderless.Status, Visible: lag.Some[int64](200)} })
		r.expectVerdict(barrier("orders/0@150"), undecided)
	})
}

func TestABarrierWaitsForAnOffsetThatIsNotWrittenYet(t *testing.T) {
	once(t, func(r *run) {
		r.topic(0)
		r.expectVerdict(barrier("orders/0@0"), behind, "not written yet")
		r.change(func() { r.logs[0].committed.Value = 5 })
		r.expectVerdict(barrier("orders/0@0"), undecided, "beyond the log end")
		r.meanwhile(second, func() { r.logs[0].append(10, r.now) })
		r.expectVerdict(barrier("orders/0@0"), undecided, "never read")
	})
}

func TestABarrierOnAShareGroupTrustsItsLagOnlyForWhatAnEarlierLookShowed(t *testing.T) {
	once(t, func(r *run) {
		r.protocol = lagv1.GroupProtocol_GROUP_PROTOCOL_SHARE
		r.topic(0)
		r.backlog(10, minute)
		r.logs[0].seek(4, r.now)
		r.logs[0].seek(9, r.now)
		request := barrier("orders/0@8")
		request.Wait = durationpb.New(0)
		r.expectVerdict(request, behind)
		r.change(func() { r.logs[0].seek(10, r.now) })
		request.Records = []string{"orders/0@9"}
		r.expectVerdict(request, yes)
		r.expectVerdict(barrier("orders/0@10"), behind, "not written yet")
	})
}

func TestRecordsThatAreDeletedUnreadStayANoThoughTheCommitJumpsOverThem(t *testing.T) {
	for name, lose := range map[string]func(*log){
		"expired":            func(l *log) { l.start = 50 },
		"expired, no commit": func(l *log) { l.start, l.committed = 100, lag.Maybe[int64]{} },
		"recreated":          func(l *log) { *l = log{topic: l.topic} },
	} {
		t.Run(name, func(t *testing.T) {
			for _, allowed := range []bool{false, true} {
				for _, request := range []*lagv1.CheckCaughtUpRequest{barrier("orders/0@20"), fixedEnd(8 * second)} {
					once(t, func(r *run) {
						r.topic(0)
						r.backlog(100, minute)
						r.meanwhile(second, func() { lose(r.logs[0]) })
						r.meanwhile(2*second, func() { r.logs[0].append(100, r.now); r.logs[0].seek(r.logs[0].end, r.now) })
						want := behind
						if request.AllowExpired = allowed; allowed {
							want = yes
						}
						if w := r.expectVerdict(request, want).Warnings; !hasWarning(w, "RECORDS_DELETED") && !hasWarning(w, "TOPIC_DELETED") {
							r.Errorf("its warnings are %v", w)
						}
					})
				}
			}
		})
	}
}

func TestABarrierMindsNoOtherRecordThatExpired(t *testing.T) {
	once(t, func(r *run) {
		r.topic(0)
		r.backlog(100, minute)
		r.logs[0].start, r.logs[0].committed.Value = 50, 30
		r.expectVerdict(barrier("orders/0@29"), yes)
		r.expectVerdict(barrier("orders/0@30"), behind, "deleted orders/0@30", "allow_expired")
	})
}

func TestAFixedEndPassesAGroupThatNeverCatchesUpOnceItGetsThere(t *testing.T) {
	once(t, func(r *run) {
		r.topic(100)
		r.backlog(6000, minute)
		r.joinEach(100, second)
		r.expectVerdict(waiting(2*minute), behind)
		r.expectVerdict(fixedEnd(30*second), behind, "before the fixed end on orders/0")
		if waited := r.expectVerdict(fixedEnd(2*minute), yes).WaitedSeconds; waited < 59 || waited > 62 {
			r.Errorf("a minute's backlog passed after %gs", waited)
		}
	})
}

func TestAFixedEndIgnoresLaterRecordsAndTakesInAPartitionThatAppears(t *testing.T) {
	once(t, func(r *run) {
		r.topic(0, 0)
		r.logs[0].append(10, r.now)
		r.logs[1].committed = lag.Maybe[int64]{}
		r.meanwhile(second, func() {
			r.logs[1].append(10, r.now)
			r.addTopic("refunds", 0)
			r.logs[2].append(10, r.now)
			r.logs[0].seek(10, r.now)
		})
		r.meanwhile(3*second, func() { r.logs[2].seek(10, r.now) })
		r.expectWaited(r.expectVerdict(fixedEnd(8*second), yes, "up to its fixed end.").WaitedSeconds, 3)
		r.expectVerdict(fixedEnd(0), behind, "no commit on orders/1")
	})
}

func TestABadRecordOrTwoRulesAreRefusedWithTheRightForm(t *testing.T) {
	const form = "TOPIC/PARTITION@OFFSET"
	one := []string{"orders/0@1"}
	requests := map[*lagv1.CheckCaughtUpRequest]string{
		{Records: one, FixedEnd: true}:                    "records cannot go with fixed_end",
		{Records: one, MaxPending: new(int64(0))}:         "records cannot go with max_pending",
		{Records: one, MaxTimeLag: durationpb.New(0)}:     "records cannot go with max_time_lag",
		{FixedEnd: true, MaxPending: new(int64(0))}:       "fixed_end cannot go with max_pending",
		{Records: one, Topics: []string{"refunds"}}:       "leaves out",
		{Records: one, ExcludeTopics: []string{"orders"}}: "leaves out",
		{Records: slices.Repeat(one, 1001)}:               "1000 records at most",
	}
	for _, entry := range []string{"", "orders", "orders/0", "orders@1", "orders-0@1", "/0@1", "orders/-1@1", "orders/0@-1", "orders/0@+1",
		"orders/0@1@2", "orders/0@1.5", "orders/2147483648@1", "orders/0@9223372036854775808", "orders/0@1,"} {
		requests[barrier(entry)] = form
	}
	once(t, func(r *run) {
		for request, words := range requests {
			request.Group = "g"
			if _, err := r.api.CheckCaughtUp(r.Context(), request); status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), words) {
				r.Errorf("%.200v gave %v, want %q", request, err, words)
			}
		}
	})
}
