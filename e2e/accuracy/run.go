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

	"github.com/lagquery/lagquery/internal/stage"
)

const (
	runTimeout  = 12 * time.Minute
	joinTimeout = 90 * time.Second
)

// kind is the row of the table that a run counts towards.
type kind string

const (
	catchesUp      kind = "catches-up"
	neverCatchesUp kind = "never"
	incident       kind = "incident"
	healthy        kind = "healthy"
)

// scenario is a named script. Variants of one script differ in client and in what the seed draws.
type scenario struct {
	name    string
	kind    kind
	variant int
	script  func(*run)
}

func variants(k kind, name string, count int, script func(*run)) []scenario {
	scenarios := make([]scenario, count)
	for i := range scenarios {
		scenarios[i] = scenario{fmt.Sprintf("%s-%02d", name, i), k, i, script}
	}
	return scenarios
}

// result is one line of the dump.
type result struct {
	Name         string      `json:"name"`
	Kind         kind        `json:"kind"`
	Seed         uint64      `json:"seed"`
	Cause        string      `json:"cause,omitempty"`
	OnFake       bool        `json:"on_kfake,omitempty"`
	StallAfter   float64     `json:"stall_after_seconds,omitempty"`
	Surplus      float64     `json:"surplus,omitempty"`
	Consumers    []consumer  `json:"consumers"`
	Traffic      []traffic   `json:"traffic"`
	Events       []event     `json:"events"`
	AskedAt      time.Time   `json:"asked_at"`
	Truth        []progress  `json:"truth_when_asked"`
	Unhandled    []unhandled `json:"unhandled"`
	CaughtUpAt   time.Time   `json:"caught_up_at,omitzero"`
	FromLog      answer      `json:"commit_log"`
	Sampled      answer      `json:"sampled"`
	LagOverRate  answer      `json:"lag_over_consume_rate,omitzero"`
	TwoSamples   answer      `json:"two_samples,omitzero"`
	LongestPause float64     `json:"longest_producer_pause_seconds"`
	StagingError string      `json:"staging_error,omitempty"`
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
	jvm     *jvm
	ledger  ledger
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
		result:  result{Name: s.name, Kind: s.kind, Seed: seed},
		variant: s.variant, random: rand.New(rand.NewPCG(seed, stream.Sum64())), kafka: l.kafka, jvm: l.jvm,
	}
	r.ctx, r.fail = context.WithCancelCause(ctx)
	started := time.Now()
	s.script(r)
	if err := context.Cause(r.ctx); err != nil {
		r.StagingError = err.Error()
	}
	r.Unhandled = r.ledger.unhandledAround(r.AskedAt, started)
	r.fail(nil)
	r.background.Wait()
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
	r.LongestPause = r.ledger.worstPause().Seconds()
	return &r.result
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
