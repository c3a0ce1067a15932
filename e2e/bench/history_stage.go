package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/internal/testkafka"
)

const (
	historyRange             = 6 * time.Hour
	pastGroup, pastTopic     = "orders-service", "orders"
	outageAgo, outageLength  = 3 * time.Hour, 40 * time.Minute
	busyPartitions, busyPace = 100, 5 * time.Second
	// batchRecords is what a producer's batch of 16 KiB holds, at 160 bytes a record.
	batchRecords = 100
)

// stagedPast is a steady group that stopped for a while, and then drained. Its partitions are all alike.
type stagedPast struct {
	partitions int
	arrivals   stage.Arrivals
	consumer   stage.PastConsumer
}

func (r historyRow) stage(ctx context.Context, cluster *testkafka.Cluster) (stagedPast, error) {
	now := time.Now()
	from, stopped := now.Add(-historyRange-30*time.Minute), now.Add(-outageAgo)
	p := stagedPast{r.partitions, stage.Arrive(from, now, stage.Steady(r.recordsASecond)), stage.PastConsumer{
		Group: pastGroup, Topic: pastTopic, From: from, To: now, CommitEvery: r.commitEvery,
		Capacity: func(at time.Time) float64 {
			if at.After(stopped) && at.Before(stopped.Add(outageLength)) {
				return 0
			}
			return 2 * r.recordsASecond
		},
	}}
	p.arrivals.BatchRecords = batchRecords
	s, err := stage.New(cluster.Brokers)
	if err != nil {
		return p, err
	}
	defer s.Close()
	all := slices.Repeat([]stage.Arrivals{p.arrivals}, r.partitions)
	entries, last := p.consumer.Commits(all...)
	for i := range r.busyGroups {
		busy := stage.PastConsumer{Group: fmt.Sprint("busy-", i), Topic: "clicks", From: from, To: now, CommitEvery: busyPace, Capacity: stage.Steady(1000)}
		own, _ := busy.Commits(slices.Repeat(all[:1], busyPartitions)...)
		entries = append(entries, own...)
	}
	if err := s.CreateTopic(ctx, pastTopic, int32(r.partitions)); err != nil {
		return p, err
	}
	if err := s.Backfill(ctx, pastTopic, all...); err != nil {
		return p, err
	}
	if err := s.Commit(ctx, pastGroup, pastTopic, last); err != nil {
		return p, err
	}
	log, err := s.CreateCommitLog(ctx, cluster.Fake, 1, pastGroup) // one partition, so that all groups share it
	if err != nil {
		return p, err
	}
	return p, log.Write(ctx, entries...)
}

// lag is the truth.
func (p stagedPast) lag(at time.Time) int64 {
	until := p.consumer
	if at.Before(until.To) {
		until.To = at
	}
	_, last := until.Commits(p.arrivals)
	return int64(p.partitions) * (p.arrivals.Count(at) - last[0])
}

func (p stagedPast) peak() int64 { return p.lag(p.consumer.To.Add(outageLength - outageAgo)) }
