package kafkaclient

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/IBM/sarama"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/service/lag"
)

// reading is one attempt to take a snapshot.
type reading struct {
	client *Client
	query  lag.Query
	route  route
	// knownOutdated is set if the lookup gave a coordinator that was known to be, so that its metadata is another's.
	knownOutdated bool

	commits cluster.Commits
	group   description
	// own are the topics that the group touches, and scope those to read.
	own, scope []string
	topics     map[string]cluster.Topic
	snapshot   *lag.Snapshot
	// absent means that there is no such group, and moved that another coordinator or a later try may do better.
	absent, moved bool
}

// Snapshot reads a group's commits and members, and then the offsets of its partitions: in that
// order, so that lag errs high and is never negative. For a group read before, that is two round
// trips while all replicas are in sync. Trouble with some partitions is in the snapshot; any error is a *lag.Error, or ctx's.
func (c *Client) Snapshot(ctx context.Context, query lag.Query) (*lag.Snapshot, error) {
	limited, cancel := c.bounded(ctx)
	defer cancel()
	for attempt := 0; ; attempt++ {
		r := &reading{client: c, query: query}
		err := r.take(limited)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err == nil {
			c.routes.Add(query.Group, r.nextRoute())
			return r.snapshot, nil
		}
		if c.forgetRoute(query.Group); r.absent {
			c.awaited.Keep(query.Group, route{coordinatorID: r.route.coordinatorID, coordinator: r.route.coordinator}, time.Minute)
		}
		if !wire.Retriable(err) || !wire.BackOff(limited, attempt) {
			return nil, groupError(query.Group, err)
		}
	}
}

func (r *reading) take(ctx context.Context) error {
	if err := r.readGroup(ctx); err != nil {
		return err
	}
	if err := r.settleGroup(); err != nil {
		return err
	}
	if err := r.settleMetadata(ctx); err != nil {
		return err
	}
	r.readBounds(ctx, r.listPartitions(), 0)
	r.client.checkCommits(ctx, r)
	r.noteRefusedCommits(ctx)
	return nil
}

// readGroup is the first round trip. Metadata for the topics last seen rides along, and comes from
// the coordinator, so that the group depends on no broker that it does not need anyway.
func (r *reading) readGroup(ctx context.Context) (err error) {
	r.snapshot = &lag.Snapshot{Group: r.query.Group}
	if r.route, err = r.client.routeTo(ctx, r.query.Group); err != nil {
		return err
	}
	coordinator, group := r.route.coordinator, r.query.Group
	r.snapshot.At, r.snapshot.Coordinator, r.knownOutdated = time.Now(), r.route.coordinatorID, coordinator.Outdated()
	commits, topics := coordinator.StartCommits(ctx, group), coordinator.Topics.Start(ctx, r.query.Scope(r.route.topics)...)
	var commitsErr, describeErr, topicsErr error
	r.group, describeErr = describeGroup(ctx, coordinator, group, r.route.protocol)
	r.commits, r.snapshot.CommitsAt, commitsErr = commits()
	r.topics, _, topicsErr = topics.Wait(ctx)
	if errors.Is(describeErr, sarama.ErrTopicAuthorizationFailed) && len(r.query.Topics) > 0 {
		describeErr = nil
	}
	return cmp.Or(describeErr, commitsErr, topicsErr)
}

// settleGroup works out from the first round trip whether the group exists, and what is in scope.
func (r *reading) settleGroup() error {
	if r.group.Shares() {
		r.commits, r.snapshot.CommitsAt = r.group.startOffsets, time.Now()
	}
	if r.absent = !r.group.found && r.commits.Empty(); r.absent {
		return lag.Errorf(lag.GroupNotFound, "group %q does not exist, or its commits have expired", r.query.Group)
	}
	if !r.group.found {
		r.group = undescribed(lagv1.GroupProtocol_GROUP_PROTOCOL_OTHER)
	}
	r.snapshot.Membership = r.group.Membership
	r.own = slices.AppendSeq(r.group.topics(), r.commits.Topics())
	slices.Sort(r.own)
	r.own = slices.Clone(slices.Compact(r.own))
	r.scope = r.query.Scope(r.own)
	return nil
}

func undescribed(protocol lagv1.GroupProtocol) description {
	return description{found: true, Membership: lag.Membership{State: lagv1.GroupState_GROUP_STATE_UNKNOWN, Protocol: protocol}}
}

// settleMetadata makes sure of current metadata for every topic in scope.
func (r *reading) settleMetadata(ctx context.Context) (err error) {
	if described := r.described(); slices.ContainsFunc(described, r.lacksMetadata) {
		if r.topics, err = r.route.coordinator.Topics.Ask(ctx, described...); err != nil {
			return err
		}
	}
	for _, topic := range r.scope {
		if r.topics[topic].Missing() && slices.Contains(r.query.Topics, topic) {
			return lag.Errorf(lag.TopicNotFound, "topic %q does not exist", topic)
		}
	}
	return r.checkCoordinator(ctx)
}

// described are the topics whose metadata is needed. Where a pattern's matches come by id alone, that
// includes the excluded ones, to tell them from a match that has no known name.
func (r *reading) described() []string {
	if slices.ContainsFunc(r.group.Members, func(m lag.Member) bool { return m.ByPattern && m.OwnsUnnamed }) {
		return slices.Concat(r.scope, r.query.Exclude)
	}
	return r.scope
}

// lacksMetadata also holds when a commit is on a partition that the metadata does not list: it may
// have been read just before the partition was made, and must not have it called deleted.
func (r *reading) lacksMetadata(topic string) bool {
	info, asked := r.topics[topic]
	return !asked || len(r.commits.Outside(topic, info)) > 0
}

func (r *reading) nextRoute() route {
	next := r.route
	next.protocol, next.topics, next.heldBack = r.group.Protocol, r.own, nil
	for i := range r.snapshot.Partitions {
		if p := &r.snapshot.Partitions[i]; p.Log.Value.Stable < p.Log.Value.End {
			if next.heldBack == nil {
				next.heldBack = map[lag.TopicPartition]int64{}
			}
			next.heldBack[p.TopicPartition] = p.Log.Value.Stable
		}
	}
	return next
}
