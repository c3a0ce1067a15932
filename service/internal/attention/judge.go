package attention

import (
	"fmt"
	"slices"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/lag"
)

// partition is one of a group's, with what the trail knows of it.
type partition struct {
	*lag.Partition
	mark mark
	age  lag.Maybe[float64]
	// rest is how long records were seen to wait behind its commit.
	rest time.Duration
}

func (p partition) isOld() bool { return p.age.Or(0) >= old.Seconds() }

// group is the evidence for one judgement.
type group struct {
	*lag.Snapshot
	alerts []*lagv1.Alert
	// wanted are the partitions but those of dropped topics, to which no member subscribes any more.
	wanted, dropped []partition
	// resting have records waiting, which neither a commit nor their owner's other work accounts for.
	resting []partition
	// oldest is the greatest age that is known among the wanted.
	oldest float64
	trend  lagv1.Trend
	// busy has the age of the oldest backlog that each member is at work on.
	busy map[string]time.Duration
	// habit is the slowest among the wanted.
	habit habit
}

// Judge says why a group may need a look. The trail must have seen the snapshot.
func (t Trail) Judge(s *lag.Snapshot, alerts []*lagv1.Alert) *lagv1.Attention {
	g := t.gather(s)
	g.alerts = alerts
	out := &lagv1.Attention{Trend: g.trend}
	out.Concern, out.Summary = g.concern()
	oldest := lag.Maybe[float64]{Known: !s.MayHideLag() && len(g.wanted)+len(g.dropped) > 0}
	for _, p := range slices.Concat(g.wanted, g.dropped) {
		oldest = lag.Maybe[float64]{Value: max(oldest.Value, p.age.Value), Known: oldest.Known && p.age.Known}
		out.Expired += lost(p)
	}
	out.OldestUnreadSeconds = oldest.Ptr()
	return out
}

func (t Trail) gather(s *lag.Snapshot) group {
	const noticeable = 10 * time.Second
	g := group{Snapshot: s, trend: t.totals.trend(), busy: map[string]time.Duration{}}
	for _, read := range s.Existing() {
		p := partition{Partition: read, age: t.age(read, s.At)}
		if p.mark, _ = t.markOf(read); p.mark.waiting != 0 {
			p.rest = t.at.Sub(p.mark.waiting)
		}
		if s.Subscribed(p.Topic) == lag.Some(false) {
			g.dropped = append(g.dropped, p)
			continue
		}
		g.wanted, g.oldest = append(g.wanted, p), max(g.oldest, p.age.Or(0))
		g.habit = g.habit.or(p.mark.habit)
		// Many clients drain one partition before they turn to the next.
		if p.isOld() && p.moving() && p.SoleOwner() != "" {
			g.busy[p.Owner] = max(g.busy[p.Owner], lag.Seconds(p.age.Value))
		}
	}
	g.resting = lag.Filter(g.wanted, func(p partition) bool {
		// An owner that has got to records from well after a commit stopped may have passed it over.
		awaitsTurn := g.busy[p.Owner] > max(0, p.rest-old)
		// With no commit the whole log is pending, though the group may have begun at its end.
		return p.Committed.Known && p.Pending().Or(0) > 0 && !mayBeMarkers(p.Partition) && (g.deserted() || !p.moving() && !awaitsTurn)
	})
	if slices.ContainsFunc(g.resting, func(p partition) bool { return p.isOld() && p.rest >= noticeable }) {
		g.trend = lagv1.Trend_TREND_NO_COMMITS
	}
	return g
}

// moving reports whether its commit was seen to move, and has not rested for unusually long since.
func (p partition) moving() bool {
	const usualPause = 30 * time.Second
	return p.mark.movedAfter != 0 && p.rest < max(usualPause, 2*p.mark.longestRest)
}

// overdue holds a partition to its own habit, or failing that to its group's. A busy owner's turns can be of any length.
func (g group) overdue(p partition) bool {
	usual := p.mark.habit
	if !usual.known() {
		usual = g.habit
	}
	return g.busy[p.Owner] == 0 && usual.brokenBy(p.rest, p.Pending().Value)
}

func lost(p partition) int64 {
	if p.OnlyMarkerMayHaveExpired() {
		return 0
	}
	return p.Expired().Or(0)
}

