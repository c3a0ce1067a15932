package service

import (
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/lagquery/lagquery/service/lag"
)

const (
	recentSnapshots = 5000
	// recentPartitions bounds the memory that they take, to a few megabytes.
	recentPartitions = 20_000
)

// recent keeps the last snapshot of each question, for callers who give max_age.
type recent struct {
	mu         sync.Mutex
	snapshots  *simplelru.LRU[recentKey, *lag.Snapshot]
	partitions int
}

type recentKey struct {
	query     string
	inspected bool
}

func newRecent() *recent {
	r := &recent{}
	// It fails only for a size below one.
	r.snapshots, _ = simplelru.NewLRU(recentSnapshots, func(_ recentKey, s *lag.Snapshot) { r.partitions -= len(s.Partitions) })
	return r
}

// get returns nil unless a snapshot was begun less than maxAge ago.
func (r *recent) get(key recentKey, maxAge time.Duration) *lag.Snapshot {
	if maxAge == 0 {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if s, found := r.snapshots.Get(key); found && time.Since(s.At) < maxAge {
		return s
	}
	return nil
}

// keep passes over a snapshot with unreadable parts, which would outlast the fault.
func (r *recent) keep(key recentKey, s *lag.Snapshot) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.snapshots.Remove(key); s.Faulty() {
		return
	}
	r.snapshots.Add(key, s)
	for r.partitions += len(s.Partitions); r.partitions > recentPartitions; {
		r.snapshots.RemoveOldest()
	}
}
