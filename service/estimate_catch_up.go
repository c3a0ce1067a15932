package service

import (
	"cmp"
	"context"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// EstimateCatchUp says when a group will catch up.
func (s *Service) EstimateCatchUp(ctx context.Context, request *lagv1.EstimateCatchUpRequest) (*lagv1.EstimateCatchUpResponse, error) {
	consumers, consumersErr := positiveCount("consumers", request.Consumers)
	goal, goalErr := positiveSeconds("target", request.GetTarget())
	if err := cmp.Or(consumersErr, goalErr); err != nil {
		return nil, toStatus(err)
	}
	t, f, err := s.watch(ctx, request)
	if err != nil {
		return nil, toStatus(err)
	}
	answer := f.Report(t.kafka.Facts(ctx, lag.FactsQuery{Retention: f.TopicsAtRisk()}))
	answer.Cluster, answer.WhatIf = t.name, f.WhatIf(consumers, goal)
	return answer, nil
}
