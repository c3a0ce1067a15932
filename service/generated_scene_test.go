package service_test

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// scene is a draw, staged in a world.
type scene struct {
	draw
	dice
	w *world
	// asked is when the question comes, and turn when the plot takes its turn.
	asked, turn time.Time
	// lead is how long before the question the plot needs the group to exist.
	lead time.Duration
	// notes say what staging drew.
	notes []string

	orders []*log
	// means are the orders' mean rates, and swings what bursts or a sticky partitioner now make of them.
	means, swings []float64
	// crew is every consumer that the group has at full strength, whether or not it is running.
	crew   []*consumer
	starts int
	// usualWait is about the longest that a record waits for its commit when nothing is wrong.
	usualWait time.Duration

	// open starts the group, at the beginning of its past.
	open func()
	// causes are those that may come first. There are two only where docs/causes.md defines both to be true.
	causes []lagv1.Cause
	// shows says since when records have waited because of the fault, and whether it shows as its cause is defined.
	shows func() (time.Time, bool)
	// rival is what a second writer last committed.
	rival map[*log]int64
}

// stageScene plays a draw's past, up to the question. It fails when the plot cannot be had with what was drawn.
func stageScene(x draw, d dice, asked time.Time) (*scene, bool) {
	s := &scene{draw: x, dice: d, w: newWorld(d.Uint64()), asked: asked, turn: asked.Add(-x.age)}
	s.w.commitLog, s.w.jitter, s.w.retention = true, x.jitter, 7*24*time.Hour
	if x.memberless() {
		s.w.protocol = lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL
	}
	s.open = func() { s.settle(s.crew) }
	s.addTopics()
	s.hire()
	if !s.plan() {
		return nil, false
	}
	// Nobody sets stall_after below what is normal for their group.
	if s.stallAfter < 2*s.usualWait {
		s.stallAfter = 0
	}
	// A long past of very frequent commits is dear, and says no more than a short one.
	longest := 90 * minute
	if x.every > 0 {
		longest = min(longest, max(10*minute, 600*x.every))
	}
	past := max(s.lead, asked.Sub(s.turn)) + max(s.span(4*minute, longest), 5*s.usualWait)
	if x.plot == newGroup {
		past = s.lead
	}
	s.note("past %v", past.Round(second))
	s.w.now = asked.Add(-past)
	s.produce()
	if x.transactions > 0 {
		s.w.transact(x.transactions, s.orders)
	}
	s.open()
	if x.trait == withPauses {
		s.pauseNowAndThen()
	}
	s.w.runUntil(asked.Add(-45*minute), 4*second)
	s.w.runUntil(asked.Add(-150*second), second)
	s.w.runUntil(asked, 100*time.Millisecond)
	return s, true
}

func (s *scene) note(format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}

func (s *scene) addTopics() {
	s.means, s.swings = each(s.partitions, s.rate), each(s.partitions, 1)
	if s.traffic == skewedTraffic {
		for i := range s.means {
			s.means[i] *= s.between(0.2, 3)
		}
	}
	s.w.topic(s.means...)
	s.orders = slices.Clone(s.w.logs)
	var batchEvery, backdate time.Duration
	if s.traffic == batchedTraffic {
		batchEvery = s.span(second, 30*second)
		s.note("a batch every %v", batchEvery)
	}
	if s.stamps == backdatedStamps {
		backdate = s.span(30*second, 24*time.Hour)
		s.note("backdated by %v", backdate.Round(second))
	}
	for _, l := range s.orders {
		l.batchEvery, l.poisson = batchEvery, s.traffic.in(poissonTraffic, quietTraffic, skewedTraffic)
	}
	s.usualWait = s.every + s.transactions
	if s.quantum > 0 {
		s.usualWait += times(second, float64(s.quantum)/slices.Min(s.means))
	}
	if s.trait == withRetryTopic {
		s.w.addTopic("orders-retry", each(oneOf(s.dice, 1, s.members), min(s.rate/50, s.between(0.003, 0.1)))...)
		delay := s.span(10*second, 5*minute)
		s.note("retries wait %v", delay)
		s.usualWait += delay
		for _, l := range s.w.logs[s.partitions:] {
			l.delay, l.poisson = delay, true
		}
	}
	for _, l := range s.w.logs {
		l.committed, l.backdate = lag.Maybe[int64]{}, backdate
		l.stamps = map[kind]stamping{secondsStamps: stampedInSeconds, noStamps: unstamped}[s.stamps]
	}
}

func (s *scene) setRates() {
	for i, l := range s.orders {
		l.rate = s.means[i] * s.swings[i]
	}
}

// produce starts the producers whose rates swing about their means.
func (s *scene) produce() {
	var swing func()
	switch s.traffic {
	case burstyTraffic:
		period, duty, share := s.span(15*second, 2*minute), s.between(0.05, 0.25), 0.3+0.6*s.Float64()
		s.note("%.0f%% of records in bursts of %v, about every %v", 100*share, times(period, duty).Round(time.Millisecond), period)
		level := func(swing float64) { s.swings = each(s.partitions, swing); s.setRates() }
		swing = func() {
			cycle := times(period, 0.7+0.6*s.Float64())
			level(1 - share + share/duty)
			s.w.after(times(cycle, duty), func() { level(1 - share) })
			s.w.after(cycle, swing)
		}
	case stickyTraffic:
		// The partitioner moves on when it has filled a batch.
		stay := max(500*time.Millisecond, times(second, s.between(15, 150)/(s.rate*float64(s.partitions))))
		s.note("sticks for %v", stay.Round(time.Millisecond))
		s.usualWait += stay * time.Duration(s.partitions)
		swing = func() {
			clear(s.swings)
			s.swings[s.IntN(s.partitions)] = float64(s.partitions)
			s.setRates()
			s.w.after(stay, swing)
		}
	default:
		return
	}
	swing()
}

