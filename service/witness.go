package service

import (
	"context"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/lagquery/lagquery/service/lag"
)

// These bound a witness's memory to a few megabytes, or some 20 if every partition were rewinding.
const witnessedGroups, witnessedPartitions = 5000, 40_000

// witness is a Kafka that remembers where commits moved back, whichever call took the snapshots.
// Gates rely on it where the commit log cannot be read.
type witness struct {
	Kafka

	mu         sync.Mutex
	groups     *simplelru.LRU[string, *lag.Sightings]
	partitions int
}

func newWitness(kafka Kafka) *witness {
	w := &witness{Kafka: kafka}
	// It fails only for a size below one.
	w.groups, _ = simplelru.NewLRU(witnessedGroups, func(_ string, seen *lag.Sightings) { w.partitions -= seen.Len() })
	return w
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
	seen, found := w.groups.Get(s.Group)
	if !found {
		seen = &lag.Sightings{}
		w.groups.Add(s.Group, seen)
	}
	before := seen.Len()
	seen.See(s)
	for w.partitions += seen.Len() - before; w.partitions > witnessedPartitions; {
		w.groups.RemoveOldest()
	}
}

func (w *witness) conflicts(s *lag.Snapshot) map[lag.TopicPartition]bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if seen, found := w.groups.Get(s.Group); found {
		return seen.Conflicts()
	}
	return nil
}
