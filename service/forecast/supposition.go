package forecast

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/lagquery/lagquery/service/internal/shape"
	"github.com/lagquery/lagquery/service/lag"
)

// supposition is a group under the conditions of a question.
type supposition struct {
	*Forecast
	Question
	ceiling Ceiling
	// speeds has, for each partition, that of a consumer like its owner. It is nil where obstacle says why.
	speeds   map[lag.TopicPartition]rate
	obstacle string
	// together is the whole group's speed, where that was given or is past. If uncounted, it is unknown how many share it.
	together  rate
	uncounted bool
	// measured means that the speeds show now, and premise is a sentence on where they come from.
	measured bool
	premise  string
	// far is set once an answer has reached hours ahead, and shaped once one has followed a daily shape.
	far, shaped bool
}

func (c Ceiling) limit() float64 { return c.PerSecond.Or(math.Inf(1)) }

func (f *Forecast) suppose(q Question, facts lag.Facts, ceiling Ceiling) *supposition {
	s := &supposition{Forecast: f, Question: q, ceiling: ceiling, obstacle: f.whyCapacityUnknown()}
	switch past := facts.Capacity.Value; {
	case q.Rate.Known && slices.ContainsFunc(f.Partitions, func(p *Partition) bool { return p.FollowsTraffic }):
		s.obstacle = "the group delays records on purpose, which no speed shortens"
	case q.Rate.Known:
		s.share(rate{perSecond: q.Rate.Value}, int(q.Consumers.Or(int32(f.consumersOn(f.Partitions)))))
		if f.Ahead().Standing == Steady {
			s.premise = "This holds only if the group does not delay records on purpose."
		}
	case s.obstacle == "":
		s.speeds, s.measured, s.premise = f.capacities(), true, "This takes each consumer to be as fast as those measured."
	case facts.Capacity.Known && f.HidesCapacity():
		s.share(rate{perSecond: past.PerSecond, doubt: max(past.High-past.PerSecond, past.PerSecond-past.Low)}, past.Members.Or(f.consumersOn(f.Partitions)))
		s.premise = fmt.Sprintf("This takes the consumers to be as fast as on their last backlog, %s ago: %s in all.",
			lag.Span(max(0, f.Window.Latest.At.Sub(past.Until).Seconds())), lag.PerSecond(past.PerSecond))
	}
	return s
}

// share divides the group's speed evenly among its consumers. With none to count, the group is one.
func (s *supposition) share(whole rate, consumers int) {
	n := float64(max(1, min(consumers, s.Window.Latest.UsefulConsumers())))
	s.speeds, s.obstacle, s.uncounted, s.together = map[lag.TopicPartition]rate{}, "", consumers == 0, whole
	for _, p := range s.Partitions {
		s.speeds[p.TopicPartition] = whole.times(1 / n)
	}
}

// WantsCapacity reports whether a question needs a capacity that the group does not show now.
func (f *Forecast) WantsCapacity(q Question) bool {
	return q.Asked() && !q.Rate.Known && f.HidesCapacity() && (q.Target.Known || !f.staysCaughtUp(q))
}

func (f *Forecast) staysCaughtUp(q Question) bool {
	return f.Standing == AtEnd && f.Members[0].ID != "" && !q.Rate.Known && !q.Pause.Known && int(q.Consumers.Value) >= f.consumersOn(f.Partitions)
}

// ReachesFar reports whether the answer to a question lies so far ahead that past days are worth looking up.
func (f *Forecast) ReachesFar(q Question, facts lag.Facts, ceiling Ceiling) bool {
	if q.Target.Value > shape.Near || !q.changes() || f.staysCaughtUp(q) {
		return q.Target.Value > shape.Near
	}
	loads, _ := f.suppose(q, facts, ceiling).loads()
	return slices.ContainsFunc(loads, load.far)
}

func (s *supposition) note(paths []path) {
	s.far = s.far || slices.ContainsFunc(paths, path.far)
	s.shaped = s.shaped || decidedByShape(paths)
}

// whyNoConsumers says why another number of them cannot be worked out, if it cannot.
func (s *supposition) whyNoConsumers() string {
	switch {
	case s.obstacle == "" && !s.whole(rate{}).Known:
		return "the backlog or the traffic is unknown"
	case s.uncounted || s.measured && s.Members[0].ID == "":
		return "it is unknown which consumer reads which partition"
	default:
		return s.obstacle
	}
}

func (s *supposition) redeals() bool {
	return s.Consumers.Known && min(int(s.Consumers.Value), s.Window.Latest.UsefulConsumers()) != s.consumersOn(s.Partitions)
}

// loads are those of the question as it was put. Under a quota, the last of several is all of them together.
func (s *supposition) loads() (loads []load, obstacle string) {
	whole := s.whole(s.together)
	switch {
	case s.Consumers.Known:
		obstacle = s.whyNoConsumers()
	case !whole.Known:
		obstacle = cmp.Or(s.obstacle, "the backlog or the traffic is unknown")
	default:
		obstacle = s.obstacle
	}
	switch {
	case obstacle != "":
		return nil, obstacle
	case s.Consumers.Known:
		return s.loadsOf(int(s.Consumers.Value)), ""
	case s.measured:
		return s.underQuota(s.asAssigned()), ""
	case s.Rate.Known || s.uncounted || s.consumersOn(s.Partitions) == 0:
		return []load{whole.Value}, ""
	default:
		return s.loadsOf(s.consumersOn(s.Partitions)), ""
	}
}

