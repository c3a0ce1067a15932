package faults

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/lagquery/lagquery/internal/stage"
)

const noCommit = -1

type position struct{ end, commit int64 }

// state is a group's position on each partition of its topic, and nil while the topic is deleted.
type state []position

// group is a consumer group with a topic of its own, and the record of every state that it was put in.
type group struct {
	name, topic string
	stage       *stage.Stage
	// stuck keeps a backlog on partition 0, so that the gate must never pass.
	stuck bool
	// value is that of the records still to be written, and nil for one byte.
	value []byte

	mu      sync.Mutex
	history []state
	// settled indexes the newest state that Kafka has confirmed. A later one may hold already.
	settled int
}

// since returns a function that gives every state that may have held from now until it is called.
func (g *group) since() func() []state {
	g.mu.Lock()
	defer g.mu.Unlock()
	first := g.settled
	return func() []state {
		g.mu.Lock()
		defer g.mu.Unlock()
		return slices.Clone(g.history[first:])
	}
}

func (g *group) now() state { return slices.Clone(g.since()()[0]) }

func (g *group) become(next state, change func() error) error {
	g.mu.Lock()
	g.history = append(g.history, next)
	g.mu.Unlock()
	if err := change(); err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.settled = len(g.history) - 1
	return nil
}

// write adds one record at a time, as a batch may be split.
func (g *group) write(ctx context.Context, partition, count int) error {
	for range count {
		next := g.now()
		next[partition].end++
		batch := stage.Batch{Topic: g.topic, Partition: int32(partition), Count: 1, Value: g.value}
		if err := g.become(next, func() error { return g.stage.Append(ctx, batch) }); err != nil {
			return err
		}
	}
	return nil
}

// consume commits all that the group is able to.
func (g *group) consume(ctx context.Context) error {
	next, offsets := g.now(), stage.Offsets{}
	for i := range next {
		if next[i].commit = next[i].end; g.stuck && i == 0 {
			next[i].commit = 0
		}
		offsets[int32(i)] = next[i].commit
	}
	return g.become(next, func() error {
		return persist(ctx, func() error { return g.stage.Commit(ctx, g.name, g.topic, offsets) })
	})
}

// persist repeats a step that a real cluster may refuse during an election.
func persist(ctx context.Context, step func() error) (err error) {
	for range 100 {
		if err = step(); err == nil || !pause(ctx, 200*time.Millisecond) {
			break
		}
	}
	return err
}

func emptyPartitions(count int) state { return slices.Repeat(state{{commit: noCommit}}, count) }

// pause reports false if the context ended first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
