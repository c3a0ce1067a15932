package service

import (
	"cmp"
	"context"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// GetGroupLag says how far behind a group is.
func (s *Service) GetGroupLag(ctx context.Context, request *lagv1.GetGroupLagRequest) (*lagv1.GroupLag, error) {
	t, err := s.target(request)
	if err := cmp.Or(err, notNegative("limit", request.GetLimit())); err != nil {
		return nil, toStatus(err)
	}
	snapshot, err := t.kafka.Snapshot(ctx, t.query)
	if err != nil {
		return nil, toStatus(t.explain(ctx, err))
	}
	if !request.GetOffsetsOnly() {
		snapshot = t.kafka.Inspect(ctx, snapshot, lag.Need{Count: true, Age: true})
	}
	answer := lag.Report(snapshot, int(request.GetLimit()))
	answer.Cluster = t.name
	return answer, nil
}
