package service_test

import (
	"context"
	"testing"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service"
	"github.com/lagquery/lagquery/service/lag"
)

// fewKeys is a Kafka whose cleaner leaves only the last five seconds of records.
type fewKeys struct{ *world }

func (k fewKeys) Inspect(ctx context.Context, s *lag.Snapshot, need lag.Need) *lag.Snapshot {
	s = k.world.Inspect(ctx, s, need)
	k.change(func() {
		for _, p := range s.Existing() {
			l := k.find(p.TopicPartition)
			if first := l.endAt(s.At.Add(-5 * second)); p.Scan.Known && first > p.Resume().Value && first < p.Scan.Value.To {
				a, _ := l.arrivalOf(first)
				p.Scan.Value.First, p.Scan.Value.Records, p.Scan.Value.Gaps = first, p.Scan.Value.To-first, first-p.Resume().Value
				p.Oldest = lag.Some(lag.Stamp{Time: a.timestamp(), Exact: true, AfterGap: true})
			}
		}
	})
	return s
}

func (k fewKeys) History(ctx context.Context, s *lag.Snapshot, q lag.HistoryQuery) lag.History {
	h := k.world.History(ctx, s, q)
	k.change(func() {
		for tp, arrivals := range h.Arrivals {
			for i, a := range arrivals {
				if cleaned := s.At.Add(-5 * second); a.Probe.Before(cleaned) {
					arrivals[i] = k.find(tp).probe(cleaned)
					arrivals[i].Probe = a.Probe
				}
			}
		}
	})
	return h
}

func TestWhatTheCleanerRemovedIsNoLullInTheTraffic(t *testing.T) {
	withLog(t, func(r *run) {
		r.through(fewKeys{r.world})
		r.join(100, 5*second, 0)
		r.pass(45*second, func() { r.hang(0) })
		r.pass(15 * second)
		r.expectText(r.explain().Summary, "its oldest has waited 12s") // since the call began, which is all that is known
	})
}

func TestATimeLagThatCompactionKeepsLowClearsNoAlert(t *testing.T) {
	once(t, func(r *run) {
		r.topic(10)
		r.pass(10 * minute)
		api, err := service.New(service.Config{
			Clusters: []service.Cluster{{Name: "test", Kafka: fewKeys{r.world}}},
			Alerts:   []service.Alert{{Group: "g", Thresholds: lag.Thresholds{MaxTimeLag: lag.Some(minute)}}},
		})
		if err != nil {
			r.Fatal(err)
		}
		defer api.Close()
		answer, err := api.GetGroupLag(r.Context(), &lagv1.GetGroupLagRequest{Group: "g"})
		if r.checkAnswer(answer, err); answer.Alerts[0].Firing != nil || !hasWarning(answer.Warnings, lag.WarnCompactedBacklog) {
			r.Error(answer.Alerts, answer.Warnings)
		}
		r.through(fewKeys{r.world})
		r.expectNoneOf(r.listFor(minute), lagv1.Concern_CONCERN_NONE)
	})
}

func TestAGateWaitsForTheRecordsThatReplacedThoseBeforeItsTarget(t *testing.T) {
	for _, fixedEnd := range []bool{false, true} {
		for hung, want := range map[bool]lagv1.Verdict{true: behind, false: lagv1.Verdict_VERDICT_CAUGHT_UP} {
			once(t, func(r *run) {
				r.through(fewKeys{r.world})
				r.topic(10)
				r.join(100, 20*second, 0)
				r.pass(minute, func() { r.logs[0].hung = hung })
				r.pass(10 * second)
				request := waiting(minute)
				request.FixedEnd = fixedEnd
				r.expectVerdict(request, want)
			})
		}
	}
}

func TestTheCleanerDoesNotHideAHang(t *testing.T) {
	atEveryPhase(t, func(r *run) {
		r.through(fewKeys{r.world})
		r.topic(10)
		r.join(100, second, 0)
		r.pass(minute, func() { r.hang(0) })
		for waited := time.Duration(0); waited <= 2*minute; waited += 20 * second {
			r.pass(20 * second)
			if answer := r.glance(); answer.Health == healthy {
				r.Fatal(answer.Summary)
			}
		}
		r.expectFirst(isStalled, lagv1.Cause_CAUSE_COMMITS_STOPPED)
	})
}

// emptiedMarkers is a Kafka whose cleaner has removed the transactions' markers.
type emptiedMarkers struct{ *world }

func (k emptiedMarkers) Inspect(ctx context.Context, s *lag.Snapshot, need lag.Need) *lag.Snapshot {
	s = k.world.Inspect(ctx, s, need)
	for _, p := range s.Existing() {
		p.Oldest.Value.AfterGap = p.FoundRecord() && p.FirstUnread() > p.Resume().Value
	}
	return s
}

func TestAnEmptiedMarkerDoesNotAgeTheRecordThatFollowsIt(t *testing.T) {
	withLog(t, func(r *run) {
		r.through(emptiedMarkers{r.world})
		c, l := r.poller(500, 5*second, 0), r.logs[0]
		r.skip(5*minute, func() {
			l.rate, l.marked, l.markers = 0, append(l.marked, l.end), 1
			l.append(1, r.now)
		})
		r.watch(10*minute, func() {
			l.markers, c.nextCommit = 0, r.now.Add(4*second)
			l.append(1, r.now)
		})
		r.pass(2 * second)
		r.forbidAlarm(r.glance())
	})
}
