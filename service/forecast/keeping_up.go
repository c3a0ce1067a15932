package forecast

import (
	"math"
	"slices"

	"github.com/lagquery/lagquery/service/lag"
)

const (
	// nearEndSeconds of traffic is how far from the end of the log a consumer that keeps up may commit.
	nearEndSeconds = 10.0
	// strayOffsets may always be left, such as a marker and a record in flight.
	strayOffsets = 2
	// smallBurst records may arrive at once on a quiet partition without making a backlog.
	smallBurst = 50
	// sampling is how many seconds of traffic may pass between a commit and the reading of its log.
	sampling = 0.25
	// unknownInterval is the longest commit interval, in seconds, to expect of a group whose own is unknown.
	unknownInterval = 60.0
)

func (p *Partition) landedWithin(seconds float64, c lag.Commit) bool {
	return p.lagAt(c) <= p.arrival.PerSecond*seconds+strayOffsets
}

// drained means that the consumer had run out of records, so its speed until then shows only their arrival.
func (p *Partition) drained(c lag.Commit) bool {
	// Before traffic took its present pace, the end between two look-ups is anyone's guess.
	if t := c.Time(); t < min(0, p.arrival.From) && t > p.track.Ends[0].By && p.track.Ends.AtLeast(t) <= c.Offset+strayOffsets {
		return true
	}
	return p.landedWithin(sampling+(c.By-c.After)/2, c)
}

// overdue means that a commit should have come by now, or may have if it is unknown when the
// waiting records arrived.
func (p *Partition) overdue(now float64) bool {
	since := p.frozenSince
	if !p.WaitKnown && p.Committing() {
		since = p.lastCommit().By
	}
	return p.readable() > 0 && now-since > max(2, 1.5*p.longestGap.Or(unknownInterval))
}

// nearEnd is the first half of keeping up: commits land near the end of the log.
func (p *Partition) nearEnd(now float64, peersCommit bool) bool {
	waiting := float64(p.readable())
	if p.Expired().Or(0) > 0 || p.overdue(now) {
		return false
	}
	if waiting == 0 {
		return true
	}
	if !p.Committing() {
		fresh := p.WaitKnown && p.Waited <= max(nearEndSeconds, 1.5*p.longestGap.Or(0))
		return peersCommit && fresh && waiting <= p.arrival.PerSecond*(p.Waited+1+p.lump)+smallBurst
	}
	last := p.lastCommit()
	reach := nearEndSeconds + p.lump
	if len(p.track.Commits) == 1 {
		reach = 2 + p.lump // one commit cannot show whether lag grows, unless there is next to none
	}
	return p.landedWithin(reach, last) && p.clearsWithin(reach, last) && waiting <= p.arrival.PerSecond*(now-last.Time()+nearEndSeconds+p.lump)+smallBurst
}

// clearsWithin checks a commit's lag against the commits' own speed, as a bulk load can inflate the arrival rate.
func (p *Partition) clearsWithin(seconds float64, c lag.Commit) bool {
	first := p.recent()[0].Time()
	return c.Time() <= first || p.lagAt(c) <= p.advanceAfter(first)/(c.Time()-first)*seconds+smallBurst
}

// judgeNearEnd judges partitions whose commits land near the end: they keep up unless lag grows.
func (j judge) judgeNearEnd(m *Member, partitions []*Partition) {
	growing, rising := growth(partitions)
	// A consumer that never runs out of records shows its capacity, which is a second way to see growth.
	if !growing && slices.ContainsFunc(partitions, (*Partition).saturated) {
		growing, rising = j.paceOf(partitions).deficit(rising)
	}
	if !growing {
		for _, p := range partitions {
			p.keepUp()
			p.settled = !rising && j.keepingUpSettled(p)
		}
		return
	}
	for _, p := range partitions {
		alone, _ := growth([]*Partition{p})
		p.Behind = alone || p.saturated()
	}
	if !slices.ContainsFunc(partitions, isBehind) {
		for _, p := range partitions {
			p.Behind = p.readable() > 0
		}
	}
	p := j.paceOf(partitions)
	p.settled = p.settled && p.outcome == never
	p.outcome = never
	m.add(p)
}

