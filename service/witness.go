package service

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// These bound a witness's memory to a few megabytes, or some 50 if every partition were rewinding.
const witnessedGroups, witnessedPartitions = 5000, 40_000

// crowdedLookEvery bounds, for a whole cluster, the long readings that no rewind calls for.
const crowdedLookEvery = 10 * time.Second

// witness is a Kafka that remembers where commits moved back, whichever call took the snapshots or read the commit log.
type witness struct {
	Kafka

	mu     sync.Mutex
	groups *weighed[string, *lag.Sightings]
	// lookedFurther is when any gate last read more than a glance.
	lookedFurther time.Time
}

func newWitness(kafka Kafka) *witness {
	return &witness{Kafka: kafka, groups: newWeighed[string, *lag.Sightings](witnessedGroups, witnessedPartitions)}
}

func (w *witness) Snapshot(ctx context.Context, query lag.Query) (*lag.Snapshot, error) {
	s, err := w.Kafka.Snapshot(ctx, query)
	if err == nil {
		w.see(s)
	}
	return s, err
}

func (w *witness) see(s *lag.Snapshot) {
	w.mu.Lock()
	defer w.mu.Unlock()
	seen, found := w.groups.get(s.Group)
	if !found {
		seen = &lag.Sightings{}
	}
	seen.See(s)
	w.groups.keep(s.Group, seen, seen.Len())
}

func (w *witness) History(ctx context.Context, s *lag.Snapshot, query lag.HistoryQuery) lag.History {
	history := w.Kafka.History(ctx, s, query)
	w.consult(s, func(seen *lag.Sightings) { seen.Read(s, query.For(s), history.Log) })
	for _, other := range query.Beside {
		w.consult(other, func(seen *lag.Sightings) { seen.Read(other, query.For(other), history.Beside[other].Log) })
	}
	return history
}

// consult does nothing for a group that is not remembered.
func (w *witness) consult(s *lag.Snapshot, use func(*lag.Sightings)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if seen, found := w.groups.get(s.Group); found {
		use(seen)
	}
}

func (w *witness) conflicts(s *lag.Snapshot) (conflicts map[lag.TopicPartition][]lag.Rewind) {
	w.consult(s, func(seen *lag.Sightings) { conflicts = seen.Conflicts() })
	return conflicts
}

func (w *witness) jumpedFar(s *lag.Snapshot) (jumped []*lag.Partition) {
	w.consult(s, func(seen *lag.Sightings) { jumped = seen.JumpedFar(s) })
	return jumped
}

// lookFurther reads more of the commit log, if a rewind or a crowded glance calls for that, and says what it left open.
func (w *witness) lookFurther(ctx context.Context, s *lag.Snapshot) (suspects, crowdedOut bool) {
	var query lag.Maybe[lag.HistoryQuery]
	w.consult(s, func(seen *lag.Sightings) {
		if query = seen.FurtherQuery(s, s.At.Sub(w.lookedFurther) >= crowdedLookEvery); query.Known {
			w.lookedFurther = s.At
		}
	})
	if query.Known {
		w.History(ctx, s, query.Value)
	}
	w.consult(s, func(seen *lag.Sightings) { suspects, crowdedOut = seen.Suspects(s), seen.CrowdedOut(s) })
	return suspects, crowdedOut
}

func (w *witness) tooSoonToTell(s *lag.Snapshot, partitions []*lag.Partition) (tooSoon bool) {
	w.consult(s, func(seen *lag.Sightings) {
		tooSoon = s.Memberless() && slices.ContainsFunc(partitions, func(p *lag.Partition) bool { return seen.TooSoonToTell(p.TopicPartition) })
	})
	return tooSoon
}
