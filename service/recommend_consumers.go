package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/internal/ongoing"
	"github.com/lagquery/lagquery/service/diagnose"
	"github.com/lagquery/lagquery/service/forecast"
	"github.com/lagquery/lagquery/service/internal/sizing"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	defaultTarget, defaultUtilization = 10 * time.Minute, 0.7
	// An autoscaler waits for 3 s. These are from the call's arrival: for all of it, for look-ups, and for watching.
	sizingTime, sizingLookUps, sizingWatch = 1800 * time.Millisecond, 600 * time.Millisecond, 1300 * time.Millisecond
	// clearlyMore is beyond the noise in a member's rate.
	clearlyMore = 1.1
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
	lookUps, stop := s.patience(ctx, sizingLookUps-time.Since(began))
	defer stop()
	g, plain := sizing.NewGroup(snapshot, t.endsAt(lookUps, snapshot, sizing.Times(snapshot.At)))
	switch {
	case snapshot.State == lagv1.GroupState_GROUP_STATE_REBALANCING:
		g.Hold = sizing.WouldNotHelp("it is rebalancing, and a change would start another rebalance")
	case !snapshot.Total((*lag.Partition).Pending).Known:
		g.Hold = sizing.Unknown("its partitions could not all be read")
	case !plain || len(snapshot.Members) == 0 && (slices.Max(g.Traffic) > 0 || snapshot.Total((*lag.Partition).Pending).Value > 0):
		if g, err = s.judged(ctx, t, g, sizingWatch-time.Since(began)); err != nil {
			return nil, toStatus(err)
		}
	}
	if !g.Speed.Known && !g.Hold.Known {
		patience, stop := s.patience(ctx, sizingTime*9/10-time.Since(began))
		defer stop()
		g.Speed = s.earlierSpeed(patience, t, snapshot)
	}
	if !g.Speed.Known {
		g.Speed = lag.Finite(request.GetConsumerRate(), request.ConsumerRate != nil)
	}
	answer := sizingAnswer(g, g.Advise(terms))
	answer.Cluster = t.name
	return answer, nil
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

// judged adds what the forecast and the diagnosis say of a group that may have a backlog.
func (s *Service) judged(ctx context.Context, t target, g sizing.Group, window time.Duration) (sizing.Group, error) {
	f, err := s.follow(ctx, t, forecast.Options{Window: max(0, window), StallAfter: defaultStallAfter})
	if err != nil {
		g.Hold = sizing.Unknown("it could not be watched just now")
		return g, nil //nolint:nilerr // the present count is still an answer
	}
	if len(g.Members) == 0 && !f.Window.MembersSeen.Known && !f.Abandoned && !f.Job.Known && workedLately(f.Window) {
		return g, lag.Errorf(consumersUnknown, "group %q commits without having members, as Flink does, so its consumers cannot be counted", g.Group)
	}
	traffic, backlog := make([]float64, len(g.Partitions)), make([]float64, len(g.Partitions))
	for _, p := range f.Partitions {
		if i, found := g.Index(p.TopicPartition); found {
			// A steady distance may be a delay on purpose, which no number of consumers clears.
			if traffic[i] = p.Produce.Value; p.Behind() && p.Standing != forecast.Steady || len(g.Members) == 0 {
				backlog[i] = float64(p.Pending().Value)
			}
		}
	}
	// Its records show which pending offsets are only markers.
	g.Snapshot, g.Steady = g.WithRecordsFrom(f.Window.Latest), len(f.With(forecast.Steady)) > 0
	if f.Produce().Known {
		g.Traffic = traffic
	}
	if slices.Max(backlog) > 0 {
		g.Backlog = backlog
	}
	if len(g.Members) == 0 || f.Standing == forecast.AtEnd {
		return g, nil
	}
	facts := t.kafka.Facts(ctx, lag.FactsQuery{Quotas: diagnose.Wanted(f).Quotas})
	diagnosis := diagnose.Explain(f, facts)
	if g.Ceiling = diagnose.Ceiling(f, facts).PerSecond; diagnosis.MoreConsumersHelp != nil && !diagnosis.GetMoreConsumersHelp() && !shortBesideHot(f, diagnosis) {
		g.NoHelp = strings.Replace(clause(diagnosis.GetScalingAdvice()), "help: ", "help, as ", 1)
	}
	switch first := diagnosis.GetFindings(); {
	case f.Standing == forecast.Frozen, len(first) > 0 && slices.Contains(notCapacity, first[0].GetCause()) && first[0].GetSeverity() != lagv1.Severity_SEVERITY_INFO:
		why := "It" + strings.TrimPrefix(diagnosis.GetSummary(), lag.Name(g.Group))
		if f.Standing == forecast.Unknown {
			why = first[0].GetSummary()
		}
		g.Hold = sizing.WouldNotHelp(clause(why))
	case f.Standing == forecast.Unknown:
		g.Hold = sizing.Unknown("too little has been seen of its commits yet")
	default:
		if speed := f.ConsumerRate(); speed.Known && !heldBack(f, speed.Value) {
			g.Speed = speed
			t.past.locked(func() { t.past.keepSpeed(t.query.Key(), g.Speed.Value) })
		}
	}
	return g, nil
}

