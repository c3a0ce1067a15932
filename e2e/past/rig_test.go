package past

import (
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/internal/testkafka"
	"github.com/lagquery/lagquery/kafkaclient"
	"github.com/lagquery/lagquery/service"
)

const (
	group, topic = "billing", "orders"
	minute, hour = time.Minute, time.Hour
)

// rig is a cluster with a past, and the truth about it.
type rig struct {
	*testing.T
	cluster *testkafka.Cluster
	stage   *stage.Stage
	now     time.Time
	// arrivals and commits are indexed by partition.
	arrivals []stage.Arrivals
	commits  [][]commit
	entries  []stage.LogEntry
	log      *stage.CommitLog

	api               *service.Service
	requests, fetched atomic.Int64
	lookUps           atomic.Int64
}

type commit struct {
	at     time.Time
	offset int64
}

// newRig has seven hours of traffic at a rate for each partition, and no commits yet.
func newRig(t *testing.T, rates ...float64) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{T: t, now: time.Now(), commits: make([][]commit, len(rates))}
	var err error
	r.cluster, err = testkafka.StartFake()
	r.must(err)
	t.Cleanup(r.cluster.Close)
	r.stage, err = stage.New(r.cluster.Brokers)
	r.must(err)
	t.Cleanup(r.stage.Close)
	r.must(r.stage.CreateTopic(t.Context(), topic, int32(len(rates))))
	byRate := map[float64]stage.Arrivals{}
	for _, rate := range rates {
		if _, found := byRate[rate]; !found {
			byRate[rate] = stage.Arrive(r.ago(7*hour), r.now, stage.Steady(rate))
		}
		r.arrivals = append(r.arrivals, byRate[rate])
	}
	r.must(r.stage.Backfill(t.Context(), topic, r.arrivals...))
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) ago(d time.Duration) time.Time { return r.now.Add(-d) }

// consume stages a client that logs only commits that change something.
func (r *rig) consume(every time.Duration, capacity func(partition int, at time.Time) float64) {
	for partition, arrivals := range r.arrivals {
		var read float64
		for at := r.ago(7 * hour); at.Before(r.now); at = at.Add(every) {
			before := int64(read)
			if read = min(read+capacity(partition, at)*every.Seconds(), float64(arrivals.Count(at))); int64(read) > before {
				r.commit(partition, at, int64(read))
			}
		}
	}
}

func (r *rig) commit(partition int, at time.Time, offset int64) {
	r.commits[partition] = append(r.commits[partition], commit{at, offset})
	r.entries = append(r.entries, stage.CommitEntry(at, group, stage.Position{Topic: topic, Partition: int32(partition), Offset: offset}))
}

// outage is a capacity that is 0 from one time until another, both before now.
func (r *rig) outage(capacity float64, from, until time.Duration) func(int, time.Time) float64 {
	return func(_ int, at time.Time) float64 {
		if at.After(r.ago(from)) && at.Before(r.ago(until)) {
			return 0
		}
		return capacity
	}
}

func (r *rig) members(ago time.Duration, ids ...string) {
	r.entries = append(r.entries, stage.MembersEntry(r.ago(ago), group, int32(len(r.entries)), stage.RangeMembers(topic, len(r.arrivals), ids...)...))
}

// neighbours fills the log with other groups' commits, of about 1 KB each.
func (r *rig) neighbours(every time.Duration) {
	metadata := strings.Repeat("m", 1000)
	for at := r.ago(7 * hour); at.Before(r.now); at = at.Add(every) {
		r.entries = append(r.entries, stage.CommitEntryWithMetadata(at, "other", stage.Position{Topic: "theirs"}, metadata))
	}
}

func (r *rig) writeLog() {
	r.Helper()
	var err error
	if r.log == nil {
		r.log, err = r.stage.CreateCommitLog(r.Context(), r.cluster.Fake, 1, group)
		r.must(err)
	}
	r.must(r.log.Write(r.Context(), r.entries...))
	r.entries = nil
}

