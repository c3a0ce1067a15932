package main

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/lagquery/lagquery/internal/stage"
	"github.com/lagquery/lagquery/internal/testkafka"
)

// lab is what all runs share: one broker, and one JVM for the Java consumers.
type lab struct {
	kafka *cluster
	jvm   *jvm
}

func openLab(ctx context.Context) (*lab, error) {
	// These are Kafka's defaults, which the tests' broker lowers.
	broker, err := testkafka.StartReal(ctx, "offsets.topic.num.partitions=50", "group.initial.rebalance.delay.ms=3000",
		"group.consumer.heartbeat.interval.ms=5000", "log.cleaner.backoff.ms=15000")
	if err != nil {
		return nil, err
	}
	kafka, err := connect(broker)
	if err != nil {
		return nil, err
	}
	java, err := startJVM()
	if err != nil {
		kafka.close()
		return nil, err
	}
	return &lab{kafka, java}, nil
}

// warmUp runs each Java client once. A cold JVM takes half a minute to start dozens of consumers,
// which would lengthen the outages that the first runs stage.
func (l *lab) warmUp(ctx context.Context) error {
	var runs errgroup.Group
	for _, s := range variants(healthy, "warm-up", 3, func(r *run) {
		r.launch(r.usualGroupOf(inTurn(r, javaClassic, javaKIP848, streamsEOS), 2, 1))
		r.wait(2, 2)
	}) {
		runs.Go(func() error {
			if failure := play(ctx, l, s, 0).StagingError; failure != "" {
				return fmt.Errorf("%s: %s", s.name, failure)
			}
			return nil
		})
	}
	return runs.Wait()
}

func (l *lab) close() {
	l.jvm.close()
	l.kafka.close()
}

// cluster is Kafka with the clients that stage workloads on it.
type cluster struct {
	*testkafka.Cluster
	stage    *stage.Stage
	producer *kgo.Client
}

// connect takes over the brokers, and stops them if it fails.
func connect(brokers *testkafka.Cluster) (*cluster, error) {
	s, err := stage.New(brokers.Brokers)
	if err != nil {
		brokers.Close()
		return nil, err
	}
	c := &cluster{Cluster: brokers, stage: s}
	if c.producer, err = c.newProducer(); err != nil {
		s.Close()
		brokers.Close()
		return nil, err
	}
	return c, nil
}

// newProducer does not compress, so that a record's size decides how many a fetch holds.
func (c *cluster) newProducer(options ...kgo.Opt) (*kgo.Client, error) {
	return c.stage.NewClient(append(options,
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytes(256<<10), // a request holds one batch a partition, so small ones cap the rate
		kgo.MaxBufferedRecords(1<<20),
		kgo.ProducerLinger(20*time.Millisecond))...)
}

func (c *cluster) close() {
	c.producer.Close()
	c.stage.Close()
	c.Close()
}