// workedLately leaves out a first commit and a rewind, with which a tool prepares a group that has yet to start.
func workedLately(w lag.Window) bool {
	return slices.ContainsFunc(w.Tracks, func(t lag.Track) bool {
		n := len(t.Commits)
		return n > 0 && !t.Commits[n-1].Jump && w.Now().Sub(t.Commits[n-1].By) < defaultStallAfter
	})
}

// shortBesideHot reports whether a partition is hot, and some member would fall behind even without its busiest one.
func shortBesideHot(f *forecast.Forecast, diagnosis *lagv1.ExplainStallResponse) bool {
	return slices.ContainsFunc(diagnosis.GetFindings(), func(found *lagv1.Finding) bool { return found.GetCause() == lagv1.Cause_CAUSE_HOT_PARTITION }) &&
		slices.ContainsFunc(f.Members, func(m *forecast.Member) bool {
			busiest := slices.Max(lag.Map(m.Partitions, func(p *forecast.Partition) float64 { return p.Produce.Value }))
			return m.Standing == forecast.Growing && m.Consume.Known && m.Produce.Value-busiest > m.Consume.Value
		})
}

// heldBack reports whether most members keep up with clearly more than a speed. It is then not theirs: a member whose
// partition has just stuck seems busy until that can be called a stall, while it reads only its other partitions.
func heldBack(f *forecast.Forecast, speed float64) bool {
	keepingUp := lag.Filter(f.Members, func(m *forecast.Member) bool { return m.Standing == forecast.AtEnd })
	return 2*len(keepingUp) >= len(f.Members) && !f.Window.Latest.Shares() &&
		clearlyMore*speed < lag.Median(lag.Map(keepingUp, func(m *forecast.Member) float64 { return m.Consume.Value }))
}

// notCapacity are the causes under which the rates say nothing of how fast a consumer is.
var notCapacity = []lagv1.Cause{
	lagv1.Cause_CAUSE_REBALANCE_LOOP, lagv1.Cause_CAUSE_REBALANCING, lagv1.Cause_CAUSE_QUOTA_LIMIT, lagv1.Cause_CAUSE_SLOW_BROKER, lagv1.Cause_CAUSE_SLOW_MEMBER,
}

// clause makes sentences fit after a colon.
func clause(sentences string) string {
	return strings.TrimSuffix(strings.ToLower(sentences[:1])+sentences[1:], ".")
}

// earlierSpeed is what this process has measured, or else what the commit log shows. That takes longer than a
// poller waits, so it is read in the background, and seldom.
func (s *Service) earlierSpeed(ctx context.Context, t target, snapshot *lag.Snapshot) (speed lag.Maybe[float64]) {
	key, searched := t.query.Key(), false
	recall := func() { speed.Value, speed.Known = t.past.speeds.get(key) }
	t.past.locked(func() {
		if recall(); !speed.Known {
			_, searched = t.past.speedSearches.get(key)
			t.past.speedSearches.keep(key, struct{}{}, 1)
		}
	})
	if speed.Known || searched {
		return speed
	}
	done := make(chan struct{})
	s.background.Go(func() {
		defer close(done)
		search, cancel := context.WithTimeout(ongoing.Begin(s.draining, 0), time.Minute)
		defer cancel()
		if past := t.pastCapacity(search, snapshot); past.Known && past.Value.Members.Value > 0 {
			t.past.locked(func() {
				t.past.keepSpeed(key, past.Value.PerSecond/float64(min(past.Value.Members.Value, max(1, snapshot.UsefulConsumers()))))
			})
		}
	})
	select {
	case <-done:
		t.past.locked(recall)
	case <-ctx.Done():
	}
	return speed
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
