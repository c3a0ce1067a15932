package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/durationpb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/stage"
)

var watcherBurdens = []burden{
	{"1,000 watchers of one group, one of which never reads", 0, 150, watchers(1000)},
}

const (
	watchInterval, watchTime = time.Second, time.Minute
	watchedPartitions        = 100
)

// watchers compares a crowd with one watcher, over the same time, while records arrive and commits move.
func watchers(count int) func(context.Context, *lab) error {
	return func(ctx context.Context, l *lab) error {
		if err := cmp.Or(l.fill(ctx, logs{topics: 1, partitions: watchedPartitions, batches: 1, recordsEach: 10, bytesEach: 100}),
			l.commit(ctx, 0, 0, watchedPartitions, 0), l.serve(ctx, "")); err != nil {
			return err
		}
		// Neither side pays for the first connection.
		if _, err := l.get(ctx, "/v1/lag?group="+l.group(0), http.StatusOK); err != nil {
			return err
		}
		step := func(ctx context.Context, n int) error {
			batches := make([]stage.Batch, watchedPartitions)
			for i := range batches {
				batches[i] = stage.Batch{Topic: l.topic(0), Partition: int32(i), Count: 1}
			}
			return cmp.Or(l.Append(ctx, batches...), l.commit(ctx, 0, 0, watchedPartitions, n))
		}
		return meanwhile(ctx, time.Second/2, step, func() error {
			alone, aloneErr := l.watchTogether(ctx, 1)
			crowd, err := l.watchTogether(ctx, count)
			if err = cmp.Or(aloneErr, err); err != nil {
				return err
			}
			l.note("%s times the Kafka requests of one watcher: %.0f against %.0f", l.against("%.2f", crowd.requests/alone.requests, 2), crowd.requests, alone.requests)
			// Few requests prove nothing if the readers went without.
			least := alone.fewestAnswers - int(arrivalTime/watchInterval) - 1
			l.note("%s", l.flagged(fmt.Sprintf("every reader had %d answers or more (%d), and a lone one %d", crowd.fewestAnswers, least, alone.fewestAnswers), crowd.fewestAnswers < least))
			l.note("%.0f MiB halfway, and %.0f at the end", crowd.halfwayMiB, crowd.lastMiB)
			return nil
		})
	}
}

type watchCost struct {
	requests, halfwayMiB, lastMiB float64
	fewestAnswers                 int
}

// watchTogether has one watcher of a crowd never read.
func (l *lab) watchTogether(ctx context.Context, count int) (cost watchCost, err error) {
	before := l.tap.requests.Load()
	path := fmt.Sprintf("/v1/watch?group=%s&interval=%s", l.group(0), watchInterval)
	if count > 1 {
		deaf, err := l.neverRead(ctx)
		if err != nil {
			return cost, err
		}
		defer deaf.Close()
		count--
	}
	watching, stop := context.WithTimeout(ctx, watchTime)
	defer stop()
	var readers errgroup.Group
	answers := make([]int, count)
	for i := range count {
		readers.Go(func() (err error) {
			time.Sleep(arrivalTime * time.Duration(i) / time.Duration(count))
			answers[i], err = countAnswers(watching, l.url+path)
			return err
		})
	}
	time.Sleep(watchTime / 2)
	cost.halfwayMiB = l.service.memory("VmRSS")
	<-watching.Done()
	cost.lastMiB = l.service.memory("VmRSS")
	if err := readers.Wait(); err != nil {
		return cost, err
	}
	cost.requests, cost.fewestAnswers = float64(l.tap.requests.Load()-before), slices.Min(answers)
	return cost, nil
}

// neverRead watches over gRPC with the smallest window, which soon fills. A socket's buffers would hold a whole run.
func (l *lab) neverRead(ctx context.Context) (*grpc.ClientConn, error) {
	conn, err := grpc.NewClient(l.grpcAddr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithStaticStreamWindowSize(64<<10))
	if err == nil {
		_, err = lagv1.NewLagServiceClient(conn).WatchGroupLag(ctx, &lagv1.WatchGroupLagRequest{Group: l.group(0), Interval: durationpb.New(watchInterval)})
	}
	return conn, err
}

// countAnswers fails unless every answer is complete, and the stream lasts until ctx ends.
func countAnswers(ctx context.Context, url string) (answers int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	for lines.Buffer(nil, 1<<20); lines.Scan() && ctx.Err() == nil; answers++ {
		if !bytes.Contains(lines.Bytes(), []byte(`"complete":true`)) {
			return 0, fmt.Errorf("a watcher was sent %.500s", lines.Bytes())
		}
	}
	if ctx.Err() == nil {
		return 0, fmt.Errorf("a stream ended after %d answers, with the error %w", answers, lines.Err())
	}
	return answers, nil
}
