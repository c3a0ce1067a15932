package forecast

import (
	"math"
	"slices"
	"time"

	"github.com/lagquery/lagquery/service/lag"
)

// A hop is a topic that a Streams application writes and reads back. Its records come as fast as the application reads its
// input, in bursts, with the input's timestamps. So its traffic is taken to be the input's, times the records that each yields.

// feed is what a hop gets from its application's input.
type feed struct {
	// incoming is how many records the input's backlog will yield.
	incoming float64
	// unmapped means that there are other topics too. Kafka does not show which feeds which.
	unmapped bool
}

// feedHops replaces each hop's arrivals by those that will last, while another topic's backlog may be passing through it.
func feedHops(partitions []*Partition, reach lag.Reach) {
	byKind := lag.GroupBy(partitions, func(p *Partition) bool { return p.hop })
	input, hops := byKind[false], byKind[true]
	if len(input) == 0 || len(hops) == 0 || !arrivalsOn(input).Known {
		return
	}
	topicOf := func(p *Partition) string { return p.Topic }
	traffic, read := arrivalsOn(input).Value, progressOn(input, hops, reach)
	unmapped, lately := len(lag.GroupBy(partitions, topicOf)) > 2, rhythmHistory
	if unmapped { // a hop's own arrivals then say more, as soon as they can, and only a long stretch has the usual mix of topics
		lately, read.steps = slowestClock, read.steps[max(0, len(read.steps)-1):]
	}
	behind := lag.Filter(input, func(p *Partition) bool { return p.hadBacklog(lately) })
	for _, topic := range lag.GroupBy(hops, topicOf) {
		if drains(topic) {
			behind = append(behind, lag.Filter(topic, func(p *Partition) bool { return p.hadBacklog(lately) })...)
		}
	}
	for topic, own := range lag.GroupBy(hops, topicOf) {
		others, even := lag.Filter(behind, func(p *Partition) bool { return p.Topic != topic }), 1/float64(len(own))
		if len(others) == 0 {
			continue
		}
		otherHop := slices.ContainsFunc(others, func(p *Partition) bool { return p.hop })
		for _, p := range own {
			yield, doubt := read.yieldTo(p, even)
			if otherHop && yield > even { // it may be getting that one's backlog
				yield, doubt = even, 0
			}
			in := traffic.times(yield)
			if in.doubt, in.resumes = math.Hypot(in.doubt, doubt*traffic.perSecond), yield*in.resumes; unmapped { // all the input's traffic may reach it
				in.doubt = max(in.doubt, min(p.Produce.Value, even*traffic.perSecond)-in.perSecond)
			}
			p.past.in = arrivals{rate: lag.Some(in), pause: input[0].past.in.pause, shared: true}
			p.Produce, p.feed = lag.Some(in.perSecond), lag.Some(feed{yield * read.pending, unmapped})
		}
	}
}

// drains reports whether a topic is read plainly faster than it is written.
func drains(topic []*Partition) bool {
	in, out := arrivalsOn(topic), presentRate(commitPoints(topic, 0, offsets))
	return in.Known && out.Known && lead(out.Value, in.Value) > sureSurplus
}

// hadBacklog counts one that was worked off lately, as it is still in the rates.
func (p *Partition) hadBacklog(lately time.Duration) bool {
	long := streamsClock + nearEnd
	return p.Waited > long || slices.ContainsFunc(lag.Later(p.past.track.Commits, p.past.now.Add(-lately)), func(c lag.Commit) bool {
		_, arrived := p.past.arrival(c.From)
		return c.Time().Sub(arrived) > long || p.past.distance(c, 0) > usualClock
	})
}

func incomingOn(partitions []*Partition) float64 {
	return lag.Sum(partitions, func(p *Partition) lag.Maybe[float64] { return lag.Some(p.feed.Value.incoming) }).Value
}

func isFed(p *Partition) bool { return p.feed.Known }

func isUnmapped(p *Partition) bool { return p.feed.Value.unmapped }

// allowingForStages widens the range for one that has not been seen at work, and may take any time or none.
// If that is the first, it was quick enough to leave the backlog that is being worked on.
func (r race) allowingForStages(e Estimate) Estimate {
	untried := r.pool.untried()
	if r.pool.fed() && len(untried) > 0 {
		backlog, in := r.pool.backlog(), r.in
		for _, p := range untried {
			backlog, in.perSecond = backlog-p.owed(), in.perSecond-p.Produce.Value
		}
		best := estimateOf(backlog, in, r.out)
		if e.Low, e.High.Known = min(e.Low, best.Low), false; !slices.ContainsFunc(untried, isFed) {
			e.ETA = best.ETA
		}
	}
	e.High.Known = e.High.Known && !slices.ContainsFunc(r.pool.partitions, isUnmapped)
	return e
}
