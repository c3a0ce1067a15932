package service

import (
	"context"
	"sync"

	"github.com/lagquery/lagquery/service/internal/attention"
	"github.com/lagquery/lagquery/service/lag"
)

// These bound the memory of trails to some 40 MB.
const trailGroups, trailSize = 20_000, 300_000

// trails remembers what the lists that asked for attention have seen. Nothing else adds to it, so it costs Kafka nothing.
type trails struct {
	mu     sync.Mutex
	groups *weighed[string, attention.Trail]
}

func newTrails() *trails {
	return &trails{groups: newWeighed[string, attention.Trail](trailGroups, trailSize)}
}

func (t *trails) see(s *lag.Snapshot) attention.Trail {
	t.mu.Lock()
	defer t.mu.Unlock()
	trail, _ := t.groups.get(s.Group)
	trail = trail.With(s)
	t.groups.keep(s.Group, trail, trail.Size())
	return trail
}

// inspectUnclear reads records only for the groups that have an alert, or whose ages nothing else tells.
// So a list that is asked again and again fetches nothing for those that keep up, or that stand still.
func (s *Service) inspectUnclear(ctx context.Context, c *cluster, groups []*lag.Snapshot, seen []attention.Trail) []*lag.Snapshot {
	known := make([]*lag.Snapshot, len(groups))
	var unclear []*lag.Snapshot
	var places []int
	for i, group := range groups {
		known[i] = c.turns.last(group.Group).heads.FillIn(group)
		if s.alerted(c, group) || seen[i].NeedsRecords(known[i]) {
			unclear, places = append(unclear, group), append(places, i)
		}
	}
	for i, group := range s.inspectInTurn(ctx, c, unclear) {
		known[places[i]] = group
	}
	return known
}
