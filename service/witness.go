package service

import (
	"context"
	"slices"
	"sync"

	"github.com/lagquery/lagquery/service/lag"
)

// These bound a witness's memory to a few megabytes, or some 20 if every partition were rewinding.
const witnessedGroups, witnessedPartitions = 5000, 40_000

// witness is a Kafka that remembers where commits moved back, whichever call took the snapshots.
// Gates rely on it where the commit log cannot be read.
type witness struct {
	Kafka

	mu     sync.Mutex
	groups *weighed[string, *lag.Sightings]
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

func (w *witness) conflicts(s *lag.Snapshot) map[lag.TopicPartition]bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if seen, found := w.groups.get(s.Group); found {
		return seen.Conflicts()
	}
	return nil
}

// tooSoonToTell holds only for a group without members: a coordinator refuses other writers' commits to one that has any.
func (w *witness) tooSoonToTell(s *lag.Snapshot, partitions []*lag.Partition) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	seen, found := w.groups.get(s.Group)
	return found && s.MembersKnown && len(s.Members) == 0 &&
		slices.ContainsFunc(partitions, func(p *lag.Partition) bool { return seen.TooSoonToTell(p.TopicPartition) })
}
