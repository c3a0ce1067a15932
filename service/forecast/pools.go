package forecast

import (
	"math"
	"regexp"
	"slices"

	"github.com/lagquery/lagquery/service/lag"
)

// pool is some partitions that share one capacity: a poll loop's, or one worker's.
type pool struct {
	partitions []*Partition
	in, out    lag.Maybe[rate]
	// costs weigh its offsets, in all but in.
	costs costs
	// pace is how many milliseconds of the traffic it gets through in a second: 1,000 if it holds its distance.
	pace lag.Maybe[rate]
	// meanSpeed is taken over the stretch that pace was measured on.
	meanSpeed rate
	// usualBacklog is set while its backlog is no older than others that it has cleared, and piling if that has kept growing.
	usualBacklog, piling bool
	// hiccup is set for a while after a pool that had long kept up has fallen back.
	hiccup bool
	// mayDelay is set unless its past rules out a deliberate delay.
	mayDelay bool
	// worker is set where it is plainly one of several threads, and no poll loop.
	worker bool
}

// poolsOf splits one owner's partitions by how they move. A loop's take turns, so each is uneven while
// their sum is even. Where each is even, they may be workers or a loop with small fetches: then
// the client id is a hint, and the other reading is returned too.
func poolsOf(m *Member, clientID string, s setting) (pools, alternative []pool) {
	backlogged := lag.Filter(m.Partitions, func(p *Partition) bool { return p.position.backlog })
	if len(backlogged) == 0 {
		return nil, nil
	}
	active := lag.Filter(m.Partitions, func(p *Partition) bool { return p.position.backlog || p.position.standing == AtEnd && !p.Held })
	loop := poolOf(active, s)
	worst := backlogged[0]
	for _, p := range backlogged {
		if !isQueued(p) && (isQueued(worst) || p.waiting() > worst.waiting()) {
			worst = p
		}
	}
	takesTurns := loop.out.Known && !evenOver(worst, loop.out.Value)
	// A first commit is of unknown size, so the rest of that poll may be only the tail of a fetch.
	justBegan := !loop.out.Known && slices.ContainsFunc(active, (*Partition).justBegan)
	if len(active) == 1 || worst.Share != nil || slices.ContainsFunc(active, isFed) || takesTurns || justBegan {
		return []pool{loop}, nil
	}
	alone := poolOf([]*Partition{worst}, s)
	workers := workersOf(backlogged, alone, s)
	sideBySide := slices.ContainsFunc(backlogged, func(p *Partition) bool { return p != worst && movedWith(p, worst, loop.out.Value.from) })
	// Where commits were too few to show turns, unequal speeds do: workers run the same handler.
	unequal := slices.ContainsFunc(workers, func(w pool) bool {
		return w.out.Value.span() < fewestSteps*w.out.Value.longestStep && math.Abs(1-w.out.Value.perSecond/workers[0].out.Value.perSecond) > mostDoubt
	})
	hint := usesWorkers(clientID)
	plainly := m.ID != "" && hint.Or(keptItsSpeed(alone, loop))
	for i := range workers {
		workers[i].worker = plainly
	}
	switch {
	case len(backlogged) == 1:
		return workers, nil
	case hint.Or(sideBySide && !unequal && !followTraffic(workers) || keptItsSpeed(alone, loop)), m.ID == "" && (sideBySide || !slices.ContainsFunc(backlogged, isQueued)):
		return workers, []pool{loop}
	case sideBySide:
		return []pool{loop}, workers
	default:
		return []pool{loop}, nil
	}
}

// keptItsSpeed reports whether a partition went no faster when its siblings stopped. In a loop it would have got their time.
func keptItsSpeed(alone, loop pool) bool {
	own, stopped := alone.out.Value, loop.out.Value.from
	before := lag.Filter(commitPoints(loop.partitions, own.from.Add(-sameMoment), offsets), func(p point) bool { return p.at <= stopped })
	return alone.out.Known && len(before) > fewestSteps && stopped.Sub(own.from) >= briefLook && own.unevenness() <= wander &&
		measure(before).perSecond > max(sharedSpeed*own.perSecond, (1+mostDoubt)*loop.out.Value.perSecond)
}

// followTraffic reports whether partitions of unlike traffic move at speeds like the traffic's. They do in a loop that
// takes records in the order of their arrival, as librdkafka does, where workers would go at like speeds.
func followTraffic(workers []pool) bool {
	traffic := lag.Map(workers, func(w pool) float64 { return w.in.Value.perSecond })
	shares := lag.Map(workers, func(w pool) float64 { return w.out.Value.perSecond / w.in.Value.perSecond })
	return slices.Max(traffic) > sharedSpeed*slices.Min(traffic) && slices.Max(shares) < (1+2*mostDoubt)*slices.Min(shares)
}

