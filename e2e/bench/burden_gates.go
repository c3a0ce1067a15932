package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lagquery/lagquery/internal/stage"
)

var gateBurdens = []burden{
	{"1 gate, moving commits, 500 KB records", 16, 0, movingCommits(500_000)},
	{"1 gate, moving commits, 50 KB records", 16, 0, movingCommits(50_000)},
	{"Gates in a row, still commits, 9 MB records", 0, 0, stillCommits(logs{batches: 2, recordsEach: 1, bytesEach: 9_000_000})},
	{"Gates in a row, still commits, 900 KB records", 0, 0, stillCommits(logs{batches: 2, recordsEach: 1, bytesEach: 900_000})},
	{"Gates in a row, still commits, batches that inflate to 40 MB", 0, 0, stillCommits(logs{batches: 2, recordsEach: 400, bytesEach: 100_000, compressible: true})},
	{"Gates in a row, still commits, batches that inflate to 4 MB", 0, 0, stillCommits(logs{batches: 2, recordsEach: 40, bytesEach: 100_000, compressible: true})},
	{"500 gates on 500 groups, 344 KB batches", 0, 256, manyGroups(500)},
	{"50 gates on 50 groups, 344 KB batches", 0, 256, manyGroups(50)},
	{"500 gates on one group of 200 partitions", 0, 150, oneGroup(500, 200)},
	{"50 gates on one group of 200 partitions", 0, 150, oneGroup(50, 200)},
	{"100 gates on one group of 2,000 partitions", 0, 150, oneGroup(100, 2000)},
	{"10 gates on one group of 2,000 partitions", 0, 150, oneGroup(10, 2000)},
}

const (
	usualPartitions = 12
	// A crowd arrives over arrivalTime, and waits for longer than the default rule remembers log ends.
	arrivalTime, crowdWait = 2 * time.Second, "&wait=20s"
)

// gate fails unless the answer is that the group is behind.
func (l *lab) gate(ctx context.Context, group int, parameters string) error {
	body, err := l.get(ctx, "/v1/gate?group="+l.group(group)+parameters, http.StatusPreconditionFailed)
	if err == nil && !bytes.Contains(body, []byte("VERDICT_BEHIND")) {
		err = fmt.Errorf("the group is behind, and a gate said %.500s", body)
	}
	return err
}

func (l *lab) crowd(ctx context.Context, gates, groups int) error {
	crowd, ctx := errgroup.WithContext(ctx)
	for i := range gates {
		crowd.Go(func() error {
			time.Sleep(arrivalTime * time.Duration(i) / time.Duration(gates))
			return l.gate(ctx, i%groups, crowdWait)
		})
	}
	return crowd.Wait()
}

// movingCommits has the group read five records a second on each partition, and never reach the end.
func movingCommits(recordBytes int) func(context.Context, *lab) error {
	return func(ctx context.Context, l *lab) error {
		const records = 50
		read := func(ctx context.Context, n int) error { return l.commit(ctx, 0, 0, usualPartitions, min(n, records-1)) }
		if err := cmp.Or(l.fill(ctx, logs{topics: 1, partitions: usualPartitions, batches: records, recordsEach: 1, bytesEach: recordBytes}),
			read(ctx, 0), l.serve(ctx, "")); err != nil {
			return err
		}
		return meanwhile(ctx, time.Second/5, read, func() error { return l.gate(ctx, 0, "") })
	}
}

