package main

import (
	"slices"
	"sort"
	"sync"
	"time"
)

// ledger is the truth: when the producer's records were acknowledged, and when handlers finished
// them. It knows nothing of commits.
type ledger struct {
	mu           sync.Mutex
	partitions   []*partitionLedger
	longestPause time.Duration
}

type partitionLedger struct {
	written, handled timeline
	// worker is whatever handles this partition's records one at a time.
	worker string
}

type mark struct {
	at     time.Time
	offset int64
}

type timeline []mark

func (t timeline) at(when time.Time) int64 {
	if i := sort.Search(len(t), func(i int) bool { return t[i].at.After(when) }); i > 0 {
		return t[i-1].offset
	}
	return 0
}

// progress is one partition at one moment.
type progress struct {
	Written int64  `json:"written"`
	Handled int64  `json:"handled"`
	Worker  string `json:"worker"`
}

func (l *ledger) update(partition int32, change func(*partitionLedger)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.partitions) <= int(partition) {
		l.partitions = append(l.partitions, &partitionLedger{})
	}
	change(l.partitions[partition])
}

func (l *ledger) wrote(partition int32, end int64) {
	l.update(partition, func(p *partitionLedger) { p.written = append(p.written, mark{time.Now(), end}) })
}

func (l *ledger) handled(worker string, partition int32, next mark) {
	l.update(partition, func(p *partitionLedger) { p.worker, p.handled = worker, append(p.handled, next) })
}

func (l *ledger) paused(d time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Until the consumers start, a pause is only part of the backlog.
	if slices.ContainsFunc(l.partitions, func(p *partitionLedger) bool { return len(p.handled) > 0 }) {
		l.longestPause = max(l.longestPause, d)
	}
}

// worstPause is the longest that a record was late or unacknowledged: a sign of a starved machine.
func (l *ledger) worstPause() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.longestPause
}

func (l *ledger) at(when time.Time) []progress {
	l.mu.Lock()
	defer l.mu.Unlock()
	all := make([]progress, len(l.partitions))
	for i, p := range l.partitions {
		all[i] = progress{p.written.at(when), p.handled.at(when), p.worker}
	}
	return all
}

// finishLine finds when the last worker first had nothing left on any of its partitions, apart
// from what the producer wrote in its latest tick.
type finishLine struct {
	ledger   *ledger
	cursor   time.Time
	finished map[string]bool
}

// crossed moves the cursor on, and leaves it at the finish once there is one.
func (f *finishLine) crossed() bool {
	// Reports from the hosts take a moment to arrive.
	for ; time.Since(f.cursor) > time.Second; f.cursor = f.cursor.Add(50 * time.Millisecond) {
		now, before := f.ledger.at(f.cursor), f.ledger.at(f.cursor.Add(-produceTick))
		busy := map[string]bool{}
		for i, p := range now {
			busy[p.Worker] = busy[p.Worker] || p.Handled < before[i].Written
		}
		all := true
		for worker := range busy {
			f.finished[worker] = f.finished[worker] || !busy[worker]
			all = all && f.finished[worker]
		}
		if all {
			return true
		}
	}
	return false
}
