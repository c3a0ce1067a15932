package kafkaclient

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/kafkaclient/internal/parallel"
	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/service/lag"
)

// Survey reads many groups with one request of each kind to each broker. A group that cannot be
// read is in the answer, with the reason.
func (c *Client) Survey(ctx context.Context, query lag.SurveyQuery) (lag.Survey, error) {
	if len(query.Exactly) > 0 {
		return lag.Survey{Readings: c.snapshots(ctx, query.Exactly)}, ctx.Err()
	}
	limited, cancel := c.bounded(ctx)
	defer cancel()
	// A broker that is silent here must leave time to read the groups of the others.
	listed, silent, err := c.listGroups(limited, c.config.Timeout*2/5)
	if err != nil {
		return lag.Survey{}, cmp.Or(ctx.Err(), clusterError(err))
	}
	var survey lag.Survey
	for _, err := range silent {
		survey.Warnings = append(survey.Warnings, lag.Warnf(lag.WarnGroupsMissing, "some groups may be missing: %s", wire.InWords(err)))
	}
	if query.NamesOnly {
		return c.findGroups(limited, listed, query, survey), ctx.Err()
	}
	readings := c.readPage(limited, listed, query)
	if survey.More = len(readings) > query.Limit; survey.More {
		readings = readings[:query.Limit]
	}
	c.readOffsets(limited, lag.Filter(readings, func(r *reading) bool { return r.snapshot.Unreadable == "" }))
	for _, r := range readings {
		survey.Groups = append(survey.Groups, r.snapshot)
	}
	return survey, ctx.Err()
}

// readPage reads groups in order of name until it has kept more than the limit, or there are no more.
func (c *Client) readPage(ctx context.Context, listed []listedGroup, query lag.SurveyQuery) (kept []*reading) {
	rest, unlisted := candidates(listed, query), unlistedOf(listed, query)
	size := query.Limit + 1
	if query.Topic != "" {
		size = len(rest) // few of them read any one topic, so chunks would only add round trips
	}
	for inOrder := 0; inOrder <= query.Limit && len(rest)+len(unlisted) > 0; size *= 2 {
		chunk := rest[:min(size, len(rest))]
		kept = append(kept, lag.Filter(c.readWanted(ctx, chunk, unlisted), func(r *reading) bool { return query.Keeps(r.snapshot, r.own) })...)
		rest, unlisted = rest[len(chunk):], nil
		// An unlisted group may belong after some that are yet to be read.
		inOrder = len(lag.Filter(kept, func(r *reading) bool { return len(rest) == 0 || r.query.Group < rest[0].name }))
	}
	slices.SortFunc(kept, func(a, b *reading) int { return cmp.Compare(a.query.Group, b.query.Group) })
	return kept
}

// readWanted leaves a third of the time for offsets, or one silent coordinator would cost every group its lag.
func (c *Client) readWanted(ctx context.Context, groups []listedGroup, unlisted []string) []*reading {
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithTimeout(ctx, time.Until(deadline)*2/3)
	defer cancel()
	var known, others []*reading
	parallel.Do(
		func() { known = c.followMoved(ctx, c.readGroups(ctx, groups)) },
		func() { others = c.readUnlisted(ctx, unlisted) },
	)
	return append(known, others...)
}

// followMoved reads again the groups that their coordinators disowned or were still loading. A new
// listing finds any number of them, where looking each up would take a request apiece.
func (c *Client) followMoved(ctx context.Context, readings []*reading) []*reading {
	const attempts = 3
	for attempt := range attempts {
		moved := map[string]bool{}
		for _, r := range readings {
			if r.moved {
				moved[r.query.Group] = true
			}
		}
		if len(moved) == 0 || !wire.BackOff(ctx, attempt) {
			break
		}
		listed, _, _ := c.listGroups(ctx, cluster.HedgeDelay) // a group that is not found keeps its first failure
		again := c.readGroups(ctx, lag.Filter(listed, func(g listedGroup) bool { return moved[g.name] }))
		found := lag.GroupBy(again, func(r *reading) string { return r.query.Group })
		readings = append(slices.DeleteFunc(readings, func(r *reading) bool { return found[r.query.Group] != nil }), again...)
	}
	return readings
}

// candidates drops what the listing already rules out.
func candidates(listed []listedGroup, query lag.SurveyQuery) []listedGroup {
	return lag.Filter(listed, func(g listedGroup) bool {
		return g.consumes() && (query.IncludeInactive || stateOf(g.GroupState) != empty) && query.Wanted(g.name)
	})
}

// readGroups is the first round trip of every group, a coordinator at a time.
func (c *Client) readGroups(ctx context.Context, groups []listedGroup) []*reading {
	readings := make([]*reading, len(groups))
	byCoordinator := map[*cluster.Node][]int{}
	for i, g := range groups {
		byCoordinator[g.coordinator] = append(byCoordinator[g.coordinator], i)
	}
	parallel.Each(byCoordinator, func(coordinator *cluster.Node, indexes []int) {
		own := make([]listedGroup, len(indexes))
		for j, i := range indexes {
			own[j] = groups[i]
		}
		for j, r := range c.readFrom(ctx, coordinator, own) {
			readings[indexes[j]] = r
		}
	})
	return slices.DeleteFunc(readings, func(r *reading) bool { return r == nil })
}

