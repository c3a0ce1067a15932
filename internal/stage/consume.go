package stage

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Consumer is one member of a group. Partitions are shared out by range, and one with no commit
// is read from its start.
type Consumer struct {
	Group    string
	Topics   []string
	ClientID string // empty for the client's default
	KIP848   bool   // use the consumer protocol, not the classic one
	Share    bool   // join a share group, which has no commits, workers or Hang

	// Capacity is the most records a second that it processes, over all of its partitions in
	// turn. With PerPartition, each partition has a worker of its own with that capacity.
	Capacity     float64
	PerPartition bool

	// CommitEvery is how often it commits what it has processed. Zero is never.
	CommitEvery time.Duration

	// Hang is a record that it never gets past, while its other partitions carry on.
	Hang *Position
}

// Position is the place of one record.
type Position struct {
	Topic     string
	Partition int32
	Offset    int64
}

// Consume runs the consumer until the context ends, and then leaves the group and returns nil.
func (s *Stage) Consume(ctx context.Context, c Consumer) error {
	if c.Capacity <= 0 {
		return fmt.Errorf("consumer of group %q: capacity must be above 0, not %v", c.Group, c.Capacity)
	}
	if c.Share {
		return s.consumeShared(ctx, c)
	}
	m := &member{Consumer: c, work: newWorkload(c), worked: time.Now(), committed: time.Now()}
	client, err := s.NewClient(m.options()...)
	if err != nil {
		return err
	}
	defer leave(context.WithoutCancel(ctx), client)
	return everyTick(ctx, func() error { return m.step(ctx, client) })
}

// leave gives up on a cluster that has already gone.
func leave(ctx context.Context, client *kgo.Client) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_ = client.LeaveGroupContext(ctx) // the session times out instead
	client.Close()
}

type member struct {
	Consumer
	mu        sync.Mutex // rebalance callbacks run on another goroutine
	work      *workload
	worked    time.Time
	committed time.Time
}

func (m *member) options() []kgo.Opt {
	options := []kgo.Opt{
		kgo.ConsumerGroup(m.Group),
		kgo.ConsumeTopics(m.Topics...),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.Balancers(kgo.RangeBalancer()),
		kgo.HeartbeatInterval(500 * time.Millisecond), // so that rebalances end quickly
		kgo.FetchMaxWait(5 * tick),
		kgo.FetchMaxPartitionBytes(64 << 10),
		kgo.DisableAutoCommit(),
		kgo.BlockRebalanceOnPoll(),
		kgo.OnPartitionsRevoked(m.release),
		kgo.OnPartitionsLost(m.release),
	}
	if m.ClientID != "" {
		options = append(options, kgo.ClientID(m.ClientID))
	}
	if m.KIP848 {
		options = append(options, kgo.ServerSideBalancer())
	}
	return options
}

func (m *member) release(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.work.drop(partitions)
}

func (m *member) step(ctx context.Context, client *kgo.Client) error {
	fetches := client.PollFetches(nil) //nolint:staticcheck // kgo takes a nil context to mean "do not wait"
	defer client.AllowRebalance()
	if err := fatalError(fetches); err != nil {
		return fmt.Errorf("consumer of group %q: %w", m.Group, err)
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	fetches.EachRecord(m.work.add)
	m.work.process(now.Sub(m.worked))
	m.worked = now
	m.throttle(client)
	if since := now.Sub(m.committed); m.CommitEvery > 0 && since >= m.CommitEvery {
		m.committed = now.Add(-since % m.CommitEvery)
		m.commit(ctx, client)
	}
	return nil
}

// fatalError passes over a lost session, after which the client joins again by itself.
func fatalError(fetches kgo.Fetches) error {
	for _, failure := range fetches.Errors() {
		if _, lost := errors.AsType[*kgo.ErrGroupSession](failure.Err); !lost {
			return failure.Err
		}
	}
	return nil
}

// throttle bounds memory: a backlog stays in Kafka, not in this process.
func (m *member) throttle(client *kgo.Client) {
	full := m.work.full()
	client.PauseFetchPartitions(full)
	for topic, partitions := range client.PauseFetchPartitions(nil) {
		for _, partition := range partitions {
			if !m.work.isFull(topic, partition) {
				client.ResumeFetchPartitions(map[string][]int32{topic: {partition}})
			}
		}
	}
}

// commit ignores a refusal, as auto-commit does: the next commit covers the same records.
func (m *member) commit(ctx context.Context, client *kgo.Client) {
	client.CommitOffsetsSync(ctx, m.work.processed(),
		func(*kgo.Client, *kmsg.OffsetCommitRequest, *kmsg.OffsetCommitResponse, error) {})
}