func (g group) concern() (lagv1.Concern, string) {
	losing := lag.Filter(g.wanted, func(p partition) bool { return lost(p) > 0 })
	beyond := lag.Filter(g.wanted, func(p partition) bool { return p.Status() == lagv1.PartitionStatus_PARTITION_STATUS_BEYOND_END })
	stopped := lag.Filter(g.resting, g.overdue)
	waiting := lag.Filter(g.resting, func(p partition) bool { return p.isOld() || p.rest >= old })
	forgotten := lag.Filter(g.dropped, partition.isOld)
	switch doubt := g.doubt(); {
	case len(losing) > 0:
		offsets := lag.Sum(losing, func(p partition) lag.Maybe[int64] { return lag.Some(lost(p)) })
		return lagv1.Concern_CONCERN_RECORDS_LOST, fmt.Sprintf("%s expired unread on %s.", lag.Plural(offsets.Value, "offset"), lag.List(losing))
	case len(beyond) > 0:
		return lagv1.Concern_CONCERN_COMMIT_BEYOND_END, "The commit lies past the end of " + lag.List(beyond) + "."
	case slices.ContainsFunc(g.alerts, (*lagv1.Alert).GetFiring):
		return lagv1.Concern_CONCERN_ALERT_FIRING, "It is over a threshold in the settings: " +
			lag.AlertInWords(lag.Filter(g.alerts, (*lagv1.Alert).GetFiring)[0]) + "."
	case len(waiting) > 0 && g.deserted():
		return lagv1.Concern_CONCERN_NO_MEMBERS, "No member is reading " + lag.List(g.resting) + "."
	case len(stopped) > 0:
		return lagv1.Concern_CONCERN_NOT_MOVING, noCommit(stopped)
	case g.trend == lagv1.Trend_TREND_GROWING && g.oldest >= old.Seconds()/2:
		return lagv1.Concern_CONCERN_FALLING_BEHIND, "Records arrive faster than they are read."
	case len(waiting) > 0:
		return lagv1.Concern_CONCERN_OLD_RECORDS, noCommit(waiting)
	case doubt != "":
		return lagv1.Concern_CONCERN_UNKNOWN, doubt
	case g.oldest >= old.Seconds() && g.trend == lagv1.Trend_TREND_SHRINKING:
		return lagv1.Concern_CONCERN_CATCHING_UP, "It reads faster than records arrive."
	case g.oldest >= old.Seconds():
		return lagv1.Concern_CONCERN_BEHIND, "It has a backlog, and its commits are moving."
	case len(forgotten) > 0:
		return lagv1.Concern_CONCERN_OLD_RECORDS, "No member subscribes to " + lag.List(forgotten) + " any more."
	default:
		return lagv1.Concern_CONCERN_NONE, "No record has waited for " + lag.Span(old.Seconds()) + "."
	}
}

// deserted leaves out a group that only commits, which has no members even while it runs.
func (g group) deserted() bool {
	return g.MembersKnown && len(g.Members) == 0 && g.Protocol != lagv1.GroupProtocol_GROUP_PROTOCOL_MANUAL
}

func noCommit(partitions []partition) string {
	if rest := slices.Min(lag.Map(partitions, func(p partition) time.Duration { return p.rest })); rest >= time.Second {
		return fmt.Sprintf("No commit was seen on %s in %s of watching.", lag.List(partitions), lag.Span(rest.Seconds()))
	}
	return "Whether commits move on " + lag.List(partitions) + " is not known yet."
}

// doubt says what keeps the group from being called fine, if anything does.
func (g group) doubt() string {
	lagless := lag.Filter(g.wanted, func(p partition) bool { return !p.Lag().Known })
	ageless := lag.Filter(g.wanted, func(p partition) bool { return !p.age.Known || p.Superseded() && !p.isOld() })
	switch {
	case g.Unreadable != "":
		return "The group could not be read: " + g.Unreadable + "."
	case g.Unconfirmed:
		return "The lag may be too low: " + g.WhyUnconfirmed() + "."
	case len(g.Unlisted) > 0:
		return lag.Plural(len(g.Unlisted), "topic") + " could not be listed."
	case len(g.wanted) == 0:
		return "No partition that it reads is known."
	case len(lagless) > 0:
		return "The lag is unknown on " + lag.List(lagless) + "."
	case len(ageless) > 0:
		return "The age of the unread records is unknown on " + lag.List(ageless) + "."
	case slices.ContainsFunc(g.alerts, func(a *lagv1.Alert) bool { return a.Firing == nil }):
		return "Whether its alert fires is unknown."
	default:
		return ""
	}
}
