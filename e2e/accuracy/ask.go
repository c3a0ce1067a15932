package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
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

// outlastsGate is a number of seconds well beyond the gate's default wait of 8.
const outlastsGate = 15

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
	gate      *lagv1.CheckCaughtUpResponse
}

// withoutCommitLog is a cluster whose __consumer_offsets cannot be read.
type withoutCommitLog struct{ *kafkaclient.Client }

func (c withoutCommitLog) History(ctx context.Context, s *lag.Snapshot, query lag.HistoryQuery) lag.History {
	history := c.Client.History(ctx, s, query)
	history.Log = lag.Maybe[lag.CommitLog]{}
	return history
}

// question can be put to a service, or to the built command.
type question struct {
	call      func(*service.Service) (proto.Message, error)
	arguments []string
	// response is an empty one, for the command's output.
	response proto.Message
}

func (a *answer) take(response proto.Message, err error) {
	if err == nil {
		a.Response, err = protojson.Marshal(response)
	}
	if err != nil {
		a.Error = err.Error()
		return
	}
	switch response := response.(type) {
	case *lagv1.CheckCaughtUpResponse:
		a.gate = response
	case *lagv1.ExplainStallResponse:
		a.diagnosis = response
	case *lagv1.EstimateCatchUpResponse:
		a.estimate, a.At, a.ETA = response, response.GetObservedAt().AsTime(), response.EtaSeconds
		if response.WhatIf != nil {
			a.ETA = response.WhatIf.EtaSeconds
		}
	}
}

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
	a.take(q.call(api))
	a.Took = time.Since(started).Seconds()
	return a
}

// askCommand runs the built binary, which reads the commit log.
func (r *run) askCommand(q question) (a answer) {
	arguments := slices.Concat(q.arguments, []string{"-o", "json", "--brokers", r.kafka.Brokers[0], r.Name})
	cmd := exec.CommandContext(r.ctx, filepath.Join(r.lab.scratch, "lagquery"), arguments...)
	var complaints strings.Builder
	cmd.Env, cmd.Stderr = []string{}, &complaints // the user's LAGQUERY_ variables are for other clusters
	started := time.Now()
	output, err := cmd.Output()
	if err != nil {
		return answer{Error: fmt.Sprintf("%v: %s", err, &complaints)}
	}
	a.take(q.response, protojson.Unmarshal(output, q.response))
	a.Took = time.Since(started).Seconds()
	return a
}

func (r *run) askWithCommitLog(asking *sync.WaitGroup, q question) {
	r.AskedAt = time.Now()
	r.Truth = r.ledger.at(r.AskedAt)
	asking.Go(func() { r.FromLog = r.askNewService(false, q) })
	if r.Client != "" {
		asking.Go(func() { r.ByCommand = r.askCommand(q) })
	}
}

func (r *run) askEveryWay(q question) {
	var asking sync.WaitGroup
	r.askWithCommitLog(&asking, q)
	asking.Go(func() { r.Sampled = r.askNewService(true, q) })
	if r.mustNotPass || r.farBehind() {
		gate := question{call: func(api *service.Service) (proto.Message, error) {
			return api.CheckCaughtUp(r.ctx, &lagv1.CheckCaughtUpRequest{Group: r.Name})
		}}
		asking.Go(func() { r.GateFromLog = r.askNewService(false, gate) })
		asking.Go(func() { r.GateSampled = r.askNewService(true, gate) })
	}
	asking.Wait()
}

// farBehind tells whether one of the other clients has more left to do than it can while a gate waits.
func (r *run) farBehind() bool {
	if r.Client == "" {
		return false
	}
	var left int64
	for _, p := range r.Truth {
		left += p.Written - p.Handled
	}
	capacity := sum(mapped(r.Consumers, func(c consumer) float64 { return c.Capacity * float64(c.Members) }))
	return float64(left)/capacity > outlastsGate
}

func (r *run) askWhy() {
	request, arguments := &lagv1.ExplainStallRequest{Group: r.Name}, []string{"explain"}
	if r.StallAfter > 0 {
		request.StallAfter = durationpb.New(seconds(r.StallAfter))
		arguments = append(arguments, "--stall-after", seconds(r.StallAfter).String())
	}
	r.askEveryWay(question{
		func(api *service.Service) (proto.Message, error) {
			return api.ExplainStall(r.ctx, proto.CloneOf(request))
		},
		arguments, &lagv1.ExplainStallResponse{},
	})
}

func (r *run) estimateQuestion(request *lagv1.EstimateCatchUpRequest, flags ...string) question {
	return question{
		func(api *service.Service) (proto.Message, error) {
			return api.EstimateCatchUp(r.ctx, proto.CloneOf(request))
		},
		append([]string{"eta"}, flags...), &lagv1.EstimateCatchUpResponse{},
	}
}

func (r *run) askWhen() {
	var formulas sync.WaitGroup
	defer formulas.Wait()
	formulas.Go(r.applyFormulas)
	r.askEveryWay(r.estimateQuestion(&lagv1.EstimateCatchUpRequest{Group: r.Name}))
}

// askWhatIf asks by sampling first, which takes longest, so that every answer is fresh when it returns.
func (r *run) askWhatIf(consumers int) {
	request := &lagv1.EstimateCatchUpRequest{Group: r.Name, Consumers: new(int32(consumers))}
	flags := []string{"--consumers", strconv.Itoa(consumers)}
	if r.Client == spring { // the consumers of its retry topics are not the ones meant
		request.Topics, flags = []string{r.Name}, append(flags, "--topics", r.Name)
	}
	q := r.estimateQuestion(request, flags...)
	r.Sampled = r.askNewService(true, q)
	var asking sync.WaitGroup
	r.askWithCommitLog(&asking, q)
	asking.Wait()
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
