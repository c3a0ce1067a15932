package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/forecast"
	"github.com/lagquery/lagquery/service/lag"
)

// A throttled consumer fetches in bursts, so what it commits is only near its quota. A quota on a named
// user must fit better, since among many users' some one fits by chance.
const quotaTolerance, suspectTolerance = 0.25, 0.15

// A broker cuts a fetch down to what the quota allows in its window, and throws away one that follows too soon.
// A consumer with a backlog then gets a window's worth in about every two: half of its quota.
const quotaWindow, leastInBursts = 10 * time.Second, 0.35

// With small fetches fewer are thrown away, and a throttled consumer gets 60 to 75% evenly.
const nearQuota = 0.6

// allowance is one quota on one broker, with those of the group's partitions that draw on it.
type allowance struct {
	lag.Quota
	broker int32
	// client is the id that has this allowance to itself, if the quota goes by id.
	client     string
	partitions []*partition
	// sure is false where it depends on who the clients are logged in as, which a group's description does not say.
	sure bool
	// whole is set if every member draws on it, as a new one then would, and own if it is one member's among several.
	whole, own bool
	// bytes is what is consumed of it in a second, pause the longest time between two commits, and interval a partition's usual one.
	bytes           lag.Maybe[float64]
	pause, interval time.Duration
}

func (a allowance) used() float64 { return a.bytes.Value / a.BytesPerSecond }

func (a allowance) tolerance() float64 {
	if a.sure {
		return quotaTolerance
	}
	return suspectTolerance
}

func (a allowance) reached() bool {
	return (a.full() || a.nearlyFull() || a.inBursts()) && !a.exceeded()
}

func (a allowance) full() bool { return a.used() >= 1-a.tolerance() }

func (a allowance) nearlyFull() bool { return a.sure && a.used() >= nearQuota }

// inBursts needs pauses of one window or two, or it would hold for any slow consumer that commits seldom.
// Where the pauses may be a commit timer's, each burst must also be a window's worth, and no more if the quota may not be theirs.
func (a allowance) inBursts() bool {
	windows := a.pause.Seconds() / quotaWindow.Seconds()
	bursts := a.pause.Seconds() > (1+quotaTolerance)*a.interval.Seconds() || a.used()*a.interval.Seconds() >= (1-quotaTolerance)*quotaWindow.Seconds()
	return a.used() >= leastInBursts && windows >= 1-quotaTolerance && windows <= 2*(1+quotaTolerance) &&
		(a.sure && bursts || math.Abs(a.used()*windows-1) <= quotaTolerance)
}

// mayBeReached holds too where commits are too far apart to show bursts.
func (a allowance) mayBeReached() bool {
	hidden := a.used() >= leastInBursts && a.interval.Seconds() >= (1-quotaTolerance)*quotaWindow.Seconds()
	return a.sure && (a.reached() || hidden && !a.exceeded())
}

// exceeded shows that the quota is not the one that these clients are under.
func (a allowance) exceeded() bool { return a.used() > 1/(1-a.tolerance()) }

func (a allowance) String() string {
	var whose []string
	for _, part := range []struct {
		noun string
		lag.QuotaMatch
	}{{"user", a.User}, {"client id", a.Client}} {
		if part.Default {
			whose = append(whose, "each "+part.noun)
		} else if part.Set {
			whose = append(whose, part.noun+" "+lag.Name(part.Name))
		}
	}
	return fmt.Sprintf("the consumer_byte_rate of %s bytes/s for %s", lag.Count(int64(a.BytesPerSecond)), lag.List(whose))
}

// precedence is Kafka's: the user counts first, and a name beats a default.
func precedence(q lag.Quota) int {
	rank := func(m lag.QuotaMatch) int {
		switch {
		case !m.Set:
			return 0
		case m.Default:
			return 1
		default:
			return 2
		}
	}
	return 3*rank(q.User) + rank(q.Client)
}

func namesUser(q lag.Quota) bool { return q.User.Set && !q.User.Default }

