package diagnose

import (
	"fmt"
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/forecast"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	// slowerShare of a member's rate before, or less, is a slowdown.
	slowerShare = 0.8
	// Only members with a backlog show their speed, so this share of them must have one.
	saturatedShare = 0.75
)

// SuspectsRollout reports whether so much of the group falls behind that a look for its last rollout is worth its cost.
func SuspectsRollout(f *forecast.Forecast) bool {
	return f.Standing == forecast.Growing && f.Consume().Known && !f.Window.Latest.Shares() &&
		float64(len(saturated(f))) >= saturatedShare*float64(len(f.Members))
}

func saturated(f *forecast.Forecast) []*forecast.Member {
	return lag.Filter(f.Members, func(m *forecast.Member) bool { return m.ID != "" && slices.ContainsFunc(m.Partitions, isBehind) })
}

var slowerSinceRollout = rule{
	cause:       lagv1.Cause_CAUSE_SLOWER_SINCE_ROLLOUT,
	explainedBy: []*rule{&rebalanceLoop, &rebalancing, &unsubscribedTopic, &quotaLimit},
	check: func(g group) outcome {
		losing, facts := g.where(isLosing), g.facts.Rollout
		switch {
		case len(losing) == 0 || !SuspectsRollout(g.Forecast):
			return g.noDeficit()
		case facts.Unknown != "":
			return notChecked(facts.Unknown)
		case !facts.Last.Known:
			return ruledOut()
		}
		r, s := facts.Last.Value, g.snapshot()
		working := func(members int) float64 { return float64(max(1, min(members, s.UsefulConsumers()))) }
		before := r.Before / working(r.MembersBefore.Or(len(s.Members)))
		now := lag.Median(lag.Map(saturated(g.Forecast), func(m *forecast.Member) float64 { return m.Consume.Value }))
		if max(now, r.Best/working(len(s.Members))) > slowerShare*before {
			return ruledOut()
		}
		ago := s.At.Sub(r.Time)
		f := finding{
			// A group that has had less to do until now may have slowed down at any time since.
			confirmed: r.MembersBefore.Known && r.Usual >= slowerShare*g.Consume().Value,
			summary: fmt.Sprintf("All members were replaced at %s UTC, %s ago. Each cleared %s before, and clears %s since: %s.",
				r.Time.UTC().Format("15:04"), span(ago), lag.PerSecond(before), lag.PerSecond(now), ratesInWords(losing)),
			advice: "Look at what that rollout changed: code, settings, CPU limits, or the hosts. Rolling it back should restore the rate.",
			lasted: lag.Some(ago), explains: g.where(isBehind),
			evidence: evidence(number("member_rate_before", before, perSecond), number("member_rate_since", now, perSecond), number("members", len(s.Members), "")),
			scaling:  g.scaleOut(),
		}
		if !r.MembersBefore.Known {
			f.advice += " The commit log does not show how many members there were, so check first that there are not fewer now."
		}
		return g.deficitFinding(losing, f)
	},
}
