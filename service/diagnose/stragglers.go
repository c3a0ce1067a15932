package diagnose

import (
	"slices"

	"github.com/lagquery/lagquery/service/forecast"
	"github.com/lagquery/lagquery/service/lag"
)

// heavyShare is how many times the typical member's traffic makes a member's share larger.
const heavyShare = 1.3

// stragglers are the members that fall behind while at least as many others cope.
type stragglers struct {
	members []*forecast.Member
	// typicalLoad is the median arrival rate of those that cope.
	typicalLoad float64
}

func (g group) stragglers() stragglers {
	// A member that is nearly as far behind does not cope, though its deficit may be too small to show.
	losingOwners, furthest := owners(g.where(isLosing)), forecast.Farthest(g.where(isLosing))
	topics := lag.GroupBy(g.where(isLosing), func(p *partition) string { return p.Topic })
	var s stragglers
	var losing int
	var loads []float64
	for _, m := range g.Members {
		// How it does on another topic, as one for retries, says nothing of its capacity.
		own := lag.Filter(m.Partitions, func(p *partition) bool { return len(topics[p.Topic]) > 0 || p.Standing != forecast.Steady })
		copes := !slices.ContainsFunc(own, func(p *partition) bool { return p.Standing > forecast.Draining })
		// One that a sticky partitioner has spared shows nothing by coping.
		copes = copes && heavyShare*lag.Sum(own, (*partition).Received).Value >= lag.Sum(own, produced).Value
		switch {
		case m.ID == "", g.snapshot().Shares():
		case m.Standing == forecast.Growing:
			if losing++; slices.Contains(losingOwners, m.ID) {
				s.members = append(s.members, m)
			}
		case m.Produce.Or(0) > 0 && copes && (slices.ContainsFunc(own, isDraining) || forecast.Farthest(own) < furthest/4):
			loads = append(loads, m.Produce.Value)
		}
	}
	if len(loads) == 0 || losing > len(loads) {
		return stragglers{}
	}
	s.typicalLoad = lag.Median(loads)
	return s
}

// overloaded holds for a much larger share, and for a slightly larger one if the member would cope with the typical.
func (s stragglers) overloaded(m *forecast.Member) bool {
	share := m.Produce.Value / s.typicalLoad
	return share >= heavyShare || share >= 1.1 && m.Consume.Or(0) > s.typicalLoad
}

// losing returns the partitions that fall behind on the stragglers whose share is heavy, or is not.
func (s stragglers) losing(heavy bool) []*partition {
	var partitions []*partition
	for _, m := range s.members {
		if s.overloaded(m) == heavy {
			partitions = append(partitions, lag.Filter(m.Partitions, isLosing)...)
		}
	}
	return partitions
}
