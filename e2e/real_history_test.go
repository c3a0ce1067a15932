//go:build realkafka

package e2e

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"google.golang.org/protobuf/types/known/timestamppb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/testkafka"
)

// lagRecord has the lag that Kafka itself gave, for each whole second at which nothing was being written.
type lagRecord struct {
	*scenario
	lags map[int64]int64
}

// pass writes for so many seconds. A group that works commits all but the newest records.
func (r lagRecord) pass(seconds int, works bool) {
	for range seconds {
		ends := r.ends()
		r.write(70, 30)
		if works {
			r.commit(ends)
		}
		next := time.Now().Add(time.Millisecond).Truncate(time.Second).Add(time.Second)
		r.lags[next.Unix()] = r.backlog()
		time.Sleep(time.Until(next.Add(10 * time.Millisecond)))
	}
}

// history holds each lag that is given against the record, and returns the recorded seconds that have none.
func (r lagRecord) history(api *server, start time.Time) (kinds []lagv1.EventKind, absent []int64) {
	r.t.Helper()
	got, err := api.GetLagHistory(r.ctx(), &lagv1.GetLagHistoryRequest{Group: r.group, Start: timestamppb.New(start), Points: new(int32(500))})
	must(r.t, err)
	wantEqual(r.t, "step_seconds", got.GetStepSeconds(), 1)
	for _, point := range got.GetPoints() {
		switch want, recorded := r.lags[point.GetTime().GetSeconds()]; {
		case point.ProduceRate == nil:
			r.t.Errorf("arrivals are missing from %v", point)
		case recorded && point.Lag == nil:
			absent = append(absent, point.GetTime().GetSeconds())
		case recorded && point.GetLag() != want:
			r.t.Errorf("the lag was %d, and history has %v", want, point)
		}
	}
	for _, event := range got.GetEvents() {
		kinds = append(kinds, event.GetKind())
	}
	return kinds, absent
}

// compactCommitLog keeps the group working until the cleaner has removed all that was committed before.
func (r lagRecord) compactCommitLog() {
	const offsetsTopic = "__consumer_offsets"
	configure := func(segmentMillis string) {
		altered, err := r.stage.Admin().AlterTopicConfigs(r.ctx(), []kadm.AlterConfig{{Name: "segment.ms", Value: &segmentMillis}}, offsetsTopic)
		must(r.t, err)
		must(r.t, altered[0].Err)
	}
	ends, err := r.stage.Ends(r.ctx(), offsetsTopic)
	must(r.t, err)
	configure("1500")
	r.await("the commit log to be compacted", func() bool {
		r.pass(1, true)
		oldest, err := r.stage.Admin().ListOffsetsAfterMilli(r.ctx(), 1, offsetsTopic)
		must(r.t, err)
		return oldest[offsetsTopic][0].Offset > ends[0]
	})
	configure("3600000")
}

// It has a broker of its own, because other tests read the commit log.
func TestHistoryIsTheLagThatWasRecordedThroughAnOutageAndACompaction(t *testing.T) {
	// It is not parallel, as a broker that starts would disturb the tests that measure rates.
	cluster, err := testkafka.StartReal(t.Context(), "offsets.topic.num.partitions=1", "log.cleaner.min.cleanable.ratio=0")
	must(t, err)
	t.Cleanup(cluster.Close)
	fresh := func() *server { return ownServerWith(t, cluster.Brokers, patientWithKafka) }
	r := lagRecord{scenarioOn(t, cluster, nil), map[int64]int64{}}
	r.createTopic(2)
	r.pass(1, true)
	start := time.Now()
	r.pass(5, true)
	r.pass(22, false)
	r.pass(2, true)
	outage := []lagv1.EventKind{lagv1.EventKind_EVENT_KIND_COMMITS_STOPPED, lagv1.EventKind_EVENT_KIND_COMMITS_RESUMED}

	early := fresh()
	kinds, absent := r.history(early, start)
	wantEqual(t, "events", kinds, outage)
	wantEqual(t, "seconds without a lag", absent, nil)

	asked := time.Now().Unix()
	r.compactCommitLog()
	kinds, _ = r.history(early, start)
	wantEqual(t, "events, from a process that read the log before its compaction", kinds, outage)

	kinds, absent = r.history(fresh(), start)
	wantEqual(t, "events after the compaction", kinds, nil)
	for second := range r.lags {
		if second > start.Unix() && second < asked && !slices.Contains(absent, second) {
			t.Errorf("there is a lag at %v, for which no commit is left", time.Unix(second, 0))
		}
	}
	if last := slices.Max(slices.Collect(maps.Keys(r.lags))); slices.Contains(absent, last) {
		t.Error("there is no lag since the compaction")
	}
}
