package service

import (
	"cmp"
	"context"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/ongoing"
	"github.com/lagquery/lagquery/service/diagnose"
	"github.com/lagquery/lagquery/service/lag"
)

// EstimateCatchUp says when a group will catch up.
func (s *Service) EstimateCatchUp(ctx context.Context, request *lagv1.EstimateCatchUpRequest) (*lagv1.EstimateCatchUpResponse, error) {
	consumers, consumersErr := positiveCount("consumers", request.Consumers)
	goal, goalErr := positiveSeconds("target", request.GetTarget())
	if err := cmp.Or(consumersErr, goalErr); err != nil {
		return nil, toStatus(err)
	}
	ctx = ongoing.Begin(ctx, 0)
	t, f, err := s.watch(ctx, request)
	if err != nil {
		return nil, toStatus(err)
	}
	wanted := lag.FactsQuery{Retention: f.TopicsAtRisk()}
	if consumers.Known || goal.Known {
		wanted.Quotas = diagnose.Wanted(f).Quotas
	}
	facts := t.kafka.Facts(ctx, wanted)
	answer := f.Report(facts)
	answer.Cluster, answer.WhatIf = t.name, f.WhatIf(consumers, goal, diagnose.Ceiling(f, facts))
	return answer, nil
}
