package service

import (
	"cmp"
	"context"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// GetGroupLag says how far behind a group is.
func (s *Service) GetGroupLag(ctx context.Context, request *lagv1.GetGroupLagRequest) (*lagv1.GroupLag, error) {
	t, targetErr := s.target(ctx, request)
	maxAge, maxAgeErr := span("max_age", request.GetMaxAge(), 0, 0)
	if err := cmp.Or(targetErr, maxAgeErr, notNegative("limit", request.GetLimit())); err != nil {
		return nil, toStatus(err)
	}
	snapshot, err := t.read(ctx, !request.GetOffsetsOnly(), maxAge)
	if err != nil {
		return nil, toStatus(t.explain(ctx, err))
	}
	return s.groupLag(t, snapshot, request.GetLimit()), nil
}

func (s *Service) groupLag(t target, snapshot *lag.Snapshot, limit int32) *lagv1.GroupLag {
	answer := lag.Report(snapshot, int(limit))
	s.describe(answer, t.cluster, snapshot, len(t.query.Topics)+len(t.query.Exclude) > 0)
	return answer
}

func (t target) read(ctx context.Context, inspect bool, maxAge time.Duration) (*lag.Snapshot, error) {
	key := recentKey{t.query.Key(), inspect}
	if snapshot := t.recent.get(key, maxAge); snapshot != nil {
		return snapshot, nil
	}
	snapshot, err := t.kafka.Snapshot(ctx, t.query)
	if err != nil {
		return nil, err
	}
	if inspect {
		snapshot = t.kafka.Inspect(ctx, snapshot, lag.Need{Count: true, Age: true})
	}
	if ctx.Err() == nil {
		t.recent.keep(key, snapshot)
	}
	return snapshot, nil
}
