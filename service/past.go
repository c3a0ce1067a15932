package service

import (
	"context"
	"sync"
	"time"

	"github.com/lagquery/lagquery/service/internal/history"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	// pastReadsAtOnce bounds the memory of long reads, and lets a crowd's later callers use what the first have read.
	pastReadsAtOnce = 2
	// These keep each memory of the past to about 10 MB.
	rememberedEnds, rememberedCommits = 150_000, 150_000
	endsLifetime, commitsLifetime     = time.Hour, 10 * time.Minute
	speedLifetime, searchLifetime     = 30 * 24 * time.Hour, time.Hour
)

// past remembers what was read of one cluster's past, which does not change.
type past struct {
	// Each kind of read has turns of its own, so that no crowd of histories changes a diagnosis.
	timelines, diagnoses chan struct{}

	mu   sync.Mutex
	ends *weighed[logID, *history.Ends]
	// emptied is when each was first seen so.
	emptied  *weighed[emptyLog, time.Time]
	logs     *weighed[string, commitsRead]
	rollouts *weighed[string, lag.RolloutFacts]
	paces    *weighed[string, lag.Maybe[float64]]
	// speeds are those of one consumer, and speedSearches the groups whose past was lately searched for that.
	speeds        *weighed[string, float64]
	speedSearches *weighed[string, struct{}]
}

// logID tells a recreated topic from the one before it.
type logID struct {
	lag.TopicPartition
	topic [16]byte
}

func newPast() *past {
	return &past{
		timelines:     make(chan struct{}, pastReadsAtOnce),
		diagnoses:     make(chan struct{}, pastReadsAtOnce),
		paces:         newLapsing[string, lag.Maybe[float64]](rememberedCommits/10, rolloutLifetime),
		ends:          newLapsing[logID, *history.Ends](rememberedEnds, endsLifetime),
		emptied:       newLapsing[emptyLog, time.Time](rememberedEnds, speedLifetime),
		logs:          newLapsing[string, commitsRead](rememberedCommits, commitsLifetime),
		rollouts:      newLapsing[string, lag.RolloutFacts](rememberedCommits/10, rolloutLifetime),
		speeds:        newLapsing[string, float64](rememberedCommits/10, speedLifetime),
		speedSearches: newLapsing[string, struct{}](rememberedCommits/10, searchLifetime),
	}
}

// keepSpeed needs the lock.
func (p *past) keepSpeed(key string, speed float64) {
	p.speeds.forget(key)
	p.speeds.keep(key, speed, 1)
}

// inTurn does not run read if the caller has gone by then.
func inTurn(ctx context.Context, turns chan struct{}, read func()) {
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
		read()
	case <-ctx.Done():
	}
}

func (p *past) locked(use func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	use()
}