// saturated means that the last commit left records that had been readable for a while.
func (p *Partition) saturated() bool {
	if !p.Committing() || p.readable() == 0 || p.drained(p.lastCommit()) || p.lagAt(p.lastCommit()) <= smallBurst/2 {
		return false
	}
	// Any consumer has a lump to work off, but not one on top of another.
	return p.lump < 1 || slices.ContainsFunc(p.commitsAfter(p.lastCommit().Time()-p.lump), func(c lag.Commit) bool {
		return !p.landedWithin(p.lump+sampling, c)
	})
}

// deficit reports whether less is surely consumed than arrives, and whether that is still open.
func (p pace) deficit(alreadyOpen bool) (sure, open bool) {
	in, out := p.produce.Value, p.consume.Value
	if !p.produce.Known || !p.consume.Known || out.Steps < 2 {
		return false, true
	}
	shortfall := in.PerSecond - out.PerSecond
	doubt := out.Resolution + in.Resolution + math.Hypot(out.Noise, in.Noise)
	return shortfall > doubt+drift*in.PerSecond, alreadyOpen || shortfall > drift*in.PerSecond || doubt > in.PerSecond/5
}

func (j judge) keepingUpSettled(p *Partition) bool {
	const idleEnough, busyEnough = 1.0, 3.0
	switch {
	case !j.reachesEnd && p.mayRestOneShort(j.now):
		return false // only more commits can show whether they rest one short
	case p.Held:
		return j.stallAfter-p.Waited > j.willWatch && j.now >= idleEnough
	case p.readable() == 0 && p.arrival.PerSecond == 0:
		return p.Produce.Known && j.now >= idleEnough && (len(p.track.Ends) == 1 || p.arrival.span() >= busyEnough)
	default:
		seenEnough := j.now >= busyEnough || p.Committing() && j.now-p.track.Commits[0].Time() >= longEnough
		return seenEnough && p.longestGap.Known && j.now-p.frozenSince <= 1.2*p.longestGap.Value+0.3
	}
}

// trend compares lag at early commits with lag at late ones. It sets the highest early lag against
// the lowest late one, so that noise counts against growth.
type trend struct {
	// sure is that difference, and latest the same for the last commit alone.
	sure, latest float64
	// blur is how much of it may be an artefact of timing and of bursty arrivals.
	blur float64
	// lag is that at the last commit, and perSecond the arrival rate.
	lag, perSecond float64
}

func (p *Partition) trend(seconds float64) trend {
	all := p.track.Commits
	if len(all) < 2 {
		return trend{}
	}
	last := p.lastCommit()
	commits := all[len(all)-max(2, len(p.commitsAfter(last.Time()-seconds))):]
	first := commits[0]
	quarter := (last.Time() - first.Time()) / 4
	t := trend{lag: p.lagAt(last), perSecond: p.arrival.PerSecond}
	early, late := p.lagAt(first), t.lag
	for _, c := range commits {
		if c.Time() <= first.Time()+quarter {
			early = max(early, p.lagAt(c))
		} else if c.Time() >= last.Time()-quarter {
			late = min(late, p.lagAt(c))
		}
	}
	t.sure, t.latest = late-early, t.lag-early
	slop := (first.By - first.After + last.By - last.After) / 2
	unseen := max(0, p.track.Ends[0].By-first.Time())
	t.blur = t.perSecond*(0.1+slop+p.lump) + (p.arrival.Noise+p.arrival.Resolution)*unseen + strayOffsets
	if len(commits) <= 3 {
		t.blur += t.perSecond * max(0.3, 0.06*(last.Time()-first.Time()))
	}
	// One late commit is a hiccup.
	if p.drained(all[len(all)-2]) {
		t.sure = 0
	}
	return t
}

// growth is the second half of keeping up. Lag is growing when that is beyond doubt, and rising
// when watching for longer might show it.
func growth(partitions []*Partition) (growing, rising bool) {
	for _, seconds := range []float64{12, 40} {
		var sum trend
		for _, p := range partitions {
			if p.readable() == 0 {
				continue
			}
			t := p.trend(seconds)
			sum = trend{sum.sure + t.sure, sum.latest + t.latest, sum.blur + t.blur, sum.lag + t.lag, sum.perSecond + t.perSecond}
		}
		// A consumer short of capacity is never within a second of the end for long.
		growing = growing || sum.sure > sum.blur && sum.lag > sum.perSecond+smallBurst/5 && sum.perSecond > 0
		rising = rising || sum.latest > sum.blur || sum.sure > strayOffsets && sum.lag > sum.blur
	}
	return growing, rising
}
