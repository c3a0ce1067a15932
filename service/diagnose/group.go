package diagnose

import (
	"fmt"
	"slices"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
	"github.com/lagquery/lagquery/service/forecast"
	"github.com/lagquery/lagquery/service/lag"
)

type partition = forecast.Partition

// group is what a rule sees.
type group struct {
	*forecast.Forecast
	facts lag.Facts
	// open are the partitions that no deeper cause accounts for.
	open []*partition
}

func (g group) snapshot() *lag.Snapshot { return g.Window.Latest }

func (g group) where(test func(*partition) bool) []*partition { return lag.Filter(g.open, test) }

func (g group) withStatus(statuses ...lagv1.PartitionStatus) []*partition {
	return g.where(func(p *partition) bool { return slices.Contains(statuses, p.Status()) })
}

func (g group) stable() bool {
	return g.snapshot().State == lagv1.GroupState_GROUP_STATE_STABLE && g.snapshot().AssignmentsKnown
}

func isStalled(p *partition) bool     { return p.Standing == forecast.Frozen }
func isBehind(p *partition) bool      { return p.Behind() }
func isLosing(p *partition) bool      { return p.Standing == forecast.Growing }
func isDraining(p *partition) bool    { return p.Standing == forecast.Draining }
func isCaughtUp(p *partition) bool    { return p.Standing == forecast.AtEnd }
func hasTraffic(p *partition) bool    { return p.Produce.Or(0) > 0 }
func hasWork(p *partition) bool       { return hasTraffic(p) || p.Behind() || !p.Produce.Known }
func isUnjudged(p *partition) bool    { return p.Standing == forecast.Unknown }
func topicOf(p *partition) string     { return p.Topic }
func isSurelyStuck(p *partition) bool { return p.Stall.Confirmed }

// noStall is the outcome of a stall rule that found nothing.
func (g group) noStall() outcome {
	if doubtful := g.where(func(p *partition) bool { return p.Idle() && !isStalled(p) }); len(doubtful) > 0 {
		return notChecked("records wait on " + lag.List(doubtful) + ", but not yet for long enough to tell a stall from a slow commit")
	}
	return g.noneAmongReadable()
}

// noDeficit is the outcome of a rule about falling behind that found nothing.
func (g group) noDeficit() outcome {
	if unmeasured := g.where(isUnjudged); len(unmeasured) > 0 {
		return notChecked("no rates could be measured on " + lag.List(unmeasured))
	}
	return g.noneAmongReadable()
}

// noneAmongReadable is the outcome of a rule that found nothing on the partitions that it could see.
func (g group) noneAmongReadable() outcome {
	if unread := g.where(func(p *partition) bool { return !p.Log.Known }); len(unread) > 0 {
		return notChecked(lag.List(unread) + " could not be read")
	}
	if len(g.snapshot().Unlisted) > 0 || len(g.Partitions) == 0 {
		return notChecked("the group's partitions could not all be listed")
	}
	return ruledOut()
}

// withoutAssignments is the outcome of a rule about owners, in a group that is not stable.
func (g group) withoutAssignments() outcome {
	if s := g.snapshot(); s.MembersKnown && len(s.Members) == 0 {
		return ruledOut()
	}
	return notChecked("the group is rebalancing, or its assignments could not be read")
}

// movedSince reports whether any of the partitions committed after the stalled ones had all stopped.
// One that stands still itself may have stopped soon after them, but not if it went on for most of their stall.
func (g group) movedSince(stalled, partitions []*partition) bool {
	within, young := shortestStall(stalled)-time.Second, shortestWait(stalled)/2
	return slices.ContainsFunc(partitions, func(p *partition) bool {
		return !p.Idle() && p.CommittedWithin(within) || p.CommittedWithin(within/2) || stalled[0].WaitKnown && p.ReadRecordsWithin(young)
	})
}

func shortestWait(stalled []*partition) time.Duration {
	return slices.Min(lag.Map(stalled, func(p *partition) time.Duration { return p.Waited }))
}

func shortestStall(stalled []*partition) time.Duration {
	lasted := stalled[0].Stall.Lasted
	for _, p := range stalled {
		lasted = min(lasted, p.Stall.Lasted)
	}
	return lasted
}

// forAtLeast ends "has not moved". A first look proves no time, and the stall then rests on the records' age.
func forAtLeast(lasted time.Duration) string {
	if lasted < time.Second {
		return "while it was watched"
	}
	return "for at least " + span(lasted)
}

func pending(partitions []*partition) int64 {
	var total int64
	for _, p := range partitions {
		total += p.Pending().Or(0)
	}
	return total
}

func owners(partitions []*partition) []string {
	var ids []string
	for _, p := range partitions {
		if p.Owner != "" {
			ids = append(ids, p.Owner)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// membersThat begins a sentence, with the verb for one member or for several.
func (g group) membersThat(ids []string, does, do string) string {
	var names []string
	for _, m := range g.snapshot().Members {
		if slices.Contains(ids, m.ID) {
			names = append(names, lag.Name(m.ClientID)+" on "+lag.Name(m.Host))
		}
	}
	if alike := slices.Compact(slices.Clone(names)); len(names) > 1 && len(alike) == 1 {
		return fmt.Sprintf("%d members named %s %s", len(names), alike[0], do)
	}
	if len(names) > 1 {
		return "Members " + lag.List(names) + " " + do
	}
	return "Member " + lag.List(names) + " " + does
}

func (g group) member(id string) *forecast.Member {
	return g.Members[slices.IndexFunc(g.Members, func(m *forecast.Member) bool { return m.ID == id })]
}
