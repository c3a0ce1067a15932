package stage

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// ShareFrom sets where a share group that has no members starts, and creates it if need be.
func (s *Stage) ShareFrom(ctx context.Context, group, topic string, offsets Offsets) error {
	altered, err := s.admin.AlterShareGroupOffsets(ctx, group, offsets.on(topic))
	if err = errors.Join(err, altered.Error()); err != nil {
		return fmt.Errorf("set the start offsets of share group %q on %q: %w", group, topic, err)
	}
	return nil
}

// ShareOffsets returns a share group's start offsets and lags on a topic.
func (s *Stage) ShareOffsets(ctx context.Context, group, topic string) (map[int32]kadm.ShareOffset, error) {
	described, err := s.admin.DescribeShareGroupOffsets(ctx, group)
	if err = errors.Join(err, described[group].Err); err != nil {
		return nil, fmt.Errorf("read the start offsets of share group %q: %w", group, err)
	}
	return described[group].Offsets[topic], nil
}

// consumeShared takes about a quarter of a second's work at a time, and acknowledges it when that time is up.
func (s *Stage) consumeShared(ctx context.Context, c Consumer) error {
	options := []kgo.Opt{
		kgo.ShareGroup(c.Group), kgo.ConsumeTopics(c.Topics...), kgo.FetchMaxWait(5 * tick),
		kgo.ShareMaxRecords(int32(max(1, c.Capacity/4))), kgo.ShareMaxRecordsStrict(),
	}
	if c.ClientID != "" {
		options = append(options, kgo.ClientID(c.ClientID))
	}
	client, err := s.NewClient(options...)
	if err != nil {
		return err
	}
	defer leave(context.WithoutCancel(ctx), client)
	for done := time.Now(); ctx.Err() == nil; {
		records := client.PollFetches(ctx).Records()
		if idle := time.Since(done); idle > 2*tick {
			done = done.Add(idle) // time without work is not saved up
		}
		done = done.Add(time.Duration(float64(len(records)) / c.Capacity * float64(time.Second)))
		select {
		case <-ctx.Done():
		case <-time.After(time.Until(done)):
			client.MarkAcks(kgo.AckAccept, records...)
		}
	}
	return nil
}
