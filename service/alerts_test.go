package service_test

import (
	"fmt"
	"slices"
	"testing"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service"
	"github.com/lagquery/lagquery/service/lag"
)

func TestAlertsFireOnWhatIsKnownAndClearOnlyWhenAllIs(t *testing.T) {
	atMost := func(pending int64) lag.Thresholds { return lag.Thresholds{MaxPending: lag.Some(pending)} }
	config := service.Config{Alerts: []service.Alert{
		{Group: "g", Thresholds: atMost(300)},
		{Group: "*", Topic: "*", Thresholds: atMost(150)},
		{Cluster: "test", Group: "g", Topic: "refunds", Thresholds: lag.Thresholds{MaxTimeLag: lag.Some(minute)}},
		{Cluster: "other", Group: "g", Thresholds: atMost(0)},
		{Group: "other", Thresholds: atMost(0)},
		{Group: "*", Topic: "unread", Thresholds: atMost(0)},
	}}
	simulate(t, 1, config, func(r *run) {
		r.topic(0, 0)
		r.addTopic("refunds", 0)
		r.backlog(100, 2*minute)
		expect := func(request *lagv1.GetGroupLagRequest, want ...string) {
			r.Helper()
			request.Group = "g"
			answer, err := r.api.GetGroupLag(r.Context(), request)
			r.checkAnswer(answer, err)
			var got []string
			for _, a := range answer.Alerts {
				got = append(got, a.Topic+":"+either(a.Firing == nil, "unknown", fmt.Sprint(a.GetFiring())))
			}
			if !slices.Equal(got, want) {
				r.Errorf("%v: got %v, want %v", request, got, want)
			}
		}
		expect(&lagv1.GetGroupLagRequest{}, ":false", "orders:true", "refunds:false", "refunds:true")
		expect(&lagv1.GetGroupLagRequest{OffsetsOnly: true}, ":false", "orders:true", "refunds:false", "refunds:unknown")
		expect(&lagv1.GetGroupLagRequest{Topics: []string{"orders"}}, ":unknown", "orders:true", "refunds:unknown")
		r.logs[0].fault.Status = lagv1.PartitionStatus_PARTITION_STATUS_UNAVAILABLE
		expect(&lagv1.GetGroupLagRequest{}, ":unknown", "orders:unknown", "refunds:false", "refunds:true")
	})
}

func TestAlertDoesNotFireOnWhatMayBeAMarker(t *testing.T) {
	for _, thresholds := range []lag.Thresholds{{MaxPending: lag.Some[int64](0)}, {MaxTimeLag: lag.Some(second)}} {
		simulate(t, 1, service.Config{Alerts: []service.Alert{{Group: "g", Thresholds: thresholds}}}, func(r *run) {
			r.topic(0)
			r.logs[0].append(1, r.now.Add(-minute))
			r.describeOnly = true
			answer, err := r.api.GetGroupLag(r.Context(), &lagv1.GetGroupLagRequest{Group: "g"})
			if r.checkAnswer(answer, err); answer.Alerts[0].Firing != nil {
				r.Errorf("got %v", answer.Alerts)
			}
		})
	}
}

func TestAlertDoesNotFireOnTheAgeOfAShareGroupsFinishedRecords(t *testing.T) {
	for waiting, fires := range map[int64]bool{2: false, 50: true} {
		simulate(t, 1, service.Config{Alerts: []service.Alert{{Group: "g", Thresholds: lag.Thresholds{MaxTimeLag: lag.Some(5 * minute)}}}}, func(r *run) {
			r.topic(0)
			r.share(1, 0)
			l := r.logs[0]
			l.append(5, r.now.Add(-20*minute))
			l.seek(0, r.now)
			l.seek(5, r.now)
			l.append(waiting, r.now)
			answer, err := r.api.ListGroups(r.Context(), &lagv1.ListGroupsRequest{Attention: true})
			r.checkAnswer(answer, err)
			if g := answer.Groups[0]; g.Alerts[0].GetFiring() != fires || g.Attention.Concern == lagv1.Concern_CONCERN_OLD_RECORDS {
				r.Errorf("with %d waiting: %v", waiting, g)
			} else if fires {
				r.expectText(g.Attention.Summary, "max_time_lag 5m")
			}
		})
	}
}
