package service

import (
	"sync"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

const (
	recentSnapshots = 5000
	// recentPartitions bounds the memory that they take, to a few megabytes.
	recentPartitions = 20_000
)

// recent keeps the last snapshot of each question, for callers who give max_age.
type recent struct {
	mu        sync.Mutex
	snapshots *weighed[recentKey, *lag.Snapshot]
}

type recentKey struct {
	query     string
	inspected bool
}

func newRecent() *recent {
	return &recent{snapshots: newWeighed[recentKey, *lag.Snapshot](recentSnapshots, recentPartitions)}
}

// get returns nil unless a snapshot was begun less than maxAge ago.
func (r *recent) get(key recentKey, maxAge time.Duration) *lag.Snapshot {
	if maxAge == 0 {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if s, found := r.snapshots.get(key); found && time.Since(s.At) < maxAge {
		return s
	}
	return nil
}

// keep passes over a snapshot with unreadable parts, which would outlast the fault.
func (r *recent) keep(key recentKey, s *lag.Snapshot) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.snapshots.forget(key); !s.Faulty() {
		r.snapshots.keep(key, s, len(s.Partitions))
	}
}
