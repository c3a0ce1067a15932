package service

import (
	"context"
	"sync"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/authz"
)

// ListClusters asks all the caller's clusters at once, so one that is down delays it only once.
func (s *Service) ListClusters(ctx context.Context, _ *lagv1.ListClustersRequest) (*lagv1.ListClustersResponse, error) {
	answer := &lagv1.ListClustersResponse{}
	var probes sync.WaitGroup
	for _, c := range s.visibleTo(authz.From(ctx)) {
		listed := &lagv1.Cluster{Name: c.name, IsDefault: c == s.fallback}
		answer.Clusters = append(answer.Clusters, listed)
		probes.Go(func() {
			if brokers, err := c.kafka.Brokers(ctx); err != nil {
				listed.Detail = err.Error()
			} else {
				listed.Reachable, listed.BrokerCount = true, new(int32(brokers))
			}
		})
	}
	probes.Wait()
	return answer, nil
}
