package diagnose

import (
	"fmt"
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/forecast"
	"github.com/lagquery/lagquery/service/lag"
)

// scaling answers "would more consumers help?". Its zero value has no opinion.
type scaling struct {
	helps  lag.Maybe[bool]
	advice string
}

func helps(advice string) scaling { return scaling{lag.Some(true), advice} }

func doesNotHelp(why string) scaling {
	return scaling{lag.Some(false), "More consumers do not help: " + why + "."}
}

// scaleOut is the answer where capacity is what is short.
func (g group) scaleOut() scaling {
	members, useful := len(g.snapshot().Members), g.snapshot().UsefulConsumers()
	work := lag.Plural(len(g.Partitions), "partition")
	if g.snapshot().Streams() {
		work = lag.Plural(useful, "task")
	}
	switch fewer := g.AsFastWith(); {
	case g.snapshot().Shares():
		return helps(fmt.Sprintf("More consumers help (there are %d), even beyond one for each partition, unless they all wait on the same downstream system.", members))
	case useful == 1 && members == 0:
		return doesNotHelp("only one can have a partition, so make it faster or add partitions")
	case members == 0:
		return scaling{advice: fmt.Sprintf("The group's consumers cannot be counted. More help only up to %d, the number of partitions to share.", useful)}
	case members >= useful && g.limitedByRange():
		return doesNotHelp(fmt.Sprintf("the range assignor gives work to only %d; unless it joins topics by partition, switch to cooperative-sticky or uniform, which can use %d",
			useful, len(g.Partitions)))
	case members >= useful:
		return doesNotHelp(fmt.Sprintf("it already has %s for %s, so make each faster or add partitions",
			lag.Plural(members, "member"), work))
	case g.stable() && !slices.ContainsFunc(g.Members, g.couldShed):
		return doesNotHelp("each member that lags has work on only one partition, so make it faster or spread the traffic")
	case g.stable() && g.Standing == forecast.Draining && g.onePartitionDecides():
		return doesNotHelp(fmt.Sprintf("%s already gets nearly all of its consumer's time, and only one can read it", g.Bottleneck()))
	case fewer.Known:
		return doesNotHelp(fmt.Sprintf("its %d members clear no more than %d did, so look for a limit that they share, such as a database", members, fewer.Value))
	case g.HasWorkers():
		return scaling{advice: fmt.Sprintf("More consumers may help, up to %d (there are %d). %s", useful, members, forecast.WorkersInWords)}
	case g.ConsumerRate().Known && g.ConsumerRate().Value*float64(useful) < (1-plainDeficit)*g.Produce().Value:
		return helps(fmt.Sprintf("More consumers help, up to %d (there are %d), but at this speed even those would clear only %s of the %s that arrive.",
			useful, members, lag.PerSecond(g.ConsumerRate().Value*float64(useful)), lag.PerSecond(g.Produce().Value)))
	default:
		return helps(fmt.Sprintf("More consumers help, up to %d (there are %d), unless they all wait on the same downstream system.", useful, members))
	}
}

// limitedByRange holds where another assignor could give work to more members.
func (g group) limitedByRange() bool {
	return g.snapshot().Assignor == "range" && g.snapshot().UsefulConsumers() < len(g.Partitions)
}

// couldShed reports whether a member lags, and has work that another could take over.
func (g group) couldShed(m *forecast.Member) bool {
	tasks := lag.GroupBy(lag.Filter(m.Partitions, hasWork), func(p *partition) lag.Task { return g.snapshot().TaskOf(p.TopicPartition) })
	return slices.ContainsFunc(m.Partitions, isBehind) && len(tasks) > 1
}

// onePartitionDecides holds where the slowest to drain would be done hardly sooner with its owner to itself.
func (g group) onePartitionDecides() bool {
	const littleGain = 0.15
	p := g.Bottleneck()
	siblings := lag.Filter(g.Partitions, func(other *partition) bool { return other.Owner == p.Owner && other != p })
	traffic := lag.Sum(siblings, func(other *partition) lag.Maybe[float64] { return other.Produce })
	return !g.Options.Narrowed && !g.snapshot().Streams() && traffic.Known && float64(pending(siblings)) < littleGain*float64(p.Pending().Value) &&
		traffic.Value < littleGain*(p.Consume.Value-p.Produce.Value)
}

// scalingOf takes the word of the first finding that has one. Commits left on a topic that nobody
// reads speak last, as the question is about the topics that are read.
func (g group) scalingOf(findings []*finding) scaling {
	opinions := lag.Filter(findings, func(f *finding) bool { return f.scaling.advice != "" })
	if len(opinions) > 1 && opinions[0].cause == lagv1.Cause_CAUSE_UNSUBSCRIBED_TOPIC {
		opinions = opinions[1:]
	}
	if len(opinions) > 0 {
		return opinions[0].scaling
	}
	switch g.Standing {
	case forecast.AtEnd, forecast.BetweenRuns:
		return doesNotHelp("the group keeps up")
	case forecast.Draining:
		return g.scaleOut()
	default:
		return scaling{advice: "Too little is known to say whether more consumers would help."}
	}
}
