package trial

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lagquery/lagquery/internal/stage"
)

const (
	partitions = 3
	// longestWork bounds the random time that a stage spends on each batch.
	longestWork = 200 * time.Millisecond
	// One transaction in abortEvery is aborted, and its batch done again.
	abortEvery = 10
)

// pipeline is two stages. The first copies input to middle exactly once, and the second reads that.
type pipeline struct {
	*stage.Stage
	input, middle, first, second string
	producer                     *kgo.Client
	lastID                       atomic.Int64

	mu sync.Mutex
	// entered has the ids of the records in input, in the order that their producers heard back.
	entered []string
	// committed has, by group and id, when the commit past a record was sent.
	committed map[string]map[string]time.Time
}

// write gives a record a value that no other has.
func (p *pipeline) write(ctx context.Context, topic string, random *rand.Rand) (*kgo.Record, error) {
	record := &kgo.Record{Topic: topic, Partition: random.Int32N(partitions), Value: strconv.AppendInt(nil, p.lastID.Add(1), 10)}
	if err := p.producer.ProduceSync(ctx, record).FirstErr(); err != nil {
		return nil, fmt.Errorf("write to %s: %w", topic, err)
	}
	if topic == p.input {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.entered = append(p.entered, string(record.Value))
	}
	return record, nil
}

func (p *pipeline) enteredSoFar() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.entered
}

func (p *pipeline) noteCommit(group string, records []*kgo.Record, sent time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range records {
		if _, again := p.committed[group][string(r.Value)]; !again {
			p.committed[group][string(r.Value)] = sent
		}
	}
}

func (p *pipeline) keepWriting(ctx context.Context, random *rand.Rand) error {
	for pause(ctx, random, longestWork/2) {
		if _, err := p.write(context.WithoutCancel(ctx), p.input, random); err != nil {
			return err
		}
	}
	return nil
}

func consuming(group, topic string) []kgo.Opt {
	return []kgo.Opt{kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit(),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(longestWork / 2)}
}

// copyExactlyOnce finishes its batch after the context ends, so that no commit goes unnoted.
func (p *pipeline) copyExactlyOnce(ctx context.Context, brokers []string, random *rand.Rand) error {
	session, err := kgo.NewGroupTransactSession(append(consuming(p.first, p.input), kgo.SeedBrokers(brokers...),
		kgo.TransactionalID(p.first), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))...)
	if err != nil {
		return err
	}
	defer session.Close()
	for lasting := context.WithoutCancel(ctx); ctx.Err() == nil; {
		records := session.PollFetches(ctx).Records()
		if len(records) == 0 {
			continue
		}
		if err := session.Begin(); err != nil {
			return err
		}
		pause(lasting, random, longestWork)
		copies := make([]*kgo.Record, len(records))
		for i, r := range records {
			copies[i] = &kgo.Record{Topic: p.middle, Partition: random.Int32N(partitions), Value: r.Value}
		}
		writeErr := session.ProduceSync(lasting, copies...).FirstErr()
		sent := time.Now()
		done, err := session.End(lasting, kgo.TransactionEndTry(writeErr == nil && random.IntN(abortEvery) > 0))
		if err = cmp.Or(writeErr, err); err != nil {
			return fmt.Errorf("copy in a transaction: %w", err)
		}
		if done {
			p.noteCommit(p.first, records, sent)
		}
	}
	return nil
}

// consume commits just past its last record, and so rests before that transaction's marker.
func (p *pipeline) consume(ctx context.Context, random *rand.Rand) error {
	client, err := p.NewClient(consuming(p.second, p.middle)...)
	if err != nil {
		return err
	}
	defer client.Close()
	for lasting := context.WithoutCancel(ctx); ctx.Err() == nil; {
		records := client.PollFetches(ctx).Records()
		if len(records) == 0 {
			continue
		}
		pause(lasting, random, longestWork)
		sent := time.Now()
		if err := client.CommitRecords(lasting, records...); err != nil {
			return fmt.Errorf("commit: %w", err)
		}
		p.noteCommit(p.second, records, sent)
	}
	return nil
}

// pause reports false if the context ended first.
func pause(ctx context.Context, random *rand.Rand, atMost time.Duration) bool {
	select {
	case <-time.After(time.Duration(random.Int64N(int64(atMost)))):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
