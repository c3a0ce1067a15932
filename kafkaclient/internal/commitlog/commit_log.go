// Package commitlog reads groups' commits and rebalances from __consumer_offsets.
package commitlog

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"
	"unicode/utf16"

	"github.com/IBM/sarama"

	"github.com/lagquery/lagquery/kafkaclient/internal/budget"
	"github.com/lagquery/lagquery/kafkaclient/internal/cluster"
	"github.com/lagquery/lagquery/kafkaclient/internal/memo"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	// Topic is where Kafka keeps the commits of all groups.
	Topic = "__consumer_offsets"
	// Of a partition that is too busy for this, or for half of a call's bytes, the newest part is read.
	MostOffsets = 25_000
	// Kafka gives the log 50 partitions by default.
	rememberedSizes = 256
)

// Reader reads one cluster's commit log.
type Reader struct {
	life    context.Context
	cluster *cluster.Cluster
	timeout time.Duration
	tails   *tails
	sizes   memo.Memory[int32, sizes]
}

// NewReader takes the longest that a read may last which no caller is waiting for.
func NewReader(life context.Context, c *cluster.Cluster, timeout time.Duration) *Reader {
	return &Reader{life: life, cluster: c, timeout: timeout, tails: newTails(), sizes: memo.New[int32, sizes](rememberedSizes)}
}

// Read reads a group's recent commits and rebalances from its partition of __consumer_offsets.
func (c *Reader) Read(ctx context.Context, allowance *budget.Allowance, s *lag.Snapshot, since time.Time) (lag.Maybe[lag.CommitLog], []lag.Warning) {
	var log lag.CommitLog
	err := c.ifAllowed(func() (err error) {
		log, err = c.readCommitLog(ctx, allowance, s, since)
		return err
	})
	if isDenied(err) {
		return lag.Maybe[lag.CommitLog]{}, []lag.Warning{lag.Warnf(lag.WarnACLMissing,
			"the service's Kafka principal lacks Read on topic %s, so it must watch for commits, which takes longer", Topic)}
	}
	return lag.Maybe[lag.CommitLog]{Value: log, Known: err == nil}, overBudget(err)
}

// ifAllowed remembers a refusal, since each one is a line in the broker's log.
func (c *Reader) ifAllowed(read func() error) error {
	if c.cluster.Refused(cluster.ReadACL(Topic)) {
		return sarama.ErrTopicAuthorizationFailed
	}
	err := read()
	if isDenied(err) {
		c.cluster.NoteRefusal(cluster.ReadACL(Topic))
	}
	return err
}

func isDenied(err error) bool { return errors.Is(err, sarama.ErrTopicAuthorizationFailed) }

// locate finds the group's partition of the log, which its coordinator leads.
func (c *Reader) locate(ctx context.Context, s *lag.Snapshot) (*cluster.Node, lag.TopicPartition, error) {
	coordinator := c.cluster.Leader(s.Coordinator)
	if coordinator == nil {
		return nil, lag.TopicPartition{}, sarama.ErrConsumerCoordinatorNotAvailable
	}
	info, err := coordinator.Topics.AskOne(ctx, Topic)
	if err = cmp.Or(err, info.Err); err != nil {
		return nil, lag.TopicPartition{}, err
	}
	return coordinator, lag.TopicPartition{Topic: Topic, ID: partitionFor(s.Group, len(info.Leaders))}, nil
}

// overBudget warns of the one failure that a caller can wait out, or an operator mend.
func overBudget(err error) []lag.Warning {
	if !budget.Spent(err) {
		return nil
	}
	return notRead(err)
}

func notRead(err error) []lag.Warning {
	return []lag.Warning{lag.Warnf(lag.WarnRecordsNotRead, "the commit log was not read, so only the commits that this process saw were judged: %v", err)}
}

func (c *Reader) readCommitLog(ctx context.Context, allowance *budget.Allowance, s *lag.Snapshot, since time.Time) (lag.CommitLog, error) {
	coordinator, tp, err := c.locate(ctx, s)
	if err != nil {
		return lag.CommitLog{}, err
	}
	from, bounds, err := rangeSince(ctx, allowance, coordinator, tp, since)
	if err != nil {
		return lag.CommitLog{}, err
	}
	ctx, release := context.WithCancel(ctx)
	defer release()
	b, purse := c.cluster.Budget, allowance.Bytes
	if purse.Left() < allowance.Reserve.Left() { // large records must not cost a diagnosis its history
		purse = allowance.Reserve
	}
	backward := backwardReader{budget: b, fetch: coordinator.Fetcher(budget.Records), tp: tp, purse: purse, left: b.Limits().PerCall / 2}
	read, err := backward.readNewest(ctx, max(from, bounds.End-MostOffsets), bounds.Stable)
	if err != nil {
		return lag.CommitLog{}, err
	}
	cut := read.from > from
	if cut {
		since = time.Time{} // the first record read will tell
	}
	reader := newGroupLog(s, since)
	if err := read.visit(ctx, b, allowance.Decompressed, reader.add); err != nil {
		return lag.CommitLog{}, err
	}
	log := reader.result(from >= bounds.End || bounds.Stable == bounds.End)
	if log.Cut = cut; log.Since.IsZero() {
		return lag.CommitLog{}, errNoRecord
	}
	return log, nil
}

// rangeSince finds the first offset written at or after a time, which is the end if there is none.
func rangeSince(ctx context.Context, allowance *budget.Allowance, n *cluster.Node, tp lag.TopicPartition, since time.Time) (int64, lag.Bounds, error) {
	// The bounds come first, so that no match means that nothing was written before their end.
	bounds, err := n.BoundsOf(ctx, tp)
	if err != nil {
		return 0, lag.Bounds{}, err
	}
	probe := cluster.Probe{TopicPartition: tp, Millis: max(0, since.UnixMilli())}
	first := n.LookUp(ctx, allowance, nil, probe)[probe] // a compacted topic is never tiered
	if first.Offset < 0 {
		first.Offset = bounds.End
	}
	return first.Offset, bounds, first.Err
}

// partitionFor is Kafka's own choice, by Java's hash of the name's UTF-16 units.
func partitionFor(group string, partitions int) int32 {
	var hash int32
	for _, unit := range utf16.Encode([]rune(group)) {
		hash = 31*hash + int32(unit)
	}
	if hash == math.MinInt32 {
		return 0
	}
	return max(hash, -hash) % int32(partitions)
}
