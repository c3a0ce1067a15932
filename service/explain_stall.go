package service

import (
	"context"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/ongoing"
	"github.com/lagquery/lagquery/service/diagnose"
)

// ExplainStall says why a group is stalled or falling behind.
func (s *Service) ExplainStall(ctx context.Context, request *lagv1.ExplainStallRequest) (*lagv1.ExplainStallResponse, error) {
	ctx = ongoing.Begin(ctx, 0)
	t, f, err := s.watch(ctx, request)
	if err != nil {
		return nil, toStatus(err)
	}
	facts := t.kafka.Facts(ctx, diagnose.Wanted(f))
	if diagnose.SuspectsRollout(f) {
		facts.Rollout = t.lastRollout(ctx, f.Window.Latest)
	}
	answer := diagnose.Explain(s.withWeek(ctx, t, f, f.FarAhead()), facts)
	answer.Cluster = t.name
	return answer, nil
}
