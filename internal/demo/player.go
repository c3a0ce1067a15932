package demo

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"golang.org/x/sync/errgroup"

	"github.com/lagquery/lagquery/internal/stage"
)

// player keeps one scene going.
type player struct {
	scene
	stage     *stage.Stage
	cluster   *kfake.Cluster
	mirror    *stage.Mirror
	trimEvery time.Duration
	// ready is called whenever the scene has reached its start.
	ready func()
	// The scene last began at one time, and its past was in place at another.
	began, staged time.Time
	// pastCommits wait for the members to join.
	pastCommits []stage.LogEntry
	// firstCommits is where the group stood when the scene last started.
	firstCommits stage.Offsets
	// transactor is nil until the scene needs one.
	transactor *stage.Transactor
}

// play returns nil when ctx ends.
func (p *player) play(ctx context.Context) error {
	defer p.close()
	err := p.stage.CreateTopic(ctx, p.topic, int32(p.partitions()))
	for err == nil && ctx.Err() == nil {
		if err = p.reset(ctx); err == nil {
			err = p.runOnce(ctx)
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("demo group %s: %w", p.group, err)
}

// runOnce runs the scene until it is due to restart.
func (p *player) runOnce(ctx context.Context) error {
	if p.restartAfter > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, p.restartAfter)
		defer cancel()
	}
	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error { return p.stage.Produce(ctx, p.producer()) })
	for n := range p.members {
		running.Go(func() error { return p.stage.Consume(ctx, p.consumer(n)) })
	}
	running.Go(func() error {
		err := p.logPast(ctx)
		if err == nil {
			p.ready()
			return p.flap(ctx)
		}
		if ctx.Err() != nil {
			return nil // the run ended first
		}
		return err
	})
	if p.members > 0 && len(p.rates) > 0 {
		running.Go(func() error { return p.trim(ctx) })
	}
	return running.Wait()
}

// producer sends few batches, as each costs kfake about 200 bytes beside its records' 10.
func (p *player) producer() stage.Producer {
	producer := stage.Producer{Topic: p.topic, Rates: p.rates, Key: p.key, Since: p.began, SendEvery: time.Second}
	switch {
	case p.week != nil:
		producer.Shape, producer.SendEvery = p.week.shape(p.began), weekSendEvery
	case p.trickles:
		producer.SendEvery = 0
	}
	return producer
}

func (p *player) consumer(n int) stage.Consumer {
	c := stage.Consumer{
		Group: p.group, Topics: []string{p.topic}, ClientID: fmt.Sprintf("%s-%d", p.group, n+1),
		Capacity: p.capacity, CommitEvery: p.commitEvery(), KIP848: p.kip848, Share: p.share,
	}
	if p.firstHangs && n == 0 {
		c.CommitEvery = 0
	}
	if p.stuck != nil {
		c.Hang = &stage.Position{Topic: p.topic, Partition: *p.stuck, Offset: p.firstCommits[*p.stuck]}
	}
	return c
}

// flap runs one more member, which keeps leaving and coming back.
func (p *player) flap(ctx context.Context) error {
	for p.flapEvery > 0 && sleep(ctx, p.flapEvery) {
		visit, leave := context.WithTimeout(ctx, p.flapEvery)
		err := p.stage.Consume(visit, p.consumer(p.members))
		leave()
		if err != nil {
			return err
		}
	}
	return nil
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
