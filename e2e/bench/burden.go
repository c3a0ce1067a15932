package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/internal/testkafka"
)

// burden is heavy work, and what it may cost.
type burden struct {
	name string
	// fetchLimit and memoryLimit are in MiB, and 0 where the row is about something else.
	fetchLimit, memoryLimit float64
	play                    func(context.Context, *lab) error
}

var burdens = slices.Concat(gateBurdens, watcherBurdens, scrapeBurdens)

// lab is one row's share of the broker, and a service of its own.
type lab struct {
	*stage.Stage
	tap *tap
	// prefix keeps the row's topics and groups apart from the others'.
	prefix   string
	service  *contender
	url      string
	grpcAddr string
	notes    []string
	over     bool
}

func measureBurdens(ctx context.Context) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	t := &tap{Listener: listener}
	cluster, err := testkafka.StartRealBehind(ctx, t.Addr().String(), func(broker string) { go t.serve(broker) }, "message.max.bytes=16777216")
	if err != nil {
		return err
	}
	defer cluster.Close()
	s, err := stage.New(cluster.Brokers)
	if err != nil {
		return err
	}
	defer s.Close()
	fmt.Print("\nHeavy work on one Apache Kafka broker. Limits are in brackets.\n\n| Work | MiB fetched | Peak MiB | Also |\n| --- | --- | --- | --- |\n")
	var over []string
	for i, b := range burdens {
		if !strings.Contains(b.name, *only) {
			continue
		}
		l := &lab{Stage: s, tap: t, prefix: fmt.Sprintf("row%d-", i)}
		if err := b.measure(ctx, l); err != nil {
			return fmt.Errorf("%s: %w", b.name, err)
		}
		if l.over {
			over = append(over, b.name)
		}
	}
	return overALimit(over)
}

var errOverALimit = errors.New("over a limit")

func overALimit(rows []string) error {
	if len(rows) > 0 {
		return fmt.Errorf("%w: %s", errOverALimit, strings.Join(rows, "; "))
	}
	return nil
}

func (b burden) measure(ctx context.Context, l *lab) error {
	l.tap.fetched.Store(0)
	err := b.play(ctx, l)
	if l.service != nil {
		defer l.service.stop()
	}
	if err != nil {
		return err
	}
	fmt.Printf("| %s | %s | %s | %s |\n", b.name, l.against("%.1f", l.fetchedMiB(), b.fetchLimit),
		l.against("%.0f", l.service.memory("VmHWM"), b.memoryLimit), strings.Join(l.notes, "; "))
	return nil
}

func (l *lab) fetchedMiB() float64 { return float64(l.tap.fetched.Load()) / (1 << 20) }

// against prints a figure beside its limit, if it has one.
func (l *lab) against(format string, figure, limit float64) string {
	if limit == 0 {
		return fmt.Sprintf(format, figure)
	}
	return l.flagged(fmt.Sprintf(format+" (%g)", figure, limit), figure > limit)
}

func (l *lab) flagged(words string, over bool) string {
	if !over {
		return words
	}
	l.over = true
	return "**" + words + "**"
}

func (l *lab) note(format string, args ...any) {
	l.notes = append(l.notes, fmt.Sprintf(format, args...))
}

func (l *lab) group(i int) string { return fmt.Sprintf("%sgroup-%04d", l.prefix, i) }
func (l *lab) topic(i int) string { return fmt.Sprintf("%stopic-%d", l.prefix, i) }

// serve starts a cold service, with this as its settings file.
func (l *lab) serve(ctx context.Context, settings string) error {
	file, err := os.CreateTemp("", "bench-*.yaml")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if _, err := file.WriteString(settings); errors.Join(err, file.Close()) != nil {
		return fmt.Errorf("cannot write %s", file.Name())
	}
	var at addresses
	l.service, at, err = start(ctx, *measured, "serve", "--config", file.Name(), "--brokers", l.tap.Addr().String(), "--http-addr", "127.0.0.1:0", "--grpc-addr", "127.0.0.1:0")
	l.url, l.grpcAddr = "http://"+at.HTTP, at.GRPC
	return err
}

// get fails unless the answer has the status.
func (l *lab) get(ctx context.Context, path string, status int) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, l.url+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != status {
		err = fmt.Errorf("%s gave %s, want %d: %.500s", path, response.Status, status, body)
	}
	return body, err
}

// logs is what every partition of some topics holds.
type logs struct {
	topics, partitions              int
	batches, recordsEach, bytesEach int
	// compressible makes the values zeros, under zstd. Otherwise they are random, and not compressed.
	compressible bool
}

func (l *lab) fill(ctx context.Context, with logs) error {
	err := each(ctx, with.topics, func(ctx context.Context, i int) error { return l.CreateTopic(ctx, l.topic(i), int32(with.partitions)) })
	value, codec := make([]byte, with.bytesEach), kgo.ZstdCompression()
	if !with.compressible {
		_, _ = rand.Read(value) // it never fails
		codec = kgo.NoCompression()
	}
	for batch := 0; batch < with.batches && err == nil; batch++ {
		var records []*kgo.Record
		for i := range with.topics * with.partitions {
			for range with.recordsEach {
				records = append(records, &kgo.Record{Topic: l.topic(i / with.partitions), Partition: int32(i % with.partitions), Value: value})
			}
		}
		err = l.AppendWhole(ctx, codec, records...)
	}
	return err
}

// commit puts a group at one offset on every partition of a topic.
func (l *lab) commit(ctx context.Context, group, topic, partitions, offset int) error {
	offsets := stage.Offsets{}
	for p := range int32(partitions) {
		offsets[p] = int64(offset)
	}
	return l.Commit(ctx, l.group(group), l.topic(topic), offsets)
}

// each stages a few things at a time.
func each(ctx context.Context, count int, step func(context.Context, int) error) error {
	steps, ctx := errgroup.WithContext(ctx)
	steps.SetLimit(8)
	for i := range count {
		steps.Go(func() error { return step(ctx, i) })
	}
	return steps.Wait()
}

// meanwhile repeats a step, counting from 1, for as long as work runs.
func meanwhile(ctx context.Context, period time.Duration, step func(context.Context, int) error, work func() error) error {
	working, stop := context.WithCancel(ctx)
	defer stop()
	var both errgroup.Group
	both.Go(func() error { defer stop(); return work() })
	both.Go(func() error {
		for n, ticks := 1, time.Tick(period); ; n++ {
			select {
			case <-working.Done():
				return nil
			case <-ticks:
			}
			if err := step(ctx, n); err != nil {
				return err
			}
		}
	})
	return both.Wait()
}
