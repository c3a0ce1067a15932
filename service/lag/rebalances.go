package lag

import (
	"cmp"
	"maps"
	"slices"
	"time"

	lagv1 "github.com/lagquery/lagquery/gen/lagquery/v1"
)

const maxRebalances = 256

// Rebalance is one change of membership, for as long as the group took to settle, and the number
// of members after it.
type Rebalance struct {
	From, To Time
	Members  int
	// Before is how many there were until then, where that was seen.
	Before int
	// Interrupted means that the next change came before the group had settled.
	Interrupted bool
	// ShortLived counts the members that left in it, having only lately replaced others. The last of them came at Joined.
	ShortLived int
	Joined     Time
}

// Time is when the group settled.
func (r Rebalance) Time() Time { return r.To }

// Settled parts the rebalances that have ended from those of the one that is under way.
func (w Window) Settled() (ended, underWay []Rebalance) {
	if w.Latest.State == lagv1.GroupState_GROUP_STATE_REBALANCING {
		underWay = w.lastUnbroken()
	}
	return w.Rebalances[:len(w.Rebalances)-len(underWay)], underWay
}

// lastUnbroken are the last rebalance and those that it interrupted.
func (w Window) lastUnbroken() []Rebalance {
	first := len(w.Rebalances) - 1
	for first > 0 && w.Rebalances[first-1].Interrupted {
		first--
	}
	return w.Rebalances[first:]
}

// Visit is one member's whole time in the group.
type Visit struct {
	Member   Member
	From, To Time
}

func membershipChanged(old, s *Snapshot) bool {
	return old.Epoch != s.Epoch || !slices.EqualFunc(old.Members, s.Members, func(a, b Member) bool { return a.ID == b.ID })
}

// reassigned shows a classic rebalance that fell between two samples and kept the members, as when partitions are added.
func reassigned(old, s *Snapshot) bool {
	return s.Protocol == lagv1.GroupProtocol_GROUP_PROTOCOL_CLASSIC && old.AssignmentsKnown && s.AssignmentsKnown &&
		!slices.EqualFunc(old.Members, s.Members, func(a, b Member) bool { return maps.EqualFunc(a.Assigned, b.Assigned, slices.Equal) })
}

// noteRebalance extends the last rebalance while the group settles, and starts another for a new change.
func (w Window) noteRebalance(old *Snapshot) []Rebalance {
	const rebalancing = lagv1.GroupState_GROUP_STATE_REBALANCING
	all, s := w.Rebalances[max(0, len(w.Rebalances)-maxRebalances):], w.Latest
	next := Rebalance{From: w.Now(), To: w.Now(), Members: len(s.Members)}
	if old != nil {
		next.Before = len(old.Members)
	}
	switch last := len(all) - 1; {
	case last >= 0 && old.State == rebalancing && len(old.Members) == len(s.Members) && old.Epoch == s.Epoch:
		next = all[last]
		next.To = w.Now()
		return append(slices.Clone(all[:last]), next)
	case last >= 0 && old.State == rebalancing && (s.State == rebalancing || membershipChanged(old, s)):
		all = append(slices.Clone(all), next)
		all[last].Interrupted = true
		return all
	case s.State == rebalancing || old != nil && (membershipChanged(old, s) || reassigned(old, s)):
		return append(all, next)
	default:
		return all
	}
}

func (w *Window) backfillRebalances(logged []LoggedRebalance, clock func(time.Time) Time) {
	seen, until := Later(w.Rebalances, w.WatchedSince()-1), w.WatchedSince()
	if len(seen) > 0 {
		until = min(until, seen[0].From)
	}
	all := loggedRebalances(logged, clock, until)
	// An epoch is logged when its rebalance begins, so the last may be the one that was found under way.
	if n := len(all); n > 0 && all[n-1].From == clock(logged[len(logged)-1].Time) && len(seen) == 1 && seen[0].From == w.WatchedSince() && len(w.Latest.Awaited()) > 0 {
		all[n-1].To, seen = seen[0].To, nil
	}
	w.Rebalances = slices.Concat(all, seen)
	// A group was last seen with members when it was logged as empty.
	if n := len(logged); n > 0 && !w.MembersSeen.Known {
		w.MembersSeen = Some(clock(logged[n-1].Time))
	}
}

func loggedRebalances(logged []LoggedRebalance, clock func(time.Time) Time, until Time) (all []Rebalance) {
	for _, r := range logged[max(0, len(logged)-maxRebalances):] {
		if at := clock(r.Time); at < until {
			all = append(all, Rebalance{From: at, To: at, Members: r.Members, ShortLived: r.ShortLived, Joined: at.Add(-r.ShortestStay)})
		}
	}
	return all
}

// ShortStay outlasts max.poll.interval.ms, and Kubernetes' longest wait before a restart.
const ShortStay = 6 * time.Minute

// longOverlap is more than a deploy's new member spends in one rebalance with the member that it replaces.
const longOverlap = 15 * time.Second

// entry is a member's joining. It is a replacement if another had lately left.
type entry struct {
	at          Time
	replacement bool
}

// noteVisits follows noteRebalance, whose entry for the same change it completes.
func (w Window) noteVisits(old *Snapshot) Window {
	if old == nil || !old.MembersKnown || !w.Latest.MembersKnown || !membershipChanged(old, w.Latest) {
		return w
	}
	w.Rebalances = slices.Clone(w.Rebalances)
	for _, m := range Filter(old.Members, func(m Member) bool { return !w.Latest.hasMember(m.ID) }) {
		w.LastLeft = w.Now()
		if e, seen := w.joined[m.ID]; seen {
			if w.LastVisit = Some(Visit{m, e.at, w.Now()}); e.replacement && w.Now().Sub(e.at) < ShortStay {
				r := &w.Rebalances[len(w.Rebalances)-1]
				r.ShortLived, r.Joined = r.ShortLived+1, max(r.Joined, e.at)
			}
		}
	}
	joined := map[string]entry{}
	for _, m := range w.Latest.Members {
		if e, seen := w.joined[m.ID]; seen {
			// A member that crashed is listed until its session ends, so its successor joins before it leaves.
			e.replacement = e.replacement || w.LastLeft == w.Now() && e.at >= w.lastUnbroken()[0].From && w.Now().Sub(e.at) >= longOverlap
			joined[m.ID] = e
		} else if !old.hasMember(m.ID) {
			joined[m.ID] = entry{w.Now(), w.Now().Sub(w.LastLeft) < ShortStay}
		}
	}
	w.joined = joined
	return w
}

// TwoRestarts is how many rebalances they make: a member leaves and comes back, twice.
const TwoRestarts = 4

func (m Membership) hasMember(id string) bool {
	_, found := slices.BinarySearchFunc(m.Members, id, func(m Member, id string) int { return cmp.Compare(m.ID, id) })
	return found
}
