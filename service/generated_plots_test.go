package service_test

import (
	"slices"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// plan schedules what happens to the group, and says how to tell that it did.
func (s *scene) plan() bool {
	switch s.plot {
	case deployed, afterOutage, afterBulkLoad, newGroup:
		s.planBacklog()
	case rollingRestart:
		s.planRollingRestart()
	case scaledOut:
		s.turn = s.asked.Add(-s.span(4*second, 3*minute))
		few := s.crew[:1+s.IntN(s.members-1)]
		s.note("from %d members %v ago", len(few), s.asked.Sub(s.turn))
		s.open = func() { s.settle(few) }
		s.w.at(s.turn, func() { s.rebalance(s.crew, s.span(300*time.Millisecond, 3*second)) })
	case steadyDelay:
		delay := s.span(20*second, 10*minute)
		s.note("holds records for %v", delay)
		for _, l := range s.orders {
			l.delay = delay
		}
		s.lead, s.causes = 2*delay, []lagv1.Cause{lagv1.Cause_CAUSE_STEADY_DELAY}
	case periodicJob, jobGone:
		s.planJob()
	case consumersGone, allHung, memberHung, partitionStuck:
		s.planStall()
	case underCapacity, hotPartition, slowMember, unevenAssigned:
		return s.planDeficit()
	case openTransaction:
		s.planTransaction()
	case rebalanceLoop:
		s.planRebalanceLoop()
	case twoWriters:
		s.planRival()
	}
	return true
}

func (s *scene) planBacklog() {
	s.turn = s.asked.Add(-s.span(3*second, 5*minute))
	if s.plot.in(deployed, newGroup) {
		s.turn = s.asked.Add(-s.span(second, minute))
	}
	// The backlog is what arrives in this time.
	worth := min(2*time.Hour, times(s.asked.Sub(s.turn)+s.span(minute, 20*minute), 1/s.utilization-1))
	if s.plot == deployed {
		worth = s.span(3*second, minute)
	}
	s.note("began on %v of records %v ago", worth.Round(second), s.asked.Sub(s.turn))
	if s.plot == afterBulkLoad {
		s.w.at(s.turn, func() {
			for i, l := range s.orders {
				l.append(int64(s.means[i]*worth.Seconds()), s.w.now)
			}
		})
		return
	}
	if s.lead = s.asked.Sub(s.turn) + worth; s.plot == newGroup {
		s.open = func() {}
	} else {
		s.w.at(s.turn.Add(-worth), s.stopAll)
	}
	if s.memberless() {
		// Until it commits, Kafka holds no sign that such a job is back.
		s.shows = func() (time.Time, bool) {
			return time.Time{}, slices.ContainsFunc(s.orders, func(l *log) bool { return l.movedAt().After(s.turn) })
		}
	}
	s.w.at(s.turn, func() { s.settle(s.crew) })
}

func (s *scene) without(c *consumer) []*consumer {
	return lag.Filter(s.crew, func(other *consumer) bool { return other != c })
}

func (s *scene) planRollingRestart() {
	takes, down, between := s.span(200*time.Millisecond, 3*second), s.span(4*second, 20*second), s.span(4*second, 30*second)
	ended := s.span(second, 2*minute)
	s.note("each down for %v, %v apart, the last back %v ago", down, between, ended)
	s.turn = s.asked.Add(-ended - takes + between - time.Duration(s.members)*(down+between))
	for i, c := range s.crew {
		leaves := s.turn.Add(time.Duration(i) * (down + between))
		s.w.at(leaves, func() { s.rebalance(s.without(c), takes) })
		s.w.at(leaves.Add(down), func() { s.rebalance(s.crew, takes) })
	}
}

func (s *scene) planJob() {
	period := oneOf(s.dice, 30*second, minute, minute, 2*minute, 5*minute, 5*minute, 10*minute, 15*minute, 30*minute, time.Hour)
	s.causes, s.lead = []lagv1.Cause{lagv1.Cause_CAUSE_PERIODIC_JOB}, times(period, 3+s.Float64())
	if s.plot == jobGone {
		// It is gone once it has missed two runs.
		period = min(period, 10*minute)
		s.turn = s.asked.Add(-max(s.age, times(period, 2.2)))
		s.causes, s.lead = []lagv1.Cause{lagv1.Cause_CAUSE_NO_MEMBERS}, s.asked.Sub(s.turn)+times(period, 3+s.Float64())
	}
	s.note("runs every %v", period)
	s.usualWait = period / 2
	if s.stallAfter < 2*period {
		s.stallAfter = 0
	}
	for _, c := range s.crew {
		c.capacity *= 3
	}
	var missed time.Time
	var overran bool
	var start, leaveIfDone func()
	start = func() {
		if s.plot == jobGone && s.w.now.After(s.turn) {
			missed = s.w.now
			return
		}
		overran = overran || len(s.w.members) > 0
		s.w.after(period, start)
		// A scheduler is punctual, and a process takes a while to start.
		s.w.after(s.span(second, 3*second), func() {
			s.settle(s.crew)
			s.watchForIdle()
			s.w.after(second, leaveIfDone)
		})
	}
	leaveIfDone = func() {
		if _, done := s.drained(); done {
			s.stopAll()
		} else {
			s.w.after(second, leaveIfDone)
		}
	}
	s.open = start
	s.shows = func() (time.Time, bool) {
		if s.plot == periodicJob {
			return time.Time{}, !overran
		}
		since, waiting := s.waitingSince(s.w.logs, missed)
		return since, waiting && !overran && !missed.IsZero() && s.w.now.Sub(missed) > times(period, 1.2)
	}
}

func (s *scene) planStall() {
	victims, frozen := s.crew, s.w.logs
	switch s.plot {
	case consumersGone:
		s.causes = []lagv1.Cause{lagv1.Cause_CAUSE_NO_MEMBERS}
		s.w.at(s.turn, oneOf(s.dice, s.stopAll, func() { s.settle(nil) }))
		victims = nil
	case allHung:
		s.causes = []lagv1.Cause{lagv1.Cause_CAUSE_COMMITS_STOPPED}
	case memberHung:
		victims = []*consumer{oneOf(s.dice, s.crew...)}
		s.causes, frozen = []lagv1.Cause{lagv1.Cause_CAUSE_MEMBER_STUCK}, victims[0].logs
	case partitionStuck:
		stuck := oneOf(s.dice, s.orders...)
		s.causes, victims, frozen = []lagv1.Cause{lagv1.Cause_CAUSE_PARTITION_STUCK}, nil, []*log{stuck}
		s.w.at(s.turn, func() { stuck.hung = true })
	}
	for _, c := range victims {
		s.w.at(s.turn, func() { c.pausedUntil = s.asked.Add(24 * time.Hour) })
	}
	partial := s.plot.in(memberHung, partitionStuck)
	if partial {
		s.note("frozen from %v", frozen[0].name())
	}
	s.shows = func() (time.Time, bool) {
		since, waiting := s.waitingSince(frozen, s.turn)
		// A hung member shows only once it has records.
		for _, c := range victims {
			own, has := s.waitingSince(c.logs, s.turn)
			since, waiting = later(since, own), waiting && has
		}
		if !partial {
			return since, waiting
		}
		// The two causes differ only where the owner has records on another partition.
		owner := s.crew[slices.IndexFunc(s.crew, func(c *consumer) bool { return slices.Contains(c.logs, frozen[0]) })]
		inUse := lag.Filter(owner.logs, func(l *log) bool { return l.readable(s.w.now) > l.endAt(s.turn.Add(-l.delay)) })
		if len(inUse) < 2 && !s.memberless() {
			s.causes = []lagv1.Cause{lagv1.Cause_CAUSE_MEMBER_STUCK, lagv1.Cause_CAUSE_PARTITION_STUCK}
		}
		othersMove := slices.ContainsFunc(s.w.logs, func(l *log) bool { return !slices.Contains(frozen, l) && l.movedAt().After(since) })
		return since, waiting && othersMove
	}
}

// planDeficit leaves some consumers short of what arrives, by slowing them or by raising the traffic.
func (s *scene) planDeficit() bool {
	deficit, victims := s.between(0.03, 0.6), s.crew
	s.note("deficit %.0f%%", 100*deficit)
	factor := (1 - deficit) * s.heaviestLoad() / s.crew[0].capacity
	alter := func() {
		for _, c := range victims {
			c.capacity *= factor
		}
	}
	if s.plot.in(underCapacity, unevenAssigned) && s.chance(0.5) {
		s.note("traffic rose %.2f times", 1/factor)
		alter = func() {
			for i := range s.means {
				s.means[i] /= factor
			}
		}
	}
	switch s.plot {
	case underCapacity:
		s.causes = []lagv1.Cause{lagv1.Cause_CAUSE_UNDER_CAPACITY}
	case slowMember:
		s.causes, victims = []lagv1.Cause{lagv1.Cause_CAUSE_SLOW_MEMBER}, []*consumer{oneOf(s.dice, s.crew...)}
	case unevenAssigned:
		s.causes = []lagv1.Cause{lagv1.Cause_CAUSE_UNEVEN_ASSIGNMENT}
		if (1-deficit)*s.heaviestLoad() < 1.1*s.load(s.crew[s.members-1]) {
			return false
		}
	case hotPartition:
		owner := oneOf(s.dice, s.crew...)
		hot, rate := owner.logs[0].id, owner.capacity/(1-deficit)
		if !owner.perPartition {
			rate -= s.load(owner) - s.means[hot]
		}
		means := slices.Clone(s.means)
		means[hot] = rate
		if slices.Sort(means); rate < 2.2*means[len(means)/2] {
			return false
		}
		s.note("partition %d gets %.3g/s", hot, rate)
		s.causes, victims, alter = []lagv1.Cause{lagv1.Cause_CAUSE_HOT_PARTITION}, []*consumer{owner}, func() { s.means[hot] = rate }
	}
	s.w.at(s.turn, func() { alter(); s.setRates() })
	short := victims
	if s.plot == unevenAssigned {
		short = s.crew[:s.partitions%s.members]
	}
	s.shows = s.growing(short)
	return true
}

func (s *scene) planTransaction() {
	held := oneOf(s.dice, s.orders, s.orders[:1])
	s.note("holds %d partitions", len(held))
	s.causes = []lagv1.Cause{lagv1.Cause_CAUSE_OPEN_TRANSACTION}
	s.w.at(s.turn, func() {
		for _, l := range held {
			l.openAt, l.openedAt = lag.Some(l.end), s.w.now
			l.append(1, s.w.now)
		}
	})
	s.shows = func() (time.Time, bool) {
		return s.turn, !slices.ContainsFunc(held, func(l *log) bool { return l.committed != l.openAt })
	}
}

func (s *scene) planRebalanceLoop() {
	period, crashes := s.span(8*second, minute), s.chance(0.5)
	takes := s.span(300*time.Millisecond, period/5)
	s.note("about every %v, taking %v, crashing: %t", period, takes, crashes)
	s.causes = []lagv1.Cause{lagv1.Cause_CAUSE_REBALANCE_LOOP}
	var rounds int
	var round func()
	round = func() {
		if rounds++; crashes {
			if s.members == 1 {
				s.settle(nil)
			} else {
				s.rebalance(s.without(s.crew[0]), takes)
			}
			s.w.after(period/3, func() { s.rebalance(s.crew, takes) })
		} else {
			s.rebalance(s.crew, takes)
		}
		s.w.after(times(period, 0.8+0.4*s.Float64()), round)
	}
	s.w.at(s.turn, round)
	s.shows = func() (time.Time, bool) { return s.turn, rounds >= 3 }
}

// planRival starts a second job under the group's id, which stays far behind the first.
func (s *scene) planRival() {
	behind, every := s.span(30*second, 10*minute), oneOf(s.dice, s.every, s.span(second, 10*second))
	s.note("the other is %v behind and commits every %v", behind, every)
	s.causes, s.lead, s.rival = []lagv1.Cause{lagv1.Cause_CAUSE_CONFLICTING_COMMITS}, s.age+behind, map[*log]int64{}
	var rewinds int
	var commit func()
	commit = func() {
		for i, l := range s.orders {
			if s.rival[l] = l.endAt(s.w.now.Add(-behind)); i == 0 && s.rival[l] < l.committed.Value {
				rewinds++
			}
			l.commit(s.rival[l], s.w.now)
		}
		s.w.after(times(every, 1+0.05*s.Float64()), commit)
	}
	s.w.at(s.turn, commit)
	s.shows = func() (time.Time, bool) { return s.turn, rewinds >= 3 }
}
