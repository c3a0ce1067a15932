package demo

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lagquery/lagquery/internal/stage"
)

// writeTransaction gives its records the age of the newest before them.
func (p *player) writeTransaction(ctx context.Context) error {
	if len(p.transacted) == 0 {
		return nil
	}
	if p.transactor == nil {
		transactor, err := p.stage.NewTransactor(p.topic + "-writer")
		if err != nil {
			return err
		}
		p.transactor = transactor
	}
	for partition, count := range p.transacted {
		batch := stage.Batch{Topic: p.topic, Partition: int32(partition), Count: count, Timestamp: time.Now().Add(-p.newest)}
		if err := p.transactor.Append(ctx, batch); err != nil {
			return err
		}
	}
	if p.leftOpen {
		return nil
	}
	return p.transactor.End(ctx, kgo.TryCommit)
}

// abortTransaction ends the one that the scene's last run left open, if any.
func (p *player) abortTransaction(ctx context.Context) error {
	if p.transactor == nil || !p.leftOpen {
		return nil
	}
	return p.transactor.End(ctx, kgo.TryAbort)
}

func (p *player) close() {
	if p.transactor != nil {
		p.transactor.Close()
	}
}
