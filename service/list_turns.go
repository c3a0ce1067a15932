package service

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// These bound the memory of turns to some 10 MB.
const turnGroups, turnPartitions = 20_000, 100_000

// turns shares the budget of a list among more groups than it can cover. Groups with an alert are read
// first, and the others in turn. A group that is left out keeps what its last turn showed.
type turns struct {
	mu     sync.Mutex
	groups *weighed[string, lastTurn]
}

type lastTurn struct {
	at    time.Time
	heads lag.Heads
}

func newTurns() *turns {
	return &turns{groups: newWeighed[string, lastTurn](turnGroups, turnPartitions)}
}

// queued is a group of one list.
type queued struct {
	index int
	// rank is lowest for those that need their turn most.
	rank int
	lag  int64
	lastTurn
}

// inspect returns the groups in the order given.
func (t *turns) inspect(ctx context.Context, kafka Kafka, groups []*lag.Snapshot, alerted func(*lag.Snapshot) bool) []*lag.Snapshot {
	queue := t.queue(groups, alerted)
	ordered := make([]*lag.Snapshot, len(queue))
	for i, q := range queue {
		ordered[i] = groups[q.index]
	}
	inspected := make([]*lag.Snapshot, len(groups))
	for i, s := range kafka.InspectAll(ctx, ordered, lag.Need{Count: true, Age: true}) {
		next := lastTurn{queue[i].at, queue[i].heads.Updated(s)}
		// The first of a rank has had its turn even if that fell short, or one too large for any budget would hold up the rest.
		if i == 0 || queue[i-1].rank < queue[i].rank || !s.LacksAges() {
			next.at = s.At
		}
		t.keep(s.Group, next)
		inspected[queue[i].index] = next.heads.FillIn(s)
	}
	return inspected
}

func (t *turns) queue(groups []*lag.Snapshot, alerted func(*lag.Snapshot) bool) []queued {
	queue := make([]queued, len(groups))
	for i, s := range groups {
		q := queued{index: i, lag: s.Total((*lag.Partition).Pending).Value, lastTurn: t.last(s.Group)}
		if !q.heads.LeaveAgeless(s) {
			q.rank += 2
		}
		if !alerted(s) {
			q.rank++
		}
		queue[i] = q
	}
	slices.SortStableFunc(queue, func(a, b queued) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), a.at.Compare(b.at), cmp.Compare(b.lag, a.lag))
	})
	return queue
}

func (t *turns) last(group string) lastTurn {
	t.mu.Lock()
	defer t.mu.Unlock()
	last, _ := t.groups.get(group)
	return last
}

func (t *turns) keep(group string, turn lastTurn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.groups.keep(group, turn, len(turn.heads))
}