// stillCommits rests the group on the last record of the first batch, which is the dearest to reach.
func stillCommits(with logs) func(context.Context, *lab) error {
	return func(ctx context.Context, l *lab) error {
		with.topics, with.partitions = 1, usualPartitions
		if err := cmp.Or(l.fill(ctx, with), l.commit(ctx, 0, 0, usualPartitions, with.recordsEach-1), l.serve(ctx, "")); err != nil {
			return err
		}
		// What one gate's allowance does not reach is left to the next.
		var each []string
		latest := 1.0
		for latest > 0 && len(each) < 6 {
			before := l.fetchedMiB()
			if err := l.gate(ctx, 0, ""); err != nil {
				return err
			}
			latest = l.fetchedMiB() - before
			each = append(each, fmt.Sprintf("%.1f", latest))
		}
		l.note("%s", l.flagged(fmt.Sprintf("MiB for each gate: %s (0 for the last)", strings.Join(each, ", ")), latest > 0))
		return nil
	}
}

// manyGroups gives each group an offset of its own, which moves every 5 s, as auto-commit has it.
func manyGroups(groups int) func(context.Context, *lab) error {
	return func(ctx context.Context, l *lab) error {
		const batches, recordsEach = 8, 344
		read := func(ctx context.Context, n int) error {
			return l.commit(ctx, n%groups, 0, usualPartitions, (n%groups)*(batches-1)*recordsEach/groups+n/groups)
		}
		bystander, topic := l.prefix+"bystander", l.prefix+"small"
		if err := cmp.Or(l.fill(ctx, logs{topics: 1, partitions: usualPartitions, batches: batches, recordsEach: recordsEach, bytesEach: 1000}),
			each(ctx, groups, read), l.CreateTopic(ctx, topic, 1), l.Append(ctx, stage.Batch{Topic: topic, Count: 10}),
			l.Commit(ctx, bystander, topic, stage.Offsets{0: 0}), l.serve(ctx, "")); err != nil {
			return err
		}
		return meanwhile(ctx, 5*time.Second/time.Duration(groups), func(ctx context.Context, n int) error { return read(ctx, groups+n) }, func() error {
			alone, aloneErr := l.timeLagCalls(ctx, bystander, func() error { time.Sleep(5 * time.Second); return nil })
			beside, err := l.timeLagCalls(ctx, bystander, func() error { return l.crowd(ctx, groups, groups) })
			if err = cmp.Or(aloneErr, err); err == nil {
				l.note("another group's lag takes %s times as long: a median of %.1f ms against %.1f, and at the 90th percentile %.1f against %.1f",
					l.against("%.1f", beside[len(beside)/2]/alone[len(alone)/2], 2),
					beside[len(beside)/2], alone[len(alone)/2], beside[len(beside)*9/10], alone[len(alone)*9/10])
			}
			return err
		})
	}
}

// timeLagCalls returns the milliseconds that calls took during some work, in order of size.
func (l *lab) timeLagCalls(ctx context.Context, group string, work func() error) (took []float64, err error) {
	// The period shares no factor with the gates' tick, so that calls meet every part of it.
	err = meanwhile(ctx, 37*time.Millisecond, func(ctx context.Context, _ int) error {
		began := time.Now()
		_, err := l.get(ctx, "/v1/lag?group="+group, http.StatusOK)
		took = append(took, time.Since(began).Seconds()*1000)
		return err
	}, work)
	slices.Sort(took)
	return took, err
}

// oneGroup keeps records arriving, so that the gates have moving ends to remember.
func oneGroup(gates, partitions int) func(context.Context, *lab) error {
	return func(ctx context.Context, l *lab) error {
		if err := cmp.Or(l.fill(ctx, logs{topics: 1, partitions: partitions, batches: 1, recordsEach: 10, bytesEach: 100}),
			l.commit(ctx, 0, 0, partitions, 0), l.serve(ctx, "")); err != nil {
			return err
		}
		const written = 200
		write := func(ctx context.Context, n int) error {
			batches := make([]stage.Batch, written)
			for i := range batches {
				batches[i] = stage.Batch{Topic: l.topic(0), Partition: int32((n*written + i) % partitions), Count: 1}
			}
			return l.Append(ctx, batches...)
		}
		return meanwhile(ctx, time.Second/4, write, func() error { return l.crowd(ctx, gates, 1) })
	}
}
