package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/ongoing"
	"github.com/lagquery/lagquery/service/internal/sizing"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	defaultTarget, defaultUtilization = 10 * time.Minute, 0.7
	// An autoscaler waits for 3 s. These are from the call's arrival: for all of it, for look-ups, and for watching.
	sizingTime, sizingLookUps, sizingWatch = 1800 * time.Millisecond, 600 * time.Millisecond, 1300 * time.Millisecond
)

// RecommendConsumers says how many consumers a group should run.
func (s *Service) RecommendConsumers(ctx context.Context, request *lagv1.RecommendConsumersRequest) (*lagv1.RecommendConsumersResponse, error) {
	t, targetErr := s.target(ctx, request)
	terms, termsErr := sizingTerms(request)
	if err := cmp.Or(targetErr, termsErr); err != nil {
		return nil, toStatus(err)
	}
	began := time.Now()
	ctx, cancel := context.WithTimeout(ongoing.Begin(ctx, 0), sizingTime)
	defer cancel()
	snapshot, err := t.kafka.Snapshot(ctx, t.query)
	if err != nil {
		return nil, toStatus(t.explain(ctx, err))
	}
	if !snapshot.MembersKnown {
		return nil, toStatus(lag.Errorf(consumersUnknown, "the members of group %q could not be read, so not even their present count is known", snapshot.Group))
	}
	dropped := droppedTopics(t.query, snapshot)
	t.query, snapshot = withoutTopics(t.query, snapshot, dropped)
	lookUps, stop := s.patience(ctx, sizingLookUps-time.Since(began))
	defer stop()
	ends, _ := t.trafficEnds(lookUps, snapshot, sizing.Times(snapshot.At))
	g, plain := sizing.NewGroup(snapshot, ends)
	g.Named = len(t.query.Topics) > 0
	switch {
	case snapshot.State == lagv1.GroupState_GROUP_STATE_REBALANCING:
		g.Hold = sizing.WouldNotHelp("it is rebalancing, and a change would start another rebalance")
	case snapshot.Unconfirmed:
		g.Hold = sizing.Unknown(snapshot.WhyUnconfirmed())
	case !snapshot.Total((*lag.Partition).Pending).Known:
		g.Hold = sizing.Unknown("its partitions could not all be read")
	case !plain || len(snapshot.Members) == 0 && (slices.Max(g.Traffic) > 0 || snapshot.Total((*lag.Partition).Pending).Value > 0):
		if g, err = s.judged(ctx, t, g, sizingWatch-time.Since(began)); err != nil {
			return nil, toStatus(err)
		}
	}
	rest, stop := s.patience(ctx, sizingTime*9/10-time.Since(began))
	defer stop()
	if !g.Speed.Known && !g.Hold.Known {
		if g.Speed = s.earlierSpeed(rest, t, snapshot); g.Speed.Known && s.wasASlowSpell(rest, t, g, sizingWatch-time.Since(began)) {
			g.Speed = lag.Maybe[float64]{}
			t.past.locked(func() { t.past.speeds.forget(t.query.Key()) })
		}
	}
	if !g.Speed.Known {
		g.Speed = lag.Finite(request.GetConsumerRate(), request.ConsumerRate != nil)
	}
	advice := g.Advise(terms)
	if advice.Reason == lagv1.SizingReason_SIZING_REASON_OVERSIZED && g.Speed.Known && advice.Consumers > 0 {
		g.Peak, g.PeakPending = t.recurringPeak(rest, snapshot)
		advice = g.Advise(terms)
	}
	answer := sizingAnswer(g, advice)
	if answer.Cluster = t.name; len(dropped) > 0 {
		answer.Summary += " That leaves out " + lag.List(dropped) + ", to which no member subscribes."
	}
	return answer, nil
}

// droppedTopics are those that no member subscribes to. Their commits linger for a week, and would read as a stall.
func droppedTopics(q lag.Query, s *lag.Snapshot) []string {
	topics := slices.Compact(lag.Map(s.Partitions, func(p lag.Partition) string { return p.Topic }))
	dropped := lag.Filter(topics, func(topic string) bool { return s.Subscribed(topic) == lag.Some(false) })
	if len(q.Topics) > 0 || len(dropped) == len(topics) {
		return nil
	}
	return dropped
}

func withoutTopics(q lag.Query, s *lag.Snapshot, dropped []string) (lag.Query, *lag.Snapshot) {
	if len(dropped) == 0 {
		return q, s
	}
	q.Exclude, s = slices.Sorted(slices.Values(slices.Concat(q.Exclude, dropped))), s.Clone()
	s.Partitions = slices.DeleteFunc(s.Partitions, func(p lag.Partition) bool { return slices.Contains(dropped, p.Topic) })
	return q, s
}

func sizingTerms(request *lagv1.RecommendConsumersRequest) (sizing.Terms, error) {
	target, targetErr := positiveSeconds("target", request.GetTarget())
	most, maxErr := positiveCount("max", request.Max)
	terms := sizing.Terms{
		Target: target.Or(defaultTarget.Seconds()), Utilization: *cmp.Or(request.Utilization, new(defaultUtilization)),
		Min: lag.Maybe[int32]{Value: request.GetMin(), Known: request.Min != nil}, Max: most,
	}
	switch rate := request.GetConsumerRate(); {
	case !(terms.Utilization >= 0.01 && terms.Utilization <= 1):
		return terms, invalid("utilization", "must be a share from 0.01 to 1, such as 0.7, and is %v", terms.Utilization)
	case request.ConsumerRate != nil && !(rate > 0 && rate <= maxConsumeRate):
		return terms, invalid("consumer_rate", "must be more than 0 and at most %g, and is %v", maxConsumeRate, rate)
	case most.Known && terms.Min.Value > most.Value:
		return terms, invalid("min", "is %d, which is more than max", terms.Min.Value)
	}
	return terms, cmp.Or(targetErr, maxErr, notNegative("min", terms.Min.Value))
}

func sizingAnswer(g sizing.Group, advice sizing.Advice) *lagv1.RecommendConsumersResponse {
	current := len(g.Members)
	verdict := fmt.Sprintf("should go from %d to %s", current, lag.Plural(advice.Consumers, "consumer"))
	if advice.Consumers == current {
		verdict = "should stay at " + lag.Plural(current, "consumer")
	}
	traffic := lag.Sum(g.Traffic, lag.Some[float64])
	return &lagv1.RecommendConsumersResponse{
		Group: g.Group, ObservedAt: timestamppb.New(g.At), Warnings: g.AllWarnings(),
		Summary:   fmt.Sprintf("%s %s: %s.", lag.Name(g.Group), verdict, advice.Why),
		Consumers: int32(advice.Consumers), Current: new(int32(current)), Reason: advice.Reason,
		ConsumerRate: lag.Rounded(g.Speed), ProduceRate: lag.Rounded(lag.Finite(traffic.Value, g.Traffic != nil)),
		TotalPending: g.Total((*lag.Partition).Pending).Ptr(),
	}
}
