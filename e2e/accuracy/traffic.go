package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	produceTick  = 250 * time.Millisecond
	tiny, oneKiB = 8, 1 << 10
)

// traffic is what arrives on the run's topic.
type traffic struct {
	Rates []float64 `json:"rates"` // records a second, by partition
	Bytes int       `json:"bytes"`
	// Jitter is the standard deviation of a factor on the rates, drawn anew each second.
	Jitter float64 `json:"jitter,omitempty"`
	// HotKey is the share of partition 0's records that have one key.
	HotKey float64 `json:"hot_key,omitempty"`

	// shape scales a partition's rate at a number of seconds from the start.
	shape func(elapsed float64, partition int) float64
	// via is nil for the run's own producer.
	via *kgo.Client
}

func even(partitions int, each float64) traffic {
	return traffic{Rates: slices.Repeat([]float64{each}, partitions), Bytes: tiny}
}

func jittered(random *rand.Rand, jitter float64) float64 {
	return max(0.5, 1+jitter*random.NormFloat64())
}

var payload = make([]byte, oneKiB)

func (r *run) send(t traffic, partition int, stamp time.Time, random *rand.Rand) {
	key := fmt.Appendf(nil, "%x", random.Uint32())
	if partition == 0 && random.Float64() < t.HotKey {
		key = []byte("hot")
	}
	record := &kgo.Record{Topic: r.Name, Partition: int32(partition), Key: key, Value: payload[:t.Bytes], Timestamp: stamp}
	producer := t.via
	if producer == nil {
		producer = r.producer
	}
	sent := time.Now()
	producer.Produce(context.WithoutCancel(r.ctx), record, func(record *kgo.Record, err error) {
		if err == nil {
			r.ledger.paused(time.Since(sent))
			r.ledger.wrote(record.Partition, record.Offset+1)
		} else if !r.brokerBroken.Load() {
			r.fail(err)
		}
	})
}

// produce keeps the traffic up until it is stopped or the run ends.
func (r *run) produce(t traffic) (stop func()) {
	r.Traffic = append(r.Traffic, t)
	r.note("traffic starts")
	ctx, stop := context.WithCancel(r.ctx)
	random, keys := r.fork(), r.fork()
	r.background.Go(func() {
		owed, factor, started := make([]float64, len(t.Rates)), 1.0, time.Now()
		// Ticks are counted, so that a late one changes no rate.
		for tick := 1; ; tick++ {
			elapsed := time.Duration(tick) * produceTick
			if !sleep(ctx, time.Until(started.Add(elapsed))) {
				return
			}
			r.ledger.paused(time.Since(started) - elapsed)
			if elapsed%time.Second == 0 {
				factor = jittered(random, t.Jitter)
			}
			for partition, rate := range t.Rates {
				if t.shape != nil {
					rate *= t.shape(elapsed.Seconds(), partition)
				}
				for owed[partition] += rate * factor * produceTick.Seconds(); owed[partition] >= 1; owed[partition]-- {
					r.send(t, partition, time.Now(), keys)
				}
			}
		}
	})
	return stop
}

// writePast writes so many seconds of the traffic, stamped as if that had ended some time ago. It
// returns how many records each partition got.
func (r *run) writePast(t traffic, span, ago float64) []int64 {
	r.note("write %.0f s of %.1f a second, ending %.0f s ago", span, t.Rates, ago)
	start, keys := time.Now().Add(-seconds(span+ago)), r.fork()
	counts := make([]int64, len(t.Rates))
	for partition, rate := range t.Rates {
		counts[partition] = int64(rate * span)
		for n := range counts[partition] {
			r.send(t, partition, start.Add(seconds(float64(n)/rate)), keys)
		}
	}
	return counts
}

// writeBacklog is writePast on an empty topic, and returns once Kafka has every record.
func (r *run) writeBacklog(t traffic, span, ago float64) []int64 {
	counts := r.writePast(t, span, ago)
	r.awaitWritten(counts)
	return counts
}

func (r *run) awaitWritten(ends []int64) {
	r.await("the backlog to be written", joinTimeout, func() bool {
		return slices.EqualFunc(r.ledger.at(time.Now()), ends, func(p progress, end int64) bool { return p.Written >= end })
	})
}

// transactor writes transactions to the run's topic.
type transactor struct {
	run    *run
	client *kgo.Client
}

func (r *run) transactor() transactor {
	client, err := r.kafka.newProducer(kgo.TransactionalID(r.Name+"-writer"), kgo.TransactionTimeout(10*time.Minute))
	if r.ok(err) {
		r.cleanups = append(r.cleanups, client.Close)
	}
	return transactor{r, client}
}

func (t transactor) begin() {
	if t.client != nil {
		t.run.ok(t.client.BeginTransaction())
	}
}

func (t transactor) write(partitions, each int) {
	var records []*kgo.Record
	for n := range partitions * each {
		records = append(records, &kgo.Record{Topic: t.run.Name, Partition: int32(n % partitions), Value: payload[:tiny]})
	}
	if t.client == nil {
		return
	}
	for _, written := range t.client.ProduceSync(t.run.ctx, records...) {
		if t.run.ok(written.Err) {
			t.run.ledger.wrote(written.Record.Partition, written.Record.Offset+1)
		}
	}
}

func (t transactor) end(how kgo.TransactionEndTry) {
	if t.client != nil {
		t.run.ok(t.client.EndTransaction(t.run.ctx, how))
	}
}
