package kafkaclient

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/service/lag"
)

func TestACommitThatTheLogHasGrownPastStaysSuspectUntilItMoves(t *testing.T) {
	r := newRig(t, 1, 1)
	r.fill(0, 0, 100, nil, 200)
	r.snapshot()
	r.fill(0, 0, 100, nil, 200)
	survey, err := r.client.Survey(r.ctx, lag.SurveyQuery{Wanted: func(string) bool { return true }, IncludeInactive: true, Limit: 1})
	r.must(err)
	for _, s := range []*lag.Snapshot{r.snapshot(), survey.Groups[0]} {
		if p := s.Partitions[0]; p.Lag().Known || !strings.Contains(p.Detail(), "beyond the log end 100, and the log has since grown past it") {
			t.Errorf("lag is %v: %s", p.Lag(), p.Detail())
		}
	}
	for _, commit := range []int64{100, 200} { // it reads them after all
		r.fill(0, 0, 1, nil, commit)
		if p := r.snapshot().Partitions[0]; !p.Lag().Known {
			t.Errorf("at %d: %s", commit, p.Detail())
		}
	}
}

func TestCommitsThatATransactionHoldsAreFoundOnlyForADiagnosis(t *testing.T) {
	r := newRig(t, 2, 1)
	r.fill(0, 1, 10, nil, 5)
	r.onRequest(func(request kmsg.Request) kmsg.Response {
		if fetch, ok := request.(*kmsg.OffsetFetchRequest); ok && fetch.RequireStable {
			response := fetch.ResponseKind().(*kmsg.OffsetFetchResponse)
			response.Topics = []kmsg.OffsetFetchResponseTopic{{Topic: testTopic, Partitions: []kmsg.OffsetFetchResponseTopicPartition{
				{Partition: 0, Offset: 5}, {Partition: 1, ErrorCode: kerr.UnstableOffsetCommit.Code},
			}}}
			return response
		}
		return nil
	})
	if p := r.snapshot().Partitions[1]; p.Lag() != lag.Some[int64](5) {
		t.Errorf("lag is %v", p.Lag())
	}
	if got := r.client.Facts(r.ctx, lag.FactsQuery{Stalled: testGroup}).Unstable; !slices.Equal(got, []lag.TopicPartition{{Topic: testTopic, ID: 1}}) {
		t.Errorf("got %v", got)
	}
}
