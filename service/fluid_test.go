package service_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	hour = time.Hour
	day  = 24 * hour
	week = 7 * day
	// fluidStep is how often a fluid's members commit.
	fluidStep = 5 * second
)

// fluidStart is a Monday's midnight, at which every flow begins.
var fluidStart = time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)

// flow is a count of arrivals that grows evenly within each step.
type flow struct {
	step   time.Duration
	totals []float64
}

func flowOf(step time.Duration, counts []float64) flow {
	f := flow{step, []float64{0}}
	for i, count := range counts {
		f.totals = append(f.totals, f.totals[i]+count)
	}
	return f
}

// flowAt follows a rate for two weeks.
func flowAt(rate func(time.Duration) float64) flow {
	const step = 5 * minute
	var counts []float64
	for t := step / 2; t < 2*week; t += step {
		counts = append(counts, rate(t)*step.Seconds())
	}
	return flowOf(step, counts)
}

func (f flow) length() time.Duration { return time.Duration(len(f.totals)-1) * f.step }

func (f flow) by(t time.Duration) float64 {
	t = max(0, min(t, f.length()-1))
	i := t / f.step
	return f.totals[i] + (f.totals[i+1]-f.totals[i])*float64(t%f.step)/float64(f.step)
}

func (f flow) rate(from, to time.Duration) float64 {
	return (f.by(to) - f.by(from)) / (to - from).Seconds()
}

// reaches is when the count first gets to a figure.
func (f flow) reaches(count float64) time.Duration {
	i := min(len(f.totals)-1, max(1, sort.SearchFloat64s(f.totals, count)))
	return time.Duration((float64(i-1) + (count-f.totals[i-1])/(f.totals[i]-f.totals[i-1])) * float64(f.step))
}

// stream is one partition of a fluid, and the member that has it to itself.
type stream struct {
	flow
	// The member kept up until from. Since then it has cleared capacity a second, or held each record for delay.
	from      time.Duration
	capacity  func(time.Duration) float64
	delay     time.Duration
	positions []float64
}

// stopped is a capacity with one outage.
func stopped(from, to time.Duration, capacity float64) func(time.Duration) float64 {
	return func(t time.Duration) float64 { return either(t >= from && t < to, 0, capacity) }
}

// position is where the member was at its last commit.
func (s *stream) position(t time.Duration) float64 {
	if t = t.Truncate(fluidStep); t <= s.from || s.delay > 0 {
		return s.by(t - s.delay)
	}
	if s.positions == nil {
		s.positions = []float64{s.by(s.from)}
	}
	for at := s.from + time.Duration(len(s.positions))*fluidStep; at <= t; at += fluidStep {
		s.positions = append(s.positions, min(s.by(at), s.positions[len(s.positions)-1]+s.capacity(at-fluidStep)*fluidStep.Seconds()))
	}
	return s.positions[(t-s.from)/fluidStep]
}

// fluid is a Kafka with weeks of traffic and no records, where everything is a function of the time.
type fluid struct {
	service.Kafka
	mu      sync.Mutex
	streams []*stream
	// retention is for ever if zero. Timestamps trail arrivals by backdate.
	retention, backdate time.Duration
	// refusesOld answers no look-up of more than an hour ago, as a spent budget or tiered storage would not.
	refusesOld bool
	// oldLookUps counts those, and longReads the ranges of the commit log that were read.
	oldLookUps, longReads atomic.Int64
}

// spread gives a fluid partitions that each have the same flow and capacity.
func spread(partitions int, in flow, from time.Duration, capacity func(time.Duration) float64) *fluid {
	k := &fluid{}
	for range partitions {
		k.streams = append(k.streams, &stream{flow: in, from: from, capacity: capacity})
	}
	return k
}

// ask runs a service that starts at a time.
func (k *fluid) ask(t *testing.T, at time.Duration, questions func(*run)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(fluidStart.Add(at)))
		api, err := service.New(service.Config{Clusters: []service.Cluster{{Name: "test", Kafka: k}}})
		if err != nil {
			t.Fatal(err)
		}
		defer api.Close()
		questions(&run{T: t, api: api})
	})
}

// drained is the truth: how many seconds after a time every member has been at the end of its log.
func (k *fluid) drained(at, limit time.Duration) lag.Maybe[float64] {
	k.mu.Lock()
	defer k.mu.Unlock()
	var last time.Duration
	for _, s := range k.streams {
		t := at.Truncate(fluidStep) + fluidStep
		for ; s.position(t) < s.by(t); t += fluidStep {
			if t-at > limit {
				return lag.Maybe[float64]{}
			}
		}
		last = max(last, t-at)
	}
	return lag.Some(last.Seconds())
}

func (k *fluid) start(s *stream, now time.Duration) int64 {
	return int64(s.by(either(k.retention > 0, now-k.retention, 0)))
}

