package service

import (
	"context"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// EstimateCatchUp says when a group will catch up.
func (s *Service) EstimateCatchUp(ctx context.Context, request *lagv1.EstimateCatchUpRequest) (*lagv1.EstimateCatchUpResponse, error) {
	t, f, err := s.watch(ctx, request)
	if err != nil {
		return nil, toStatus(err)
	}
	answer := f.Report()
	answer.Cluster = t.name
	return answer, nil
}