// quotasFor returns the quota that a client is under unless its user has one, and those of all named users.
func quotasFor(client string, all []lag.Quota) []lag.Quota {
	fitting := lag.Filter(all, func(q lag.Quota) bool { return !q.Client.Set || q.Client.Default || q.Client.Name == client })
	possible := lag.Filter(fitting, namesUser)
	if general := slices.DeleteFunc(fitting, namesUser); len(general) > 0 {
		possible = append(possible, slices.MaxFunc(general, func(a, b lag.Quota) int { return precedence(a) - precedence(b) }))
	}
	return possible
}

// allowances lists all that the group may be drawing on. Without members, it is taken for one client of unknown id.
func (g group) allowances() (all []allowance) {
	type key struct {
		lag.Quota
		client string
	}
	members := g.snapshot().Members
	drawing, keys, sure := map[key][]lag.Member{}, []key{}, len(members) > 0
	for _, m := range members {
		for _, q := range quotasFor(m.ClientID, g.facts.Quotas.Quotas) {
			sure = sure && !namesUser(q) // which would override the others
			k := key{Quota: q}
			if q.Client.Set {
				k.client = m.ClientID
			}
			if drawing[k] = append(drawing[k], m); len(drawing[k]) == 1 {
				keys = append(keys, k)
			}
		}
	}
	if len(members) == 0 && !g.Abandoned {
		for _, q := range quotasFor("", g.facts.Quotas.Quotas) {
			keys = append(keys, key{Quota: q})
		}
	}
	sizes := g.offsetBytes()
	for _, k := range keys {
		read := lag.Filter(g.Partitions, func(p *partition) bool {
			return p.Resume().Known && (len(members) == 0 || slices.ContainsFunc(drawing[k], func(m lag.Member) bool { return m.Reads(p.TopicPartition) }))
		})
		byBroker := lag.GroupBy(read, (*partition).LeaderID)
		for _, broker := range slices.Sorted(maps.Keys(byBroker)) {
			if led := byBroker[broker]; slices.ContainsFunc(led, isBehind) {
				bytes, pause := forecast.Throughput(led, func(p *partition) float64 { return sizes[p.Topic] })
				a := allowance{k.Quota, broker, k.client, led, sure, len(drawing[k]) == len(members), len(drawing[k]) == 1 && len(members) > 1, bytes, pause, lag.Seconds(g.IntervalOn(led).Value)}
				unsized := slices.ContainsFunc(led, func(p *partition) bool { return hasWork(p) && sizes[p.Topic] == 0 })
				a.bytes.Known = bytes.Known && bytes.Value > 0 && (!unsized || a.reached())
				all = append(all, a)
			}
		}
	}
	return all
}

// worthSizing has the partitions that are behind, and after them the others that draw on the same quotas.
func (g group) worthSizing() []*partition {
	behind := g.where(isBehind)
	if len(behind) == 0 {
		return nil
	}
	return append(behind, g.where(func(p *partition) bool { return !isBehind(p) && p.Resume().Known && hasTraffic(p) })...)
}

func (g group) offsetBytes() map[string]float64 {
	return lag.OffsetBytesByTopic(g.facts.Quotas.OffsetBytes)
}

// Ceiling is the rate at which the group would use up its tightest quota.
func Ceiling(f *forecast.Forecast, facts lag.Facts) forecast.Ceiling {
	if facts.Quotas.Denied {
		return forecast.Ceiling{Words: "It allows for no quota, as " + quotasDenied + "."}
	}
	if !facts.Quotas.Known && slices.ContainsFunc(f.Partitions, isBehind) {
		return forecast.Ceiling{Words: "It allows for no quota, as " + quotasUnread + "."}
	}
	binding := lag.Filter(group{f, facts, f.Partitions}.allowances(), func(a allowance) bool {
		return a.whole && !a.exceeded() && (a.sure || a.reached())
	})
	if len(binding) == 0 {
		return forecast.Ceiling{}
	}
	a := slices.MaxFunc(binding, func(a, b allowance) int { return cmp.Compare(a.used(), b.used()) })
	consume := f.Consume()
	if !a.bytes.Known || !consume.Known {
		return forecast.Ceiling{Words: fmt.Sprintf("It does not allow for %s, whose use could not be measured.", a)}
	}
	if !a.reached() {
		consume.Value /= a.used()
	}
	return forecast.Ceiling{PerSecond: consume, Words: fmt.Sprintf("The group can clear about %s at most under %s.", lag.PerSecond(consume.Value), a)}
}