func (k *fluid) Snapshot(_ context.Context, q lag.Query) (*lag.Snapshot, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	at, now := time.Now(), time.Since(fluidStart)
	s := &lag.Snapshot{Group: q.Group, At: at, CommitsAt: at, Membership: lag.Membership{
		Protocol: lagv1.GroupProtocol_GROUP_PROTOCOL_CLASSIC, State: lagv1.GroupState_GROUP_STATE_STABLE, MembersKnown: true, AssignmentsKnown: true,
	}}
	for i, own := range k.streams {
		id, end := fmt.Sprint("m", i), int64(own.by(now))
		s.Members = append(s.Members, lag.Member{ID: id, ClientID: "app", Host: "127.0.0.1", Subscribed: []string{"orders"}, Assigned: map[string][]int32{"orders": {int32(i)}}})
		s.Partitions = append(s.Partitions, lag.Partition{
			TopicPartition: lag.TopicPartition{Topic: "orders", ID: int32(i)}, Leader: lag.Some(int32(i % 3)), Owner: id,
			Committed: lag.Some(int64(own.position(now))), Log: lag.Some(lag.Bounds{Start: k.start(own, now), Stable: end, End: end, At: at}),
		})
	}
	return s, nil
}

func (k *fluid) stamp(s *stream, offset int64) time.Time {
	return fluidStart.Add(s.reaches(float64(offset+1)) - k.backdate)
}

func (k *fluid) Inspect(_ context.Context, snapshot *lag.Snapshot, _ lag.Need) *lag.Snapshot {
	s := snapshot.Clone()
	for _, p := range s.Existing() {
		if from, end := p.Resume().Value, p.Log.Value.End; from < end {
			p.Scan = lag.Some(lag.Scan{To: end, Records: end - from, First: from})
			p.Oldest = lag.Some(lag.Stamp{Time: k.stamp(k.streams[p.ID], from), Exact: true})
		}
	}
	return s
}

func (k *fluid) History(_ context.Context, s *lag.Snapshot, q lag.HistoryQuery) lag.History {
	k.mu.Lock()
	defer k.mu.Unlock()
	h, now := lag.History{Arrivals: map[lag.TopicPartition][]lag.Arrival{}, BytesLeft: 16 << 20}, time.Since(fluidStart)
	if !q.Since.IsZero() {
		// As on a busy commit log, the budget reaches only so far.
		cut := time.Since(q.Since) > 20*minute
		since := either(cut, time.Now().Add(-20*minute), q.Since)
		h.Log = lag.Some(lag.CommitLog{Since: since, Cut: cut, Complete: true, Commits: k.commits(s, since, time.Now())})
	}
	for _, r := range q.Ranges {
		k.longReads.Add(1)
		from, to := either(r.From.IsZero(), fluidStart, r.From), cmp.Or(r.To, time.Now())
		h.Stretches = append(h.Stretches, lag.Stretch{From: r.From, To: to, ShowsGroup: true, Commits: k.commits(s, from, to)})
	}
	old := len(lag.Filter(q.Probes, func(at time.Time) bool { return time.Since(at) > hour }))
	if k.oldLookUps.Add(int64(old * len(s.Partitions))); old > 0 && k.refusesOld {
		return h
	}
	for _, p := range s.Existing() {
		own := k.streams[p.ID]
		for _, at := range q.Probes {
			a := lag.Arrival{Probe: at}
			if first := max(k.start(own, now), int64(own.by(at.Sub(fluidStart)+k.backdate))); first < int64(own.by(now)) {
				a.Offset, a.Stamp = lag.Some(first), k.stamp(own, first)
			}
			h.Arrivals[p.TopicPartition] = append(h.Arrivals[p.TopicPartition], a)
		}
	}
	return h
}

func (k *fluid) commits(s *lag.Snapshot, from, to time.Time) map[lag.TopicPartition][]lag.LoggedCommit {
	all := map[lag.TopicPartition][]lag.LoggedCommit{}
	for _, p := range s.Existing() {
		var own []lag.LoggedCommit
		last := int64(k.streams[p.ID].position(from.Sub(fluidStart)))
		for t := from.Sub(fluidStart).Truncate(fluidStep) + fluidStep; t <= to.Sub(fluidStart); t += fluidStep {
			if offset := int64(k.streams[p.ID].position(t)); offset > last {
				own, last = append(own, lag.LoggedCommit{Time: fluidStart.Add(t), Offset: lag.Some(offset)}), offset
			}
		}
		all[p.TopicPartition] = slices.Clip(own)
	}
	return all
}

func (k *fluid) Facts(_ context.Context, q lag.FactsQuery) lag.Facts {
	facts := lag.Facts{Retention: map[string]time.Duration{}, Quotas: lag.QuotaFacts{Known: true}}
	for _, topic := range q.Retention {
		facts.Retention[topic] = k.retention
	}
	return facts
}
