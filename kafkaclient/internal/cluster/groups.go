package cluster

import (
	"context"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
)

func (n *Node) sendDescribeGroups(ctx context.Context, groups []string) (map[string]*kmsg.DescribeGroupsResponseGroup, error) {
	response, err := wire.Send[*kmsg.DescribeGroupsResponse](ctx, n.Pool, &kmsg.DescribeGroupsRequest{Version: 5, Groups: groups}, wire.Terms{})
	if err != nil {
		return nil, err
	}
	answers := make(map[string]*kmsg.DescribeGroupsResponseGroup, len(groups))
	for i, g := range response.Groups {
		answers[g.Group] = &response.Groups[i]
	}
	return answers, nil
}

func (n *Node) sendConsumerGroupDescribe(ctx context.Context, groups []string) (map[string]*kmsg.ConsumerGroupDescribeResponseGroup, error) {
	request := &kmsg.ConsumerGroupDescribeRequest{Version: 1, Groups: groups}
	response, err := wire.Send[*kmsg.ConsumerGroupDescribeResponse](ctx, n.Pool, request, wire.Terms{})
	if err != nil {
		return nil, err
	}
	answers := make(map[string]*kmsg.ConsumerGroupDescribeResponseGroup, len(groups))
	for i, g := range response.Groups {
		answers[g.Group] = &response.Groups[i]
	}
	return answers, nil
}

func (n *Node) sendShareGroupDescribe(ctx context.Context, groups []string) (map[string]kmsg.ShareGroupDescribeResponseGroup, error) {
	request := &kmsg.ShareGroupDescribeRequest{Version: 1, GroupIDs: groups}
	response, err := wire.Send[*kmsg.ShareGroupDescribeResponse](ctx, n.Pool, request, wire.Terms{OldestVersion: 1}) // 0 was a preview
	if err != nil {
		return nil, err
	}
	answers := make(map[string]kmsg.ShareGroupDescribeResponseGroup, len(groups))
	for _, g := range response.Groups {
		answers[g.GroupID] = g
	}
	return answers, nil
}

func (n *Node) sendStreamsGroupDescribe(ctx context.Context, groups []string) (map[string]kmsg.StreamsGroupDescribeResponseGroup, error) {
	request := &kmsg.StreamsGroupDescribeRequest{Version: 1, Groups: groups}
	response, err := wire.Send[*kmsg.StreamsGroupDescribeResponse](ctx, n.Pool, request, wire.Terms{})
	if err != nil {
		return nil, err
	}
	answers := make(map[string]kmsg.StreamsGroupDescribeResponseGroup, len(groups))
	for _, g := range response.Groups {
		answers[g.Group] = g
	}
	return answers, nil
}

func (n *Node) sendListOtherGroups(ctx context.Context, _ []string) (map[string]sarama.GroupData, error) {
	if time.Now().UnixNano() < n.untypedUntil.Load() {
		return nil, nil
	}
	request := &sarama.ListGroupsRequest{Version: 5, TypesFilter: []string{"share", "streams"}}
	response, err := wire.Call(ctx, n.Pool, (*sarama.Broker).ListGroups, request)
	if err != nil {
		return nil, err
	}
	// Before 3.8 there are no such groups, and no filter, so each of these is a full listing.
	if request.Version < 5 {
		n.untypedUntil.Store(time.Now().Add(10 * time.Minute).UnixNano())
	}
	return response.GroupsData, wire.Check(response.Err)
}

func (n *Node) sendListGroups(ctx context.Context, _ []struct{}) (map[struct{}]*sarama.ListGroupsResponse, error) {
	response, err := wire.Call(ctx, n.Pool, (*sarama.Broker).ListGroups, &sarama.ListGroupsRequest{Version: 5})
	if err != nil {
		return nil, err
	}
	return map[struct{}]*sarama.ListGroupsResponse{{}: response}, n.Pool.Blame(wire.Check(response.Err))
}
