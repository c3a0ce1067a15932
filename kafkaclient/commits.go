package kafkaclient

import (
	"context"
	"errors"
	"sync"

	"github.com/IBM/sarama"
	"golang.org/x/sync/errgroup"

	"github.com/lagquery/lagquery/service/lag"
)

// groupCommits are a group's commits. Kafka silently leaves out topics that we may not describe.
type groupCommits struct {
	err    error
	topics map[string]map[int32]*sarama.OffsetFetchResponseBlock
}

func (n *node) readCommits(ctx context.Context, group string) (groupCommits, error) {
	commits, err := n.commits.askOne(ctx, group)
	if err != nil {
		return commits, err
	}
	return commits, commits.err
}

func (g groupCommits) offset(tp lag.TopicPartition) lag.Maybe[int64] {
	block := g.topics[tp.Topic][tp.ID]
	if block == nil || block.Err != sarama.ErrNoError || block.Offset < 0 {
		return lag.Maybe[int64]{}
	}
	return lag.Some(block.Offset)
}

// failure is why a partition's commit could not be read.
func (g groupCommits) failure(tp lag.TopicPartition) error {
	if block := g.topics[tp.Topic][tp.ID]; block != nil {
		return check(block.Err)
	}
	return nil
}

// partitions lists, by topic, the partitions that have a commit.
func (g groupCommits) partitions() map[string][]int32 {
	committed := make(map[string][]int32, len(g.topics))
	for topic, blocks := range g.topics {
		for id, block := range blocks {
			if block.Offset >= 0 || block.Err != sarama.ErrNoError {
				committed[topic] = append(committed[topic], id)
			}
		}
	}
	return committed
}

// sendOffsetFetch does not set RequireStable: it wants the last finished commit, not to wait for
// a transaction's.
func (n *node) sendOffsetFetch(ctx context.Context, groups []string) (map[string]groupCommits, error) {
	request := &sarama.OffsetFetchRequest{Version: 8}
	for _, group := range groups {
		request.Groups = append(request.Groups, sarama.OffsetFetchRequestGroup{GroupId: group})
	}
	response, err := call(ctx, n.pool, (*sarama.Broker).FetchOffset, request)
	if request.Version < 8 && len(groups) > 1 {
		return n.sendOffsetFetchSingly(ctx, groups)
	}
	if err != nil {
		return nil, err
	}
	if request.Version < 8 {
		return map[string]groupCommits{groups[0]: commitsOf(response.Err, response.Blocks)}, nil
	}
	answers := make(map[string]groupCommits, len(groups))
	for _, g := range response.Groups {
		answers[g.GroupId] = commitsOf(g.Err, g.Blocks)
	}
	return answers, nil
}

// sendOffsetFetchSingly serves brokers before 3.0, which take one group a request.
func (n *node) sendOffsetFetchSingly(ctx context.Context, groups []string) (map[string]groupCommits, error) {
	var mu sync.Mutex
	answers := make(map[string]groupCommits, len(groups))
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(maxConnections / 4)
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
func commitsOf(code sarama.KError, topics map[string]map[int32]*sarama.OffsetFetchResponseBlock) groupCommits {
	if errors.Is(code, sarama.ErrGroupIDNotFound) { // Apache Kafka answers with no commits instead
		return groupCommits{}
	}
	if err := check(code); err != nil {
		return groupCommits{err: err}
	}
	for _, blocks := range topics {
		for _, block := range blocks {
			switch block.Err {
			case sarama.ErrNoError, sarama.ErrTopicAuthorizationFailed, sarama.ErrUnknownTopicOrPartition:
			default:
				return groupCommits{err: block.Err}
			}
		}
	}
	return groupCommits{topics: topics}
}
