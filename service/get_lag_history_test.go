package service_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service"
	"github.com/lagquery/lagquery/service/lag"
)

func (r *run) history(since time.Duration) *lagv1.GetLagHistoryResponse {
	r.Helper()
	answer, err := r.api.GetLagHistory(r.Context(), &lagv1.GetLagHistoryRequest{Group: "g", Since: durationpb.New(since)})
	r.checkAnswer(answer, err)
	return answer
}

func TestABadRangeIsRefusedWithItsCause(t *testing.T) {
	simulate(t, 1, service.Config{}, func(r *run) {
		r.topic(1)
		in := func(d time.Duration) *timestamppb.Timestamp { return timestamppb.New(time.Now().Add(d)) }
		for want, request := range map[string]*lagv1.GetLagHistoryRequest{
			"start must come before end":      {Start: in(-minute), End: in(-time.Hour)},
			"start is 1h in the future":       {Start: in(time.Hour)},
			"end is 1m in the future":         {End: in(minute)},
			"start may be 8d before end":      {Start: in(-9 * 24 * time.Hour)},
			"start must be a time after 2001": {Start: &timestamppb.Timestamp{}},
			"since may be 8d at most":         {Since: durationpb.New(9 * 24 * time.Hour)},
			"since must be 1s or more":        {Since: durationpb.New(0)},
			"since and start both":            {Since: durationpb.New(minute), Start: in(-minute)},
			"points may be 500 at most":       {Points: new(int32(501))},
			"points must be 1 or more":        {Points: new(int32(0))},
			"TOPIC/PARTITION":                 {Partitions: []string{"orders-0"}},
			"partitions names orders/7":       {Partitions: []string{"orders/0, orders/7"}},
		} {
			request.Group = "g"
			if _, err := r.api.GetLagHistory(r.Context(), request); reasonOf(err) != "INVALID_ARGUMENT" || !strings.Contains(status.Convert(err).Message(), want) {
				r.Errorf("got %v, want %q", err, want)
			}
		}
	})
}

func TestMisleadingTimestampsGiveNoHistory(t *testing.T) {
	for name, mislead := range map[string]func(*log){
		"missing":       func(l *log) { l.stamps = unstamped },
		"in seconds":    func(l *log) { l.stamps = stampedInSeconds },
		"backdated":     func(l *log) { l.backdate = 5 * minute },
		"in the future": func(l *log) { l.backdate = -time.Hour },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, service.Config{}, func(r *run) {
				r.commitLog = true
				r.topic(100)
				mislead(r.logs[0])
				r.joinEach(1000, second)
				r.pass(12 * minute)
				// No time passes within a simulated call, so it takes two to see a record arrive.
				r.history(10 * minute)
				r.pass(second)
				answer := r.history(10 * minute)
				for _, p := range answer.Points {
					if p.Lag != nil || p.ProduceRate != nil {
						r.Fatal(p)
					}
				}
				if !hasWarning(answer.Warnings, "BAD_TIMESTAMPS") || len(answer.Events) > 0 {
					r.Errorf("it has %v and %v", answer.Warnings, answer.Events)
				}
			})
		})
	}
}

func TestWithoutTheCommitLogHistoryHasWhatTheProcessWatched(t *testing.T) {
	simulate(t, 1, service.Config{}, func(r *run) {
		r.topic(100)
		r.joinEach(50, second)
		r.pass(10 * minute)
		r.explain()
		r.pass(2 * minute)
		answer := r.history(10 * minute)
		if len(answer.Sources) != 1 || answer.Sources[0] != lagv1.HistorySource_HISTORY_SOURCE_SAMPLED || time.Since(answer.LagKnownSince.AsTime()) > 135*second {
			r.Fatalf("lag is known since %v, from %v", answer.LagKnownSince.AsTime(), answer.Sources)
		}
		point := answer.Points[len(answer.Points)-12]
		r.expectNear("lag", new(float64(point.GetLag())), 50*(720+time.Until(point.Time.AsTime()).Seconds()), 0.03)
	})
}

func TestAShortStayIsNotADepartureAtTheTimeOfItsJoin(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(10)
		began := time.Now()
		r.runEvery(7*minute, 20*second)
		r.pass(10 * minute)
		events := lag.Filter(r.history(hour).Events, func(e *lagv1.HistoryEvent) bool { return e.Kind == lagv1.EventKind_EVENT_KIND_MEMBERS_CHANGED })
		if len(events) != 2 {
			r.Fatal(events)
		}
		// Whether it had members before the first is unknown, so that need not have been a join.
		if first := events[0]; first.Summary != "The last member left." || first.Time.AsTime().Sub(began).Round(second) != 20*second {
			r.Error(first)
		}
		if events[1].Summary != "Members joined, and the last left 20s later." {
			r.Error(events[1])
		}
	})
}

// scrapes is a Prometheus that has one partition's commit.
type scrapes []lag.LoggedCommit

func (s *scrapes) Samples(context.Context, string, []string, time.Time, time.Time, time.Duration) (lag.Samples, error) {
	return lag.Samples{Commits: map[lag.TopicPartition][]lag.LoggedCommit{{Topic: "orders"}: *s}}, nil
}

func TestOneCommitBetweenTwoScrapesIsNotDrawnAsASlope(t *testing.T) {
	once(t, func(r *run) {
		var scraped scrapes
		api, err := service.New(service.Config{Clusters: []service.Cluster{{Name: "test", Kafka: r.world, Prometheus: &scraped}}})
		if err != nil {
			t.Fatal(err)
		}
		defer api.Close()
		r.api = api
		r.topic(0)
		l := r.logs[0]
		l.append(1000, r.now)
		r.repeat(30*second, func() { scraped = append(scraped, lag.LoggedCommit{Time: r.now, Offset: l.committed}) })
		r.pass(3*minute+25*second, func() { l.seek(1000, r.now) })
		r.pass(minute)
		if lags := slices.Compact(lag.Map(r.history(3*minute).Points, (*lagv1.HistoryPoint).GetLag)); !slices.Equal(lags, []int64{1000, 0}) {
			r.Errorf("lag went through %v", lags)
		}
	})
}

func TestAbortedRecordsAtTheEndOfALogHaveNoTimeLag(t *testing.T) {
	once(t, func(r *run) {
		r.commitLog = true
		r.topic(5)
		r.join(100, second, 0)
		r.skip(3*minute, func() {
			r.logs[0].rate, r.logs[0].markers = 0, 6
			r.logs[0].append(6, r.now)
		})
		r.skip(10 * minute)
		for _, since := range []time.Duration{5 * minute, 12 * minute} {
			points := r.history(since).Points
			if last := points[len(points)-1]; last.GetLag() != 6 || last.TimeLagSeconds == nil || last.GetTimeLagSeconds() != 0 {
				r.Errorf("over %s, the last point is %v", since, last)
			}
		}
	})
}
