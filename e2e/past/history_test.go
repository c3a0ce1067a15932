package past

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
)

const (
	stopped        = lagv1.EventKind_EVENT_KIND_COMMITS_STOPPED
	resumed        = lagv1.EventKind_EVENT_KIND_COMMITS_RESUMED
	membersChanged = lagv1.EventKind_EVENT_KIND_MEMBERS_CHANGED
	rollout        = lagv1.EventKind_EVENT_KIND_ROLLOUT
)

var always time.Time

func keepsUp(int, time.Time) float64 { return 100 }

func TestAnOutageHoursAgoShowsWholeOnTheFirstCall(t *testing.T) {
	r := newRig(t, 2, 2, 2)
	r.consume(5*time.Second, r.outage(4, 3*hour, 140*minute))
	r.members(7*hour, "a", "b")
	r.members(3 * hour)
	r.members(140*minute-time.Second, "c", "d", "e")
	r.writeLog()

	answer := r.sixHours()
	r.wantTruth(answer, always)
	r.wantEvents(answer, 6*time.Second, event{membersChanged, 3 * hour}, event{stopped, 3 * hour}, event{resumed, 140 * minute}, event{membersChanged, 140 * minute})
	if len(answer.Warnings) > 0 || answer.StepSeconds != 180 || fmt.Sprint(answer.Sources) != "[HISTORY_SOURCE_COMMIT_LOG]" || !answer.LagKnownSince.AsTime().Equal(answer.Points[0].Time.AsTime()) {
		t.Errorf("the step is %gs, from %v since %v", answer.StepSeconds, answer.Sources, answer.LagKnownSince)
	}
	began := r.ago(3 * hour).Truncate(3 * minute).UTC()
	if !slices.ContainsFunc([]time.Time{began.Add(-3 * minute), began, began.Add(3 * minute)}, func(at time.Time) bool {
		return strings.Contains(answer.Summary, "began to grow at "+at.Format("15:04 UTC"))
	}) {
		t.Errorf("the summary does not have it begin at %v", began)
	}
	down, draining := r.pointAt(answer, 150*minute), r.pointAt(answer, 2*hour)
	r.wantNear("time lag in the outage", down.TimeLagSeconds, down.Time.AsTime().Sub(r.ago(3*hour)).Seconds(), 6)
	r.wantNear("time lag while it drains", draining.TimeLagSeconds, float64(draining.GetLag())/6, 2)
	r.wantNear("consume rate in the outage", down.ConsumeRate, 0, 0)
	r.wantNear("consume rate while it drains", draining.ConsumeRate, 12, 0.4)
	r.wantNear("produce rate", down.ProduceRate, 6, 0.1)
	if before := r.pointAt(answer, 5*hour); before.GetMemberCount() != 2 || down.MemberCount == nil || *down.MemberCount != 0 || draining.GetMemberCount() != 3 {
		t.Errorf("the members are %v, %v and %v", before, down, draining)
	}

	cold := r.requests.Swap(0)
	r.wantTruth(r.sixHours(), always)
	if again := r.requests.Load(); again > cold/10 {
		t.Errorf("asked again it took %d requests, after %d", again, cold)
	}
}

func TestARangeInThePastAndOnePartition(t *testing.T) {
	r := newRig(t, 2, 5)
	r.consume(5*time.Second, r.outage(10, 3*hour, 140*minute))
	r.writeLog()
	answer := r.ask(&lagv1.GetLagHistoryRequest{
		Start: timestamppb.New(r.ago(170 * minute)), End: timestamppb.New(r.ago(2 * hour)), Points: new(int32(50)), Partitions: []string{"orders/0"},
	})
	r.commits = r.commits[:1]
	if r.wantTruth(answer, always); len(answer.Points) != 50 {
		t.Errorf("there are %d points", len(answer.Points))
	}
	r.wantEvents(answer, 6*time.Second, event{resumed, 140 * minute})
}

func TestAGroupThatStoppedBeforeTheRangeKeepsItsLagAndItsAge(t *testing.T) {
	r := newRig(t, 2)
	r.consume(5*time.Second, r.outage(10, 5*hour, 0))
	r.neighbours(2 * time.Second)
	r.writeLog()
	answer := r.ask(&lagv1.GetLagHistoryRequest{})
	r.wantTruth(answer, always)
	first := answer.Points[0]
	r.wantNear("time lag", first.TimeLagSeconds, first.Time.AsTime().Sub(r.ago(5*hour)).Seconds(), 6)
	if !strings.Contains(answer.Summary, "was already") {
		t.Error("the summary does not say that it began earlier")
	}
}

