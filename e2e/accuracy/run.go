package main

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lagquery/lagquery/internal/stage"
)

const (
	runTimeout  = 12 * time.Minute
	joinTimeout = 90 * time.Second
	// tolerablePause is the longest that traffic may be held up in a run that counts.
	tolerablePause = 5 * time.Second
)

// kind is the row of the table that a run counts towards.
type kind string

const (
	catchesUp      kind = "catches-up"
	neverCatchesUp kind = "never"
	whatIf         kind = "what-if"
	incident       kind = "incident"
	healthy        kind = "healthy"
)

// scenario is a named script. Variants of one script differ in client and in what the seed draws.
type scenario struct {
	name    string
	kind    kind
	variant int
	script  func(*run)
	// client is set where the script is played on each of the other people's clients.
	client client
}

func variants(k kind, name string, count int, script func(*run)) []scenario {
	scenarios := make([]scenario, count)
	for i := range scenarios {
		scenarios[i] = scenario{name: fmt.Sprintf("%s-%02d", name, i), kind: k, variant: i, script: script}
	}
	return scenarios
}

// result is one line of the dump.
type result struct {
	Name         string     `json:"name"`
	Kind         kind       `json:"kind"`
	Client       client     `json:"client,omitempty"`
	Seed         uint64     `json:"seed"`
	Cause        string     `json:"cause,omitempty"`
	OnFake       bool       `json:"on_kfake,omitempty"`
	StallAfter   float64    `json:"stall_after_seconds,omitempty"`
	Stalled      bool       `json:"stalled_for_stall_after,omitempty"`
	Surplus      float64    `json:"surplus,omitempty"`
	Consumers    []consumer `json:"consumers"`
	Traffic      []traffic  `json:"traffic"`
	Events       []event    `json:"events"`
	AskedAt      time.Time  `json:"asked_at"`
	Truth        []progress `json:"truth_when_asked"`
	ScaledAt     time.Time  `json:"scaled_at,omitzero"`
	CaughtUpAt   time.Time  `json:"caught_up_at,omitzero"`
	FromLog      answer     `json:"commit_log"`
	Sampled      answer     `json:"sampled"`
	GateFromLog  answer     `json:"gate_commit_log,omitzero"`
	GateSampled  answer     `json:"gate_sampled,omitzero"`
	ByCommand    answer     `json:"command,omitzero"`
	LagOverRate  answer     `json:"lag_over_consume_rate,omitzero"`
	TwoSamples   answer     `json:"two_samples,omitzero"`
	LongestPause float64    `json:"longest_producer_pause_seconds"`
	StagingError string     `json:"staging_error,omitempty"`
	Trace        trace      `json:"trace"`
}

type event struct {
	At   time.Time `json:"at"`
	What string    `json:"what"`
}

// run is a scenario in progress. Its group and its topic both have the scenario's name. The first
// failure ends its context, after which every step returns at once.
type run struct {
	result
	variant int
	ctx     context.Context
	fail    context.CancelCauseFunc
	random  *rand.Rand
	kafka   *cluster
	// producer is the run's own, so that its traffic never waits behind another run's backlog.
	producer *kgo.Client
	lab      *lab
	ledger   ledger
	// mustNotPass is set where the gate is asked too, and a yes would be wrong.
	mustNotPass bool
	// brokerBroken is set once writes are expected to fail.
	brokerBroken atomic.Bool

	background sync.WaitGroup
	cleanups   []func()
}

func play(ctx context.Context, l *lab, s scenario, seed uint64) *result {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	// Each run draws from a stream of its own, so that it is the same when it is run alone.
	stream := fnv.New64a()
	stream.Write([]byte(s.name))
	r := &run{
		result:  result{Name: s.name, Kind: s.kind, Client: s.client, Seed: seed},
		variant: s.variant, random: rand.New(rand.NewPCG(seed, stream.Sum64())), lab: l,
	}
	r.ctx, r.fail = context.WithCancelCause(ctx)
	started := time.Now()
	if r.use(l.kafka) {
		s.script(r)
	}
	pause := r.ledger.worstPause()
	r.LongestPause = pause.Seconds()
	if s.kind != "" && !r.OnFake && pause > tolerablePause {
		r.fail(fmt.Errorf("its traffic was held up for %s: the machine is too busy, so lower -parallel", pause.Round(time.Second)))
	}
	if err := context.Cause(r.ctx); err != nil {
		r.StagingError = err.Error()
	}
	r.Trace = r.traceSince(started)
	r.fail(nil)
	r.background.Wait()
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
	return &r.result
}

func (r *run) use(kafka *cluster) bool {
	producer, err := kafka.newProducer()
	if err == nil {
		r.kafka, r.producer, r.cleanups = kafka, producer, append(r.cleanups, producer.Close)
	}
	return r.ok(err)
}

// ok fails the run on an error.
func (r *run) ok(err error) bool {
	if err != nil {
		r.fail(err)
	}
	return err == nil
}

func (r *run) note(format string, args ...any) {
	r.Events = append(r.Events, event{time.Now(), fmt.Sprintf(format, args...)})
}

func (r *run) between(low, high float64) float64 { return low + (high-low)*r.random.Float64() }

func (r *run) fork() *rand.Rand { return rand.New(rand.NewPCG(r.random.Uint64(), 0)) }

// wait lets the workload run for a number of seconds drawn from a range.
func (r *run) wait(low, high float64) { sleep(r.ctx, seconds(r.between(low, high))) }

func (r *run) await(what string, limit time.Duration, done func() bool) {
	for deadline := time.Now().Add(limit); !done() && sleep(r.ctx, 250*time.Millisecond); {
		if time.Now().After(deadline) {
			r.fail(errors.New("waited " + limit.String() + " in vain for " + what))
		}
	}
}

func oneOf[T any](r *run, choices ...T) T { return choices[r.random.IntN(len(choices))] }

// inTurn chooses by the variant, so that every choice is staged whatever the seed.
func inTurn[T any](r *run, choices ...T) T { return choices[r.variant%len(choices)] }

// createTopic gives the group a commit at the start of each partition, as if it had run before.
func (r *run) createTopic(partitions int) {
	r.createUncommittedTopic(r.Name, partitions)
	r.commit(r.Name, slices.Repeat([]int64{0}, partitions))
}

func (r *run) createUncommittedTopic(topic string, partitions int) {
	r.ok(r.kafka.stage.CreateTopic(r.ctx, topic, int32(partitions)))
}

func (r *run) commit(topic string, offsets []int64) {
	r.note("commit %v on %s", offsets, topic)
	r.ok(r.kafka.stage.Commit(r.ctx, r.Name, topic, byPartition(offsets)))
}

func byPartition(offsets []int64) stage.Offsets {
	keyed := stage.Offsets{}
	for partition, offset := range offsets {
		keyed[int32(partition)] = offset
	}
	return keyed
}
