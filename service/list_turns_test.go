package service_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service"
	"github.com/lagquery/lagquery/service/lag"
)

// fleet is groups named by letters, with one partition each, and a budget that reads two of them.
// The record at an offset was written that many seconds after the fleet began.
type fleet struct {
	service.Kafka
	*testing.T
	api        *service.Service
	began      time.Time
	partitions []lag.Partition
	// hog takes the whole budget and is still not read. onlyMarkers has no records pending.
	hog, onlyMarkers string
	// asked counts the groups that were put forward to be read.
	asked int
	// counts makes a read count the records too.
	counts bool
}

func withFleet(t *testing.T, alerts []service.Alert, scenario func(*fleet)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fleet{T: t, began: time.Now().AddDate(2, 0, 0)} // the fake clock starts before any credible timestamp
		for i := range int64(6) {
			f.partitions = append(f.partitions, lag.Partition{
				TopicPartition: lag.TopicPartition{Topic: "orders"}, TopicID: [16]byte{1},
				Committed: lag.Some(10 * i), Log: lag.Some(lag.Bounds{Stable: 100, End: 100}),
			})
		}
		var err error
		if f.api, err = service.New(service.Config{Clusters: []service.Cluster{{Name: "test", Kafka: f}}, Alerts: alerts}); err != nil {
			t.Fatal(err)
		}
		defer f.api.Close()
		time.Sleep(time.Until(f.began) + time.Hour)
		scenario(f)
	})
}

func (f *fleet) Survey(context.Context, lag.SurveyQuery) (survey lag.Survey, _ error) {
	for i, p := range f.partitions {
		survey.Groups = append(survey.Groups, &lag.Snapshot{Group: string(rune('a' + i)), At: time.Now(), Partitions: []lag.Partition{p}})
	}
	return survey, nil
}

func (f *fleet) InspectAll(_ context.Context, groups []*lag.Snapshot, _ lag.Need) (inspected []*lag.Snapshot) {
	budget := 2
	f.asked += len(groups)
	for _, s := range groups {
		s = s.Clone()
		switch p := &s.Partitions[0]; {
		case budget <= 0, s.Group == f.hog:
			budget = 0
		case s.Group == f.onlyMarkers:
			p.Scan = lag.Some(lag.Scan{First: 100, To: 100})
		default:
			p.Oldest = lag.Some(lag.Stamp{Time: f.written(p.Committed.Value), Exact: true})
			p.Scan = lag.Maybe[lag.Scan]{Value: lag.Scan{First: p.Committed.Value, To: 100, Records: 100 - p.Committed.Value}, Known: f.counts}
		}
		inspected, budget = append(inspected, s), budget-1
	}
	return inspected
}

func (f *fleet) written(offset int64) time.Time { return f.began.Add(time.Duration(offset) * second) }

// expect lists the groups, and wants these to have a time lag, which must be the true one.
func (f *fleet) expect(want string) {
	f.Helper()
	time.Sleep(15 * second)
	answer, err := f.api.ListGroups(f.Context(), &lagv1.ListGroupsRequest{Inspect: true})
	if err != nil {
		f.Fatal(err)
	}
	var got string
	for i, group := range answer.Groups {
		if group.MaxTimeLagSeconds == nil {
			continue
		}
		got += group.Group
		if truth := either(group.Group == f.onlyMarkers, 0, time.Since(f.written(f.partitions[i].Committed.Value)).Seconds()); group.GetMaxTimeLagSeconds() != truth {
			f.Errorf("the time lag of %s is %v, want %v", group.Group, group.GetMaxTimeLagSeconds(), truth)
		}
	}
	if got != want {
		f.Errorf("groups with a time lag: %q, want %q", got, want)
	}
}

func (f *fleet) expectWhileAllCommit(turns string) {
	f.Helper()
	for want := range strings.FieldsSeq(turns) {
		for i := range f.partitions {
			f.partitions[i].Committed.Value++
		}
		f.expect(want)
	}
}

func TestGroupsThatAListCannotAllReadTakeTurns(t *testing.T) {
	withFleet(t, nil, func(f *fleet) { f.expectWhileAllCommit("ab cd ef ab") })
}

func TestAGroupWithAnAlertIsReadInEveryList(t *testing.T) {
	limit := lag.Thresholds{MaxTimeLag: lag.Some(minute)}
	alerts := []service.Alert{{Group: "f", Thresholds: limit}, {Group: "*", Topic: "refunds", Thresholds: limit}, {Cluster: "other", Group: "e", Thresholds: limit}}
	withFleet(t, alerts, func(f *fleet) { f.expectWhileAllCommit("af bf cf df ef af") })
}

func TestAGroupTooLargeForTheBudgetDoesNotHoldUpTheRest(t *testing.T) {
	withFleet(t, nil, func(f *fleet) {
		f.hog = "a"
		f.expect("")
		f.expectWhileAllCommit("bc de")
	})
}

func TestAGroupKeepsItsTimeLagBetweenTurnsWhileThatStillHolds(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*lag.Partition)
		want   string
	}{
		"nothing":              {func(*lag.Partition) {}, "abcdef"},
		"records arrive":       {func(p *lag.Partition) { p.Log.Value.End += 5 }, "bcdef"},
		"the commit moves":     {func(p *lag.Partition) { p.Committed.Value++ }, "ef"},
		"the topic is remade":  {func(p *lag.Partition) { p.TopicID[0]++ }, "ef"},
		"another leader":       {func(p *lag.Partition) { p.LeaderEpoch++ }, "ef"},
		"twelve minutes go by": {func(*lag.Partition) { time.Sleep(2 * minute) }, "ef"},
	} {
		t.Run(name, func(t *testing.T) {
			withFleet(t, nil, func(f *fleet) {
				f.onlyMarkers = "a"
				f.expect("ab")
				f.expect("abcd")
				for i := range f.partitions {
					c.change(&f.partitions[i])
				}
				f.expect(c.want)
			})
		})
	}
}
