package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/kafkaclient"
	"github.com/lagquery/lagquery/service"
)

const (
	brokers = 3
	// The limits that the service promises.
	callLimit     = 3 * time.Second
	recoveryLimit = 5 * time.Second
	// patience turns a hang on a real clock into a failure. It is no measure of speed.
	patience = 90 * time.Second
)

// rig is a service, the groups staged for it, and callers whose every answer is graded.
type rig struct {
	t      *testing.T
	stage  *stage.Stage
	api    *service.Service
	groups []*group
	// pace is the mean pause between one caller's questions.
	pace time.Duration

	mu      sync.Mutex
	answers []graded
}

type graded struct {
	grade
	why          string
	group        *group
	began, ended time.Time
}

func (a graded) String() string {
	return fmt.Sprintf("%s answer about %s from %s to %s: %s",
		a.grade, a.group.name, a.began.Format("04:05.000"), a.ended.Format("04:05.000"), a.why)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serve starts a service that knows nothing yet, in place of any other.
func (r *rig) serve(kafka kafkaclient.Config, config service.Config) {
	client, err := kafkaclient.New(kafka)
	must(r.t, err)
	r.t.Cleanup(client.Close)
	config.Clusters = []service.Cluster{{Name: "test", Kafka: client}}
	r.api, err = service.New(config)
	must(r.t, err)
	r.t.Cleanup(r.api.Close)
}

// addGroup stages a group with offsets unlike its neighbours', so that a mix-up shows.
func (r *rig) addGroup(name string, partitions int, stuck bool) *group {
	g := &group{name: name, topic: name + ".events", stage: r.stage, stuck: stuck, history: []state{emptyPartitions(partitions)}}
	must(r.t, r.stage.CreateTopic(r.t.Context(), g.topic, int32(partitions)))
	r.groups = append(r.groups, g)
	r.fill(g)
	return g
}

func (r *rig) fill(g *group) {
	for partition := range g.now() {
		must(r.t, g.write(r.t.Context(), partition, 1+(slices.Index(r.groups, g)+partition)%7))
	}
	must(r.t, g.consume(r.t.Context()))
}

// question asks one thing about a group, and returns how to judge the answer.
type question func(context.Context, *service.Service, *group) func(truth) (grade, string)

func askLag(offsetsOnly bool) question {
	return func(ctx context.Context, api *service.Service, g *group) func(truth) (grade, string) {
		answer, err := api.GetGroupLag(ctx, &lagv1.GetGroupLagRequest{Group: g.name, OffsetsOnly: offsetsOnly})
		return func(t truth) (grade, string) { return t.judgeLag(answer, err) }
	}
}

func askGate(wait time.Duration) question {
	return func(ctx context.Context, api *service.Service, g *group) func(truth) (grade, string) {
		answer, err := api.CheckCaughtUp(ctx, &lagv1.CheckCaughtUpRequest{Group: g.name, Wait: durationpb.New(wait)})
		return func(t truth) (grade, string) { return t.judgeGate(answer, err) }
	}
}

var questions = []question{askLag(false), askLag(true), askGate(0), askGate(400 * time.Millisecond)}

// ask fails the test on a wrong answer.
func (r *rig) ask(g *group, q question) graded {
	a, states := graded{group: g, began: time.Now()}, g.since()
	a.grade, a.why = q(r.t.Context(), r.api, g)(states())
	if a.ended = time.Now(); a.grade == wrong {
		r.t.Error(a)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answers = append(r.answers, a)
	return a
}

// repeat runs step in each of several goroutines until stop, which waits for the steps under way.
func (r *rig) repeat(goroutines int, seed uint64, step func(goroutine int, random *rand.Rand)) (stop func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	for i := range goroutines {
		random := rand.New(rand.NewPCG(seed, uint64(i)))
		running.Go(func() {
			for pause(ctx, time.Duration(random.Int64N(int64(2*r.pace)))) {
				step(i, random)
			}
		})
	}
	stop = func() { cancel(); running.Wait() }
	r.t.Cleanup(stop)
	return stop
}

// keepAsking gives each group callers of its own.
func (r *rig) keepAsking(callersEach int, seed uint64) (stop func()) {
	return r.repeat(callersEach*len(r.groups), seed, func(i int, random *rand.Rand) {
		r.ask(r.groups[i%len(r.groups)], questions[random.IntN(len(questions))])
	})
}

// keepWorking moves the groups' ends and commits, so that a stale answer is a wrong one.
func (r *rig) keepWorking(seed uint64, groups ...*group) (stop func()) {
	return r.repeat(len(groups), ^seed, func(i int, random *rand.Rand) { r.work(groups[i], random) })
}

func (r *rig) work(g *group, random *rand.Rand) {
	ctx := r.t.Context()
	err := g.write(ctx, random.IntN(len(g.now())), 1)
	if err == nil && random.IntN(2) == 0 {
		err = g.consume(ctx)
	}
	if err != nil && ctx.Err() == nil {
		r.t.Errorf("staging %s: %v", g.name, err)
	}
}

func (r *rig) answersThat(match func(graded) bool) []graded {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.answers), func(a graded) bool { return !match(a) })
}

func (r *rig) wantNo(problem string, match func(graded) bool) {
	r.t.Helper()
	if found := r.answersThat(match); len(found) > 0 {
		r.t.Errorf("%d answers %s; the last is the %v", len(found), problem, found[len(found)-1])
	}
}

// awaitRecovery is for real clocks. It returns how long it took for every group to be answered rightly.
func (r *rig) awaitRecovery() time.Duration {
	r.t.Helper()
	began := time.Now()
	for _, g := range r.groups {
		for a := r.ask(g, askLag(false)); a.grade != right; a = r.ask(g, askLag(false)) {
			if !pause(r.t.Context(), 50*time.Millisecond) || time.Since(began) > patience {
				r.t.Fatalf("no recovery: %v", a)
			}
		}
	}
	return time.Since(began)
}

func (r *rig) tally() string {
	var counts [wrong + 1]int
	for _, a := range r.answersThat(func(graded) bool { return true }) {
		counts[a.grade]++
	}
	return fmt.Sprintf("%d right, %d incomplete, %d errors, %d wrong", counts[right], counts[incomplete], counts[clearError], counts[wrong])
}

func (r *rig) await(what string, holds func() bool) {
	r.t.Helper()
	for began := time.Now(); !holds(); {
		if !pause(r.t.Context(), 50*time.Millisecond) || time.Since(began) > patience {
			r.t.Fatalf("gave up waiting for %s", what)
		}
	}
}
