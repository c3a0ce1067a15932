package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
)

// saramaMember has a worker for each partition, as sarama's consumer groups do.
type saramaMember struct {
	consumer
	run      *run
	seed     int64
	capacity atomic.Value // float64
	hung     atomic.Bool
	stuck    atomic.Int32
	cancel   context.CancelFunc
	ended    chan struct{}
}

func (r *run) startSarama(c consumer, id string, seed int64) *saramaMember {
	ctx, cancel := context.WithCancel(r.ctx)
	m := &saramaMember{consumer: c, run: r, seed: seed, cancel: cancel, ended: make(chan struct{})}
	m.setCapacity(c.Capacity)
	m.stick(-1)
	go func() {
		defer close(m.ended)
		group, err := sarama.NewConsumerGroup(r.kafka.Brokers, r.Name, m.config(id))
		if !r.ok(err) {
			return
		}
		defer group.Close()
		for ctx.Err() == nil {
			// Applications retry. One that never gets to work fails the wait for its first record.
			if group.Consume(ctx, []string{r.Name}, m) != nil {
				sleep(ctx, time.Second)
			}
		}
	}()
	return m
}

func (m *saramaMember) config(id string) *sarama.Config {
	config := sarama.NewConfig()
	config.Metadata.Full = false
	// At the default of 100 ms, a moment without CPU takes a partition out of the next fetch.
	config.Consumer.MaxProcessingTime = time.Second
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Fetch.Default = cmp.Or(m.FetchBytes, config.Consumer.Fetch.Default)
	if config.Consumer.Offsets.AutoCommit.Enable = m.CommitEvery != perBatch; m.CommitEvery != perBatch {
		config.Consumer.Offsets.AutoCommit.Interval = seconds(m.CommitEvery)
	}
	if m.CustomID {
		config.ClientID = "app-" + id
	}
	if m.ReadCommitted {
		config.Consumer.IsolationLevel = sarama.ReadCommitted
	}
	return config
}

func (*saramaMember) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (*saramaMember) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (m *saramaMember) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	ctx, partition := session.Context(), claim.Partition()
	worker := fmt.Sprint("worker-", partition)
	pace := pacer{jitter: m.Jitter, random: rand.New(rand.NewPCG(uint64(m.seed), uint64(partition)))}
	uncommitted := 0
	for message := range claim.Messages() {
		if m.hung.Load() || m.stuck.Load() == partition {
			<-ctx.Done()
		}
		if m.Delay > 0 {
			sleep(ctx, time.Until(message.Timestamp.Add(seconds(m.Delay))))
		}
		if pace.spend(ctx, m.capacity.Load().(float64)); ctx.Err() != nil {
			break
		}
		next := message.Offset + 1
		m.run.ledger.handled(worker, partition, mark{time.Now(), next})
		if m.OffByOne {
			next--
		}
		session.MarkOffset(message.Topic, partition, next, "")
		if uncommitted++; m.CommitEvery == perBatch && (uncommitted >= m.Batch || len(claim.Messages()) == 0) {
			session.Commit()
			uncommitted = 0
		}
	}
	return nil
}

func (m *saramaMember) setCapacity(capacity float64) { m.capacity.Store(capacity) }
func (m *saramaMember) hang()                        { m.hung.Store(true) }
func (m *saramaMember) stick(partition int)          { m.stuck.Store(int32(partition)) }

func (m *saramaMember) stop() {
	m.cancel()
	<-m.ended
}

// pacer makes a record take 1/capacity seconds by the clock, and makes up for as much as a second
// without CPU.
type pacer struct {
	jitter, speed float64
	random        *rand.Rand
	due, redrawAt time.Time
}

func (p *pacer) spend(ctx context.Context, capacity float64) {
	now := time.Now()
	if p.due.IsZero() {
		p.due = now
	}
	if now.After(p.redrawAt) {
		p.speed, p.redrawAt = jittered(p.random, p.jitter), now.Add(time.Second)
	}
	ahead := max(p.due.Sub(now), -time.Second) + seconds(1/(capacity*p.speed))
	if p.due = now.Add(ahead); ahead > 25*time.Millisecond {
		sleep(ctx, ahead)
	}
}
