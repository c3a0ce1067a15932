// Package stage puts a Kafka cluster into a chosen state, and keeps real producers and consumers
// running on it at chosen rates. The demo and the end-to-end tests are built from it.
package stage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// tick is how often workloads act. How much they do is set by the time elapsed, so a late tick
// does not change a rate.
const tick = 50 * time.Millisecond

// Stage is a connection to one cluster. It is safe for concurrent use.
type Stage struct {
	options []kgo.Opt
	client  *kgo.Client
	admin   *kadm.Client
}

// Offsets maps the partitions of one topic to offsets.
type Offsets map[int32]int64

// New returns a Stage on the cluster with these brokers. The options, such as credentials, apply
// to every client that it opens.
func New(brokers []string, options ...kgo.Opt) (*Stage, error) {
	s := &Stage{options: append([]kgo.Opt{
		kgo.SeedBrokers(brokers...),
		kgo.MetadataMinAge(100 * time.Millisecond), // topics are used as soon as they are made
		kgo.DisableClientMetrics(),
	}, options...)}
	client, err := s.NewClient(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	if err != nil {
		return nil, err
	}
	s.client, s.admin = client, kadm.NewClient(client)
	return s, nil
}

// Close drops the connection. End the contexts of running workloads first.
func (s *Stage) Close() { s.client.Close() }

// Admin gives access to whatever Stage has no method for. Do not close it.
func (s *Stage) Admin() *kadm.Client { return s.admin }

// NewClient opens another client on the same cluster, which the caller must close.
func (s *Stage) NewClient(options ...kgo.Opt) (*kgo.Client, error) {
	client, err := kgo.NewClient(slices.Concat(s.options, options)...)
	if err != nil {
		return nil, fmt.Errorf("configure a Kafka client: %w", err)
	}
	return client, nil
}

// CreateTopic creates a topic, and returns once every partition's leader answers for it.
func (s *Stage) CreateTopic(ctx context.Context, topic string, partitions int32) error {
	const brokerDefault = -1
	if _, err := s.admin.CreateTopic(ctx, partitions, brokerDefault, nil, topic); err != nil {
		return fmt.Errorf("create topic %q: %w", topic, err)
	}
	for {
		ends, err := s.Ends(ctx, topic)
		if err == nil && len(ends) == int(partitions) {
			return nil
		}
		if err != nil && !kerr.IsRetriable(err) {
			return err
		}
		if !pause(ctx) {
			return fmt.Errorf("wait for the leaders of %q: %w", topic, errors.Join(ctx.Err(), err))
		}
	}
}

// Ends returns the end offset of each partition of a topic.
func (s *Stage) Ends(ctx context.Context, topic string) (Offsets, error) {
	listed, err := s.admin.ListEndOffsets(ctx, topic)
	if err = errors.Join(err, listed.Error()); err != nil {
		return nil, fmt.Errorf("list the end offsets of %q: %w", topic, err)
	}
	return offsetsOf(listed), nil
}

// OffsetsAt returns where each partition of a topic ended at a time.
func (s *Stage) OffsetsAt(ctx context.Context, topic string, at time.Time) (Offsets, error) {
	listed, err := s.admin.ListOffsetsAfterMilli(ctx, at.UnixMilli(), topic)
	if err = errors.Join(err, listed.Error()); err != nil {
		return nil, fmt.Errorf("look up the offsets of %q by time: %w", topic, err)
	}
	return offsetsOf(listed), nil
}

func offsetsOf(listed kadm.ListedOffsets) Offsets {
	offsets := Offsets{}
	listed.Each(func(o kadm.ListedOffset) { offsets[o.Partition] = o.Offset })
	return offsets
}

// Commit sets the commits of a group that has no members. Kafka accepts any offset, even one
// outside the log.
func (s *Stage) Commit(ctx context.Context, group, topic string, offsets Offsets) error {
	if err := s.admin.CommitAllOffsets(ctx, group, offsets.on(topic)); err != nil {
		return fmt.Errorf("commit for group %q on %q: %w", group, topic, err)
	}
	return nil
}

// DeleteRecords moves the start of each partition up to its offset, as retention would.
func (s *Stage) DeleteRecords(ctx context.Context, topic string, starts Offsets) error {
	deleted, err := s.admin.DeleteRecords(ctx, starts.on(topic))
	if err = errors.Join(err, deleted.Error()); err != nil {
		return fmt.Errorf("delete records of %q: %w", topic, err)
	}
	return nil
}

func (o Offsets) on(topic string) kadm.Offsets {
	const noEpoch = -1
	var offsets kadm.Offsets
	for partition, offset := range o {
		offsets.AddOffset(topic, partition, offset, noEpoch)
	}
	return offsets
}

// pause waits for one tick, and reports false if the context ended first.
func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(tick):
		return true
	}
}

// everyTick calls step until it fails or the context ends. The latter is not an error.
func everyTick(ctx context.Context, step func() error) error {
	for pause(ctx) {
		if err := step(); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}
