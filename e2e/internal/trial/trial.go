// Package trial runs a real two-stage pipeline under concurrent writers, asks gates about it, and holds
// each yes against the commits that the stages themselves noted.
package trial

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
)

const writers, askers = 3, 8

// Plan says how many gates of each kind to ask.
type Plan struct {
	// Name begins the names of the topics and groups.
	Name string
	Seed uint64
	// SideBySide are gates on both stages without in_order. They show that the trial can catch an early yes.
	Barriers, InOrder, SideBySide int
}

// Tally is how the gates of one kind did.
type Tally struct {
	// Early counts the yeses that came before the deciding commit was even sent.
	Early int
	// Refusals are the summaries of the noes.
	Refusals []string
	// Delays run from sending the deciding commit to each other yes.
	Delays []time.Duration
}

// Results has a Tally for each kind in the Plan.
type Results struct{ Barriers, InOrder, SideBySide Tally }

// claim is a gate's answer, and the records that a yes says a group has committed past.
type claim struct {
	tally  *Tally
	group  string
	ids    []string
	answer interface {
		GetCaughtUp() bool
		GetSummary() string
	}
	at time.Time
}

type run struct {
	*pipeline
	api     lagv1.LagServiceClient
	results Results
}

var patience = durationpb.New(time.Minute)

// Run fails only if the pipeline or a call does.
func Run(ctx context.Context, brokers []string, api lagv1.LagServiceClient, plan Plan) (Results, error) {
	s, err := stage.New(brokers)
	if err != nil {
		return Results{}, err
	}
	defer s.Close()
	p := &pipeline{Stage: s, input: plan.Name + "-input", middle: plan.Name + "-middle", first: plan.Name + "-first", second: plan.Name + "-second"}
	p.committed = map[string]map[string]time.Time{p.first: {}, p.second: {}}
	if err = cmp.Or(s.CreateTopic(ctx, p.input, partitions), s.CreateTopic(ctx, p.middle, partitions)); err != nil {
		return Results{}, err
	}
	if p.producer, err = s.NewClient(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0)); err != nil {
		return Results{}, err
	}
	defer p.producer.Close()

	running, stop := context.WithCancel(ctx)
	defer stop()
	all, running := errgroup.WithContext(running)
	seeds := rand.New(rand.NewPCG(plan.Seed, 0))
	start := func(work func(context.Context, *rand.Rand) error) {
		random := fork(seeds)
		all.Go(func() error { return work(running, random) })
	}
	start(func(ctx context.Context, random *rand.Rand) error { return p.copyExactlyOnce(ctx, brokers, random) })
	start(p.consume)
	for range writers {
		start(p.keepWriting)
	}
	r := &run{pipeline: p, api: api}
	var claims []claim
	start(func(ctx context.Context, random *rand.Rand) (err error) {
		if claims, err = r.askAll(ctx, plan, random); err == nil {
			stop()
		}
		return err
	})
	if err := all.Wait(); err != nil {
		return Results{}, err
	}
	for _, c := range claims {
		p.judge(c)
	}
	return r.results, nil
}

func fork(random *rand.Rand) *rand.Rand { return rand.New(rand.NewPCG(random.Uint64(), 0)) }

func (r *run) askAll(ctx context.Context, plan Plan, random *rand.Rand) (claims []claim, err error) {
	var questions []func(context.Context, *rand.Rand) (claim, error)
	for range plan.Barriers {
		questions = append(questions, r.barrier)
	}
	for i := range plan.InOrder + plan.SideBySide {
		questions = append(questions, func(ctx context.Context, random *rand.Rand) (claim, error) {
			return r.bothStages(ctx, random, i < plan.InOrder)
		})
	}
	random.Shuffle(len(questions), func(i, j int) { questions[i], questions[j] = questions[j], questions[i] })
	var mu sync.Mutex
	asking, ctx := errgroup.WithContext(ctx)
	asking.SetLimit(askers)
	for _, ask := range questions {
		own := fork(random)
		asking.Go(func() error {
			pause(ctx, own, longestWork) // or each would begin at the tick that ended the one before
			c, err := ask(ctx, own)
			mu.Lock()
			defer mu.Unlock()
			claims = append(claims, c)
			return err
		})
	}
	err = asking.Wait()
	return claims, err
}

// barrier writes a record to the input of either stage, and asks for it at once.
func (r *run) barrier(ctx context.Context, random *rand.Rand) (claim, error) {
	group, topic := r.first, r.input
	if random.IntN(2) == 0 {
		group, topic = r.second, r.middle
	}
	record, err := r.write(ctx, topic, random)
	if err != nil {
		return claim{}, err
	}
	answer, err := r.api.CheckCaughtUp(ctx, &lagv1.CheckCaughtUpRequest{
		Group: group, Records: []string{fmt.Sprintf("%s/%d@%d", topic, record.Partition, record.Offset)}, Wait: patience,
	})
	return claim{&r.results.Barriers, group, []string{string(record.Value)}, answer, time.Now()}, err
}

func (r *run) bothStages(ctx context.Context, random *rand.Rand, inOrder bool) (claim, error) {
	if _, err := r.write(ctx, r.input, random); err != nil {
		return claim{}, err
	}
	tally, entered := &r.results.SideBySide, r.enteredSoFar()
	if inOrder {
		tally = &r.results.InOrder
	}
	answer, err := r.api.CheckGroupsCaughtUp(ctx, &lagv1.CheckGroupsCaughtUpRequest{
		Groups: []string{r.first, r.second}, InOrder: inOrder, FixedEnd: !inOrder, Wait: patience,
	})
	return claim{tally, r.second, entered, answer, time.Now()}, err
}

// judge needs the stages to have stopped.
func (p *pipeline) judge(c claim) {
	if !c.answer.GetCaughtUp() {
		c.tally.Refusals = append(c.tally.Refusals, c.answer.GetSummary())
		return
	}
	var deciding time.Time
	for _, id := range c.ids {
		sent, committed := p.committed[c.group][id]
		if !committed || sent.After(c.at) {
			c.tally.Early++
			return
		}
		if sent.After(deciding) {
			deciding = sent
		}
	}
	c.tally.Delays = append(c.tally.Delays, c.at.Sub(deciding))
}
