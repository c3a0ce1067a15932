// Command accuracy stages live workloads on Apache Kafka, asks a new service about each, and prints
// its answers against what really happened. It is a benchmark: a missed target is printed, and
// only a failure to stage a workload is an error.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// startGap spreads out the backlogs that runs write as they start, and their questions. The other
// clients take much more CPU to start.
func (s scenario) startGap() time.Duration {
	if s.client != "" {
		return 2 * time.Second
	}
	return 400 * time.Millisecond
}

type options struct {
	seed             uint64
	part, name, dump string
	parallel         int
}

func main() {
	var o options
	flag.Uint64Var(&o.seed, "seed", 1, "draws every rate, size and phase")
	flag.StringVar(&o.part, "part", "all", "all, estimates, incidents (with the healthy groups), or clients (other people's)")
	flag.StringVar(&o.name, "run", ".*", "only runs whose whole `name` matches this regular expression, such as 'kafkajs-.*' for one client")
	flag.StringVar(&o.dump, "dump", "", "write each run's parameters, truth, commits and responses to this `file`, as JSON lines")
	flag.IntVar(&o.parallel, "parallel", 48, "runs at once")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := benchmark(ctx, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "accuracy:", err)
		os.Exit(1)
	}
}

func benchmark(ctx context.Context, o options) error {
	scenarios, err := o.scenarios()
	if err != nil {
		return err
	}
	dump := io.Discard
	if o.dump != "" {
		file, err := os.Create(o.dump)
		if err != nil {
			return err
		}
		defer file.Close()
		dump = file
	}
	started := time.Now()
	l := &lab{}
	defer l.close()
	if err := l.open(ctx, scenarios); err != nil {
		return err
	}
	results, err := playAll(ctx, l, scenarios, o, json.NewEncoder(dump))
	fmt.Printf("Seed %d: %d runs in %s\n\n", o.seed, len(results), time.Since(started).Round(time.Second))
	return errors.Join(err, report(os.Stdout, results), ctx.Err())
}

func (o options) scenarios() ([]scenario, error) {
	parts := map[string][]scenario{"estimates": estimates(), "incidents": slices.Concat(healthyGroups(), incidents()), "clients": clientRuns()}
	parts["all"] = slices.Concat(parts["estimates"], parts["clients"], parts["incidents"])
	name, err := regexp.Compile("^(?:" + o.name + ")$")
	switch {
	case err != nil:
		return nil, fmt.Errorf("-run: %w", err)
	case parts[o.part] == nil:
		return nil, fmt.Errorf("-part is %q: want all, estimates, incidents or clients", o.part)
	case o.parallel < 1:
		return nil, fmt.Errorf("-parallel is %d: want 1 or more", o.parallel)
	}
	chosen := slices.DeleteFunc(parts[o.part], func(s scenario) bool { return !name.MatchString(s.name) })
	if len(chosen) == 0 {
		return nil, fmt.Errorf("-run %q matches no run: names look like catch-up-07, hot-partition-01 and kafkajs-what-if-00", o.name)
	}
	return chosen, nil
}

func playAll(ctx context.Context, l *lab, scenarios []scenario, o options, dump *json.Encoder) (results []*result, err error) {
	var mu sync.Mutex
	var runs errgroup.Group
	runs.SetLimit(o.parallel)
	for _, s := range scenarios {
		runs.Go(func() error {
			r := play(ctx, l, s, o.seed)
			mu.Lock()
			defer mu.Unlock()
			results = append(results, r)
			fmt.Fprintf(os.Stderr, "%d/%d %s %s\n", len(results), len(scenarios), r.Name, r.StagingError)
			return dump.Encode(r)
		})
		if !sleep(ctx, s.startGap()) {
			break
		}
	}
	err = runs.Wait()
	return results, err
}

// sleep reports false if the context ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
