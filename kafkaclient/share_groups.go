package kafkaclient

import (
	"cmp"
	"context"
	"errors"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/kafkaclient/internal/parallel"
	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/service/lag"
)

// describeShare reads the start offsets too, as a share group has no commits.
func describeShare(ctx context.Context, n *cluster.Node, groups ...string) func(string) (description, error) {
	var members func(string) (description, error)
	offsets := map[string]cluster.Commits{}
	parallel.Do(
		func() { members = describeWith(ctx, n.ShareGroups, groups, fromShare) },
		func() {
			for _, group := range groups { // singly, so that a list which runs out of time keeps what it has
				starts, err := n.ShareOffsets.AskOne(ctx, group)
				starts.Err = cmp.Or(err, starts.Err)
				offsets[group] = starts
			}
		},
	)
	return func(group string) (description, error) {
		d, err := members(group)
		starts := offsets[group]
		switch {
		case !d.found:
			return d, err
		case starts.Err != nil:
			return description{}, starts.Err
		default:
			d.startOffsets = starts
			return d, err
		}
	}
}

func fromShare(g kmsg.ShareGroupDescribeResponseGroup) (description, error) {
	const protocol = lagv1.GroupProtocol_GROUP_PROTOCOL_SHARE
	if err := wire.Check(sarama.KError(g.ErrorCode)); err != nil || g.GroupState == "Dead" {
		return failed(protocol, err), unlessAbsent(err)
	}
	d := description{found: true, Membership: lag.Membership{
		State: stateOf(g.GroupState), Protocol: protocol, Assignor: wire.Text(g.Assignor),
		Epoch: lag.Some(g.GroupEpoch), MembersKnown: true, AssignmentsKnown: true,
	}}
	for _, m := range g.Members {
		member := newMember(m.MemberID, nil, m.ClientID, m.ClientHost)
		member.Subscribed, member.Assigned = m.SubscribedTopicNames, map[string][]int32{}
		for _, t := range m.Assignment.TopicPartitions {
			member.Assigned[t.Topic] = t.Partitions
		}
		d.Members = append(d.Members, member)
	}
	sortMembers(d.Members)
	return d, nil
}

// unlessAbsent keeps the error of a broker that has the kind of group switched off.
func unlessAbsent(err error) error {
	if errors.Is(err, sarama.ErrGroupIDNotFound) {
		return nil
	}
	return err
}
