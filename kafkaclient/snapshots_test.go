package kafkaclient

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/kafkaclient/internal/commitlog"
	"github.com/lagquery/lagquery/service/lag"
)

func (r *rig) commitMany(groups int) (queries []lag.Query) {
	r.t.Helper()
	for i := range groups {
		queries = append(queries, lag.Query{Group: fmt.Sprint("group-", i)})
		r.must(r.stage.Commit(r.ctx, queries[i].Group, testTopic, stage.Offsets{0: int64(i)}))
	}
	return queries
}

func TestGroupsThatAreReadTogetherReadAsEachDoesAlone(t *testing.T) {
	r := newRig(t, 3, 3)
	r.fill(0, 2, 10, nil, 5)
	queries := append(r.commitMany(12), lag.Query{Group: "group-1"}, lag.Query{Group: "nobody"},
		lag.Query{Group: testGroup, Topics: []string{"absent"}}, lag.Query{Group: testGroup, Exclude: []string{testTopic}})
	for range 2 { // the second time, the routes are out of date
		survey, err := r.client.Survey(r.ctx, lag.SurveyQuery{Exactly: queries})
		r.must(err)
		for i, together := range survey.Readings {
			alone, err := r.client.Snapshot(r.ctx, queries[i])
			if diff := cmp.Diff(lag.Reading{Snapshot: alone, Err: err}, together, cmpopts.EquateEmpty(),
				cmpopts.IgnoreFields(lag.Snapshot{}, "At", "CommitsAt"), cmpopts.IgnoreFields(lag.Bounds{}, "At")); diff != "" {
				t.Errorf("%v: %s", queries[i], diff)
			}
		}
		r.fake.RehashCoordinators()
	}
}

func TestGroupsThatAreReadTogetherCostEachCoordinatorOneRequestForCommits(t *testing.T) {
	r := newRig(t, 3, 3)
	queries := r.commitMany(40)
	var fetches, lookUps atomic.Int64
	r.onRequest(func(request kmsg.Request) kmsg.Response {
		switch request.(type) {
		case *kmsg.OffsetFetchRequest:
			fetches.Add(1)
		case *kmsg.FindCoordinatorRequest:
			lookUps.Add(1)
		}
		return nil
	})
	_, err := r.client.Survey(r.ctx, lag.SurveyQuery{Exactly: queries})
	if r.must(err); fetches.Load() != 3 || lookUps.Load() != 0 {
		t.Errorf("three brokers got %d OffsetFetch and %d FindCoordinator requests", fetches.Load(), lookUps.Load())
	}
}

func TestGroupsThatAreGlancedAtTogetherEachGetTheirOwnCommits(t *testing.T) {
	r := newRig(t, 1, 1)
	queries := r.commitMany(8)
	groups := lag.Map(queries, func(q lag.Query) string { return q.Group })
	log, err := r.stage.CreateCommitLog(r.ctx, r.fake, stage.PartitionsApart(groups...), groups...)
	r.must(err)
	for i, group := range groups {
		r.must(log.Write(r.ctx, stage.CommitEntry(time.Now(), group, stage.Position{Topic: testTopic, Offset: int64(i)})))
	}
	survey, err := r.client.Survey(r.ctx, lag.SurveyQuery{Exactly: queries})
	r.must(err)
	all := lag.Map(survey.Readings, func(r lag.Reading) *lag.Snapshot { return r.Snapshot })
	first := r.client.History(r.ctx, all[0], lag.HistoryQuery{Since: time.Now().Add(-lag.ConflictSpan), Glance: true, Beside: all[1:]})
	r.wantNewest(first.Log, 1, 0)
	for i, s := range all[1:] {
		r.wantNewest(first.Beside[s].Log, 1, int64(i+1))
	}
}

func TestFindingGroupsWarnsOfThoseThatNoBrokerListed(t *testing.T) {
	for name, answer := range map[string]func(kmsg.Request) kmsg.Response{
		"a coordinator is loading": func() func(kmsg.Request) kmsg.Response {
			var refused atomic.Bool
			return func(request kmsg.Request) kmsg.Response {
				response, listing := request.ResponseKind().(*kmsg.ListGroupsResponse)
				if !listing || refused.Swap(true) {
					return nil
				}
				response.ErrorCode = kerr.CoordinatorLoadInProgress.Code
				return response
			}
		}(),
		"a partition of the commit log is offline": func(request kmsg.Request) kmsg.Response {
			response, metadata := request.ResponseKind().(*kmsg.MetadataResponse)
			if !metadata || len(request.(*kmsg.MetadataRequest).Topics) != 1 {
				return nil
			}
			response.Topics = []kmsg.MetadataResponseTopic{{Topic: new(commitlog.Topic), Partitions: []kmsg.MetadataResponseTopicPartition{{Leader: -1}}}}
			return response
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1, 1)
			r.commitMany(3)
			r.onRequest(answer)
			survey, err := r.client.Survey(r.ctx, lag.SurveyQuery{Wanted: func(string) bool { return true }, IncludeInactive: true, NamesOnly: true, Limit: 10})
			if r.must(err); len(survey.Warnings) != 1 || survey.Warnings[0].Code != lag.WarnGroupsMissing {
				t.Errorf("its warnings are %v", survey.Warnings)
			}
		})
	}
}