func (p pool) fed() bool { return slices.ContainsFunc(p.partitions, isFed) }

func isQueued(p *Partition) bool { return p.position.queued }

// loopID matches the ids of librdkafka, Kafka Streams, and the Java client alone or under Spring and Connect. A pod's name seldom ends so.
var loopID = regexp.MustCompile(`^rdkafka$|-StreamThread-|consumer-(.*-)?\d+$`)

// usesWorkers knows the default ids of some clients.
func usesWorkers(clientID string) lag.Maybe[bool] {
	return lag.Maybe[bool]{Value: clientID == "sarama", Known: clientID == "sarama" || loopID.MatchString(clientID)}
}

// workersOf takes a worker that waits for fetches, as sarama's do, to be at least as fast as the one that it waits for.
func workersOf(backlogged []*Partition, slowest pool, s setting) (workers []pool) {
	for _, p := range backlogged {
		own := poolOf([]*Partition{p}, s)
		if slowest.out.Value.perSecond > own.out.Value.perSecond && (p.position.queued || !evenOver(p, slowest.out.Value)) {
			own.out, own.pace = slowest.out, lag.Maybe[rate]{}
		}
		workers = append(workers, own)
	}
	return workers
}

// evenOver reports whether a partition advanced about as evenly as a rate that it may be part of, and all through it.
func evenOver(p *Partition, whole rate) bool {
	points := commitPoints([]*Partition{p}, whole.from.Add(-sameMoment), offsets)
	if len(points) < 2 {
		return false
	}
	own := measure(points)
	throughout := own.from.Sub(whole.from) <= own.longestStep && whole.to.Sub(own.to) <= own.longestStep
	return throughout && own.unevenness() <= unevenFactor*(whole.unevenness()+leastChange)
}

// movedWith reports whether most of other's commits since a time came together with one of p's.
func movedWith(p, other *Partition, since lag.Time) bool {
	commits := lag.Later(other.past.track.Commits, since)
	together := lag.Filter(commits, func(c lag.Commit) bool {
		own := lag.Later(p.past.track.Commits, c.Time().Add(-sameMoment))
		return len(own) > 0 && own[0].Time() < c.Time().Add(sameMoment)
	})
	return 2*len(together) > len(commits)
}

// poolOf measures capacity, which shows only while there is a backlog and the owner stays the same.
func poolOf(partitions []*Partition, s setting) pool {
	now := partitions[0].past.now
	measured, saturated := pool{partitions: partitions, in: arrivalsOn(partitions), usualBacklog: true}, now
	var traffic, delayed float64
	for _, p := range lag.Filter(partitions, func(p *Partition) bool { return p.position.backlog }) {
		drained, usual := p.rhythm.spells(p.past)
		saturated, traffic = min(saturated, drained.Add(sameMoment)), traffic+p.Produce.Value
		if !p.wasFarNearer(s.owned) {
			delayed += p.Produce.Value
		}
		measured.usualBacklog = measured.usualBacklog && usual > lateFactor*p.rhythm.interval.Value && !late(now.Sub(drained), usual)
	}
	measured.mayDelay = delayed > trickle*traffic
	measured.hiccup = now.Sub(saturated) < longLook && slices.ContainsFunc(partitions, func(p *Partition) bool {
		return p.Committing() && saturated.Sub(p.past.track.Commits[0].By) > slowestClock
	})
	since := max(saturated, s.owned)
	since = max(since, lastOutage(commitPoints(partitions, since, offsets)))
	measured.costs = costsOf(partitions, since, s.owned)
	work := measured.costs.work
	since = max(since, onlyPause(commitPoints(partitions, since, work), measured.in.Value, partitions[0].rhythm.interval.Value))
	points := commitPoints(partitions, since, work)
	if leap, found := leapIn(points); found && leap == len(points)-2 {
		return measured // only the next commit tells a skip from a new speed
	}
	out := speedOf(withoutLeap(points), now)
	if !out.Known || late(now.Sub(out.Value.to), max(out.Value.longestStep, leastBacklog)) {
		return measured // or a thing of the past
	}
	twice := func(p *Partition) bool {
		return len(lag.Later(p.past.track.Commits, out.Value.from.Add(-sameMoment))) > 1
	}
	if partitions[0].Owner == "" && !slices.ContainsFunc(partitions, twice) {
		return measured // unseen owners commit out of step, so part of a round is no speed
	}
	measured.out = out
	if measured.fed() {
		measured.mayDelay, measured.usualBacklog = false, false
		return measured // records move from one backlog to another, so their ages show no trend
	}
	// Older arrivals are known only roughly, so the last minutes are also tried alone.
	measured.piling = pilesUp(partitions, max(since, now.Add(-rateHistory))) || pilesUp(partitions, max(since, now.Add(-longestWindow)))
	guessed := slices.ContainsFunc(partitions, func(p *Partition) bool { return p.Resume().Value < p.past.track.Ends[0].Offset })
	if traffic := lag.Sum(partitions, func(p *Partition) lag.Maybe[float64] { return p.Produce }); traffic.Or(0) > 0 && !guessed {
		measured.pace = presentRate(wellDated(partitions, commitPoints(partitions, since, func(p *Partition, from, to int64) float64 {
			_, began := p.past.arrival(from)
			_, ended := p.past.arrival(to)
			return float64(ended.Sub(began).Milliseconds()) * measured.costs.of(p) * p.Produce.Value / traffic.Value
		})))
		measured.meanSpeed = measure(commitPoints(partitions, max(since, min(measured.pace.Value.from, out.Value.from).Add(-sameMoment)), work))
	}
	return measured
}