// readFrom returns a reading for each group, or nil for one that has gone.
func (c *Client) readFrom(ctx context.Context, coordinator *cluster.Node, groups []listedGroup) []*reading {
	var commits map[string]cluster.Commits
	var commitsErr error
	var describe func(listedGroup) (description, error)
	began := time.Now()
	parallel.Do(
		func() { commits, commitsErr = coordinator.Commits.Ask(ctx, namesOf(groups)...) },
		func() { describe = describeMany(ctx, coordinator, groups) },
	)
	readings := make([]*reading, len(groups))
	for i, g := range groups {
		r := &reading{
			client: c, query: lag.Query{Group: g.name}, route: route{coordinatorID: g.coordinatorID, coordinator: coordinator},
			snapshot: &lag.Snapshot{Group: wire.Text(g.name), At: began, CommitsAt: time.Now(), Coordinator: g.coordinatorID},
		}
		var describeErr, missing error
		var answered bool
		if r.commits, answered = commits[g.name]; !answered {
			missing = wire.ErrLeftOut
		}
		r.group, describeErr = describe(g)
		readings[i] = r.surveyed(cmp.Or(commitsErr, missing, r.commits.Err, describeErr))
	}
	return readings
}

// surveyed ends a reading's first round trip, and returns nil if there is no such consumer group.
func (r *reading) surveyed(err error) *reading {
	if err == nil {
		err = r.settleGroup()
	}
	if err == nil {
		return r
	}
	failure, _ := errors.AsType[*lag.Error](groupError(r.query.Group, err))
	switch failure.Reason {
	case lag.GroupNotFound, lag.NotAConsumerGroup:
		return nil
	default:
		r.snapshot.Unreadable, r.snapshot.State = failure.Message, lagv1.GroupState_GROUP_STATE_UNKNOWN
		r.moved = wire.Retriable(err) && !wire.Unreached(err)
		if r.snapshot.At.IsZero() { // not even its coordinator was found
			r.snapshot.At = time.Now()
		}
		return r
	}
}

// unlistedOf gives the groups that were asked for by name, and that no broker lists.
func unlistedOf(listed []listedGroup, query lag.SurveyQuery) []string {
	return lag.Filter(query.Named, func(name string) bool {
		return query.Wanted(name) && !slices.ContainsFunc(listed, func(g listedGroup) bool { return g.name == name })
	})
}

func (c *Client) readUnlisted(ctx context.Context, names []string) []*reading {
	readings := make([]*reading, len(names))
	var reads []func()
	for i, name := range names {
		reads = append(reads, func() {
			r := &reading{client: c, query: lag.Query{Group: name}}
			readings[i] = r.surveyed(r.readGroup(ctx))
		})
	}
	parallel.Do(reads...)
	return slices.DeleteFunc(readings, func(r *reading) bool { return r == nil })
}

// readOffsets asks for each topic and partition once, however many groups consume it.
func (c *Client) readOffsets(ctx context.Context, readings []*reading) {
	scopes := [][]string{nil}
	for _, r := range readings {
		scopes = append(scopes, r.scope)
	}
	scope := wire.Distinct(scopes...)
	if len(scope) == 0 {
		return
	}
	topics, err := c.cluster.Metadata(ctx, scope)
	if err != nil {
		topics = unlistable(scope, err)
	}
	unconfirmed := err == nil && !c.cluster.Confirm(ctx)
	var secondOpinions []func()
	for _, r := range readings {
		if r.topics, r.snapshot.Unconfirmed = topics, unconfirmed; slices.ContainsFunc(r.scope, r.seemsDeleted) {
			secondOpinions = append(secondOpinions, func() { r.askCoordinatorAgain(ctx) })
		}
	}
	parallel.Do(secondOpinions...)
	partitions := slices.Concat(lag.Map(readings, (*reading).listPartitions)...)
	(&reading{client: c}).readBounds(ctx, partitions, 0)
	c.checkCommits(ctx, readings...)
}

func (r *reading) seemsDeleted(topic string) bool {
	info := r.topics[topic]
	return (info.Err == nil || info.Missing()) && r.lacksMetadata(topic)
}

// askCoordinatorAgain goes to the broker that took the commits: another may not have heard of their partitions yet.
func (r *reading) askCoordinatorAgain(ctx context.Context) {
	var err error
	if r.topics, err = r.route.coordinator.Topics.Ask(ctx, r.scope...); err != nil {
		r.topics = unlistable(r.scope, err)
	}
}

func unlistable(scope []string, err error) map[string]cluster.Topic {
	topics := make(map[string]cluster.Topic, len(scope))
	for _, topic := range scope {
		topics[topic] = cluster.Topic{Err: err}
	}
	return topics
}
