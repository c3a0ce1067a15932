package stage

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Configure changes settings of a topic. Apache Kafka's brokers apply them a moment later.
func (s *Stage) Configure(ctx context.Context, topic string, settings map[string]string) error {
	var changes []kadm.AlterConfig
	for name, value := range settings {
		changes = append(changes, kadm.AlterConfig{Name: name, Value: &value})
	}
	responses, err := s.admin.AlterTopicConfigs(ctx, changes, topic)
	if err == nil {
		_, err = responses.On(topic, func(r *kadm.AlterConfigsResponse) error { return r.Err })
	}
	if err != nil {
		return fmt.Errorf("configure topic %q: %w", topic, err)
	}
	return nil
}

// AppendWhole writes each partition's records as a single batch. A codec is used only where it
// makes the batch smaller.
func (s *Stage) AppendWhole(ctx context.Context, codec kgo.CompressionCodec, records ...*kgo.Record) error {
	const largest = 64 << 20 // the topic's own limit decides
	client, err := s.NewClient(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ManualFlushing(), kgo.ProducerBatchCompression(codec),
		kgo.ProducerBatchMaxBytes(largest), kgo.MaxBufferedRecords(len(records)+1))
	if err != nil {
		return err
	}
	defer client.Close()
	outcome := kgo.AbortingFirstErrPromise(client)
	for _, record := range records {
		client.Produce(ctx, record, outcome.Promise())
	}
	if err = client.Flush(ctx); err == nil {
		err = outcome.Err()
	}
	if err != nil {
		return fmt.Errorf("write whole batches: %w", err)
	}
	return nil
}

// Transactor is a transactional producer.
type Transactor struct {
	client *kgo.Client
	open   bool
}

// NewTransactor returns a Transactor, which the caller must close.
func (s *Stage) NewTransactor(id string) (*Transactor, error) {
	client, err := s.NewClient(kgo.TransactionalID(id), kgo.TransactionTimeout(10*time.Minute),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	return &Transactor{client: client}, err
}

// Close leaves an open transaction open.
func (t *Transactor) Close() { t.client.Close() }

// Append writes within the open transaction, and begins one if there is none.
func (t *Transactor) Append(ctx context.Context, batch Batch) error {
	if !t.open {
		if err := t.client.BeginTransaction(); err != nil {
			return fmt.Errorf("begin a transaction: %w", err)
		}
		t.open = true
	}
	if err := t.client.ProduceSync(ctx, batch.records(0)...).FirstErr(); err != nil {
		return fmt.Errorf("write in a transaction: %w", err)
	}
	return nil
}

// End commits or aborts. Apache Kafka writes the markers a moment after it returns.
func (t *Transactor) End(ctx context.Context, outcome kgo.TransactionEndTry) error {
	t.open = false
	if err := t.client.EndTransaction(ctx, outcome); err != nil {
		return fmt.Errorf("end a transaction: %w", err)
	}
	return nil
}
