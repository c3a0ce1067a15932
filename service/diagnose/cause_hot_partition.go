package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/forecast"
	"github.com/lagquery/lagquery/service/lag"
)

// hotFactor is how many times its peers' median traffic makes a partition hot.
const hotFactor = 2

// A key with less than this share of a sample does not explain a skew.
const notableShare = 0.05

// deeperThanADeficit are the causes that make a group fall behind though it has the capacity.
var deeperThanADeficit = []*rule{&rebalanceLoop, &rebalancing, &unsubscribedTopic, &quotaLimit, &slowerSinceRollout}

var hotPartition = rule{
	cause:       lagv1.Cause_CAUSE_HOT_PARTITION,
	explainedBy: deeperThanADeficit,
	check: func(g group) outcome {
		hot := g.hot()
		if len(hot) == 0 {
			return g.noDeficit()
		}
		p := slices.MaxFunc(hot, func(a, b *partition) int { return cmp.Compare(a.Produce.Value, b.Produce.Value) })
		peers := g.typical(produced)[p.Topic]
		f := finding{
			confirmed: true,
			summary:   fmt.Sprintf("Traffic is skewed onto %s: %s, while its peers receive %s", lag.List(hot), ratesInWords(hot), lag.PerSecond(peers)),
			advice: "Spread the traffic: check the producers' keys and partitioner, and split or salt a dominant key. " +
				"Until then, only faster handling of this partition helps.",
			evidence: evidence(number("peer_produce_rate", peers, perSecond)),
			scaling:  doesNotHelp("one consumer reads " + p.String() + ", and that alone is more than it clears"),
		}
		if keys := g.facts.Keys[p.TopicPartition]; keys.TopKey != "" && keys.TopShare >= notableShare {
			f.summary += fmt.Sprintf("; one key makes up %.0f%% of it", 100*keys.TopShare)
			f.evidence = append(f.evidence, number("top_key_share", keys.TopShare, "fraction"), text("top_key", keys.TopKey),
				number("sampled", keys.Records, "records"))
		}
		f.summary += "."
		if owner := g.member(p.Owner); p.Owner != "" {
			// What shares a consumer with a hot partition suffers with it.
			burdened := owners(hot)
			f.explains = g.where(func(other *partition) bool { return slices.Contains(burdened, other.Owner) })
			if shares := owner.SharesCapacity(); shares.Or(true) && owner.Consume.Or(0) > 1.05*p.Produce.Value {
				f.scaling = helps(fmt.Sprintf("More consumers help once %s has one to itself, which takes up to %d.", p, g.snapshot().UsefulConsumers()))
				if !shares.Known {
					f.scaling = scaling{advice: f.scaling.advice + " They do not if each partition has a thread of its own already."}
				}
			}
		}
		if !f.scaling.helps.Value && slices.ContainsFunc(g.Members, shortWithoutItsBusiest) {
			f.scaling = helps(fmt.Sprintf("More consumers help the other partitions, which fall behind too, but only one can read %s.", p))
		}
		return g.deficitFinding(hot, f)
	},
}

func shortWithoutItsBusiest(m *forecast.Member) bool {
	busiest := slices.Max(lag.Map(m.Partitions, func(p *partition) float64 { return p.Produce.Value }))
	return m.Standing == forecast.Growing && m.Consume.Known && m.Produce.Value-busiest > m.Consume.Value
}

// hot leaves out a topic on which many partitions are busy and the rest merely idle, and a share group, where any number can read one.
func (g group) hot() []*partition {
	traffic, backlog := g.typical(produced), g.typical(backlogOf)
	busy := func(p *partition) bool {
		peers, compared := traffic[p.Topic]
		// A sticky partitioner gives each partition all the traffic in turn, and leaves their backlogs alike.
		return compared && hasTraffic(p) && p.Produce.Value >= hotFactor*peers && p.Outdraws(peers) && backlogOf(p).Value >= hotFactor*backlog[p.Topic]
	}
	size, busyCount, coping := map[string]int{}, map[string]int{}, map[string]int{}
	carried := map[string]float64{}
	for _, p := range g.Partitions {
		if isCaughtUp(p) {
			carried[p.Topic] = max(carried[p.Topic], p.Received().Value)
		}
		if size[p.Topic]++; busy(p) {
			busyCount[p.Topic]++
		} else if hasTraffic(p) && isCaughtUp(p) {
			coping[p.Topic]++
		}
	}
	// The skew is not the cause if the owner falls far short of what others keep up with: a typical partition, or one as busy.
	slowAnyway := func(p *partition) bool {
		cleared, others := g.member(p.Owner).Consume, min(traffic[p.Topic], carried[p.Topic])
		if heavyShare*carried[p.Topic] > p.Produce.Value {
			others = carried[p.Topic]
		}
		return cleared.Known && heavyShare*cleared.Value < others
	}
	return g.where(func(p *partition) bool {
		count := busyCount[p.Topic]
		return isLosing(p) && busy(p) && p.Share == nil && !slowAnyway(p) && (count == 1 || 2*count < size[p.Topic] || count <= coping[p.Topic])
	})
}

func produced(p *partition) lag.Maybe[float64] { return p.Produce }

// backlogOf leaves out one that is going away.
func backlogOf(p *partition) lag.Maybe[float64] {
	if p.Standing <= forecast.Draining {
		return lag.Some(0.0)
	}
	return lag.Some(float64(p.Pending().Value))
}

// typical is the lower median of a figure on each topic that has partitions to compare.
func (g group) typical(figure func(*partition) lag.Maybe[float64]) map[string]float64 {
	figures := map[string][]float64{}
	for _, p := range g.Partitions {
		if own := figure(p); own.Known {
			figures[p.Topic] = append(figures[p.Topic], own.Value)
		}
	}
	typical := map[string]float64{}
	for topic, all := range figures {
		if slices.Sort(all); len(all) > 1 {
			typical[topic] = all[(len(all)-1)/2]
		}
	}
	return typical
}
