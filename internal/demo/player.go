package demo

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"golang.org/x/sync/errgroup"

	"github.com/lagquery/lagquery/internal/stage"
)

const (
	// Short, so that an answer which needs a few commits comes in seconds.
	commitEvery = time.Second
	// historySteps is how many distinct timestamps the records written at the start have.
	historySteps = 100
	// trimsKept is how many trims a record outlives once read, so that recent history can be looked up.
	trimsKept = 2
)

// player keeps one scene going.
type player struct {
	scene
	stage     *stage.Stage
	trimEvery time.Duration
	// firstCommits is where the group stood when the scene last started.
	firstCommits stage.Offsets
	// transactor is nil until the scene needs one.
	transactor *stage.Transactor
}

func (p *player) create(ctx context.Context) error {
	if err := p.stage.CreateTopic(ctx, p.topic, int32(len(p.written))); err != nil {
		return err
	}
	return p.reset(ctx)
}

// reset stages the start of the scene after whatever the topic holds, and then deletes the
// latter. Deleting last keeps the commits inside the log throughout.
func (p *player) reset(ctx context.Context) error {
	if err := p.abortTransaction(ctx); err != nil {
		return err
	}
	base, err := p.stage.Ends(ctx, p.topic)
	if err != nil {
		return err
	}
	if err := p.writeHistory(ctx); err != nil {
		return err
	}
	if err := p.writeTransaction(ctx); err != nil {
		return err
	}
	p.firstCommits = advanced(base, p.read)
	commit := p.stage.Commit
	if p.share {
		commit = p.stage.ShareFrom
	}
	if err := commit(ctx, p.group, p.topic, p.firstCommits); err != nil {
		return err
	}
	return p.stage.DeleteRecords(ctx, p.topic, advanced(base, p.expired))
}

func advanced(base stage.Offsets, by []int) stage.Offsets {
	offsets := maps.Clone(base)
	for partition, count := range by {
		offsets[int32(partition)] += int64(count)
	}
	return offsets
}

func (p *player) writeHistory(ctx context.Context) error {
	now := time.Now()
	for step := range historySteps {
		age := p.oldest - (p.oldest-p.newest)*time.Duration(step+1)/historySteps
		var batches []stage.Batch
		for partition, total := range p.written {
			count := total*(step+1)/historySteps - total*step/historySteps
			batches = append(batches, stage.Batch{
				Topic: p.topic, Partition: int32(partition), Count: count, Key: p.key, Timestamp: now.Add(-age),
			})
		}
		if err := p.stage.Append(ctx, batches...); err != nil {
			return err
		}
	}
	return nil
}

// play returns nil when ctx ends.
func (p *player) play(ctx context.Context) error {
	for {
		err := p.runOnce(ctx)
		if err == nil {
			err = p.reset(ctx)
		}
		select {
		case <-ctx.Done():
			return nil
		default:
		}
		if err != nil {
			return fmt.Errorf("demo group %s: %w", p.group, err)
		}
	}
}

// runOnce runs the scene until it is due to restart.
func (p *player) runOnce(ctx context.Context) error {
	if p.restartAfter > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, p.restartAfter)
		defer cancel()
	}
	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error {
		return p.stage.Produce(ctx, stage.Producer{Topic: p.topic, Rates: p.rates, Key: p.key})
	})
	for n := range p.members {
		running.Go(func() error { return p.stage.Consume(ctx, p.consumer(n)) })
	}
	if p.flapEvery > 0 {
		running.Go(func() error { return p.flap(ctx) })
	}
	if p.members > 0 {
		running.Go(func() error { return p.trim(ctx) })
	}
	return running.Wait()
}

func (p *player) consumer(n int) stage.Consumer {
	c := stage.Consumer{
		Group: p.group, Topics: []string{p.topic}, ClientID: fmt.Sprintf("%s-%d", p.group, n+1),
		Capacity: p.capacity, CommitEvery: commitEvery, KIP848: p.kip848, Share: p.share,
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
	for sleep(ctx, p.flapEvery) {
		visit, leave := context.WithTimeout(ctx, p.flapEvery)
		err := p.stage.Consume(visit, p.consumer(p.members))
		leave()
		if err != nil {
			return err
		}
	}
	return nil
}

// trim bounds memory by deleting only what the group has read. Retention would also delete a
// backlog, and turn the scene into one about expired records.
func (p *player) trim(ctx context.Context) error {
	var earlier []stage.Offsets
	for sleep(ctx, p.trimEvery) {
		commits, err := p.commits(ctx)
		if earlier = append(earlier, commits); err == nil && len(earlier) > trimsKept {
			err = p.stage.DeleteRecords(ctx, p.topic, earlier[0])
			earlier = earlier[1:]
		}
		if err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

func (p *player) commits(ctx context.Context) (stage.Offsets, error) {
	commits := stage.Offsets{}
	if p.share {
		starts, err := p.stage.ShareOffsets(ctx, p.group, p.topic)
		for partition, o := range starts {
			commits[partition] = o.StartOffset
		}
		return commits, err
	}
	fetched, err := p.stage.Admin().FetchOffsets(ctx, p.group)
	if err != nil {
		return nil, err
	}
	fetched.Each(func(o kadm.OffsetResponse) { commits[o.Partition] = o.At })
	return commits, fetched.Error()
}

// awaitMembers waits out the first rebalances, which would otherwise be the first answer.
func (p *player) awaitMembers(ctx context.Context) error {
	for p.members > 0 {
		state, members, err := p.describe(ctx)
		if err != nil {
			return fmt.Errorf("describing group %s: %w", p.group, err)
		}
		if state == "Stable" && members >= p.members {
			break
		}
		if !sleep(ctx, 50*time.Millisecond) {
			return fmt.Errorf("waiting for the members of group %s: %w", p.group, ctx.Err())
		}
	}
	return nil
}

func (p *player) describe(ctx context.Context) (state string, members int, err error) {
	if p.share {
		described, err := p.stage.Admin().DescribeShareGroups(ctx, p.group)
		return described[p.group].GroupState, len(described[p.group].Members), err
	}
	if p.kip848 {
		described, err := p.stage.Admin().DescribeConsumerGroups(ctx, p.group)
		return described[p.group].State, len(described[p.group].Members), err
	}
	described, err := p.stage.Admin().DescribeGroups(ctx, p.group)
	return described[p.group].State, len(described[p.group].Members), err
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
