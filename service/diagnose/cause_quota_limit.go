package diagnose

import (
	"fmt"
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

const (
	quotasDenied = "the service's Kafka principal lacks DescribeConfigs on the cluster"
	quotasUnread = "the cluster's quotas could not be read"
)

// A broker delays a throttled client's every fetch, so its partitions can look slow, or stuck.
var quotaLimit = rule{
	cause:       lagv1.Cause_CAUSE_QUOTA_LIMIT,
	explainedBy: []*rule{&noMembers, &rebalanceLoop, &rebalancing, &openTransaction, &unsubscribedTopic, &unassignedPartition, &restoringState},
	check: func(g group) outcome {
		switch quotas := g.facts.Quotas; {
		case len(g.where(isBehind)) == 0:
			return ruledOut()
		case quotas.Denied:
			return notChecked(quotasDenied + ", so it cannot read the quotas")
		case !quotas.Known:
			return notChecked(quotasUnread)
		}
		all := g.allowances()
		reached := lag.Filter(all, allowance.reached)
		if sure := lag.Filter(reached, func(a allowance) bool { return a.sure }); len(sure) > 0 {
			reached = sure
		}
		held := g.where(func(p *partition) bool {
			return slices.ContainsFunc(reached, func(a allowance) bool { return a.holdsBack(p) })
		})
		if len(held) > 0 {
			return g.quotaFinding(reached[0], held)
		}
		if i := slices.IndexFunc(all, func(a allowance) bool { return !a.bytes.Known }); i >= 0 {
			return g.quotaUnmeasured(all[i])
		}
		if i := slices.IndexFunc(all, allowance.mayBeReached); i >= 0 {
			return all[i].undecided(fmt.Sprintf("they use %.0f%% of it, and a throttled client may get no more", 100*all[i].used()))
		}
		return ruledOut()
	},
}

// holdsBack leaves out a partition that is frozen while others keep up under the same quota.
func (a allowance) holdsBack(p *partition) bool {
	keepsUp := func(p *partition) bool { return !isBehind(p) && hasTraffic(p) }
	return isBehind(p) && slices.Contains(a.partitions, p) && (!isStalled(p) || !slices.ContainsFunc(a.partitions, keepsUp))
}

func (g group) quotaUnmeasured(a allowance) outcome {
	why := "too few commits were seen to measure its use"
	if sizes := g.offsetBytes(); slices.ContainsFunc(a.partitions, func(p *partition) bool { return hasWork(p) && sizes[p.Topic] == 0 }) {
		why = "the records' size is unknown, which takes Read on the topic"
	}
	return a.undecided(why)
}

func (a allowance) undecided(why string) outcome {
	o := notChecked(fmt.Sprintf("%s can apply, and %s", a, why))
	if a.sure {
		o.lookFirst = fmt.Sprintf("These clients are under %s, so first look at their fetch-throttle-time-avg.", a)
	}
	return o
}

func (g group) quotaFinding(a allowance, held []*partition) outcome {
	f := finding{
		severity: warning, confirmed: a.sure && a.full() && g.Settled, partitions: held,
		summary: fmt.Sprintf("The consumers fetch about %s bytes/s from broker %d, and so sit at %s.", lag.Count(int64(a.bytes.Value)), a.broker, a),
		advice: "The broker delays their fetches, which their metric fetch-throttle-time-avg confirms. " +
			"Raise the quota's consumer_byte_rate, or have the producers compress.",
		command: g.showQuota(a.Quota),
		evidence: evidence(number("quota", a.BytesPerSecond, "bytes/s"), number("consume_bytes", int64(a.bytes.Value), "bytes/s"),
			number("leader_id", a.broker, ""), text("client_id", a.client), number("pending", pending(held), "records")),
		scaling: doesNotHelp("they would share the same quota"),
	}
	if !a.full() {
		var bursts string
		if a.inBursts() {
			bursts = " in bursts " + span(a.pause) + " apart,"
		}
		f.summary = fmt.Sprintf("The consumers fetch about %s bytes/s from broker %d,%s as they would if held to %s.", lag.Count(int64(a.bytes.Value)), a.broker, bursts, a)
		f.advice += " A fetch that overruns the quota is thrown away, so a smaller fetch.max.bytes can double the rate."
	}
	f.advice += " To see the quota:"
	if !slices.ContainsFunc(held, func(p *partition) bool { return !isDraining(p) }) {
		f.severity = info
	}
	switch {
	case !a.sure:
		f.summary += " Kafka does not show who they are logged in as, so it may be another's."
		f.scaling = scaling{advice: "If this quota is theirs, more consumers do not help: they would share it."}
	case !a.whole && a.Client.Default, a.own:
		f.scaling = g.scaleOut()
		f.scaling.advice += " Each needs a client id of its own, since the quota goes by id."
	case !a.full() && !a.inBursts(): // a slow handler would look the same
		f.scaling = scaling{advice: "If they are throttled, more consumers do not help: they would share the same quota. If they are only slow, more help until it is reached."}
	}
	return found(f)
}
