// Command bench measures the built service against franz-go's kadm.Lag, side by side in one run,
// and then what heavy work costs it and the cluster.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/lagquery/lagquery/internal/testkafka"
	"github.com/lagquery/lagquery/internal/wiretap"
)

var (
	peerBrokers = flag.String("peer", "", "serve kadm.Lag for these `brokers`; the benchmark starts itself this way")
	parts       = flag.String("parts", "delay,nodelay,real,stall,burden,history,gates", "which tables to measure")
	only        = flag.String("only", "", "run only the rows whose name holds this `text`")
	measured    = flag.String("binary", "", "a lagquery `binary` to measure, in place of a fresh build")
	slice       = flag.Duration("slice", time.Second, "how long each contender runs before the other's turn")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	run := compare
	if *peerBrokers != "" {
		run = servePeer
	}
	err := run(ctx)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func compare(ctx context.Context) error {
	if *measured == "" {
		dir, err := os.MkdirTemp("", "bench")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		*measured = filepath.Join(dir, "lagquery")
		if out, err := exec.CommandContext(ctx, "go", "build", "-o", *measured, "./cmd/lagquery").CombinedOutput(); err != nil {
			return fmt.Errorf("building: %w\n%s", err, out)
		}
	}
	fmt.Printf("%s, %s/%s, %d cores shared by brokers, callers and the contender\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	var missed []error
	for part := range strings.SplitSeq(*parts, ",") {
		var err error
		switch part {
		case "delay":
			err = onFake(ctx, 5*time.Millisecond)
		case "nodelay":
			err = onFake(ctx, 0)
		case "real":
			err = onReal(ctx)
		case "stall":
			err = measureStall(ctx)
		case "burden":
			err = measureBurdens(ctx)
		case "history":
			err = measureHistory(ctx)
		case "gates":
			err = measureGates(ctx)
		default:
			err = fmt.Errorf("-parts: %q is not delay, nodelay, real, stall, burden, history or gates", part)
		}
		if errors.Is(err, errOverALimit) { // the other tables are still worth having
			missed = append(missed, fmt.Errorf("%s: %w", part, err))
		} else if err != nil {
			return err
		}
	}
	return errors.Join(missed...)
}

// onFake gives each row a cluster of its own, so that no row pays for another's topics.
func onFake(ctx context.Context, delay time.Duration) error {
	printHeading(fmt.Sprintf("Three kfake brokers, %v added to each round trip", delay))
	var over []string
	for _, r := range chosen(rows) {
		network, l := &wiretap.Network{}, &lab{}
		cluster, err := testkafka.StartFake(kfake.ListenFn(network.Listen))
		if err != nil {
			return err
		}
		if err = r.stage(ctx, cluster.Brokers); err == nil {
			network.SetDelay(delay)
			err = r.measure(ctx, l, cluster.Brokers, network.TotalRequests)
		}
		if cluster.Close(); err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
		if l.over {
			over = append(over, r.name)
		}
	}
	return overALimit(over)
}

func onReal(ctx context.Context) error {
	cluster, err := testkafka.StartReal(ctx)
	if err != nil {
		return err
	}
	defer cluster.Close()
	printHeading("One Apache Kafka broker, no delay added")
	var notes, over []string
	for _, r := range chosen(rows) {
		if !r.onReal {
			continue
		}
		if err := r.stage(ctx, cluster.Brokers); err != nil {
			return err
		}
		l := &lab{}
		if err := r.measure(ctx, l, cluster.Brokers, nil); err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
		if l.over {
			over = append(over, r.name)
		}
		if r.callers == 1 && !r.records {
			began := time.Now()
			if _, err := cluster.Tool(ctx, "consumer.group.ConsumerGroupCommand", "--describe", "--group", r.group(0)); err != nil {
				return err
			}
			notes = append(notes, fmt.Sprintf("ConsumerGroupCommand, %d partitions: %v, JVM start included", r.partitions, time.Since(began).Round(time.Millisecond)))
		}
	}
	fmt.Printf("\n%s\n", strings.Join(notes, "\n"))
	return overALimit(over)
}

func chosen(all []row) (some []row) {
	for _, r := range all {
		if strings.Contains(r.name, *only) {
			some = append(some, r)
		}
	}
	return some
}
