package main

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/kafkaclient"
	"github.com/lagquery/lagquery/service"
	"github.com/lagquery/lagquery/service/lag"
)

// baselineGap gives the usual formulas as long as the service's default window.
const baselineGap = 12 * time.Second

// answer is what one method said.
type answer struct {
	Took  float64 `json:"took_seconds,omitempty"`
	Error string  `json:"error,omitempty"`
	// ETA counts from At. It is nil when no time was given.
	At       time.Time       `json:"at,omitzero"`
	ETA      *float64        `json:"eta_seconds,omitempty"`
	Response json.RawMessage `json:"response,omitempty"`

	estimate  *lagv1.EstimateCatchUpResponse
	diagnosis *lagv1.ExplainStallResponse
}

// withoutCommitLog is a cluster whose __consumer_offsets cannot be read.
type withoutCommitLog struct{ *kafkaclient.Client }

func (c withoutCommitLog) History(ctx context.Context, s *lag.Snapshot, query lag.HistoryQuery) lag.History {
	history := c.Client.History(ctx, s, query)
	history.Log = lag.Maybe[lag.CommitLog]{}
	return history
}

type question func(*service.Service, *answer) (proto.Message, error)

// askNewService builds a service for this one question, with no connections and no memory.
func (r *run) askNewService(sampling bool, q question) (a answer) {
	reader, err := kafkaclient.New(kafkaclient.Config{Brokers: r.kafka.Brokers})
	if !r.ok(err) {
		return a
	}
	defer reader.Close()
	var kafka service.Kafka = reader
	if sampling {
		kafka = withoutCommitLog{reader}
	}
	api, err := service.New(service.Config{Clusters: []service.Cluster{{Name: "accuracy", Kafka: kafka}}})
	if !r.ok(err) {
		return a
	}
	defer api.Close()
	started := time.Now()
	response, err := q(api, &a)
	a.Took = time.Since(started).Seconds()
	if err == nil {
		a.Response, err = protojson.Marshal(response)
	}
	if err != nil {
		a.Error = err.Error()
	}
	return a
}

func (r *run) askBothWays(q question) {
	r.AskedAt = time.Now()
	var asking sync.WaitGroup
	asking.Go(func() { r.FromLog = r.askNewService(false, q) })
	asking.Go(func() { r.Sampled = r.askNewService(true, q) })
	asking.Wait()
	r.Truth = r.ledger.at(r.AskedAt)
}

func (r *run) askWhy() {
	r.askBothWays(func(api *service.Service, a *answer) (_ proto.Message, err error) {
		request := &lagv1.ExplainStallRequest{Group: r.Name}
		if r.StallAfter > 0 {
			request.StallAfter = durationpb.New(seconds(r.StallAfter))
		}
		a.diagnosis, err = api.ExplainStall(r.ctx, request)
		return a.diagnosis, err
	})
}

func (r *run) askWhen() {
	var formulas sync.WaitGroup
	defer formulas.Wait()
	formulas.Go(r.applyFormulas)
	r.askBothWays(func(api *service.Service, a *answer) (_ proto.Message, err error) {
		if a.estimate, err = api.EstimateCatchUp(r.ctx, &lagv1.EstimateCatchUpRequest{Group: r.Name}); err == nil {
			a.At, a.ETA = a.estimate.GetObservedAt().AsTime(), a.estimate.EtaSeconds
		}
		return a.estimate, err
	})
}

// applyFormulas divides the lag by the rate of commits, and by the rate at which it shrinks.
func (r *run) applyFormulas() {
	first := r.totals()
	sleep(r.ctx, baselineGap)
	last := r.totals()
	at := func(cleared int64) answer {
		if cleared <= 0 {
			return answer{At: last.at}
		}
		return answer{At: last.at, ETA: new(float64(last.lag) / float64(cleared) * last.at.Sub(first.at).Seconds())}
	}
	r.LagOverRate, r.TwoSamples = at(last.committed-first.committed), at(first.lag-last.lag)
}

type totals struct {
	at             time.Time
	committed, lag int64
}

func (r *run) totals() totals {
	commits, commitsErr := r.kafka.stage.Admin().FetchOffsets(r.ctx, r.Name)
	ends, endsErr := r.kafka.stage.Ends(r.ctx, r.Name)
	r.ok(errors.Join(commitsErr, endsErr))
	t := totals{at: time.Now()}
	commits.Each(func(commit kadm.OffsetResponse) {
		t.committed += commit.At
		t.lag += ends[commit.Partition] - commit.At
	})
	return t
}
