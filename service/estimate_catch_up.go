package service

import (
	"cmp"
	"context"
	"slices"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/ongoing"
	"github.com/lagquery/lagquery/service/diagnose"
	"github.com/lagquery/lagquery/service/forecast"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	maxPause = 30 * 24 * time.Hour
	// maxConsumeRate is far beyond any cluster.
	maxConsumeRate = 1e12
)

// EstimateCatchUp says when a group will catch up.
func (s *Service) EstimateCatchUp(ctx context.Context, request *lagv1.EstimateCatchUpRequest) (*lagv1.EstimateCatchUpResponse, error) {
	question, err := whatIf(request)
	if err != nil {
		return nil, toStatus(err)
	}
	ctx = ongoing.Begin(ctx, 0)
	t, f, err := s.watch(ctx, request)
	if err != nil {
		return nil, toStatus(err)
	}
	wanted := lag.FactsQuery{Retention: f.TopicsAtRisk(), Sizable: forecast.AsRead(f.Partitions)}
	if question.Asked() {
		wanted.Quotas = diagnose.Wanted(f).Quotas
	}
	if question.Pause.Known || question.Rate.Known || f.WantsCapacity(question) {
		wanted.Retention = slices.Compact(lag.Map(f.Partitions, func(p *forecast.Partition) string { return p.Topic }))
	}
	facts := t.kafka.Facts(ctx, wanted)
	if f.WantsCapacity(question) {
		patience, cancel := s.patience(ctx, pastWait)
		defer cancel()
		facts.Capacity = t.pastCapacity(patience, f.Window.Latest)
	}
	ceiling, far := diagnose.Ceiling(f, facts), f.FarAhead()
	if f.ReachesFar(question, facts, ceiling) || question.Asked() && len(far) > 0 {
		far = f.Partitions
	}
	f = s.withWeek(ctx, t, f, far)
	answer := f.Report(facts)
	answer.Cluster = t.name
	f.WhatIf(answer, question, facts, ceiling)
	return answer, nil
}

func whatIf(request *lagv1.EstimateCatchUpRequest) (q forecast.Question, err error) {
	var consumersErr, targetErr, pauseErr error
	q.Consumers, consumersErr = positiveCount("consumers", request.Consumers)
	q.Target, targetErr = positiveSeconds("target", request.GetTarget())
	q.Pause, pauseErr = positiveSeconds("pause", request.GetPause())
	_, limitErr := span("pause", request.GetPause(), 0, maxPause)
	q.Rate = lag.Maybe[float64]{Value: request.GetConsumeRate(), Known: request.ConsumeRate != nil}
	switch err := cmp.Or(consumersErr, targetErr, pauseErr, limitErr); {
	case err != nil:
		return q, err
	case q.Rate.Known && !(q.Rate.Value > 0 && q.Rate.Value <= maxConsumeRate):
		return q, invalid("consume_rate", "must be more than 0 and at most %g, and is %v; to stop the group for a while, use pause", maxConsumeRate, q.Rate.Value)
	case q.Target.Known && q.Target.Value <= q.Pause.Value:
		return q, invalid("target", "must be longer than pause, as both count from now")
	}
	return q, nil
}
