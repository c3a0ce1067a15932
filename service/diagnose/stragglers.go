package diagnose

import (
	"maps"
	"slices"

	"github.com/lagquery/lagquery/service/forecast"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	// heavyShare is how many times the typical member's traffic makes a member's share larger.
	heavyShare = 1.3
	// notablePart is how much of a member's traffic a topic must bring, for its share of that alone to count. One for retries brings less.
	notablePart = 0.25
)

// stragglers are the members that fall behind while at least as many others cope.
type stragglers struct {
	members []*forecast.Member
	// typicalLoad is the median arrival rate of those that cope.
	typicalLoad float64
	coping      []*forecast.Member
}

func (g group) stragglers() stragglers {
	// A member that is nearly as far behind does not cope, though its deficit may be too small to show.
	losingOwners, furthest := owners(g.where(isLosing)), forecast.Farthest(g.where(isLosing))
	topics := lag.GroupBy(g.where(isLosing), topicOf)
	least := notablePart * lag.Sum(g.where(isLosing), produced).Value / float64(len(topics))
	maps.DeleteFunc(topics, func(_ string, own []*partition) bool { return lag.Sum(own, produced).Value < least })
	var s stragglers
	var losing int
	for _, m := range g.Members {
		// How it does on another topic, as one for retries, says nothing of its capacity.
		own := lag.Filter(m.Partitions, func(p *partition) bool {
			return len(topics[p.Topic]) > 0 || p.Standing != forecast.Steady && !isUnjudged(p)
		})
		copes := lag.Sum(own, produced).Value >= notablePart*m.Produce.Value && !slices.ContainsFunc(own, func(p *partition) bool { return p.Standing > forecast.Draining })
		// One that a sticky partitioner has spared shows nothing by coping.
		copes = copes && heavyShare*lag.Sum(own, (*partition).Received).Value >= lag.Sum(own, produced).Value
		// Nor does a Streams thread that runs only other sub-topologies.
		copes = copes && (!g.snapshot().SeveralSubtopologies() || slices.ContainsFunc(own, func(p *partition) bool { return len(topics[p.Topic]) > 0 }))
		switch {
		case m.ID == "", g.snapshot().Shares():
		case m.Standing == forecast.Growing:
			if losing++; slices.Contains(losingOwners, m.ID) {
				s.members = append(s.members, m)
			}
		case m.Produce.Or(0) > 0 && copes && (slices.ContainsFunc(own, isDraining) || forecast.Farthest(own) < furthest/4):
			s.coping = append(s.coping, m)
		}
	}
	if len(s.coping) == 0 || losing > len(s.coping) {
		return stragglers{}
	}
	s.typicalLoad = lag.Median(lag.Map(s.coping, func(m *forecast.Member) float64 { return m.Produce.Value }))
	return s
}

// share is a member's traffic on one topic, or on all if that is empty, beside the typical of those that cope.
type share struct {
	topic        string
	partitions   int
	own, typical float64
}

// largerShare is known for a much larger share, and for a slightly larger one if the member would cope with the typical.
// Totals can hide one, as a record of one topic may take far longer than one of another.
func (s stragglers) largerShare(m *forecast.Member) lag.Maybe[share] {
	if s.clearsLess(m) {
		return lag.Maybe[share]{}
	}
	if ratio := m.Produce.Value / s.typicalLoad; ratio >= heavyShare || ratio >= 1.1 && m.Consume.Or(0) > s.typicalLoad {
		return lag.Some(share{"", len(m.Partitions), m.Produce.Value, s.typicalLoad})
	}
	topics := topicsOf(m)
	for _, topic := range topics {
		own := onTopic(m, topic)
		load, typical := lag.Sum(own, produced).Value, s.typicalOn(topic)
		mayExplain := typical > 0 && m.Produce.Value >= notablePart*s.typicalLoad || typical == 0 && len(topics) == 1
		if mayExplain && load >= heavyShare*typical && load >= notablePart*m.Produce.Value {
			return lag.Some(share{topic, len(own), load, typical})
		}
	}
	return lag.Maybe[share]{}
}

// clearsLess shows a member to be slow whatever it gets: no topic's records can be what takes its time, as another does more of each.
func (s stragglers) clearsLess(m *forecast.Member) bool {
	cleared := m.Consume.Or(s.typicalLoad)
	if s.ownsMore(m) {
		cleared *= heavyShare
	}
	return cleared < s.typicalLoad && slices.ContainsFunc(s.coping, func(other *forecast.Member) bool {
		return !slices.ContainsFunc(topicsOf(m), func(topic string) bool {
			return lag.Sum(onTopic(m, topic), consumed).Value > lag.Sum(onTopic(other, topic), produced).Value
		})
	})
}

func consumed(p *partition) lag.Maybe[float64] { return p.Consume }

func (s stragglers) typicalOn(topic string) float64 {
	readers := lag.Filter(s.coping, func(m *forecast.Member) bool { return len(onTopic(m, topic)) > 0 })
	if len(readers) == 0 {
		return 0
	}
	return lag.Median(lag.Map(readers, func(m *forecast.Member) float64 { return lag.Sum(onTopic(m, topic), produced).Value }))
}

func topicsOf(m *forecast.Member) []string { return slices.Compact(lag.Map(m.Partitions, topicOf)) }

func onTopic(m *forecast.Member, topic string) []*partition {
	return lag.Filter(m.Partitions, func(p *partition) bool { return p.Topic == topic })
}

func (s stragglers) ownsMore(m *forecast.Member) bool {
	return slices.ContainsFunc(s.coping, func(other *forecast.Member) bool { return len(other.Partitions) < len(m.Partitions) })
}

// losing returns the partitions that fall behind on the stragglers whose share is heavy, or is not.
func (s stragglers) losing(heavy bool) []*partition {
	var partitions []*partition
	for _, m := range s.members {
		if s.largerShare(m).Known == heavy {
			partitions = append(partitions, lag.Filter(m.Partitions, isLosing)...)
		}
	}
	return partitions
}
