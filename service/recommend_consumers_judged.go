package service

import (
	"context"
	"slices"
	"strings"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/diagnose"
	"github.com/lagquery/lagquery/service/forecast"
	"github.com/lagquery/lagquery/service/internal/sizing"
	"github.com/lagquery/lagquery/service/lag"
)

// clearlyMore is beyond the noise in a member's rate.
const clearlyMore = 1.1

// judged adds what the forecast and the diagnosis say of a group that may have a backlog.
func (s *Service) judged(ctx context.Context, t target, g sizing.Group, window time.Duration) (sizing.Group, error) {
	f, err := s.follow(ctx, t, forecast.Options{Window: max(0, window), StallAfter: defaultStallAfter}, window)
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
			if traffic[i], backlog[i] = p.Demand(); len(g.Members) > 0 && (!p.Behind() || p.Standing == forecast.Steady) {
				backlog[i] = 0
			}
		}
	}
	// Its records show which pending offsets are only markers.
	g.Snapshot, g.Steady = g.WithRecordsFrom(f.Window.Latest), len(f.With(forecast.Steady)) > 0
	g.Losing = f.Standing == forecast.Growing
	// A short watch can fall between two batches, where the look-ups do not.
	if f.Produce().Known && (g.Traffic == nil || slices.Max(traffic) > 0) {
		g.Traffic = traffic
	}
	if slices.Max(backlog) > 0 {
		g.Backlog = backlog
	}
	if len(g.Members) == 0 {
		g.Before = membersBefore(f)
	}
	if len(g.Members) == 0 || f.Standing == forecast.AtEnd {
		return g, nil
	}
	facts := t.kafka.Facts(ctx, lag.FactsQuery{Quotas: diagnose.Wanted(f).Quotas})
	diagnosis := diagnose.Explain(f, facts)
	if g.Ceiling = diagnose.Ceiling(f, facts).PerSecond; diagnosis.MoreConsumersHelp != nil && !diagnosis.GetMoreConsumersHelp() {
		g.NoHelp = strings.Replace(clause(diagnosis.GetScalingAdvice()), "help: ", "help, as ", 1)
	}
	first := diagnosis.GetFindings()
	// Where each member has a client id of its own, a new one will most likely bring its own quota too.
	ownQuotas := len(first) > 0 && first[0].GetCause() == lagv1.Cause_CAUSE_QUOTA_LIMIT && diagnosis.GetMoreConsumersHelp() &&
		len(lag.GroupBy(g.Members, func(m lag.Member) string { return m.ClientID })) == len(g.Members)
	switch {
	case f.Standing == forecast.Frozen && f.AccusesTooSoon() && !f.StallConfirmed():
		g.Hold = sizing.Unknown("records wait, and its past commits could not be read in time, so ask again")
	case f.Standing == forecast.Frozen, len(first) > 0 && !ownQuotas && slices.Contains(notCapacity, first[0].GetCause()) && first[0].GetSeverity() != lagv1.Severity_SEVERITY_INFO:
		why := "It" + strings.TrimPrefix(diagnosis.GetSummary(), lag.Name(g.Group))
		if f.Standing == forecast.Unknown {
			why = first[0].GetSummary()
		}
		g.Hold = sizing.WouldNotHelp(clause(why))
	case f.Standing == forecast.Unknown && !f.SuggestedWindow().Known:
		g.Hold = sizing.Unknown("it " + f.Verdict())
	case f.Standing == forecast.Unknown:
		g.Hold = sizing.Unknown("too little has been seen of its commits yet")
	default:
		if speed := f.ConsumerRate(); speed.Known && (!heldBack(f, speed.Value) || hasDearerShare(f, first)) {
			if g.Speed = speed; f.RateLasts() {
				g.Speed.Value = t.noteSpeed(f.Window, speed.Value)
			}
		}
	}
	return g, nil
}

// membersBefore is the count from which a group's members left one after another, unless they left nothing to do.
func membersBefore(f *forecast.Forecast) (most int) {
	const soonAfter = 10 * time.Second
	left := f.Window.MembersSeen.Value
	if !slices.ContainsFunc(f.Partitions, func(p *forecast.Partition) bool {
		return p.Behind() && f.Window.Now().Add(-p.Waited) < left.Add(soonAfter)
	}) {
		return 0
	}
	for _, r := range slices.Backward(f.Window.Rebalances) {
		if most = max(most, r.Members); most > 0 && left.Sub(r.To) > lag.ShortStay {
			break
		}
		most = max(most, r.Before)
	}
	return most
}

// workedLately leaves out a first commit and a rewind, with which a tool prepares a group that has yet to start.
func workedLately(w lag.Window) bool {
	return slices.ContainsFunc(w.Tracks, func(t lag.Track) bool {
		n := len(t.Commits)
		return n > 0 && !t.Commits[n-1].Jump && w.Now().Sub(t.Commits[n-1].By) < defaultStallAfter
	})
}

// heldBack reports whether most members keep up with clearly more than a speed. It is then not theirs: a member whose
// partition has just stuck seems busy until that can be called a stall, while it reads only its other partitions.
func heldBack(f *forecast.Forecast, speed float64) bool {
	keepingUp := lag.Filter(f.Members, func(m *forecast.Member) bool { return m.Standing == forecast.AtEnd })
	return 2*len(keepingUp) >= len(f.Members) && !f.Window.Latest.Shares() &&
		clearlyMore*speed < lag.Median(lag.Map(keepingUp, func(m *forecast.Member) float64 { return m.Consume.Value }))
}

// hasDearerShare holds where a member has been behind on a larger share for longer than a stall takes to show.
func hasDearerShare(f *forecast.Forecast, findings []*lagv1.Finding) bool {
	return len(findings) > 0 && findings[0].GetCause() == lagv1.Cause_CAUSE_UNEVEN_ASSIGNMENT &&
		slices.ContainsFunc(f.With(forecast.Growing), func(p *forecast.Partition) bool { return p.Waited > time.Minute })
}

// notCapacity are the causes under which the rates say nothing of how fast a consumer is.
var notCapacity = []lagv1.Cause{
	lagv1.Cause_CAUSE_REBALANCE_LOOP, lagv1.Cause_CAUSE_REBALANCING, lagv1.Cause_CAUSE_QUOTA_LIMIT, lagv1.Cause_CAUSE_SLOW_BROKER, lagv1.Cause_CAUSE_SLOW_MEMBER,
}

// clause makes sentences fit after a colon.
func clause(sentences string) string {
	return strings.TrimSuffix(strings.ToLower(sentences[:1])+sentences[1:], ".")
}