func TestWhatCompactionRemovedIsAbsentAndNoStall(t *testing.T) {
	r := newRig(t, 2, 2, 0.0001)
	r.consume(5*time.Second, r.outage(4, 3*hour, 140*minute))
	all := r.commits
	for _, cleaned := range []bool{true, false} {
		r.entries, r.commits = nil, make([][]commit, len(all))
		for partition, commits := range all {
			for _, c := range commits {
				if c.at.Before(r.ago(hour)) == cleaned {
					r.commit(partition, c.at, c.offset)
				}
			}
		}
		if r.writeLog(); cleaned {
			r.members(hour - time.Second) // kfake leaves the last batch alone
			r.writeLog()
			r.compact(stage.CommitLogTopic)
		}
	}
	r.commits = all

	answer := r.sixHours()
	r.wantTruth(answer, r.ago(hour-10*time.Second))
	r.wantEvents(answer, 0)
	r.wantWarning(answer, "HISTORY_PARTIAL", "compacted")
	old := r.pointAt(answer, 150*minute)
	if r.wantNear("produce rate", old.ProduceRate, 4, 0.1); old.Lag != nil || old.ConsumeRate != nil || old.MemberCount != nil || answer.LagKnownSince.AsTime().Before(r.ago(61*minute)) {
		t.Errorf("lag is known since %v, and before the compaction there is %v", answer.LagKnownSince.AsTime(), old)
	}
}

func TestABusyCommitLogGivesFewerPointsWithinTheBudget(t *testing.T) {
	for name, hung := range map[string]func(int) bool{"all stop": func(int) bool { return true }, "one sticks": func(p int) bool { return p == 1 }} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 2, 2, 2, 0.0001)
			r.consume(20*time.Second, func(p int, at time.Time) float64 {
				if hung(p) {
					return r.outage(4, 3*hour, 100*minute)(p, at)
				}
				return 4
			})
			r.neighbours(time.Second)
			r.writeLog()
			answer := r.sixHours()
			r.wantTruth(answer, always)
			if r.wantWarning(answer, "FEWER_POINTS", "too busy"); r.fetched.Load() > 16<<20 || answer.StepSeconds > (30*minute).Seconds() {
				t.Errorf("%d points took %d bytes", len(answer.Points), r.fetched.Load())
			}
			if hung(0) {
				r.wantEvents(answer, 21*time.Second, event{stopped, 3 * hour}, event{resumed, 100 * minute})
			} else {
				r.wantEvents(answer, 0)
			}
		})
	}
}

func TestAThousandPartitionsGetFewerPoints(t *testing.T) {
	r := newRig(t, slices.Repeat([]float64{0.002}, 1000)...)
	r.consume(10*minute, keepsUp)
	r.writeLog()
	answer := r.sixHours()
	r.wantTruth(answer, always)
	if r.wantWarning(answer, "FEWER_POINTS", "1,000 partitions"); r.lookUps.Load() > 20_000 || len(answer.Points) < 10 {
		t.Errorf("%d points took %d look-ups", len(answer.Points), r.lookUps.Load())
	}
}

func TestWithoutTheGroupsCommitsArrivalsStillShow(t *testing.T) {
	for name, stageLog := range map[string]func(*rig){
		"there is no log": func(*rig) {},
		"it holds only other groups": func(r *rig) {
			r.entries = nil
			r.neighbours(minute)
			r.writeLog()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 2)
			r.consume(5*time.Second, r.outage(1.5, 0, 0))
			stageLog(r)
			answer := r.sixHours()
			for _, p := range answer.Points {
				if r.wantNear("produce rate", p.ProduceRate, 2, 0.1); p.Lag != nil || p.ConsumeRate != nil || p.TimeLagSeconds != nil {
					t.Fatal(p)
				}
			}
			if r.wantWarning(answer, "HISTORY_PARTIAL", "commit log"); answer.LagKnownSince != nil || len(answer.Sources)+len(answer.Events) > 0 {
				t.Errorf("it has %v and %v", answer.Sources, answer.Events)
			}
		})
	}
}

func TestDeletedRecordsLeaveEarlierLagUnknown(t *testing.T) {
	r := newRig(t, 2, 2)
	r.consume(5*time.Second, keepsUp)
	r.writeLog()
	r.must(r.stage.DeleteRecords(t.Context(), topic, stage.Offsets{1: r.arrivals[1].Count(r.ago(2 * hour))}))
	answer := r.sixHours()
	r.wantTruth(answer, r.ago(119*minute))
	r.wantWarning(answer, "HISTORY_PARTIAL", "retention has deleted the records that would show where orders/1 ended")
	if old := r.pointAt(answer, 3*hour); old.Lag != nil || old.ProduceRate != nil || old.ConsumeRate == nil {
		t.Error(old)
	}
}

func TestHealthyHabitsAreNoEvents(t *testing.T) {
	for name, every := range map[string]time.Duration{"every second": time.Second, "every minute": minute, "every ten minutes": 10 * minute, "hourly": hour} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1)
			r.consume(every, keepsUp)
			r.writeLog()
			for _, since := range []time.Duration{10 * minute, hour, 6 * hour} {
				answer := r.ask(&lagv1.GetLagHistoryRequest{Since: durationpb.New(since)})
				r.wantTruth(answer, always)
				if r.wantEvents(answer, 0); since >= 6*every && strings.Contains(answer.Summary, "peaked") {
					t.Error("the summary makes an incident of a habit")
				}
			}
		})
	}
}

