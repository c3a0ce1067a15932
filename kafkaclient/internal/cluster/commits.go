package cluster

import (
	"context"
	"errors"
	"sync"

	"github.com/IBM/sarama"
	"golang.org/x/sync/errgroup"

	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/service/lag"
)

// Commits are a group's commits. Kafka silently leaves out topics that we may not describe.
type Commits struct {
	Err       error
	topics    map[string]map[int32]*sarama.OffsetFetchResponseBlock
	shareLags map[lag.TopicPartition]int64
}

func (n *Node) ReadCommits(ctx context.Context, group string) (Commits, error) {
	commits, err := n.Commits.AskOne(ctx, group)
	if err != nil {
		return commits, err
	}
	return commits, commits.Err
}

func (g Commits) Offset(tp lag.TopicPartition) lag.Maybe[int64] {
	block := g.topics[tp.Topic][tp.ID]
	if block == nil || block.Err != sarama.ErrNoError || block.Offset < 0 {
		return lag.Maybe[int64]{}
	}
	return lag.Some(block.Offset)
}

// Metadata is what the client stored with a commit. Kafka Streams keeps stream time there.
func (g Commits) Metadata(tp lag.TopicPartition) string {
	if block := g.topics[tp.Topic][tp.ID]; block != nil {
		return block.Metadata
	}
	return ""
}

// Failure is why a partition's commit could not be read.
func (g Commits) Failure(tp lag.TopicPartition) error {
	if block := g.topics[tp.Topic][tp.ID]; block != nil {
		return wire.Check(block.Err)
	}
	return nil
}

// Partitions lists, by topic, the partitions that the coordinator stores a commit for. A negative
// one is no position, but it shows that the group reads the topic.
func (g Commits) Partitions() map[string][]int32 {
	committed := make(map[string][]int32, len(g.topics))
	for topic, blocks := range g.topics {
		for id := range blocks {
			committed[topic] = append(committed[topic], id)
		}
	}
	return committed
}

// sendOffsetFetch does not set RequireStable: it wants the last finished commit, not to wait for
// a transaction's.
func (n *Node) sendOffsetFetch(ctx context.Context, groups []string) (map[string]Commits, error) {
	request := &sarama.OffsetFetchRequest{Version: 8}
	for _, group := range groups {
		request.Groups = append(request.Groups, sarama.OffsetFetchRequestGroup{GroupId: group})
	}
	response, err := wire.Call(ctx, n.Pool, (*sarama.Broker).FetchOffset, request)
	if request.Version < 8 && len(groups) > 1 {
		return n.sendOffsetFetchSingly(ctx, groups)
	}
	if err != nil {
		return nil, err
	}
	if request.Version < 8 {
		return map[string]Commits{groups[0]: commitsOf(response.Err, response.Blocks)}, nil
	}
	answers := make(map[string]Commits, len(groups))
	for _, g := range response.Groups {
		answers[g.GroupId] = commitsOf(g.Err, g.Blocks)
	}
	return answers, nil
}

// sendOffsetFetchSingly serves brokers before 3.0, which take one group a request.
func (n *Node) sendOffsetFetchSingly(ctx context.Context, groups []string) (map[string]Commits, error) {
	var mu sync.Mutex
	answers := make(map[string]Commits, len(groups))
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(wire.MaxConnections / 4)
	for _, group := range groups {
		requests.Go(func() error {
			one, err := n.sendOffsetFetch(ctx, []string{group})
			mu.Lock()
			defer mu.Unlock()
			answers[group] = one[group]
			return err
		})
	}
	return answers, requests.Wait()
}

// commitsOf fails the group on a partition's error, which must not pass for "no commit". A denied
// or deleted topic is the exception, and fails only its own partitions.
func commitsOf(code sarama.KError, topics map[string]map[int32]*sarama.OffsetFetchResponseBlock) Commits {
	if errors.Is(code, sarama.ErrGroupIDNotFound) { // Apache Kafka answers with no commits instead
		return Commits{}
	}
	if err := wire.Check(code); err != nil {
		return Commits{Err: err}
	}
	for _, blocks := range topics {
		for _, block := range blocks {
			switch block.Err {
			case sarama.ErrNoError, sarama.ErrTopicAuthorizationFailed, sarama.ErrUnknownTopicOrPartition:
			default:
				return Commits{Err: block.Err}
			}
		}
	}
	return Commits{topics: topics}
}
