package service

import (
	"cmp"
	"context"
	"math"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/forecast"
)

// CalculateCatchUp works out a catch-up time from the caller's own figures.
func (s *Service) CalculateCatchUp(_ context.Context, request *lagv1.CalculateCatchUpRequest) (*lagv1.CalculateCatchUpResponse, error) {
	consumers, consumersErr := positiveCount("consumers", request.Consumers)
	partitions, partitionsErr := positiveCount("partitions", request.Partitions)
	retention, retentionErr := positiveSeconds("retention", request.GetRetention())
	target, targetErr := positiveSeconds("target", request.GetTarget())
	if err := cmp.Or(
		requiredFigure("backlog", request.Backlog),
		requiredFigure("produce_rate", request.ProduceRate),
		requiredFigure("consume_rate", request.ConsumeRate),
		consumersErr, partitionsErr, retentionErr, targetErr,
	); err != nil {
		return nil, toStatus(err)
	}
	return forecast.Calculate(forecast.Figures{
		Backlog: float64(request.GetBacklog()), Produce: request.GetProduceRate(), Consume: request.GetConsumeRate(),
		Consumers: consumers, Partitions: partitions, Retention: retention, Target: target,
	}), nil
}

func requiredFigure[T int64 | float64](field string, given *T) error {
	if given == nil {
		return invalid(field, "is required")
	}
	if figure := float64(*given); math.IsNaN(figure) || math.IsInf(figure, 0) || figure < 0 {
		return invalid(field, "must be a finite number that is not negative, and is %v", *given)
	}
	return nil
}
