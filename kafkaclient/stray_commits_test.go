package kafkaclient

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/service/lag"
)

// sawEnd shows the client a reading from some time ago, in which the log ended at an offset.
func (r *rig) sawEnd(s *lag.Snapshot, ago time.Duration, end int64, hidden bool) {
	s = s.Clone()
	p := &s.Partitions[0]
	if s.At, p.Log.Value.End = s.At.Add(-ago), end; hidden {
		p.Log, p.Fault.Visible = lag.Maybe[lag.Bounds]{}, lag.Some(end)
	}
	r.client.recallStrays(s)
}

func TestACommitThatTheLogHasGrownPastStaysSuspectUntilItMoves(t *testing.T) {
	r := newRig(t, 1, 1)
	r.fill(0, 0, 100, nil, 200)
	r.sawEnd(r.snapshot(), -strayShowsIn, 100, true)
	r.fill(0, 0, 100, nil, 200)
	r.client.Commit(r.ctx, testGroup, map[lag.TopicPartition]int64{{Topic: "other"}: 1})
	survey, err := r.client.Survey(r.ctx, lag.SurveyQuery{Exactly: []lag.Query{{Group: testGroup, Topics: []string{testTopic}}}})
	r.must(err)
	for _, s := range []*lag.Snapshot{r.snapshot(), survey.Readings[0].Snapshot} {
		if p := s.Find(lag.TopicPartition{Topic: testTopic}); p.Lag().Known || !strings.Contains(p.Detail(), "beyond the log end 100, and the log has since grown past it") {
			t.Errorf("lag is %v: %s", p.Lag(), p.Detail())
		}
	}
	for _, commit := range []int64{100, 200} { // it reads them after all
		r.fill(0, 0, 1, nil, commit)
		if p := r.snapshot().Find(lag.TopicPartition{Topic: testTopic}); !p.Lag().Known {
			t.Errorf("at %d: %s", commit, p.Detail())
		}
	}
}

func TestAStrayIsForgottenIfItWasBriefOrIsSetAgain(t *testing.T) {
	r := newRig(t, 1, 1)
	r.fill(0, 0, 100, nil, 100)
	s := r.snapshot()
	for _, lasted := range []time.Duration{time.Second, time.Minute} {
		r.sawEnd(s, lasted, 98, false)
		r.sawEnd(s, 0, 98, false)
		if known := r.snapshot().Partitions[0].Lag().Known; known != (lasted == time.Second) {
			t.Errorf("after %v, the lag is known: %v", lasted, known)
		}
	}
	r.client.Commit(r.ctx, testGroup, map[lag.TopicPartition]int64{{Topic: testTopic}: 100})
	if p := r.snapshot().Partitions[0]; !p.Lag().Known {
		t.Error(p.Detail())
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
