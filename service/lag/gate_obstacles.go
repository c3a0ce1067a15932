package lag

import (
	"fmt"
	"slices"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

// scopeObstacles stop a yes that might rest on only some of the group's partitions.
func (g *Gate) scopeObstacles(s *Snapshot, existing []*Partition) []obstacle {
	var obstacles []obstacle
	for _, t := range s.Unlisted {
		obstacles = append(obstacles, obstacle{verdict: cannotTell, words: fmt.Sprintf("topic %s cannot be listed: %s", t.Topic, t.Detail)})
	}
	remedy := " (naming its topics in topics would clear that)"
	if len(g.query.Within) > 0 { // a pipeline's topics do not say which stage reads which
		remedy = ""
	}
	switch named := len(g.query.Topics) > 0; {
	case !named && !s.AssignmentsKnown:
		obstacles = append(obstacles, obstacle{verdict: cannotTell, words: s.whyAssignmentsUnknown() + remedy})
	case !named && s.MatchingPatterns():
		obstacles = append(obstacles, obstacle{verdict: cannotTell, words: stillMatching + remedy})
	case len(g.query.Within) > 0 && len(s.Unlisted) == 0 && !slices.ContainsFunc(existing, func(p *Partition) bool { return slices.Contains(g.query.Within, p.Topic) }):
		obstacles = append(obstacles, obstacle{verdict: cannotTell,
			words: "it has neither a member nor a commit on any topic that topics names (add its input there, or start it)"})
	case len(existing) == 0 && len(s.Unlisted) == 0:
		obstacles = append(obstacles, obstacle{verdict: cannotTell, words: emptyScope})
	}
	return obstacles
}

// UnlessMissed withdraws a yes that left out topics on which the commit log shows commits, and adds them to the next look.
// Kafka silently hides commits on a topic that the service may not describe, and says so only when asked for that topic.
func (g *Gate) UnlessMissed(committed []string, r Ruling) Ruling {
	missed := Filter(g.query.Scope(committed), func(topic string) bool { return !slices.Contains(g.query.Also, topic) })
	if len(missed) == 0 || len(g.query.Topics) > 0 || len(r.obstacles) > 0 {
		return r
	}
	for _, topic := range missed {
		g.keepTopic(topic)
	}
	no := rule([]obstacle{{verdict: cannotTell, words: fmt.Sprintf(
		"it also commits on topic %s, which Kafka did not show: the service's Kafka principal may lack Describe there", List(missed))}}, r.Topics)
	no.Warnings = r.Warnings
	return no
}

func (g *Gate) statusObstacles(existing []*Partition) []obstacle {
	var obstacles []obstacle
	byStatus := GroupBy(Filter(existing, func(p *Partition) bool { return p.Status() != lagv1.PartitionStatus_PARTITION_STATUS_OK }), (*Partition).Status)
	for _, status := range []lagv1.PartitionStatus{
		lagv1.PartitionStatus_PARTITION_STATUS_UNAVAILABLE,
		lagv1.PartitionStatus_PARTITION_STATUS_DENIED,
		lagv1.PartitionStatus_PARTITION_STATUS_BEYOND_END,
	} {
		if unknown := byStatus[status]; len(unknown) > 0 {
			obstacles = append(obstacles, obstacle{cannotTell, fmt.Sprintf("the lag on %s is unknown: %s", List(unknown), unknown[0].Detail()), unknown})
		}
	}
	overtaken := Filter(existing, func(p *Partition) bool { return g.of(p).strayed && p.Resume().Known })
	if len(overtaken) > 0 {
		obstacles = append(obstacles, obstacle{cannotTell, fmt.Sprintf(
			"the commit on %s lay beyond the end of the log, which has since grown past it, so the records before it were never read", List(overtaken)), overtaken})
	}
	return obstacles
}

func (g *Gate) expiryObstacles(existing []*Partition) []obstacle {
	if g.terms.AllowExpired {
		return nil
	}
	var obstacles []obstacle
	if doubtful := Filter(existing, (*Partition).mayHaveExpired); len(doubtful) > 0 {
		obstacles = append(obstacles, obstacle{cannotTell, fmt.Sprintf(
			"retention has passed the start offset of %s, and may have deleted records that were not done (allow_expired would pass that)", List(doubtful)), doubtful})
	}
	// A fixed end minds only the records before it, and has its own check.
	unread := Filter(existing, func(p *Partition) bool { return !p.Committed.Known && g.of(p).expired })
	if len(unread) > 0 && !g.terms.FixedEnd && (g.terms.limited() || !g.terms.AllowUncommitted) {
		obstacles = append(obstacles, obstacle{behind, fmt.Sprintf(
			"during the call, records were deleted on %s, where it has no commit (allow_expired would pass that)", List(unread)), unread})
	}
	expired := Filter(existing, func(p *Partition) bool {
		return p.Status() == lagv1.PartitionStatus_PARTITION_STATUS_EXPIRED && !g.terms.forgivesExpiry(p)
	})
	if len(expired) == 0 {
		return obstacles
	}
	remedy := "allow_expired would pass that"
	if len(Filter(expired, (*Partition).OnlyMarkerMayHaveExpired)) == len(expired) {
		remedy = "one offset on a partition may be only a transaction marker: partition_slack=1 would pass that, as would allow_expired"
	}
	return append(obstacles, obstacle{behind, fmt.Sprintf("%s expired unread on %s (%s)",
		Plural(Sum(expired, (*Partition).Expired).Value, "offset"), List(expired), remedy), expired})
}

func conflictObstacles(contested []*Partition) []obstacle {
	if len(contested) == 0 {
		return nil
	}
	cause, remedy := "two applications share the group's id", "give each its own group.id"
	if !slices.ContainsFunc(contested, func(p *Partition) bool { return p.Owner == "" }) {
		cause, remedy = "a member's workers commit out of order", "commit the lowest unfinished offset"
	}
	return []obstacle{{cannotTell, fmt.Sprintf("the commits on %s keep jumping back, as when %s, so the latest does not show what was read (%s)",
		List(contested), cause, remedy), contested}}
}

func (g *Gate) memberObstacles(s *Snapshot, existing []*Partition) []obstacle {
	if g.terms.MinMembers == 0 {
		return nil
	}
	if !s.AssignmentsKnown {
		return []obstacle{{verdict: cannotTell, words: "min_members cannot be checked, as " + s.whyAssignmentsUnknown()}}
	}
	owners := s.byMember(existing)
	working := Filter(s.Members, func(m Member) bool { return !m.Away && owners[m.ID] != nil })
	if len(working) < g.terms.MinMembers {
		return []obstacle{{verdict: behind, words: fmt.Sprintf("it has %s running with a partition, and min_members is %d%s",
			Plural(len(working), "member"), g.terms.MinMembers, s.awayInWords())}}
	}
	return nil
}

// limitObstacles leave partitions of unknown lag to statusObstacles.
func (g *Gate) limitObstacles(s *Snapshot, existing []*Partition) []obstacle {
	var obstacles []obstacle
	waiting := Filter(existing, func(p *Partition) bool { return p.Pending().Or(0) > 0 })
	if limit, total := g.terms.MaxPending, Sum(waiting, (*Partition).Pending).Value; limit.Known && total > limit.Value {
		words := fmt.Sprintf("%s pending, and max_pending is %s", Plural(total, "record"), Count(limit.Value))
		if slices.ContainsFunc(waiting, func(p *Partition) bool { return !p.PendingExact() }) {
			words = "up to " + words
		}
		obstacles = append(obstacles, obstacle{behind, words + mayBeMarkers(waiting, "") + g.longerWait(s, waiting), waiting})
	}
	if !g.terms.MaxTimeLag.Known {
		return obstacles
	}
	if ageless := Filter(waiting, func(p *Partition) bool { return !p.TimeLag(s.At).Known }); len(ageless) > 0 {
		obstacles = append(obstacles, obstacle{cannotTell, fmt.Sprintf(
			"max_time_lag cannot be checked, as the time lag on %s is unknown (the default rule and max_pending need no timestamps)", List(ageless)), ageless})
	}
	limit, oldest := g.terms.MaxTimeLag.Value.Seconds(), 0.0
	tooOld := Filter(waiting, func(p *Partition) bool {
		// A record that was stamped ahead is no younger than the time for which the call has seen it.
		age := p.TimeLag(s.At)
		age.Value = max(age.Value, g.clock(s.At).since(g.of(p).waitingSince).Seconds())
		oldest = max(oldest, age.Value)
		// A record stamped a moment ahead of our clock has age 0, and is still unread.
		return age.Known && (age.Value > limit || limit == 0)
	})
	if len(tooOld) > 0 {
		age := Span(oldest)
		if slices.ContainsFunc(tooOld, func(p *Partition) bool { return p.DonePastStart() > 0 }) {
			age = "up to " + age
		}
		words := fmt.Sprintf("the oldest unread record on %s is %s old, and max_time_lag is %s", List(tooOld), age, Span(limit))
		if len(obstacles) == 0 {
			words += mayBeMarkers(tooOld, "") + g.longerWait(s, tooOld)
		}
		obstacles = append(obstacles, obstacle{behind, words, tooOld})
	} else if ahead := Filter(waiting, func(p *Partition) bool { return p.TimeLag(s.At).Known && g.stampedAhead(p, s.At) }); len(ahead) > 0 {
		obstacles = append(obstacles, obstacle{cannotTell, fmt.Sprintf(
			"max_time_lag cannot be checked, as unread records on %s are stamped in the future, so the oldest may be older than its timestamp says "+
				"(check the producers' clocks; the default rule and max_pending need no timestamps)", List(ahead)), ahead})
	} else if cut := Filter(waiting, func(p *Partition) bool { return !p.Committed.Known && p.Log.Value.Start > 0 }); len(cut) > 0 && !g.terms.AllowExpired {
		obstacles = append(obstacles, obstacle{cannotTell, fmt.Sprintf(
			"max_time_lag cannot be checked, as there is no commit on %s, and older records there may have been deleted unread (allow_expired would pass that)", List(cut)), cut})
	} else if superseded := Filter(waiting, (*Partition).Superseded); len(superseded) > 0 {
		obstacles = append(obstacles, obstacle{cannotTell, fmt.Sprintf(
			"max_time_lag cannot be checked, as compaction has removed the oldest unread records on %s", List(superseded)), superseded})
	}
	return obstacles
}

// mayBeMarkers names the ACL that would tell whether the pending offsets are records at all.
func mayBeMarkers(partitions []*Partition, otherRemedy string) string {
	i := slices.IndexFunc(partitions, func(p *Partition) bool { return p.ReadDenied })
	if i < 0 {
		return ""
	}
	if slices.ContainsFunc(partitions, func(p *Partition) bool { return p.Pending().Value > MostMarkers }) {
		return fmt.Sprintf(" (aborted records count too, unless the service has Read on topic %s)", partitions[i].Topic)
	}
	return fmt.Sprintf(" (they may be only transaction markers or aborted records: grant the service Read on topic %s to tell%s)",
		partitions[i].Topic, otherRemedy)
}
