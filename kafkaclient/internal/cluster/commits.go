package cluster

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/lagquery/lagquery/kafkaclient/internal/wire"
	"github.com/lagquery/lagquery/service/lag"
)

// Commits are a group's commits. Kafka silently leaves out topics that we may not describe.
type Commits struct {
	Err error
	// topics holds only those with a commit, each sorted by partition.
	topics    map[string][]commit
	shareLags map[lag.TopicPartition]int64
}

type commit = kmsg.OffsetFetchResponseGroupTopicPartition

func (n *Node) ReadCommits(ctx context.Context, group string) (Commits, error) {
	commits, _, err := n.StartCommits(ctx, group)()
	return commits, err
}

// StartCommits asks for a group's commits. wait must be called once, and also says when they came.
func (n *Node) StartCommits(ctx context.Context, group string) (wait func() (Commits, time.Time, error)) {
	ticket := n.Commits.Start(ctx, group)
	return func() (Commits, time.Time, error) {
		answers, at, err := ticket.Wait(ctx)
		commits, found := answers[group]
		if err == nil && !found {
			err = n.Pool.Blame(wire.ErrLeftOut)
		}
		return commits, at, cmp.Or(err, commits.Err)
	}
}

func (g *Commits) add(topic string, commits []commit) {
	if len(commits) == 0 {
		return
	}
	if g.topics == nil {
		g.topics = map[string][]commit{}
	}
	if earlier, repeated := g.topics[topic]; repeated {
		commits = append(earlier, commits...)
	}
	slices.SortFunc(commits, func(a, b commit) int { return cmp.Compare(a.Partition, b.Partition) })
	g.topics[topic] = commits
}

func (g Commits) find(tp lag.TopicPartition) (commit, bool) {
	commits := g.topics[tp.Topic]
	if i := int(tp.ID); i >= 0 && i < len(commits) && commits[i].Partition == tp.ID { // as when every partition has one
		return commits[i], true
	}
	i, found := slices.BinarySearchFunc(commits, tp.ID, func(c commit, id int32) int { return cmp.Compare(c.Partition, id) })
	if !found {
		return commit{}, false
	}
	return commits[i], true
}

func (g Commits) Offset(tp lag.TopicPartition) lag.Maybe[int64] {
	c, found := g.find(tp)
	if !found || c.ErrorCode != 0 || c.Offset < 0 {
		return lag.Maybe[int64]{}
	}
	return lag.Some(c.Offset)
}

// Metadata is what the client stored with a commit. Kafka Streams keeps stream time there.
func (g Commits) Metadata(tp lag.TopicPartition) string {
	if c, _ := g.find(tp); c.Metadata != nil {
		return *c.Metadata
	}
	return ""
}

// Failure is why a partition's commit could not be read.
func (g Commits) Failure(tp lag.TopicPartition) error {
	c, _ := g.find(tp)
	return wire.CheckCode(c.ErrorCode)
}

// Topics are those that the coordinator stores a commit for. A negative one is no position, but it
// shows that the group reads the topic.
func (g Commits) Topics() iter.Seq[string] { return maps.Keys(g.topics) }

func (g Commits) Empty() bool { return len(g.topics) == 0 }

// Outside lists the partitions of a topic that have a commit, and that its metadata lacks.
func (g Commits) Outside(topic string, info Topic) (ids []int32) {
	for _, c := range g.topics[topic] {
		if !info.Has(c.Partition) {
			ids = append(ids, c.Partition)
		}
	}
	return ids
}

// The versions of OffsetFetch from which it can ask for all topics, and for several groups.
const allTopicsSince, manyGroupsSince = 2, 8

// sendOffsetFetch does not set RequireStable: it wants the last finished commit, not to wait for
// a transaction's.
func (n *Node) sendOffsetFetch(ctx context.Context, groups []string) (map[string]Commits, error) {
	request := &kmsg.OffsetFetchRequest{Version: manyGroupsSince, Group: groups[0], Groups: make([]kmsg.OffsetFetchRequestGroup, len(groups))}
	for i, group := range groups {
		request.Groups[i].Group = group
	}
	terms := wire.Terms{OldestVersion: allTopicsSince}
	if len(groups) > 1 {
		terms.OldestVersion = manyGroupsSince
	}
	response, err := wire.Send[*kmsg.OffsetFetchResponse](ctx, n.Pool, request, terms)
	if errors.Is(err, sarama.ErrUnsupportedVersion) && len(groups) > 1 {
		return n.sendOffsetFetchSingly(ctx, groups)
	}
	if err != nil {
		return nil, err
	}
	if response.Version < manyGroupsSince {
		return map[string]Commits{groups[0]: commitsOf(soleGroup(response))}, nil
	}
	answers := make(map[string]Commits, len(groups))
	for _, g := range response.Groups {
		answers[g.Group] = commitsOf(g)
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

// sendStableOffsetFetch asks as a consumer does, and gives the partitions on which an open transaction holds a commit.
func (n *Node) sendStableOffsetFetch(ctx context.Context, groups []string) (map[string][]lag.TopicPartition, error) {
	const stableSince = 7
	unstable := map[string][]lag.TopicPartition{}
	for _, group := range wire.Distinct(groups) {
		request := &kmsg.OffsetFetchRequest{Version: stableSince, Group: group, RequireStable: true}
		response, err := wire.Send[*kmsg.OffsetFetchResponse](ctx, n.Pool, request, wire.Terms{OldestVersion: stableSince})
		if err != nil {
			return nil, err
		}
		for _, t := range response.Topics {
			for _, p := range t.Partitions {
				if sarama.KError(p.ErrorCode) == sarama.ErrUnstableOffsetCommit {
					unstable[group] = append(unstable[group], lag.TopicPartition{Topic: t.Topic, ID: p.Partition})
				}
			}
		}
	}
	return unstable, nil
}

// soleGroup puts such a broker's response in the newer form.
func soleGroup(response *kmsg.OffsetFetchResponse) kmsg.OffsetFetchResponseGroup {
	g := kmsg.OffsetFetchResponseGroup{ErrorCode: response.ErrorCode}
	for _, t := range response.Topics {
		commits := lag.Map(t.Partitions, func(p kmsg.OffsetFetchResponseTopicPartition) commit { return commit(p) })
		g.Topics = append(g.Topics, kmsg.OffsetFetchResponseGroupTopic{Topic: t.Topic, Partitions: commits})
	}
	return g
}

// commitsOf fails the group on a partition's error, which must not pass for "no commit". A denied
// or deleted topic is the exception, and fails only its own partitions.
func commitsOf(g kmsg.OffsetFetchResponseGroup) (commits Commits) {
	if sarama.KError(g.ErrorCode) == sarama.ErrGroupIDNotFound { // Apache Kafka answers with no commits instead
		return Commits{}
	}
	if err := wire.CheckCode(g.ErrorCode); err != nil {
		return Commits{Err: err}
	}
	for _, t := range g.Topics {
		for _, c := range t.Partitions {
			switch code := sarama.KError(c.ErrorCode); code {
			case sarama.ErrNoError, sarama.ErrTopicAuthorizationFailed, sarama.ErrUnknownTopicOrPartition:
			default:
				return Commits{Err: code}
			}
		}
		commits.add(t.Topic, t.Partitions)
	}
	return commits
}
