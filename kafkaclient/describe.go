package kafkaclient

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/IBM/sarama"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// description is what the coordinator knows of a group. Each kind of group has a request of its
// own, and looks dead or missing to the others.
type description struct {
	found bool
	lag.Membership
	// assignedByID holds, by member, assignments that came with a topic id and no name.
	assignedByID map[string]map[[16]byte][]int32
}

// describe asks in the way that worked last time, and in every way if that finds nothing.
func (n *node) describe(ctx context.Context, group string, last lagv1.GroupProtocol) (description, error) {
	var usual func(context.Context, string) (description, error)
	switch last {
	case lagv1.GroupProtocol_GROUP_PROTOCOL_CLASSIC, lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL:
		usual = n.describeClassic
	case lagv1.GroupProtocol_GROUP_PROTOCOL_CONSUMER:
		usual = n.describeConsumer
	case lagv1.GroupProtocol_GROUP_PROTOCOL_STREAMS:
		usual = n.describeOther
	default:
		return n.describeAny(ctx, group)
	}
	if d, err := usual(ctx, group); d.found || err != nil {
		return d, err
	}
	return n.describeAny(ctx, group)
}

func (n *node) describeAny(ctx context.Context, group string) (description, error) {
	var consumer, classic description
	var consumerErr, classicErr error
	together(
		func() { consumer, consumerErr = n.describeConsumer(ctx, group) },
		func() { classic, classicErr = n.describeClassic(ctx, group) },
	)
	switch {
	case consumer.found:
		return consumer, nil
	case classic.found:
		return classic, nil
	case consumerErr != nil || classicErr != nil:
		return description{}, cmp.Or(classicErr, consumerErr)
	default:
		return n.describeOther(ctx, group)
	}
}

func (n *node) describeClassic(ctx context.Context, group string) (description, error) {
	g, err := n.classicGroups.askOne(ctx, group)
	if err != nil {
		return description{}, err
	}
	return fromClassic(g)
}

func fromClassic(g *sarama.GroupDescription) (description, error) {
	if err := check(g.Err); err != nil {
		return description{}, unlessNotFound(err)
	}
	// Some brokers show a group of another kind as stable with nobody in it.
	if g.State == "Dead" || g.State != "Empty" && len(g.Members) == 0 && stateOf(g.State) != rebalancing {
		return description{}, nil
	}
	if g.ProtocolType != "consumer" && g.ProtocolType != "" {
		return description{}, notAConsumerGroup(g.GroupId, g.ProtocolType)
	}
	return classicDescription(g), nil
}

func (n *node) describeConsumer(ctx context.Context, group string) (description, error) {
	g, err := n.consumerGroups.askOne(ctx, group)
	if err != nil {
		return description{}, unlessNotFound(err)
	}
	return fromConsumer(g)
}

func fromConsumer(g sarama.ConsumerGroupDescription) (description, error) {
	if err := check(g.ErrorCode); err != nil || g.GroupState == "Dead" {
		return description{}, unlessNotFound(err)
	}
	return consumerDescription(g), nil
}

// describeOther finds share and streams groups, which sarama can list but not describe.
func (n *node) describeOther(ctx context.Context, group string) (description, error) {
	listed, err := n.otherGroups.ask(ctx, group)
	if err != nil {
		return description{}, unlessNotFound(err)
	}
	return fromListing(group, listed[group])
}

func fromListing(group string, g sarama.GroupData) (description, error) {
	switch strings.ToLower(g.GroupType) {
	case "share":
		return description{}, lag.Errorf(lag.ShareGroupUnsupported,
			"%q is a share group, which has no committed offsets: use kafka-share-groups.sh", group)
	case "streams":
		state := stateOf(g.GroupState)
		return description{found: true, Membership: lag.Membership{
			State: state, Protocol: lagv1.GroupProtocol_GROUP_PROTOCOL_STREAMS,
			MembersKnown: state == empty, AssignmentsKnown: state == empty,
		}}, nil
	default:
		return description{}, nil
	}
}

// describeMany asks about listed groups by their types, and returns a way to get each one's description.
func (n *node) describeMany(ctx context.Context, groups []listedGroup) func(listedGroup) (description, error) {
	var classicNames, consumerNames []string
	for _, g := range groups {
		if g.is("consumer") {
			consumerNames = append(consumerNames, g.name)
		} else if !g.is("streams") {
			classicNames = append(classicNames, g.name)
		}
	}
	var classic map[string]*sarama.GroupDescription
	var consumer map[string]sarama.ConsumerGroupDescription
	var classicErr, consumerErr error
	together(
		func() { classic, classicErr = n.classicGroups.ask(ctx, classicNames...) },
		func() { consumer, consumerErr = n.consumerGroups.ask(ctx, consumerNames...) },
	)
	return func(g listedGroup) (description, error) {
		if described, found := classic[g.name]; found && !g.is("consumer") {
			return fromClassic(described)
		}
		if described, found := consumer[g.name]; found && g.is("consumer") {
			return fromConsumer(described)
		}
		if g.is("streams") {
			return fromListing(g.name, g.GroupData)
		}
		return description{}, cmp.Or(classicErr, consumerErr, errLeftOut)
	}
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

func (n *node) sendDescribeGroups(ctx context.Context, groups []string) (map[string]*sarama.GroupDescription, error) {
	response, err := call(ctx, n.pool, (*sarama.Broker).DescribeGroups, &sarama.DescribeGroupsRequest{Version: 5, Groups: groups})
	if err != nil {
		return nil, err
	}
	answers := make(map[string]*sarama.GroupDescription, len(groups))
	for _, g := range response.Groups {
		answers[g.GroupId] = g
	}
	return answers, nil
}

func (n *node) sendConsumerGroupDescribe(ctx context.Context, groups []string) (map[string]sarama.ConsumerGroupDescription, error) {
	request := &sarama.ConsumerGroupDescribeRequest{Version: 1, GroupIDs: groups}
	response, err := call(ctx, n.pool, (*sarama.Broker).ConsumerGroupDescribe, request)
	if err != nil {
		return nil, err
	}
	answers := make(map[string]sarama.ConsumerGroupDescription, len(groups))
	for _, g := range response.Groups {
		answers[g.GroupID] = g
	}
	return answers, nil
}

func (n *node) sendListOtherGroups(ctx context.Context, _ []string) (map[string]sarama.GroupData, error) {
	if time.Now().UnixNano() < n.untypedUntil.Load() {
		return nil, nil
	}
	request := &sarama.ListGroupsRequest{Version: 5, TypesFilter: []string{"share", "streams"}}
	response, err := call(ctx, n.pool, (*sarama.Broker).ListGroups, request)
	if err != nil {
		return nil, err
	}
	// Before 3.8 there are no such groups, and no filter, so each of these is a full listing.
	if request.Version < 5 {
		n.untypedUntil.Store(time.Now().Add(10 * time.Minute).UnixNano())
	}
	return response.GroupsData, check(response.Err)
}