var clientDefaults = map[kind][]string{
	timerCommits: {"rdkafka", "sarama", "kgo"}, pollCommits: {"consumer-g-1", "kafka-python-2.2.15"},
	batchCommits: {"kafkajs"}, countCommits: {"connector-consumer-g-0"},
}

// hire makes the crew, all as fast as the busiest needs to be.
func (s *scene) hire() {
	model := consumer{
		client: "billing-api", every: s.every, repeats: s.repeats, quantum: s.quantum, hidden: s.memberless(),
		perPartition: s.threads != oneLoop, lockstep: s.threads == lockstepWorkers, timerJitter: s.between(0.001, 0.05),
		style: map[kind]commitStyle{
			pollCommits: betweenPolls, batchCommits: afterBatch, countCommits: byCount, checkpointCommits: atCheckpoint, mirrorCommits: roundedDown,
		}[s.commits],
	}
	if s.defaultClientIDs && !model.hidden {
		model.client = oneOf(s.dice, clientDefaults[s.commits]...)
	}
	if s.commits == checkpointCommits {
		model.stale = s.span(second, s.every/3)
		s.note("stale by %v", model.stale)
	}
	for range s.members {
		s.crew = append(s.crew, new(model))
	}
	s.assign(s.crew)
	capacity := s.heaviestLoad() / s.utilization
	if s.traffic == quietTraffic {
		capacity = max(capacity, s.between(2, 200))
	}
	// People lower their limits once a fetch or a poll outlasts the client's timeouts.
	s.fetchLimit = min(s.fetchLimit, int64(90*capacity))
	for _, c := range s.crew {
		c.capacity, c.fetchLimit, c.pollLimit = capacity, s.fetchLimit, min(500, int64(30*capacity))
	}
	s.note("capacity %.3g/s, fetches of %d", capacity, s.fetchLimit)
	if s.trait == mixedIntervals {
		odd := oneOf(s.dice, s.crew...)
		odd.every = s.span(second, minute)
		s.usualWait += odd.every
		s.note("one commits every %v", odd.every)
	}
}

// assign shares out each topic in ranges, as the default assignor does.
func (s *scene) assign(members []*consumer) {
	for _, c := range s.crew {
		c.logs = nil
	}
	for _, logs := range [][]*log{s.orders, s.w.logs[s.partitions:]} {
		for i, c := range members {
			share := int(math.Ceil(float64(len(logs)) / float64(len(members)-i)))
			c.logs, logs = append(c.logs, logs[:share]...), logs[share:]
		}
	}
}

// load is the mean rate that one capacity must clear: a loop's partitions together, or the busiest worker's.
func (s *scene) load(c *consumer) (load float64) {
	for _, l := range c.logs {
		rate := l.rate
		if i := slices.Index(s.orders, l); i >= 0 {
			rate = s.means[i]
		}
		if c.perPartition {
			load = max(load, rate)
		} else {
			load += rate
		}
	}
	return load
}

func (s *scene) heaviestLoad() float64 {
	return s.load(slices.MaxFunc(s.crew, func(a, b *consumer) int { return cmp.Compare(s.load(a), s.load(b)) }))
}

// admit makes these the members. One that was not among them is a new process, with a new id.
func (s *scene) admit(members []*consumer) {
	for _, c := range members {
		if !slices.Contains(s.w.members, c) {
			s.starts++
			c.id = fmt.Sprintf("%s-%05d", c.client, s.starts)
		}
	}
	s.w.members = slices.Clone(members)
	slices.SortFunc(s.w.members, func(a, b *consumer) int { return cmp.Compare(a.id, b.id) })
}

// settle ends a rebalance, after which all resume from the commits.
func (s *scene) settle(members []*consumer) {
	s.admit(members)
	s.w.state = lagv1.GroupState_GROUP_STATE_UNSPECIFIED
	s.assign(members)
	for _, c := range members {
		c.left, c.nextCommit = 0, s.w.now.Add(times(c.every, 1+0.1*s.Float64()))
	}
	for _, l := range s.w.logs {
		l.fetched = l.committed.Or(0)
		l.position = float64(l.fetched)
	}
	if !s.memberless() {
		s.w.rebalanced()
	}
}

// revoke makes the commits that members make when they give up their partitions.
func (s *scene) revoke() {
	for _, c := range s.w.members {
		for _, l := range c.logs {
			if !c.hidden {
				c.commit(l, int64(l.position), s.w.now)
			}
		}
	}
}

func (s *scene) stopAll() {
	s.revoke()
	s.settle(nil)
}

// rebalance stops the group, and settles it on these members after a while.
func (s *scene) rebalance(members []*consumer, takes time.Duration) {
	s.revoke()
	s.admit(members)
	s.w.state = lagv1.GroupState_GROUP_STATE_REBALANCING
	s.w.after(takes, func() { s.settle(members) })
}

// pauseNowAndThen stops one member at a time, for a collection of garbage or one slow record.
func (s *scene) pauseNowAndThen() {
	gap := s.span(30*second, 5*minute)
	// Pauses take no more than a third of the time to spare.
	longest := min(15*second, times(gap, (1-s.utilization)/3))
	s.note("pauses of up to %v, about every %v", longest.Round(time.Millisecond), gap)
	var pause func()
	pause = func() {
		c := oneOf(s.dice, s.crew...)
		if until := s.w.now.Add(s.span(longest/5, longest)); until.After(c.pausedUntil) {
			c.pausedUntil = until
		}
		s.w.after(times(gap, s.ExpFloat64()), pause)
	}
	s.w.after(gap, pause)
}