func (r *rig) compact(topic string) {
	r.Helper()
	_, err := r.stage.Admin().AlterTopicConfigs(r.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact")}}, topic)
	r.must(err)
	r.cluster.Fake.Compact()
}

func (r *rig) Fetched(bytes int64)  { r.fetched.Add(bytes) }
func (r *rig) LookedUp(count int64) { r.lookUps.Add(count) }
func (*rig) Refused(string)         {}

// start stores the last commits, and starts a service that has seen nothing.
func (r *rig) start() {
	r.Helper()
	last := stage.Offsets{}
	for partition, commits := range r.commits {
		if len(commits) > 0 {
			last[int32(partition)] = commits[len(commits)-1].offset
		}
	}
	r.must(r.stage.Commit(r.Context(), group, topic, last))
	client, err := kafkaclient.New(kafkaclient.Config{
		Brokers: r.cluster.Brokers, Timeout: minute, Meter: r, OnRequest: func(string, bool) { r.requests.Add(1) },
	})
	r.must(err)
	r.Cleanup(client.Close)
	r.api, err = service.New(service.Config{Clusters: []service.Cluster{{Name: "test", Kafka: client}}})
	r.must(err)
	r.Cleanup(r.api.Close)
}

func (r *rig) ask(request *lagv1.GetLagHistoryRequest) *lagv1.GetLagHistoryResponse {
	r.Helper()
	if r.api == nil {
		r.start()
	}
	request.Group = group
	answer, err := r.api.GetLagHistory(r.Context(), request)
	r.must(err)
	r.Log(answer.Summary, answer.Warnings)
	// Traffic ends at r.now, and a point after that shows the staging.
	answer.Points = slices.DeleteFunc(answer.Points, func(p *lagv1.HistoryPoint) bool { return p.Time.AsTime().After(r.now) })
	if time.Since(r.now) > 10*time.Second { // on a slow machine, so do the commits that have really stopped since
		answer.Events = slices.DeleteFunc(answer.Events, func(e *lagv1.HistoryEvent) bool { return e.Kind == stopped && e.Time.AsTime().After(r.ago(2*minute)) })
	}
	return answer
}

func (r *rig) sixHours() *lagv1.GetLagHistoryResponse {
	r.Helper()
	return r.ask(&lagv1.GetLagHistoryRequest{Since: durationpb.New(6 * hour)})
}

func (r *rig) trueLag(at time.Time) (total int64) {
	for partition, commits := range r.commits {
		total += r.arrivals[partition].Count(at)
		if i := sort.Search(len(commits), func(i int) bool { return !commits[i].at.Before(at) }); i > 0 {
			total -= commits[i-1].offset
		}
	}
	return total
}

// wantTruth wants no lag to be off by more than 2% of the peak, or by the rounding of each partition, and none missing since a time.
func (r *rig) wantTruth(answer *lagv1.GetLagHistoryResponse, knownSince time.Time) {
	r.Helper()
	var peak int64
	for _, p := range answer.Points {
		peak = max(peak, r.trueLag(p.Time.AsTime()))
	}
	for _, p := range answer.Points {
		at := p.Time.AsTime()
		switch want := r.trueLag(at); {
		case p.Lag == nil && at.After(knownSince):
			r.Errorf("%s ago: there is no lag, want %d", r.now.Sub(at).Round(time.Second), want)
		case p.Lag != nil && math.Abs(float64(*p.Lag-want)) > max(0.02*float64(peak), float64(len(r.commits))):
			r.Errorf("%s ago: lag is %d, want %d", r.now.Sub(at).Round(time.Second), *p.Lag, want)
		}
	}
}

type event struct {
	kind lagv1.EventKind
	ago  time.Duration
}

func (r *rig) wantEvents(answer *lagv1.GetLagHistoryResponse, within time.Duration, want ...event) {
	r.Helper()
	var got []string
	same := len(answer.Events) == len(want)
	for i, e := range answer.Events {
		got = append(got, fmt.Sprint(e.Kind, " ", r.now.Sub(e.Time.AsTime()).Round(time.Second), " ago: ", e.Summary))
		same = same && e.Kind == want[i].kind && r.ago(want[i].ago).Sub(e.Time.AsTime()).Abs() <= within
	}
	if !same {
		r.Errorf("the events are\n%s\nwant %v", strings.Join(got, "\n"), want)
	}
}

func (r *rig) wantWarning(answer *lagv1.GetLagHistoryResponse, code, mention string) {
	r.Helper()
	if !slices.ContainsFunc(answer.Warnings, func(w *lagv1.Warning) bool { return w.Code == code && strings.Contains(w.Message, mention) }) {
		r.Errorf("no %s warning mentions %q", code, mention)
	}
}

func (r *rig) wantNear(what string, got *float64, want, within float64) {
	r.Helper()
	if got == nil {
		r.Errorf("%s is absent, want %g", what, want)
	} else if math.Abs(*got-want) > within {
		r.Errorf("%s is %g, want %g", what, *got, want)
	}
}

// pointAt is the first at or after a time.
func (r *rig) pointAt(answer *lagv1.GetLagHistoryResponse, ago time.Duration) *lagv1.HistoryPoint {
	return answer.Points[slices.IndexFunc(answer.Points, func(p *lagv1.HistoryPoint) bool { return !p.Time.AsTime().Before(r.ago(ago)) })]
}
