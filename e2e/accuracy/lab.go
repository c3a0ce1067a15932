package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/internal/testkafka"
)

// lab is what all runs share: one broker, and one host for each client that needs one.
type lab struct {
	kafka   *cluster
	commits *commitTail
	hosts   map[client]*host
	// scratch holds the hosts' files, and the built command.
	scratch string
}

// open prepares for the scenarios. The lab must be closed even if it fails.
func (l *lab) open(ctx context.Context, scenarios []scenario) (err error) {
	if l.scratch, err = os.MkdirTemp("", "lagquery-accuracy-"); err != nil {
		return err
	}
	l.hosts = map[client]*host{}
	for _, s := range scenarios {
		if c := s.client.host(); l.hosts[c] == nil {
			h, err := startHost(ctx, c, l.scratch)
			if err != nil {
				return err
			}
			l.hosts[c] = h
		}
	}
	if slices.ContainsFunc(scenarios, func(s scenario) bool { return s.client != "" }) {
		build := exec.CommandContext(ctx, "go", "build", "-o", l.scratch, "github.com/lagquery/lagquery/cmd/lagquery")
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("build lagquery: %w\n%s", err, output)
		}
	}
	// The tests' heap is too small for a thousand partitions.
	if err := os.Setenv("KAFKA_HEAP", "1536m"); err != nil {
		return err
	}
	// These are Kafka's defaults, which the tests' broker lowers.
	broker, err := testkafka.StartReal(ctx, "offsets.topic.num.partitions=50", "group.initial.rebalance.delay.ms=3000",
		"group.consumer.heartbeat.interval.ms=5000", "log.cleaner.backoff.ms=15000")
	if err != nil {
		return err
	}
	if l.kafka, err = connect(broker); err != nil {
		return err
	}
	if l.commits, err = tailCommits(l.kafka); err != nil {
		return err
	}
	return l.warmUp(ctx)
}

// warmUp runs each hosted client once. A cold JVM takes half a minute to start dozens of consumers,
// which would lengthen the outages that the first runs stage.
func (l *lab) warmUp(ctx context.Context) error {
	var runs errgroup.Group
	for _, c := range append([]client{javaClassic, javaKIP848, streamsEOS}, otherClients...) {
		if l.hosts[c.host()] == nil {
			continue
		}
		runs.Go(func() error {
			warmed := play(ctx, l, scenario{name: "warm-up-" + string(c), script: func(r *run) {
				r.launch(r.usualGroupOf(c, 2, 1))
				r.wait(2, 2)
			}}, 0)
			if warmed.StagingError != "" {
				return fmt.Errorf("%s: %s", warmed.Name, warmed.StagingError)
			}
			return nil
		})
	}
	return runs.Wait()
}

func (l *lab) close() {
	for _, h := range l.hosts {
		h.process.Kill()
	}
	if l.commits != nil {
		l.commits.client.Close()
	}
	if l.kafka != nil {
		l.kafka.close()
	}
	_ = os.RemoveAll(l.scratch) // at worst a temporary folder stays
}

// cluster is Kafka with the client that stages workloads on it.
type cluster struct {
	*testkafka.Cluster
	stage *stage.Stage
}

// connect takes over the brokers, and stops them if it fails.
func connect(brokers *testkafka.Cluster) (*cluster, error) {
	s, err := stage.New(brokers.Brokers)
	if err != nil {
		brokers.Close()
		return nil, err
	}
	return &cluster{Cluster: brokers, stage: s}, nil
}

// newProducer does not compress, so that a record's size decides how many a fetch holds.
func (c *cluster) newProducer(options ...kgo.Opt) (*kgo.Client, error) {
	return c.stage.NewClient(append(options,
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytes(256<<10), // a request holds one batch a partition, so small ones cap the rate
		kgo.MetadataMinAge(time.Second),    // a new topic's first records wait for the next refresh
		kgo.MaxBufferedRecords(1<<20),
		kgo.ProducerLinger(20*time.Millisecond))...)
}

func (c *cluster) close() {
	c.stage.Close()
	c.Close()
}
