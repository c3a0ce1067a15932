package cluster

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/service/lag"
)

// sendDescribeShareGroupOffsets gives share groups' start offsets as their commits. It asks for one group at a time:
// Kafka 4.4 often rests for two seconds when it is asked for several at once, in one request or in many.
func (n *Node) sendDescribeShareGroupOffsets(ctx context.Context, groups []string) (map[string]Commits, error) {
	select {
	case n.shareTurn <- struct{}{}:
		defer func() { <-n.shareTurn }()
	case <-ctx.Done():
		return nil, n.Pool.Blame(ctx.Err())
	}
	answers := make(map[string]Commits, len(groups))
	for _, group := range groups {
		request := &kmsg.DescribeShareGroupOffsetsRequest{Version: 1, Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: group}}}
		response, err := wire.Send[*kmsg.DescribeShareGroupOffsetsResponse](ctx, n.Pool, request, wire.Terms{})
		if err != nil {
			return nil, err
		}
		for _, g := range response.Groups {
			answers[g.GroupID] = startOffsetsOf(g, response.Version >= 1)
		}
	}
	return answers, nil
}

// startOffsetsOf leaves a partition's error to that partition: it is usually that of its leader, whom the coordinator asks for the end.
func startOffsetsOf(g kmsg.DescribeShareGroupOffsetsResponseGroup, withLag bool) Commits {
	starts := Commits{Err: wire.CheckCode(g.ErrorCode), shareLags: map[lag.TopicPartition]int64{}}
	for _, topic := range g.Topics {
		commits := make([]commit, len(topic.Partitions))
		for i, p := range topic.Partitions {
			commits[i] = commit{Partition: p.Partition, Offset: p.StartOffset, ErrorCode: p.ErrorCode}
			if withLag && p.ErrorCode == 0 && p.StartOffset >= 0 && p.Lag >= 0 {
				starts.shareLags[lag.TopicPartition{Topic: topic.Topic, ID: p.Partition}] = p.Lag
			}
		}
		starts.add(topic.Topic, commits)
	}
	return starts
}

// ShareLag is the broker's own count of the offsets that a share group has not finished. Kafka gives it from 4.2 on.
func (g Commits) ShareLag(tp lag.TopicPartition) lag.Maybe[int64] {
	unfinished, given := g.shareLags[tp]
	return lag.Maybe[int64]{Value: unfinished, Known: given}
}