// whole is all the partitions before one capacity.
func (s *supposition) whole(out rate) lag.Maybe[load] {
	produce := s.Produce()
	if !produce.Known || !s.Window.Latest.Total((*lag.Partition).Pending).Known {
		return lag.Maybe[load]{}
	}
	in := arrivalsBy(s.Partitions)
	in.perSecond = produce.Value
	return lag.Some(s.paused(loadOf(s.Partitions, backlogOn(s.Partitions), in, s.capped(out))))
}

func (s *supposition) loadsOf(consumers int) []load {
	latest := s.Window.Latest
	n := min(consumers, latest.UsefulConsumers())
	if n == s.consumersOn(s.Partitions) && s.Members[0].ID != "" {
		return s.underQuota(s.asAssigned())
	}
	var loads []load
	for _, hand := range latest.Deal(n) {
		partitions := lag.Map(hand.Partitions, func(tp lag.TopicPartition) *Partition {
			i, _ := slices.BinarySearchFunc(s.Partitions, tp, (*Partition).Compare)
			return s.Partitions[i]
		})
		if len(partitions) > 0 {
			loads = append(loads, s.paused(rebalanced(s.handOf(partitions, hand.Consumers))))
		}
	}
	return s.underQuota(loads)
}

// asAssigned leaves the partitions with their owners, and the pools as they were found.
func (s *supposition) asAssigned() (loads []load) {
	pooled := map[*Partition]bool{}
	if s.measured {
		loads = s.backlogs()
	}
	for _, l := range loads {
		for _, p := range l.partitions {
			pooled[p] = true
		}
	}
	for _, m := range s.Members {
		rest := lag.Filter(m.Partitions, func(p *Partition) bool { return !pooled[p] })
		if len(rest) > 0 && (s.Pause.Known || !s.measured) {
			loads = append(loads, s.handOf(rest, max(1, s.consumersOn(rest))))
		}
	}
	return lag.Map(loads, s.paused)
}

func (s *supposition) handOf(partitions []*Partition, consumers int) load {
	var out rate
	for _, p := range partitions {
		own, share := s.speeds[p.TopicPartition], float64(consumers)/float64(len(partitions))
		out.perSecond, out.doubt, out.longestStep = out.perSecond+share*own.perSecond, out.doubt+share*own.doubt, own.longestStep
	}
	return loadOf(partitions, backlogOn(partitions), arrivalsBy(partitions), s.capped(out))
}

// underQuota adds the loads' sum where a quota holds for them all.
func (s *supposition) underQuota(loads []load) []load {
	if !s.ceiling.PerSecond.Known || len(loads) < 2 {
		return loads
	}
	var all load
	for _, l := range loads {
		all.partitions, all.backlog = append(all.partitions, l.partitions...), all.backlog+l.backlog
		all.out = rate{perSecond: all.out.perSecond + l.out.perSecond, doubt: all.out.doubt + l.out.doubt, longestStep: l.out.longestStep}
	}
	return append(loads, s.paused(rebalanced(loadOf(all.partitions, all.backlog, arrivalsBy(all.partitions), s.capped(all.out)))))
}

func (s *supposition) capped(out rate) rate {
	most := min(out.perSecond, s.ceiling.limit())
	out.perSecond, out.doubt = most, most*out.unevenness()
	return out
}

// rebalanced allows for scaling, which may cost nothing, or a pause and the batch in hand.
func rebalanced(l load) load {
	batch, e := l.out.perSecond*l.out.longestStep.Seconds(), &l.atPresent.Value
	e.Low = estimateOn(l.partitions, l.backlog-batch, l.in, l.out).Low
	e.High = estimateOn(l.partitions, l.backlog+batch+l.out.perSecond*rebalancePause.Seconds(), l.in, l.out).High
	return l
}

// paused adds the pause, and the time to clear what arrives in it.
func (s *supposition) paused(l load) load {
	if l.pause = s.Pause.Value; l.pause > 0 {
		more, e := estimateOf(l.in.perSecond*l.pause, l.in, l.out), &l.atPresent.Value
		e.ETA, e.Low = e.ETA+l.pause+more.ETA, e.Low+l.pause+more.Low
		e.High = lag.Finite(e.High.Value+l.pause+more.High.Value, e.High.Known && more.High.Known)
	}
	return l
}

func backlogOn(partitions []*Partition) float64 {
	return float64(lag.Sum(lag.Filter(partitions, (*Partition).Behind), (*Partition).Pending).Value) + incomingOn(partitions)
}

// arrivalsBy adds up the partitions' own rates, which is quick enough to do for every deal.
func arrivalsBy(partitions []*Partition) (in rate) {
	for _, p := range partitions {
		in.perSecond, in.doubt = in.perSecond+p.Produce.Value, math.Hypot(in.doubt, p.past.in.rate.Value.doubt)
	}
	return in
}