func TestRolloutsRewindsAndDeletions(t *testing.T) {
	r := newRig(t, 2, 2)
	r.consume(5*time.Second, keepsUp)
	r.members(7*hour, "a", "b")
	for i, ids := range [][]string{{"a", "b", "c"}, {"b", "c"}, {"b", "c", "d"}, {"c", "d"}} {
		r.members(5*hour-time.Duration(i)*3*minute, ids...)
	}
	r.members(4*hour, "c", "d", "e")
	r.members(3 * hour)
	r.members(3*hour-20*time.Second, "f")
	r.members(3*hour-23*time.Second, "f", "g", "h")
	for i := range 20 { // a crash loop
		r.members(2*hour-time.Duration(i)*30*time.Second, fmt.Sprint("crash", i))
	}
	r.entries = append(r.entries,
		stage.CommitEntry(r.ago(hour-time.Second), group, stage.Position{Topic: topic, Partition: 1, Offset: 100}),
		stage.TombstoneEntry(r.ago(30*minute-time.Second), group, topic, 0))
	r.writeLog()
	r.wantEvents(r.sixHours(), 2*time.Second, event{rollout, 5 * hour}, event{membersChanged, 4 * hour}, event{rollout, 3 * hour}, event{membersChanged, 2 * hour},
		event{lagv1.EventKind_EVENT_KIND_REWIND, hour}, event{lagv1.EventKind_EVENT_KIND_COMMITS_DELETED, 30 * minute})
}

func TestARollingRestartShowsWithoutTheListBeforeIt(t *testing.T) {
	for kind, lists := range map[lagv1.EventKind][][]string{
		rollout:        {{"a", "b", "c"}, {"b", "c"}, {"b", "c", "d"}, {"c", "d"}},
		membersChanged: {{"a", "b", "c"}, {"b", "c"}, {"b", "c", "d"}},
	} {
		t.Run(kind.String(), func(t *testing.T) {
			r := newRig(t, 2, 2)
			r.consume(5*time.Second, keepsUp)
			for i, ids := range lists {
				r.members(2*hour-time.Duration(i)*10*time.Second, ids...)
			}
			r.writeLog()
			answer := r.sixHours()
			if r.wantEvents(answer, time.Second, event{kind, 2 * hour}); r.pointAt(answer, 3*hour).MemberCount != nil {
				t.Error("it counts members before their first list")
			}
		})
	}
}

func TestCommitsOnAnEarlierTopicOfTheSameNameGiveNoLag(t *testing.T) {
	r := newRig(t, 0)
	r.arrivals[0] = stage.Arrive(r.ago(2*hour), r.now, stage.Steady(2))
	r.must(r.stage.Backfill(t.Context(), topic, r.arrivals...))
	for at := r.ago(7 * hour); at.Before(r.ago(2 * hour)); at = at.Add(minute) {
		r.entries = append(r.entries, stage.CommitEntry(at, group, stage.Position{Topic: topic, Offset: at.Unix() - r.ago(8*hour).Unix()}))
	}
	r.entries = append(r.entries, stage.TombstoneEntry(r.ago(2*hour), group, topic, 0))
	r.consume(5*time.Second, keepsUp)
	r.writeLog()
	answer := r.sixHours()
	r.wantTruth(answer, r.ago(119*minute))
	r.wantWarning(answer, "HISTORY_PARTIAL", "recreated")
	if old := r.pointAt(answer, 3*hour); old.Lag != nil || old.ProduceRate != nil {
		t.Error(old)
	}
}

func TestAPartitionThatWasAddedLaterHidesNothing(t *testing.T) {
	r := newRig(t, 2, 0)
	r.arrivals[1] = stage.Arrive(r.ago(2*hour), r.now, stage.Steady(2))
	r.must(r.stage.Backfill(t.Context(), topic, stage.Arrive(r.now, r.now.Add(1), stage.Steady(0)), r.arrivals[1]))
	r.consume(time.Second, r.outage(4, 4*hour, 3*hour))
	r.writeLog()
	answer := r.sixHours()
	// Between its first record and its first commit, a partition has no lag to show.
	answer.Points = slices.DeleteFunc(answer.Points, func(p *lagv1.HistoryPoint) bool { return p.Time.AsTime().Sub(r.ago(2*hour)).Abs() < 2*time.Second })
	r.wantTruth(answer, always)
}

func TestATopicThatLeftWithItsCommitsIsNotLeftOutInSilence(t *testing.T) {
	r := newRig(t, 2)
	r.consume(5*time.Second, keepsUp)
	r.entries = append(r.entries, stage.TombstoneEntry(r.ago(30*minute), group, "refunds", 0))
	r.writeLog()
	answer := r.sixHours()
	r.wantEvents(answer, 2*time.Second, event{lagv1.EventKind_EVENT_KIND_COMMITS_DELETED, 30 * minute})
	if !strings.Contains(fmt.Sprint(answer.Warnings), "the lag on refunds is left out") {
		t.Errorf("the warnings are %v", answer.Warnings)
	}
	r.wantEvents(r.ask(&lagv1.GetLagHistoryRequest{Topics: []string{topic}}), 0)
}
