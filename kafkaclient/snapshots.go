package kafkaclient

import (
	"context"
	"sync"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/kafkaclient/internal/parallel"
	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/service/lag"
)

// worthListing is how many groups must lack a route, for a listing to cost less than looking each up.
const worthListing = 5

// snapshots is Snapshot for many groups, with one request of each kind to each broker. A group that
// meets any trouble is read again by itself, which follows it or gives the reason.
func (c *Client) snapshots(ctx context.Context, queries []lag.Query) []lag.Reading {
	limited, cancel := c.bounded(ctx)
	defer cancel()
	c.findRoutes(limited, queries)
	readings := lag.Map(queries, func(query lag.Query) *reading {
		r := &reading{client: c, query: query}
		if route, known := c.knownRoute(query.Group); known && describers[route.protocol] != nil {
			r.route = route
		}
		return r
	})
	c.readTogether(limited, readings)

	answers := make([]lag.Reading, len(queries))
	var partitions []*lag.Partition
	var singles []func()
	var together []*reading
	for i, r := range readings {
		if r.snapshot == nil {
			singles = append(singles, func() {
				if answers[i].Snapshot, answers[i].Err = c.Snapshot(limited, r.query); answers[i].Err != nil {
					answers[i].Err = groupError(r.query.Group, answers[i].Err)
				}
			})
			continue
		}
		answers[i].Snapshot, partitions = r.snapshot, append(partitions, r.listPartitions()...)
		together = append(together, r)
	}
	parallel.Do(append(singles, func() {
		(&reading{client: c}).readBounds(limited, partitions, 0)
		c.checkCommits(limited, together...)
		for _, r := range together {
			c.routes.Add(r.query.Group, r.nextRoute())
		}
	})...)
	return answers
}

func (c *Client) findRoutes(ctx context.Context, queries []lag.Query) {
	unrouted := lag.Filter(lag.Map(queries, func(q lag.Query) string { return q.Group }), func(group string) bool {
		_, known := c.knownRoute(group)
		return !known
	})
	if len(unrouted) >= worthListing {
		ctx, cancel := context.WithTimeout(ctx, c.config.Timeout/5)
		defer cancel()
		listed, _, _ := c.listGroups(ctx, cluster.HedgeDelay) // a group that is not listed is looked up
		c.learnRoutes(listed, unrouted)
	}
}

// readTogether is all that comes before the offsets. It leaves no snapshot in a reading that failed, and half
// of the time, or one silent coordinator would cost every group its lag.
func (c *Client) readTogether(ctx context.Context, readings []*reading) {
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithTimeout(ctx, time.Until(deadline)/2)
	defer cancel()
	byCoordinator := lag.GroupBy(readings, func(r *reading) *cluster.Node { return r.route.coordinator })
	delete(byCoordinator, nil)
	parallel.Each(byCoordinator, func(coordinator *cluster.Node, own []*reading) {
		described := readGroupsOn(ctx, coordinator, own)
		scope := wire.Distinct(append(lag.Map(described, (*reading).described), nil)...)
		topics, err := coordinator.Topics.Ask(ctx, scope...)
		parallel.Do(lag.Map(described, func(r *reading) func() {
			return func() {
				if r.topics = topics; err != nil || r.settleMetadata(ctx) != nil {
					r.snapshot = nil
				}
			}
		})...)
	})
}

// readGroupsOn gives a snapshot to the readings whose commits and members it could read, and returns them.
func readGroupsOn(ctx context.Context, coordinator *cluster.Node, readings []*reading) []*reading {
	names := func(readings []*reading) []string {
		return wire.Distinct(lag.Map(readings, func(r *reading) string { return r.query.Group }))
	}
	var mu sync.Mutex
	var commits map[string]cluster.Commits
	descriptions := map[lagv1.GroupProtocol]func(string) (description, error){}
	began := time.Now()
	parallel.Do(
		func() { commits, _ = coordinator.Commits.Ask(ctx, names(readings)...) }, // a failure answers for no group
		func() {
			parallel.Each(lag.GroupBy(readings, func(r *reading) lagv1.GroupProtocol { return r.route.protocol }), func(protocol lagv1.GroupProtocol, own []*reading) {
				describe := describers[protocol](ctx, coordinator, names(own)...)
				mu.Lock()
				defer mu.Unlock()
				descriptions[protocol] = describe
			})
		},
	)
	return lag.Filter(readings, func(r *reading) bool {
		var answered bool
		var err error
		r.commits, answered = commits[r.query.Group]
		if r.group, err = descriptions[r.route.protocol](r.query.Group); !answered || r.commits.Err != nil || err != nil || !r.group.found {
			return false
		}
		r.snapshot = &lag.Snapshot{Group: r.query.Group, At: began, CommitsAt: time.Now(), Coordinator: r.route.coordinatorID}
		return r.settleGroup() == nil // it fails only for a group that was not found
	})
}
