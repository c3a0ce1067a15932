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
	f = s.withWeek(ctx, t, f, f.FarAhead())
	patience, cancel := s.patience(ctx, pastWait)
	defer cancel()
	if diagnose.SuspectsRollout(f) {
		facts.Rollout = t.lastRollout(patience, f.Window.Latest)
	}
	if len(f.Passing()) > 0 {
		facts.PaceYesterday = t.paceYesterday(patience, f.Window.Latest)
	}
	answer := diagnose.Explain(f, facts)
	answer.Cluster = t.name
	return answer, nil
}
