package kafkaclient

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/kafkaclient/internal/parallel"
	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/service/lag"
)

// description is what the coordinator knows of a group. Each kind of group has a request of its
// own, and looks dead or missing to the others.
type description struct {
	found bool
	lag.Membership
	// assignedByID holds, by member, assignments that came with a topic id and no name.
	assignedByID map[string]map[[16]byte][]int32
	// startOffsets stand for a share group's commits.
	startOffsets cluster.Commits
}

var describers = map[lagv1.GroupProtocol]describer{
	lagv1.GroupProtocol_GROUP_PROTOCOL_CLASSIC:  describeClassic,
	lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL:   describeClassic,
	lagv1.GroupProtocol_GROUP_PROTOCOL_CONSUMER: describeConsumer,
	lagv1.GroupProtocol_GROUP_PROTOCOL_STREAMS:  describeStreams,
	lagv1.GroupProtocol_GROUP_PROTOCOL_SHARE:    describeShare,
}

// describeGroup asks in the way that worked last time, and in every way if that finds nothing.
func describeGroup(ctx context.Context, n *cluster.Node, group string, last lagv1.GroupProtocol) (description, error) {
	if usual := describers[last]; usual != nil {
		if d, err := usual.one(ctx, n, group); d.found || err != nil {
			return d, err
		}
	}
	return describeAny(ctx, n, group)
}

func (describe describer) one(ctx context.Context, n *cluster.Node, group string) (description, error) {
	d, err := describe(ctx, n, group)(group)
	return d, unlessNotFound(err)
}

func describeAny(ctx context.Context, n *cluster.Node, group string) (description, error) {
	var consumer, classic description
	var consumerErr, classicErr error
	parallel.Do(
		func() { consumer, consumerErr = describer(describeConsumer).one(ctx, n, group) },
		func() { classic, classicErr = describeClassic(ctx, n, group)(group) },
	)
	switch {
	case consumer.found:
		return consumer, consumerErr
	case classic.found:
		return classic, nil
	case consumerErr != nil || classicErr != nil:
		return description{}, cmp.Or(classicErr, consumerErr)
	default:
		return describeOther(ctx, n, group)
	}
}

func fromClassic(g *kmsg.DescribeGroupsResponseGroup) (description, error) {
	if err := wire.CheckCode(g.ErrorCode); err != nil {
		return description{}, unlessNotFound(err)
	}
	// Some brokers show a group of another kind as stable with nobody in it.
	if g.State == "Dead" || g.State != "Empty" && len(g.Members) == 0 && stateOf(g.State) != rebalancing {
		return description{}, nil
	}
	if g.ProtocolType != "consumer" && g.ProtocolType != "" {
		return description{}, notAConsumerGroup(g.Group, g.ProtocolType)
	}
	return classicDescription(g), nil
}

func fromConsumer(g *kmsg.ConsumerGroupDescribeResponseGroup) (description, error) {
	if err := wire.CheckCode(g.ErrorCode); err != nil || g.State == "Dead" {
		return failed(lagv1.GroupProtocol_GROUP_PROTOCOL_CONSUMER, err), unlessNotFound(err)
	}
	return consumerDescription(g), nil
}

// describeOther finds share and streams groups. One listing tells both from a group that does not exist,
// even on a broker that cannot describe them.
func describeOther(ctx context.Context, n *cluster.Node, group string) (description, error) {
	listed, err := n.OtherGroups.Ask(ctx, group)
	if err != nil {
		return description{}, unlessNotFound(err)
	}
	g := listedGroup{name: group, GroupData: listed[group]}
	if !g.is("share") && !g.is("streams") {
		return description{}, nil
	}
	d, err := describeMany(ctx, n, []listedGroup{g})(g)
	return d, unlessNotFound(err)
}

// describer asks about groups of one type, and returns a way to get each one's description.
type describer func(ctx context.Context, n *cluster.Node, groups ...string) func(group string) (description, error)

func describeWith[T any](ctx context.Context, lane *wire.Lane[string, T], groups []string, read func(T) (description, error)) func(string) (description, error) {
	answers, err := lane.Ask(ctx, groups...)
	return func(group string) (description, error) {
		if answer, found := answers[group]; found {
			return read(answer)
		}
		return description{}, cmp.Or(err, wire.ErrLeftOut)
	}
}

func describeClassic(ctx context.Context, n *cluster.Node, groups ...string) func(string) (description, error) {
	return describeWith(ctx, n.ClassicGroups, groups, fromClassic)
}

func describeConsumer(ctx context.Context, n *cluster.Node, groups ...string) func(string) (description, error) {
	return describeWith(ctx, n.ConsumerGroups, groups, fromConsumer)
}

// describeMany asks about listed groups by their types, and returns a way to get each one's description.
func describeMany(ctx context.Context, n *cluster.Node, groups []listedGroup) func(listedGroup) (description, error) {
	var mu sync.Mutex
	described := map[lagv1.GroupProtocol]func(string) (description, error){}
	parallel.Each(lag.GroupBy(groups, listedGroup.protocol), func(protocol lagv1.GroupProtocol, own []listedGroup) {
		answers := describers[protocol](ctx, n, namesOf(own)...)
		mu.Lock()
		defer mu.Unlock()
		described[protocol] = answers
	})
	return func(g listedGroup) (description, error) {
		d, err := described[g.protocol()](g.name)
		if errors.Is(err, sarama.ErrUnsupportedVersion) && (g.is("share") || g.is("streams")) {
			return fromListing(g)
		}
		return d, err
	}
}

// fromListing is for a broker that lists a kind of group and cannot describe it.
func fromListing(g listedGroup) (description, error) {
	if g.is("share") {
		return description{}, lag.Errorf(lag.ShareGroupUnsupported,
			"%q is a share group, and its coordinator lacks the requests that describe one, which came with Kafka 4.1", g.name)
	}
	state := stateOf(g.GroupState)
	return description{found: true, Membership: lag.Membership{
		State: state, Protocol: lagv1.GroupProtocol_GROUP_PROTOCOL_STREAMS,
		MembersKnown: state == empty, AssignmentsKnown: state == empty,
	}}, nil
}

// failed is the description beside an error. One topic that we may not describe hides all members,
// but the group is there, and named topics need no members.
func failed(protocol lagv1.GroupProtocol, err error) description {
	if errors.Is(err, sarama.ErrTopicAuthorizationFailed) {
		return undescribed(protocol)
	}
	return description{}
}

// unlessNotFound drops the errors that mean "not a group of this kind", as from a broker too old
// to have the kind.
func unlessNotFound(err error) error {
	if errors.Is(err, sarama.ErrGroupIDNotFound) || errors.Is(err, sarama.ErrUnsupportedVersion) {
		return nil
	}
	return err
}

func notAConsumerGroup(group, protocolType string) error {
	switch protocolType {
	case "connect":
		return lag.Errorf(lag.NotAConsumerGroup,
			"%q coordinates Kafka Connect workers and has no lag: a sink connector's group is connect-<name>", group)
	case "sr":
		return lag.Errorf(lag.NotAConsumerGroup, "%q elects a Schema Registry leader and has no lag", group)
	default:
		return lag.Errorf(lag.NotAConsumerGroup, "%q has protocol type %q, not \"consumer\", so it has no lag", group, protocolType)
	}
}