// wasFarNearer reports whether commits landed far nearer the end of the log than now, which a deliberate delay never allows.
// An earlier owner's count only if the backlog began with them, as a deploy may have brought in a delay.
func (p *Partition) wasFarNearer(owned lag.Time) bool {
	distance := p.distance()
	return len(lag.Filter(p.past.track.Commits, func(c lag.Commit) bool {
		known, handled := p.past.arrival(c.Offset - 1)
		counts := c.By > owned || !late(p.past.now.Sub(c.By), lateFactor*distance)
		return counts && !c.Jump && known > 0 && standsOut*c.By.Sub(handled) < distance
	})) >= fewestSteps
}

// wellDated keeps the last point, and those at which a commit passed a reading of its log's end.
// Between two readings the records' ages are a guess, and bursts make it a poor one.
func wellDated(partitions []*Partition, points []point) []point {
	last := len(points) - 1
	kept := lag.Filter(points[:last], func(at point) bool {
		return slices.ContainsFunc(partitions[:min(len(partitions), comparedPeers)], func(p *Partition) bool {
			c := lag.Later(p.past.track.Commits, at.at.Add(-sameMoment))
			return len(c) > 0 && c[0].Time() <= at.at && p.past.passesAReading(c[0])
		})
	})
	if len(kept) == 0 || points[last].at.Sub(kept[0].at) < longLook {
		return points
	}
	return append(kept, points[last])
}

// pilesUp reports whether commits have left more behind in each third of the time. That shows a deficit
// that is within the doubt of the rates. What is left must be older too: behind a delay, it follows the traffic.
func pilesUp(partitions []*Partition, since lag.Time) bool {
	for _, p := range partitions {
		since = max(since, p.past.track.Since, p.past.track.Ends[0].By)
	}
	var first, second, last, traffic, older float64
	span := max(1, partitions[0].past.now.Sub(since))
	for _, p := range partitions {
		var left, age, count [3]float64
		for _, c := range lag.Later(p.past.track.Commits, since) {
			third := min(2, 3*c.Time().Sub(since)/span)
			left[third], count[third] = left[third]+max(0, p.past.track.Ends.At(c.Time())-float64(c.Offset)), count[third]+1
			age[third] += p.past.distance(c, 0).Seconds()
		}
		if traffic += p.Produce.Value; !slices.Contains(count[:], 0) {
			first, second, last = first+left[0]/count[0], second+left[1]/count[1], last+left[2]/count[2]
			older += (age[2]/count[2] - age[0]/count[0]) * p.Produce.Value
		}
	}
	rise := last - first
	return span >= slowestClock && rise > max(leastRise*first, leastChange*traffic*span.Seconds()) && min(second-first, last-second) > wander*rise && 2*older > rise
}

// cameInABurst reports whether the records that wait on some partitions arrived much faster than any do now.
func cameInABurst(partitions []*Partition) bool {
	var then, now float64
	for _, p := range partitions {
		then, now = then+p.BacklogRate(), now+p.Produce.Value
	}
	return IsBurst(then, now)
}
