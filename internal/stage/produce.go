package stage

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// KeyFunc gives the key of the nth record, from 0, that a workload writes to a partition.
type KeyFunc func(partition int32, n int) []byte

// Batch is a run of records for one partition.
type Batch struct {
	Topic     string
	Partition int32
	Count     int
	Key       KeyFunc   // nil for no keys
	Timestamp time.Time // zero for now
	Value     []byte    // nil for one byte
}

// Append writes the batches, and returns once Kafka has them all.
func (s *Stage) Append(ctx context.Context, batches ...Batch) error {
	var records []*kgo.Record
	for _, batch := range batches {
		records = append(records, batch.records(0)...)
	}
	return s.write(ctx, records)
}

// Producer is steady traffic on one topic.
type Producer struct {
	Topic string
	Rates []float64 // records per second, indexed by partition
	Key   KeyFunc   // nil for no keys
	// Shape, if set, multiplies the rates.
	Shape Rate
	// Since, if set, is when the traffic began. What is overdue is sent first.
	Since time.Time
	// SendEvery, if set, holds records back for fewer and larger batches.
	SendEvery time.Duration
}

// Produce runs the producer until the context ends, and then returns nil.
func (s *Stage) Produce(ctx context.Context, p Producer) error {
	last, elapsed := cmp.Or(p.Since, time.Now()), 0.0
	shape := p.Shape
	if shape == nil {
		shape = Steady(1)
	}
	sent := make([]int, len(p.Rates))
	return everyTick(ctx, func() error {
		step := time.Since(last).Truncate(p.SendEvery)
		last = last.Add(step)
		elapsed += step.Seconds() * shape(last)
		var records []*kgo.Record
		for partition := int32(0); int(partition) < len(p.Rates); partition++ {
			due := int(p.Rates[partition]*elapsed) - sent[partition]
			batch := Batch{Topic: p.Topic, Partition: partition, Count: due, Key: p.Key}
			records = append(records, batch.records(sent[partition])...)
			sent[partition] += due
		}
		return s.write(ctx, records)
	})
}

func (b Batch) records(first int) []*kgo.Record {
	value := b.Value
	if value == nil {
		value = []byte{'x'}
	}
	var records []*kgo.Record
	for n := range b.Count {
		record := &kgo.Record{Topic: b.Topic, Partition: b.Partition, Value: value, Timestamp: b.Timestamp}
		if b.Key != nil {
			record.Key = b.Key(b.Partition, first+n)
		}
		records = append(records, record)
	}
	return records
}

// write does not wait out a request in flight, which an idempotent producer never abandons.
func (s *Stage) write(ctx context.Context, records []*kgo.Record) error {
	done := make(chan error, 1)
	go func() { done <- s.client.ProduceSync(ctx, records...).FirstErr() }()
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("write records: %w", err)
	}
	return nil
}
