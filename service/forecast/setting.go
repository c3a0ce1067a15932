package forecast

import (
	"cmp"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// setting is what is known of the whole group.
type setting struct {
	options Options
	ownership
	job lag.Maybe[Job]
	// abandoned means that it had members and has none, and that nobody commits in their place.
	abandoned bool
	// justLeft is set while it is too soon to tell that from a restart. A caller with a short window waits no longer than that.
	justLeft bool
	// stable means that the members have all the partitions that they want.
	stable bool
	// commits is set when any commit was seen to move.
	commits bool
	// committedSince is the earliest time at which any partition is known to have had a commit.
	committedSince lag.Time
	reach          lag.Reach
	// noLog is set once the commit log was asked for in vain.
	noLog bool
	// refused means that Kafka may be refusing its commits: none lands, and brokers are down or just were.
	refused bool
	// draining has the topics on which a commit landed among old records, or old backlogs differ in age: a hang stops all at once.
	draining map[string]bool
	// reading has the topics on which a commit landed lately.
	reading map[string]bool
	// tasks have several partitions only in a Streams application.
	tasks map[lag.Task][]*Partition
	// units are the counts by which a sink commits each topic.
	units map[string]int64
	// stayed is set when the last members were known to stay for longer than a job's run is likely to take.
	stayed bool
	// unseen are the topics outside the scope on which an owner may be committing.
	unseen []string
	// justLookedBeside is set while one commit there could not have shown yet.
	justLookedBeside bool
}

func settingOf(w lag.Window, options Options, partitions []*Partition) setting {
	s := setting{options: options, reach: w.Reach, noLog: w.LookedBack && w.Reach == lag.NoLog, job: jobOf(w.Rebalances, partitions, w.Now()), draining: map[string]bool{}, reading: map[string]bool{}}
	s.ownership = ownershipOf(w, partitions, options.StallAfter)
	s.justLookedBeside = w.Beside != nil && w.Beside.LookedBack && w.Beside.Watched() < usualClock+lateSlack
	s.stable = w.Latest.State == lagv1.GroupState_GROUP_STATE_STABLE && w.Latest.AssignmentsKnown
	s.tasks = lag.GroupBy(partitions, func(p *Partition) lag.Task { return p.task })
	var lastWork lag.Time
	newest, oldest := map[string]time.Duration{}, map[string]time.Duration{}
	for _, p := range partitions {
		if p.WaitKnown && p.Waited > slowestClock+nearEnd && p.past.readable() > smallBurst && p.Owner != "" && p.Committed.Known {
			newest[p.Topic], oldest[p.Topic] = min(cmp.Or(newest[p.Topic], p.Waited), p.Waited), max(oldest[p.Topic], p.Waited)
			s.draining[p.Topic] = s.draining[p.Topic] || oldest[p.Topic]-newest[p.Topic] > slowestClock+p.past.in.pause
		}
		if p.Committed.Known {
			s.committedSince = min(cmp.Or(s.committedSince, p.past.track.Since), p.past.track.Since)
		}
		s.reading[p.Topic] = s.reading[p.Topic] || p.CommittedWithin(options.StallAfter) || p.ReadRecordsWithin(options.StallAfter)
		if c := p.past.lastCommit(); c.Known && (!c.Value.Jump || p.Owner != "") {
			s.commits, lastWork = true, max(lastWork, c.Value.Time())
			s.draining[p.Topic] = s.draining[p.Topic] || p.past.distance(c.Value, 0) > slowestClock
		}
	}
	s.abandoned = lostItsMembers(w.Latest) && lastWork <= w.MembersSeen.Value.Add(lastWords)
	s.justLeft = w.Now().Sub(w.MembersSeen.Value) < min(plainStall, options.Window-lateSlack, options.StallAfter)
	s.refused = w.Now().Sub(w.BrokersLastDown) < options.StallAfter && !s.abandoned && w.Now().Sub(lastWork) > min(soonestStall, options.StallAfter)
	if n := len(w.Rebalances); n > 0 {
		began := w.Start
		if runs := runsOf(w.Rebalances); len(runs) > 0 {
			began = runs[len(runs)-1].from
		}
		s.stayed = w.Rebalances[n-1].To.Sub(began) >= options.StallAfter
	}
	return s
}

func lostItsMembers(s *lag.Snapshot) bool {
	return s.State == lagv1.GroupState_GROUP_STATE_EMPTY && s.Protocol != lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL
}
