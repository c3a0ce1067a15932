package main

import (
	"context"
	"fmt"

	"github.com/lagquery/lagquery/internal/stage"
)

// row is one kind of work. Group i reads topic i modulo topics.
type row struct {
	name                       string
	callers                    int
	groups, topics, partitions int
	overGRPC, listAll, onReal  bool
	// records has both contenders also fetch the record at each commit, as GetGroupLag does by default.
	records bool
	// leastAnswers is how many times kadm's answers a second lagquery must give, or 0 for no limit.
	leastAnswers float64
}

// mostMedian is the limit of every row on lagquery's median latency, as a share of kadm's.
const mostMedian = 0.8

var rows = []row{
	{name: "1 caller, 12 partitions, HTTP", callers: 1, groups: 1, topics: 1, partitions: 12, onReal: true},
	{name: "1 caller, 12 partitions and their records, HTTP", callers: 1, groups: 1, topics: 1, partitions: 12, records: true, onReal: true},
	{name: "1 caller, 1,000 partitions, gRPC", callers: 1, groups: 1, topics: 1, partitions: 1000, overGRPC: true, onReal: true},
	{name: "1 caller, 10,000 partitions, gRPC", callers: 1, groups: 1, topics: 1, partitions: 10_000, overGRPC: true},
	{name: "200 callers, 1 group, HTTP", callers: 200, groups: 1, topics: 1, partitions: 12, leastAnswers: 2.5, onReal: true},
	{name: "200 callers, 200 groups, HTTP", callers: 200, groups: 200, topics: 200, partitions: 12, leastAnswers: 2},
	{name: "All of 1,000 groups on 2,400 partitions, HTTP", callers: 1, groups: 1000, topics: 200, partitions: 12, listAll: true},
}

// Every topic has this many unread records on each of its first partitions.
const recordsEach, partitionsWithRecords = 10, 12

func (r row) prefix() string     { return fmt.Sprintf("c%d-p%d-%t-", r.callers, r.partitions, r.records) }
func (r row) group(i int) string { return fmt.Sprintf("%sgroup-%d", r.prefix(), i%r.groups) }
func (r row) topic(i int) string { return fmt.Sprintf("%stopic-%d", r.prefix(), i%r.topics) }

// wantLag is the total in one right answer.
func (r row) wantLag() int64 {
	if r.listAll {
		return int64(r.groups) * recordsEach * partitionsWithRecords
	}
	return recordsEach * partitionsWithRecords
}

func (r row) stage(ctx context.Context, brokers []string) error {
	s, err := stage.New(brokers)
	if err != nil {
		return err
	}
	defer s.Close()
	var batches []stage.Batch
	for i := range r.topics {
		if err := s.CreateTopic(ctx, r.topic(i), int32(r.partitions)); err != nil {
			return err
		}
		for p := range int32(partitionsWithRecords) {
			batches = append(batches, stage.Batch{Topic: r.topic(i), Partition: p, Count: recordsEach})
		}
	}
	if err := s.Append(ctx, batches...); err != nil {
		return err
	}
	atStart := stage.Offsets{}
	for p := range int32(r.partitions) {
		atStart[p] = 0
	}
	for i := range r.groups {
		if err := s.Commit(ctx, r.group(i), r.topic(i), atStart); err != nil {
			return err
		}
	}
	return nil
}
