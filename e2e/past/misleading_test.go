package past

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
)

func TestMembersThatJoinedOneByOneDoNotReplaceEachOther(t *testing.T) {
	type lists map[time.Duration][]string
	const begins = 2 * hour
	for name, c := range map[string]struct {
		lists lists
		want  []event
	}{
		"a rollout soon after scaling out": {
			lists{7 * hour: {"a"}, begins + 30*minute: {"a", "b"}, begins: {"a", "b", "c"}, begins - 5*time.Second: {"b", "c"},
				begins - 10*time.Second: {"b", "c", "d"}, begins - 15*time.Second: {"c", "d"}},
			[]event{{membersChanged, begins + 30*minute}, {rollout, begins}},
		},
		"the first member leaves": {
			lists{7 * hour: {}, begins + 20*minute: {"a"}, begins + 20*minute - time.Second: {"a", "b"}, begins: {"b"}},
			[]event{{membersChanged, begins + 20*minute}, {membersChanged, begins}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 2, 2)
			r.consume(5*time.Second, keepsUp)
			for ago, ids := range c.lists {
				r.members(ago, ids...)
			}
			r.writeLog()
			r.wantEvents(r.sixHours(), time.Second, c.want...)
		})
	}
}

func TestANewGroupIsNoRollout(t *testing.T) {
	r := newRig(t, 2, 2)
	r.consume(5*time.Second, r.outage(100, 8*hour, 2*hour))
	r.members(2*hour + 2*time.Second) // as Kafka logs a group's creation
	r.members(2*hour+time.Second, "a", "b")
	r.writeLog()
	r.wantEvents(r.sixHours(), time.Second, event{membersChanged, 2*hour + time.Second})
}

// thenTraffic has records from two hours ago until one, then the middle ones, and then more from 40 minutes ago on.
func thenTraffic(t *testing.T, middle func(*rig) stage.Arrivals) *rig {
	t.Helper()
	r := newRig(t, 0)
	for _, part := range []stage.Arrivals{stage.Arrive(r.ago(2*hour), r.ago(hour), stage.Steady(2)), middle(r), stage.Arrive(r.ago(40*minute), r.now, stage.Steady(2))} {
		r.must(r.stage.Backfill(t.Context(), topic, part))
	}
	r.arrivals[0] = stage.Arrive(r.ago(2*hour), r.now, stage.Steady(2))
	r.consume(5*time.Second, keepsUp)
	r.writeLog()
	return r
}

func TestATimeOfBackdatedRecordsIsUnknownAndNoBacklog(t *testing.T) {
	r := thenTraffic(t, func(r *rig) stage.Arrivals {
		return stage.Arrive(r.ago(30*hour), r.ago(30*hour-20*minute), stage.Steady(2))
	})
	answer := r.ask(&lagv1.GetLagHistoryRequest{Since: durationpb.New(90 * minute)})
	r.wantTruth(answer, r.ago(39*minute))
	r.wantWarning(answer, "BAD_TIMESTAMPS", "backdated")
	if r.pointAt(answer, 70*minute).Lag == nil || !strings.Contains(answer.Summary, "may have been higher where it is unknown") {
		t.Errorf("got %v", answer)
	}
}

func TestABurstBeforeALullIsABacklog(t *testing.T) {
	r := thenTraffic(t, func(r *rig) stage.Arrivals {
		return stage.Arrive(r.ago(hour), r.ago(hour-time.Second), stage.Steady(2400))
	})
	answer := r.ask(&lagv1.GetLagHistoryRequest{Since: durationpb.New(90 * minute)})
	if got := r.pointAt(answer, 50*minute).GetLag(); got < 1050 || got > 1250 {
		t.Errorf("half way through the burst of 2,400, the lag is %d", got)
	}
}

func TestABurstThatIsReadPromptlyIsNoRise(t *testing.T) {
	r := newRig(t, 0)
	r.arrivals[0] = stage.Arrive(r.ago(10*minute), r.now, func(at time.Time) float64 {
		if at.Before(r.ago(8*minute)) || at.Sub(r.ago(2*minute)).Abs() < 10*time.Second {
			return 50
		}
		return 0
	})
	r.must(r.stage.Backfill(t.Context(), topic, r.arrivals...))
	r.consume(5*time.Second, func(int, time.Time) float64 { return 1000 })
	r.writeLog()
	if got := r.ask(&lagv1.GetLagHistoryRequest{Since: durationpb.New(4 * minute)}).Summary; !strings.Contains(got, "stayed between") {
		t.Error(got)
	}
}

func TestACompactedTopicGivesNoLagFromTheRecordsThatALookUpSkipped(t *testing.T) {
	r := newRig(t, 0)
	r.arrivals[0] = stage.Arrive(r.ago(10*minute), r.now, stage.Steady(50))
	r.arrivals[0].Key = func(n int) []byte {
		if n%200 == 0 { // one in four seconds survives
			return fmt.Append(nil, n)
		}
		return []byte("same")
	}
	r.must(r.stage.Backfill(t.Context(), topic, r.arrivals...))
	r.compact(topic)
	r.consume(time.Second, func(int, time.Time) float64 { return 1000 })
	r.writeLog()
	answer := r.ask(&lagv1.GetLagHistoryRequest{Since: durationpb.New(2 * minute)})
	r.wantWarning(answer, "HISTORY_PARTIAL", "may have been compacted")
	if i := slices.IndexFunc(answer.Points, func(p *lagv1.HistoryPoint) bool { return p.GetLag() > r.trueLag(p.Time.AsTime())+60 }); i >= 0 {
		t.Errorf("lag is more than a second's traffic too high: %v", answer.Points[i])
	}
}
