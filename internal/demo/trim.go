package demo

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/lagquery/lagquery/internal/stage"
)

// trim keeps as much past as the scene starts with, so that memory stays as it was.
func (p *player) trim(ctx context.Context) error {
	for sleep(ctx, p.trimEvery) {
		if err := p.trimBefore(ctx, time.Now().Add(-p.span())); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// trimBefore spares unread records. Retention would not, and would turn the scene into one about expired records.
func (p *player) trimBefore(ctx context.Context, before time.Time) error {
	commits, err := p.commits(ctx)
	if err != nil {
		return err
	}
	starts, err := p.stage.OffsetsAt(ctx, p.topic, before)
	if err != nil {
		return err
	}
	for partition := range starts {
		starts[partition] = min(starts[partition], commits[partition])
	}
	if err := p.stage.DeleteRecords(ctx, p.topic, starts); err != nil {
		return err
	}
	// A restart clears the commit log, which until then shows when a stall began.
	if p.restartAfter > 0 {
		return nil
	}
	return p.mirror.Trim(ctx, p.group, before)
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
